#!/usr/bin/env python3
"""Measures ktrace beside its peers, as medians of alternating runs.

Needs a GPU with 40 GiB, as much disk, PyTorch, matplotlib and Nsight Systems. Prints a table, and
writes results.json and costs.png. Exits with 1 when a target is missed or a part fails. TURNS=N
gives each round of tracing N turns in place of ten.
"""

import argparse
import json
import operator
import random
import subprocess
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import capturing
import plot
import tracing

PARTS = {
    part.__name__: part
    for part in (
        *(tracing.launch, tracing.unpinned, tracing.step, tracing.start, tracing.counts),
        *(capturing.small, capturing.rewrite, capturing.large, capturing.rate),
        *(capturing.huge, capturing.sift, capturing.sizes),
    )
}
ONCE = {"counts", "sizes"}  # for the plot; no target rests on them
RESAMPLINGS = 1000
RELATIONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}
ADDED = "launch, added by {} (us)".format
UNPINNED = "unpinned, added by {} (us)".format
STEP = "step, {} (times bare)".format
START = "start and exit, {} (ms)".format
SIFT = "digest and reach, {} more allocations (GB/s)".format
Figure = Callable[[Mapping[str, float]], float]
Rounds = Sequence[Sequence[float]]


def ratio(a: str, b: str) -> tuple[str, Figure]:
    return f"{a} / {b}", lambda medians: medians[a] / max(medians[b], 1e-9)


def excess(a: str, b: str) -> tuple[str, Figure]:
    return f"{a} - {b}", lambda medians: medians[a] - medians[b]


def alone(name: str) -> tuple[str, Figure]:
    return name, lambda medians: medians[name]


TARGETS = [
    (ratio(ADDED("ktrace"), ADDED("Nsight Systems")), "at most", 0.85),
    (excess(ADDED("ktrace"), ADDED("the counter")), "at most", 0.1),
    (ratio(ADDED("ktrace --no-timing"), ADDED("Nsight Systems")), "at most", 0.3),
    (ratio(UNPINNED("ktrace --no-timing"), UNPINNED("Nsight Systems")), "at most", 0.3),
    (alone(STEP("ktrace")), "at most", 1.22),
    (excess(STEP("ktrace --no-context"), STEP("the counter")), "at most", 0.03),
    (alone(STEP("ktrace --no-timing")), "at most", 1.03),
    (ratio(STEP("ktrace"), STEP("Nsight Systems")), "under", 1),
    (ratio(STEP("ktrace --no-context"), STEP("torch.profiler")), "under", 1),
    (ratio(STEP("ktrace"), STEP("torch.profiler with stacks")), "under", 1),
    (excess(STEP("ktrace"), STEP("ktrace --no-context")), "at most", 0.13),
    (excess(START("ktrace"), START("the counter")), "at most", 50),
    (alone("1 MiB, pause (ms)"), "at most", 1),
    (ratio("2 GiB, torch.save (s)", "2 GiB, to closed files (s)"), "at least", 3),
    (alone("2 GiB, added host memory (MiB)"), "under", 512),
    (alone("8 GiB, pause (GB/s)"), "at least", 12),
    (ratio("8 GiB, captured (GB/s)", "8 GiB, the page cache's write (GB/s)"), "at least", 0.8),
    (ratio("32 GiB, captured (GB/s)", "32 GiB, the page cache's write (GB/s)"), "at least", 0.8),
    (alone("8 GiB, added host memory (MiB)"), "under", 1024),
    (ratio("8 GiB, torch.save (s)", "8 GiB, to closed files (s)"), "at least", 10),
    (ratio(SIFT(0), "device memory (GB/s)"), "at least", 0.5),
    (ratio(SIFT(100_000), "device memory (GB/s)"), "at least", 0.5),
    (alone("8 GiB, replay (GB/s)"), "at least", 8),
    (alone("trace (bytes a launch)"), "at most", 64),
]


def resampled_median(rounds: Rounds, seed: int) -> float:
    """Draws rounds and then their turns, because a process can be slower than its twin for life.

    One seed draws the same turns for every tool of a part, so that they stay paired.
    """
    draw = random.Random(seed).choices
    return median(x for turns in draw(rounds, k=len(rounds)) for x in draw(turns, k=len(turns)))


def judge(medians: Mapping[str, float], rounds: Mapping[str, Rounds]) -> list[dict[str, Any]]:
    """The targets whose parts were run, each with the 95% interval that its rounds leave."""
    redrawn = [
        {name: resampled_median(values, seed) for name, values in rounds.items()}
        for seed in range(RESAMPLINGS)
    ]
    verdicts = []
    for (name, figure), relation, limit in TARGETS:
        try:
            value = figure(medians)
        except KeyError:
            continue
        low, *_, high = quantiles(map(figure, redrawn), n=40)
        verdicts.append(
            {
                "name": name,
                "value": value,
                "interval": [low, high],
                "target": f"{relation} {limit}",
                "met": RELATIONS[relation](value, limit),
            }
        )
    return verdicts


def one_round(part: str, build: Path) -> dict[str, list[float]]:
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name, value in PARTS[part](build, Path(scratch).resolve()):
            samples[name].append(value)
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--out", type=Path, help="a folder (default: BUILD/benchmark)")
    options = parser.parse_args()
    out = options.out or options.build / "benchmark"
    out.mkdir(parents=True, exist_ok=True)
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    device = subprocess.check_output(query, text=True).strip()
    print(f"{device}; {options.rounds} rounds\n\n{'':56}{'median':>10}{'least':>10}{'most':>10}")
    rounds: dict[str, list[list[float]]] = defaultdict(list)
    failed = []
    for part in options.only:
        known = len(rounds)
        try:
            for _ in range(1 if part in ONCE else options.rounds):
                # A round that fails its own check at the end gives no samples.
                for name, values in one_round(part, options.build.resolve()).items():
                    rounds[name].append(values)
        except (Exception, SystemExit):  # the other parts still run
            traceback.print_exc()
            failed.append(part)
        samples = {name: list(chain(*values)) for name, values in rounds.items()}
        for name, values in list(samples.items())[known:]:
            figures = "".join(f"{figure(values):10.3f}" for figure in (median, min, max))
            print(f"{name:56}{figures}", flush=True)
    medians = {name: median(values) for name, values in samples.items()}
    verdicts = judge(medians, rounds)
    print()
    for v in verdicts:
        figures = "{:.3g} ({}; 95%: {:.3g} to {:.3g})".format(
            v["value"], v["target"], *v["interval"]
        )
        print(f"{'met' if v['met'] else 'MISSED':7}{v['name']}: {figures}")
    for part in failed:
        print(f"FAILED {part}")
    results = {
        "device": device,
        "samples": samples,
        "medians": medians,
        "targets": verdicts,
        "failed": failed,
    }
    (out / "results.json").write_text(json.dumps(results, indent=1))
    plot.draw(medians, device, out / "costs.png")
    return 0 if not failed and all(verdict["met"] for verdict in verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
