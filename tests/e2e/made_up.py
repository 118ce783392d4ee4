"""Traces for the page's tests, with names and times that no application would give."""

import sys

import numpy as np
from harness import TESTS

sys.path.append(str(TESTS.parent / "benchmarks"))
import synthetic  # noqa: E402

PERIOD = 10_000  # nanoseconds from one launch to the next


def table(row_type, count, **columns):
    rows = np.zeros(count, row_type)
    for name, values in columns.items():
        rows[name] = values
    return rows


def regular(count, kernels):
    """Launches that take turns among the kernels and two streams, each for its own time."""
    row = np.arange(count)
    start = synthetic.START + (row + 1) * PERIOD
    return table(
        synthetic.LAUNCH,
        count,
        id=row + 1,
        nth=row // kernels + 1,
        kernel=row % kernels,
        stream=7 + row % 2,
        thread=100,
        grid=1,
        block=1,
        call_start=start - 2000,
        call_end=start - 1000,
        gpu_start=start,
        gpu_end=start + 1000 + row * 7919 % 8000,
    )


def marks(*rows):
    """Each is a time since the start, a kind and a text."""
    return table(
        synthetic.MARK,
        len(rows),
        time=[synthetic.START + time for time, _, _ in rows],
        kind=[synthetic.MARK_KINDS.index(kind) for _, kind, _ in rows],
        text=[text.encode() for _, _, text in rows],
        thread=100,
    )


def write(folder, kernels, attributes=None, **tables):
    synthetic.write_trace(folder, kernels, ["cuLaunchKernel"], [tables], **(attributes or {}))
    return folder.parent


def spans(timeline, kind, number=None):
    """Those of all such tracks."""
    keys = ["start", "end", "busy", "longest", "count", "table", "what", "row"]
    return [
        dict(zip(keys, track["spans"][at : at + len(keys)]), lane=track["part"])
        | {"label": track["labels"][at // len(keys)] if track["labels"] else None}
        for track in timeline["tracks"]
        if track["kind"] == kind and number in (None, track["number"])
        for at in range(0, len(track["spans"]), len(keys))
    ]
