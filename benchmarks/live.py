#!/usr/bin/env python3
"""Measures a live run of many launches: its disk use, and how soon `why` and `ls` answer.

It measures the recorder and the readers, so the stand-in driver serves too. Exits with 1 when a
target is missed.
"""

import argparse
import os
import select
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from workloads import disk_use

MIB = 1 << 20
TRIES = 5
BUSY_PAUSE = 2  # seconds between the calls that are made while the program launches


def seconds_to_first_page(*command: object) -> float:
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as process:
        assert process.stdout
        page = process.stdout.read(4096)
        seconds = time.monotonic() - start
        process.kill()
    if not page:
        sys.exit(f"{command} printed nothing")
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--launches", type=int, default=50_000_000)
    parser.add_argument("--standin", action="store_true", help="use the stand-in driver")
    options = parser.parse_args()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        run, peak, done = Path(scratch), 0, threading.Event()

        def follow_disk() -> None:
            nonlocal peak
            while not done.wait(0.02):
                peak = max(peak, disk_use(run))

        variables = {
            "CUDA_INJECTION64_PATH": str(build / "lib/libktrace.so"),
            "KTRACE_OUT": scratch,
        }
        variables |= {"LD_LIBRARY_PATH": str(build / "testing/standin")} if options.standin else {}
        command = [str(build / "testing/scenario"), "flood", str(options.launches)]
        threading.Thread(target=follow_disk, daemon=True).start()
        with subprocess.Popen(
            command, env=os.environ | variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as application:
            assert application.stdout
            busy = []
            while not select.select([application.stdout], [], [], BUSY_PAUSE)[0]:
                busy.append(seconds_to_first_page(build / "bin/ktrace", "why", run))
            time.sleep(2)  # for the recorder to catch up
            times = {
                name: statistics.median(
                    seconds_to_first_page(build / "bin/ktrace", name, run) for _ in range(TRIES)
                )
                for name in ("why", "ls")
            }
            if busy:
                times["why, while it launches"] = statistics.median(busy[-TRIES:])
            application.communicate(b"\n")
        done.set()
        finished = disk_use(run)
    limit = 2 * finished + 64 * MIB
    print("| figure | measured | at most |\n|---|---|---|")
    print(f"| the finished trace (MiB) | {finished / MIB:.0f} | |")
    print(f"| the most on the disk while it ran (MiB) | {peak / MIB:.0f} | {limit / MIB:.0f} |")
    for name, seconds in times.items():
        print(f"| {name} (s) | {seconds:.2f} | 1 |")
    return 0 if peak <= limit and max(times.values()) < 1 else 1


if __name__ == "__main__":
    sys.exit(main())
