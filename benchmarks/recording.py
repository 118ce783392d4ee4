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
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

from workloads import TORCH_CASES, Workload, disk_use, output

ROOT = Path(__file__).resolve().parent.parent
STEPS_IN_TURN = 10
WATCHED_TURNS = 4  # for each bare one
# By its name, a figure and its target.
Figures = dict[str, tuple[float, float | None]]


def step_seconds(steps: int, *prefix: object) -> list[float]:
    """Of each step from the second on."""
    command = [*prefix, sys.executable, TORCH_CASES, "gpt2", steps]
    lines = output(*command, env=os.environ | {"TIME_STEPS": "1"}).splitlines()
    ends = [float(line.split()[2]) for line in lines if "step ended" in line]
    return [end - start for start, end in pairwise(ends)]


def measure_record(ktrace: Path, run: Path) -> Figures:
    """The recording is saved at the first launch of the next step, so that step counts too."""
    bare = statistics.median(step_seconds(20))
    steps = step_seconds(5, ktrace, "run", "-o", run, "--record", "--nvtx", "step 3", "--")
    buffers = json.loads(output(ktrace, "show", run, "--json"))["buffers"]
    touched = sum(buffer["size"] for buffer in buffers)
    return {
        "--record, added to the step (s)": (steps[1] + steps[2] - 2 * bare, 1),
        "--record, stored / touched before and after": (disk_use(run) / (2 * touched), 1.2),
    }


def measure_checkpoint(ktrace: Path, run: Path) -> Figures:
    """The two processes take turns, because a machine's speed drifts by more than they differ. The
    period passes during the bare turns too, which can only add checkpoints."""
    peak, done = 0, threading.Event()

    def follow_disk() -> None:
        nonlocal peak
        while not done.wait(0.1):
            peak = max(peak, disk_use(run))

    threading.Thread(target=follow_disk, daemon=True).start()
    script = [sys.executable, str(TORCH_CASES), "gpt2", str(STEPS_IN_TURN)]
    tool = [str(ktrace), "run", "-o", str(run), "--on-fault", "--checkpoint", "30s", "--"]
    ratios: list[float] = []
    watched_turns: list[float] = []
    seconds = bare_seconds = 0.0
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        started = pool.map(lambda c: Workload(c, {"TAKE_TURNS": "1"}), [script, tool + script])
        bare, watched = map(stack.enter_context, started)
        while seconds < 60:
            base = bare.seconds()
            turns = [watched.seconds() for _ in range(WATCHED_TURNS)]
            ratios += [turn / base for turn in turns]
            watched_turns += turns
            seconds += sum(turns)
            bare_seconds += WATCHED_TURNS * base
    done.set()
    if json.loads(output(ktrace, "why", run, "--json"))["unwatched"]:
        sys.exit("some launches went unwatched, so the cost means nothing")
    live = json.loads(output(ktrace, "summary", run, "--json"))["devices"][0]["peak_bytes"]
    excess = sum(sorted(watched_turns)[-3:]) - 3 * statistics.median(watched_turns)
    return {
        "a bare step (ms)": (1e3 * bare_seconds / len(ratios) / STEPS_IN_TURN, None),
        "--checkpoint 30s over a minute, times bare": (seconds / bare_seconds, 1.25),
        "the same for the median turn": (statistics.median(ratios), None),
        "the three slowest turns over the median, in all (s)": (excess, None),
        "live memory (GB)": (live / 1e9, None),
        "the most on disk / live memory": (peak / live, 2.5),
    }


def main() -> int:
    parts = {"record": measure_record, "checkpoint": measure_checkpoint}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    ktrace, met = options.build.resolve() / "bin/ktrace", True
    print("| figure | measured | at most |\n|---|---|---|")
    for part in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            for name, (figure, limit) in parts[part](ktrace, Path(scratch) / "run").items():
                print(f"| {name} | {figure:.2f} | {limit or ''} |", flush=True)
                met &= not limit or figure <= limit
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
