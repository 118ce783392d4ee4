#!/usr/bin/env python3
"""What --digest, --on-nan and --on-fault add to a GPT-2 small training step, beside their peers.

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

ROOT = Path(__file__).resolve().parent.parent


def step_seconds(steps: int, *prefix: str) -> float:
    """The median of the steps after the first."""
    script = [sys.executable, str(ROOT / "tests/apps/torch_cases.py"), "gpt2", str(steps)]
    with tempfile.TemporaryDirectory() as scratch:
        output = subprocess.run(
            [*prefix, *script],
            cwd=scratch,
            env=os.environ | {"TIME_STEPS": "1"},
            text=True,
            capture_output=True,
            check=True,
        )
    ends = [float(line.split()[2]) for line in output.stdout.splitlines() if "step ended" in line]
    return statistics.median(end - start for start, end in pairwise(ends))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    ktrace = [str(parser.parse_args().build.resolve() / "bin/ktrace"), "run"]
    cases = {
        "bare": (10, []),
        "CUDA_LAUNCH_BLOCKING=1": (10, ["env", "CUDA_LAUNCH_BLOCKING=1"]),
        "--digest": (10, [*ktrace, "--digest", "--"]),
        "--on-nan=bf16": (10, [*ktrace, "--on-nan=bf16", "--"]),
        "--on-fault": (3, [*ktrace, "--on-fault", "--"]),
        "compute-sanitizer": (3, ["compute-sanitizer"]),
    }
    seconds = {}
    print("| a step | ms | times bare |\n|---|---|---|")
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
