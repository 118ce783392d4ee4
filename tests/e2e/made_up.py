"""Traces of many blocks, for the page's tests; and reading the server's timelines."""

import numpy as np
import synthetic

PERIOD = 10_000  # nanoseconds from one launch to the next


def regular(count, kernels):
    """Launches that take turns among the kernels and two streams, each for its own time."""
    row = np.arange(count)
    start = synthetic.START + (row + 1) * PERIOD
    launches = np.zeros(count, synthetic.LAUNCH)
    for name, values in dict(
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
    ).items():
        launches[name] = values
    return launches


def write(folder, kernels, launches):
    synthetic.write_trace(folder, kernels, ["cuLaunchKernel"], [{"launches": launches}])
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
