#!/usr/bin/env python3
"""Draws cost against size and against launch count, from the JSON that run.py writes."""

import json
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

PANELS = {"MiB": "capturing new random data", "launches": "a whole process of empty launches"}


def draw(medians: Mapping[str, float], title: str, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    figure.suptitle(title)
    for axes, (unit, subject) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
        lines = defaultdict(list)
        for name, value in medians.items():
            if match := re.fullmatch(rf"(\d+) {unit}, (.*) \(s\)", name):
                lines[match[2]].append((int(match[1]), value))
        for label, points in lines.items():
            axes.loglog(*zip(*sorted(points), strict=True), "o-", label=label)
        axes.set(title=subject, xlabel=unit, ylabel="seconds")
        axes.grid(alpha=0.3)
        if lines:
            axes.legend()
    figure.savefig(path)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: plot.py RESULTS.json PLOT.png")
    results = json.loads(Path(sys.argv[1]).read_text())
    draw(results["medians"], results["device"], Path(sys.argv[2]))
