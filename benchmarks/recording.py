#!/usr/bin/env python3
"""What --record adds to one GPT-2 small training step and what it stores, and what --checkpoint
adds to a minute of training. GPT2_SHAPE in the environment gives another model or batch.

Exits with 1 when a target is missed.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import threading
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from workloads import TORCH_CASES, output

ROOT = Path(__file__).resolve().parent.parent


def step_seconds(steps: int, *prefix: object) -> list[float]:
    """Of each step from the second on."""
    command = [*prefix, sys.executable, TORCH_CASES, "gpt2", steps]
    lines = output(*command, env=os.environ | {"TIME_STEPS": "1"}).splitlines()
    ends = [float(line.split()[2]) for line in lines if "step ended" in line]
    return [end - start for start, end in pairwise(ends)]


def disk_use(run: Path) -> int:
    total = 0
    for path in run.rglob("*"):
        with suppress(OSError):  # the recorder has removed it
            total += path.stat().st_blocks * 512
    return total


def measure_record(ktrace: Path, run: Path, bare: float) -> dict[str, tuple[float, float]]:
    """The recording is saved at the first launch of the next step, so that step counts too."""
    steps = step_seconds(5, ktrace, "run", "-o", run, "--record", "--nvtx", "step 3", "--")
    buffers = json.loads(output(ktrace, "show", run, "--json"))["buffers"]
    touched = sum(buffer["size"] for buffer in buffers)
    return {
        "--record, added to the step (s)": (steps[1] + steps[2] - 2 * bare, 1),
        "--record, stored / touched before and after": (disk_use(run) / (2 * touched), 1.2),
    }


def measure_checkpoint(ktrace: Path, run: Path, bare: float) -> dict[str, tuple[float, float]]:
    count, peak, done = round(60 / bare), 0, threading.Event()

    def follow_disk() -> None:
        nonlocal peak
        while not done.wait(0.5):
            peak = max(peak, disk_use(run))

    threading.Thread(target=follow_disk, daemon=True).start()
    flags = "--on-fault", "--checkpoint", "30s", "--keep", "64M"
    watched = sum(step_seconds(count, ktrace, "run", "-o", run, *flags, "--"))
    done.set()
    live = json.loads(output(ktrace, "summary", run, "--json"))["devices"][0]["peak_bytes"]
    return {
        "--checkpoint 30s, times bare": (watched / (bare * (count - 1)), 1.25),
        "--checkpoint 30s, disk / live memory": (peak / live, 2.5),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    ktrace = parser.parse_args().build.resolve() / "bin/ktrace"
    bare, met = statistics.median(step_seconds(60)), True
    print("| figure | measured | at most |\n|---|---|---|")
    for measure in (measure_record, measure_checkpoint):
        with tempfile.TemporaryDirectory() as scratch:
            for name, (figure, limit) in measure(ktrace, Path(scratch) / "run", bare).items():
                print(f"| {name} | {figure:.2f} | {limit} |", flush=True)
                met &= figure <= limit
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
