#!/usr/bin/env python3
"""What --digest, --on-nan and --on-fault add to a GPT-2 small training step, beside their peers,
and what --on-fault adds to a graph that holds 30 GiB.

Exits with 1 when a target is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from workloads import TORCH_CASES, output

ROOT = Path(__file__).resolve().parent.parent


def step_seconds(steps: int, *prefix: str) -> float:
    """The median of GPT-2's steps after the first."""
    command = [*prefix, sys.executable, TORCH_CASES, "gpt2", steps]
    with tempfile.TemporaryDirectory() as scratch:
        lines = output(*command, cwd=scratch, env=os.environ | {"TIME_STEPS": "1"}).splitlines()
    ends = [float(line.split()[2]) for line in lines if "step ended" in line]
    return statistics.median(end - start for start, end in pairwise(ends))


def graph_seconds(build: Path, *prefix: str) -> tuple[float, float]:
    """The graph's first launch, and the median of ten more."""
    with tempfile.TemporaryDirectory() as scratch:
        result = subprocess.run(
            [*prefix, str(build / "testing/workload"), "graph", "30"],
            cwd=scratch,
            input="\n" * 11,
            text=True,
            capture_output=True,
            check=True,
        )
    if (
        prefix
        and "no watched launch faulted" not in result.stderr
        or "not watched" in result.stderr
    ):
        sys.exit(result.stderr)
    times = [line.split() for line in result.stdout.splitlines() if line.startswith("times")]
    first, *rest = (float(end) - float(start) for _, start, end in times)
    return first, statistics.median(rest)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    build = parser.parse_args().build.resolve()
    ktrace = [str(build / "bin/ktrace"), "run"]
    print("| a graph of 30 nodes and 30 GiB | first launch, s | later ones, ms |\n|---|---|---|")
    watched = [*ktrace, "--on-fault", "-k", "layer", "--budget", "40G", "--"]
    for name, prefix in {"bare": [], "--on-fault": watched}.items():
        first, later = graph_seconds(build, *prefix)
        print(f"| {name} | {first:.2f} | {1000 * later:.1f} |", flush=True)
    cases = {
        "bare": (10, []),
        "CUDA_LAUNCH_BLOCKING=1": (10, ["env", "CUDA_LAUNCH_BLOCKING=1"]),
        "--digest": (10, [*ktrace, "--digest", "--"]),
        "--on-nan=bf16": (10, [*ktrace, "--on-nan=bf16", "--"]),
        "--on-fault": (3, [*ktrace, "--on-fault", "--"]),
        "compute-sanitizer": (3, ["compute-sanitizer"]),
    }
    seconds = {}
    print("\n| a step | ms | times bare |\n|---|---|---|")
    for name, (steps, prefix) in cases.items():
        seconds[name] = step_seconds(steps, *prefix)
        print(
            f"| {name} | {1000 * seconds[name]:.0f} | {seconds[name] / seconds['bare']:.1f} |",
            flush=True,
        )
    light = max(seconds["--digest"], seconds["--on-nan=bf16"]) <= 5 * seconds["bare"]
    return 0 if light and seconds["--on-fault"] < seconds["compute-sanitizer"] else 1


if __name__ == "__main__":
    sys.exit(main())
