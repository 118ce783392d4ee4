#!/usr/bin/env python3
"""How well `ktrace tune` searches the tiles of docs/example/matmul.cu, and what a candidate costs.

It first tries every configuration. Each seed then searches a third of them with a copy of that
journal, so that all see the same times. It needs Optuna. Exits with 1 when a target is missed.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SEEDS, NEAR = 5, 1.03
FLAGS = [
    *("--with", str(ROOT / "docs/example/matmul.cu")),
    *("--param", "ROWS=16,32,64,128", "--param", "COLUMNS=16,32,64,128"),
    *("--param", "DEPTH=4,8,16,32,64", "--param", "WORK=1,2,4,8"),
    *("--if", "ROWS * COLUMNS <= 1024 * WORK * WORK && DEPTH * (ROWS + 1 + COLUMNS) <= 12288"),
    *("--grid", "size / COLUMNS, size / ROWS", "--block", "COLUMNS / WORK, ROWS / WORK"),
]


def execute(*command: object) -> tuple[str, float]:
    start = time.monotonic()
    words = [str(word) for word in command]
    result = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True)
    return result.stdout, time.monotonic() - start


def times_of(answer: Any) -> list[float]:
    return [result["time_us"] or float("inf") for result in answer["results"]]


def measure(build: Path, scratch: Path) -> bool:
    ktrace, run = build / "bin/ktrace", scratch / "run"
    execute(ktrace, "run", "-o", run, "--launch", 1, "--", build / "testing/matmul")
    replay = statistics.median(execute(ktrace, "replay", run, "--time")[1] for _ in range(3))
    tune = ktrace, "tune", run, *FLAGS, "--json", "-o"
    text, seconds = execute(*tune, scratch / "all", "--tries", "all")
    whole = json.loads(text)
    times = times_of(whole)
    good = min(times) * NEAR
    trial = statistics.mean(result["trial_seconds"] for result in whole["results"])
    print(f"all {len(times)} configurations took {seconds:.0f} s, and the best is {whole['best']}")
    print(f"{sum(t <= good for t in times)} are within 3% of it (the test is fair under 5%)")
    print(
        f"a candidate takes {1e3 * trial:.0f} ms, {trial / replay:.3f} of the {replay:.2f} s of "
        "replay --time (target: at most 0.1)",
        flush=True,
    )

    def search(seed: int) -> int | None:
        folder = shutil.copytree(scratch / "all", scratch / str(seed))
        answer = json.loads(execute(*tune, folder, "--tries", len(times) // 3, "--seed", seed)[0])
        if answer["search"] != "optuna":
            sys.exit("the benchmark needs Optuna")
        return next((i for i, t in enumerate(times_of(answer), 1) if t <= good), None)

    with ThreadPoolExecutor(SEEDS) as pool:
        firsts = list(pool.map(search, range(SEEDS)))
    print(
        f"the trial that first found one of those, for each seed: {firsts} (target: four find one)"
    )
    return trial <= replay / 10 and firsts.count(None) <= 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if measure(parser.parse_args().build.resolve(), Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
