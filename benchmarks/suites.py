#!/usr/bin/env python3
"""Measures bulk capture and `ktrace test`. Needs a GPU, PyTorch and 30 GiB of disk.

Exits with 1 when a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import h5py

ROOT = Path(__file__).resolve().parent.parent
CHUNK = 256 << 10
GIB = 1 << 30

Findings = Iterator[tuple[bool, str]]


def measure(*command: object) -> tuple[float, float, bytes]:
    """Seconds; the peak MiB of the largest process; and the output."""
    start = time.monotonic()
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return time.monotonic() - start, usage.ru_maxrss / 1024, output


def least_storage(run: Path) -> int:
    """The first launch's memory that is not zero, and every chunk that a launch changed."""
    total = 0
    paths = sorted(run.glob("*/captures/*.h5"), key=lambda path: int(path.name.split("-")[0]))
    for path in paths:
        with h5py.File(path) as file:
            digests = file["digests"]["low"]
            for buffer in file["buffers"][:] if "buffers" in file else []:
                size = int(buffer["size"])
                before, after = (
                    digests[int(buffer[m]) :][: -(-size // CHUNK)] for m in ("before", "after")
                )
                chunks = (before != after).sum() + (before != 0).sum() * (path == paths[0])
                total += min(int(chunks) * CHUNK, 2 * size)
    return total


def gpt2(build: Path, run: Path) -> Findings:
    ktrace = build / "bin/ktrace"
    script = [sys.executable, ROOT / "tests/apps/torch_cases.py", "gpt2"]
    measure(*script)  # brings its libraries into the page cache
    bare = measure(*script)[0]
    traced = measure(ktrace, "run", "-o", run, "--all", "--", *script)[0]
    yield (
        traced - bare <= 30,
        f"GPT-2 with --all: {traced:.1f} s, and bare {bare:.1f} s (target: at most 30 s more)",
    )
    seconds, _, output = measure(ktrace, "test", run, "--json")
    result = json.loads(output)
    causes = dict(Counter(case["cause"] for case in result["cases"] if case["cause"]))
    yield (
        seconds <= 60 and not result["failed"],
        (
            f"its suite: {result['passed']} passed, {result['failed']} failed, {result['skipped']} "
            f"skipped {causes}, in {seconds:.1f} s (target: no failure, in at most 60 s)"
        ),
    )
    idle = causes.get("changed_nothing", 0) / len(result["cases"])
    yield idle < 0.03, f"{idle:.1%} are skipped for changing nothing (target: under 3%)"
    for case in [c for c in result["cases"] if c["cause"] not in (None, "changed_nothing")][:8]:
        print(f"       {case['id']} {case['kernel']}: {case['reason']}")
    stored, least = sum(path.stat().st_size for path in run.rglob("*.h5")), least_storage(run)
    yield (
        stored <= 1.5 * least,
        (
            f"it stores {stored / GIB:.2f} GiB, {stored / least:.2f}x the initial and changed "
            f"{least / GIB:.2f} GiB (target: at most 1.5x)"
        ),
    )


def again(build: Path, run: Path) -> Findings:
    command = [
        build / "bin/ktrace",
        "run",
        "-o",
        run,
        "--all",
        "-k",
        "peek",
        "--",
        build / "testing/workload",
        "peek",
        "8192",
    ]
    output = subprocess.run(
        [str(word) for word in command],
        input="\n" * 9,
        text=True,
        stdout=subprocess.PIPE,
        check=True,
    )
    times = [line.split()[1:] for line in output.stdout.splitlines() if line.startswith("times")]
    pauses = [1000 * (float(end) - float(start)) for start, end in times]
    yield (
        statistics.median(pauses) <= 25,
        (
            f"capturing 8 GiB that has not changed: a pause of {statistics.median(pauses):.1f} ms, "
            f"and at most {max(pauses):.1f} (target: at most 25 ms)"
        ),
    )


def small(build: Path, run: Path) -> Findings:
    ktrace, rates, peaks = build / "bin/ktrace", [], []
    # Starting CUDA takes as long as a thousand cases, so the higher target is for the larger suite.
    for count, target in ((1000, 200), (10000, 1500)):
        folder = run / str(count)
        measure(
            ktrace, "run", "-o", folder, "--all", "--", build / "testing/workload", "small", count
        )
        seconds, peak, output = measure(ktrace, "test", folder)
        rates.append(count / seconds)
        peaks.append(peak)
        passed = output.splitlines()[-1].startswith(b"%d passed" % count)
        yield (
            passed and rates[-1] >= target,
            f"{count} small cases: {rates[-1]:.0f} a second, in {peak:.0f} MiB "
            f"(target: {target} or more)",
        )
    yield (
        rates[1] >= 0.9 * rates[0] and peaks[1] <= 1.1 * peaks[0],
        (
            f"ten times the cases: {rates[0] / rates[1]:.2f}x the time for each, and "
            f"{peaks[1] / peaks[0]:.2f}x the memory (target: about the same)"
        ),
    )


def main() -> int:
    parts = {"gpt2": gpt2, "again": again, "small": small}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", choices=parts, action="append")
    options = parser.parse_args()
    held = True
    for name in options.only or parts:
        with tempfile.TemporaryDirectory() as scratch:
            for met, text in parts[name](options.build.resolve(), Path(scratch) / "run"):
                print(f"{'met' if met else 'MISSED':7}{text}", flush=True)
                held &= met
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
