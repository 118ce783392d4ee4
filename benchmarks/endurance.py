#!/usr/bin/env python3
"""Traces one and ten million launches, from eight threads and through graphs. Needs a GPU.

Exits with 1 when a launch is lost, or when the longer run needs more memory than the shorter.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import h5py
from processes import peak_mib, recorder_of

NOISE = 1.1  # room for how much is in flight at the busiest moment


def trace(build: Path, command: list[str], launches: int, name: str) -> tuple[bool, float]:
    """Whether every launch has its row, and the peak memory of application and recorder."""
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch).resolve()
        variables = {
            "CUDA_INJECTION64_PATH": str(build / "lib/libktrace.so"),
            "KTRACE_OUT": scratch,
        }
        start = time.time()
        with subprocess.Popen(
            [str(build / "testing" / command[0]), *command[1:]],
            env={**os.environ, **variables},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as application:
            while application.poll() is None and not any(run.glob("*/journal")):
                time.sleep(0.01)
            peaks = {application.pid: 0.0, recorder_of(run): 0.0}
            while application.poll() is None:
                for pid in peaks:
                    with suppress(OSError, IndexError):  # it has just ended
                        peaks[pid] = peak_mib(pid)
                time.sleep(0.02)
        seconds, path = time.time() - start, next(run.glob("*/trace.h5"))
        with h5py.File(path) as file:
            rows, dropped, untimed = (
                len(file["launches"]),
                file.attrs["dropped"],
                file.attrs["untimed"],
            )
        memory = "".join(f"{peak:10.0f}" for peak in peaks.values())
        size = path.stat().st_size / launches
        print(
            f"{name:8}{rows:10}{dropped:9}{untimed:9}{memory}{size:11.1f}{seconds:9.1f}", flush=True
        )
        return rows == launches and not dropped, sum(peaks.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    build = parser.parse_args().build.resolve()
    print("              rows  dropped  untimed   app MiB  rec. MiB  B/launch   seconds")
    met = True
    for name, command, divisor in (
        ("graphs", ["graphs", "many"], 1),
        ("threads", ["scenario", "threads"], 8),
    ):
        (short_whole, short), (long_whole, long) = (
            trace(build, [*command, str(launches // divisor)], launches, name)
            for launches in (1_000_000, 10_000_000)
        )
        met = met and short_whole and long_whole and long < short * NOISE
    print("met" if met else "MISSED")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
