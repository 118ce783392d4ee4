#!/usr/bin/env python3
"""Holds `ktrace summary` to what it claims. All but `size` need a GPU.

saving   the cost that advice gives Thrust's churn, beside what the frame pool really saves
kernels  counts and times of GPT-2's kernels, beside torch.profiler's in a separate run
size     time and memory on a synthetic run of ten million launches

Exits with 1 when a target is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from workloads import TORCH_CASES, output

HERE = Path(__file__).resolve().parent
ROUNDS = 5


def summary_of(build: Path, scratch: Path, *command: object) -> Any:
    ktrace = build / "bin/ktrace"
    output(ktrace, "run", "-o", scratch / "run", "--force", "--", *command)
    return json.loads(output(ktrace, "summary", scratch / "run", "--json"))


def saving(build: Path, scratch: Path) -> bool:
    frames, program = 1000, build / "testing/sort_frames"
    predicted, measured = [], []
    for _ in range(ROUNDS):
        advice = summary_of(build, scratch, program, frames)["advice"]
        predicted.append(
            sum(a["cost_ms"] / a["count"] for a in advice if a["kind"] == "alloc-churn")
        )
        plain, pooled = (output(f"{program}{twin}", frames).splitlines() for twin in ("", "-pool"))
        if plain[0] != pooled[0]:
            sys.exit("the two programs sort differently")
        measured.append((float(plain[1].split()[0]) - float(pooled[1].split()[0])) / frames)
    claim, truth = median(predicted), median(measured)
    print(f"saving a frame: predicted {1000 * claim:.1f} us, measured {1000 * truth:.1f} us")
    return truth > 0 and truth / 2 <= claim <= truth * 2


def kernels(build: Path, scratch: Path) -> bool:
    script, case, path = (sys.executable, TORCH_CASES), ("gpt2", 10), scratch / "torch.json"
    ours = summary_of(build, scratch, *script, *case)["kernels"]
    output(*script, "profiled", path, *case)
    theirs = [e for e in json.loads(path.read_text())["traceEvents"] if e.get("cat") == "kernel"]
    # The two demangle with different libraries, so names are compared by their words.
    our_counts: Counter[str] = Counter()
    for kernel in ours:
        our_counts[" ".join(re.findall(r"\w+", kernel["name"]))] += kernel["count"]
    their_counts = Counter(" ".join(re.findall(r"\w+", e["name"])) for e in theirs)
    for name in sorted(our_counts.keys() | their_counts.keys()):
        if our_counts[name] != their_counts[name]:
            print(f"  {our_counts[name]} against {their_counts[name]}: {name[:200]}")
    our_ms, their_ms = sum(k["total_ms"] for k in ours), sum(e["dur"] for e in theirs) / 1000
    print(f"ktrace:         {sum(our_counts.values())} launches, {our_ms:.2f} ms")
    print(f"torch.profiler: {len(theirs)} launches, {their_ms:.2f} ms")
    return our_counts == their_counts and bool(abs(our_ms / their_ms - 1) <= 0.05)


def size(build: Path, scratch: Path) -> bool:
    output(sys.executable, HERE / "synthetic.py", scratch / "long", 10_000_000)
    seconds, peak = [], 0.0
    for _ in range(ROUNDS):
        start = time.monotonic()
        command = [str(build / "bin/ktrace"), "summary", str(scratch / "long"), "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout
            launches = json.load(process.stdout)["launches"]
            peak = max(peak, os.wait4(process.pid, 0)[2].ru_maxrss / 1024)
        seconds.append(time.monotonic() - start)
    print(f"summary of {launches} launches: {median(seconds):.2f} s, {peak:.0f} MiB")
    return median(seconds) < 5 and peak < 512


def main() -> int:
    parts = {part.__name__: part for part in (saving, kernels, size)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--build", type=Path, default=HERE.parent / "build")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        met = [
            part(arguments.build.resolve(), Path(scratch))
            for name, part in parts.items()
            if arguments.only in (None, name)
        ]
    print("met" if all(met) else "MISSED")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
