#!/usr/bin/env python3
"""Writes a run that no GPU made: a training-like loop of any length, to measure the readers with.

The tests use write_trace() for traces whose every time they choose.
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import h5py
import numpy as np

Rows: TypeAlias = np.ndarray[Any, Any]
START = 1_800_000_000 * 10**9
EVENT_KINDS = [
    "alloc",
    "free",
    "copy",
    "memset",
    "sync",
    "wait",
    "graph_launch",
    "host_function",
    "memory_op",
    "config",
]
MEMORY_KINDS = [
    "none",
    "device",
    "pitched",
    "pool",
    "vmm",
    "managed",
    "pinned",
    "registered",
    "ipc",
    "external",
    "graph",
    "array",
    "variable",
    "foreign_variable",
    "pageable",
]
MARK_KINDS = ["push", "pop", "start", "end", "instant"]


def choice(words: Sequence[str]) -> Any:
    return h5py.enum_dtype({word: i for i, word in enumerate(words)}, basetype="u4")


def text(size: int) -> Any:
    return h5py.string_dtype("utf-8", size)


def fields(names: str, kind: Any) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


CALL = [
    *fields("call_start call_end gpu_start gpu_end", "u8"),
    ("call", "u4"),
    ("status", "i4"),
    *fields("correlation thread stream context device graph_node", "u4"),
]
LAUNCH = np.dtype(
    CALL
    + fields("id nth argument_offset", "u8")
    + fields("argument_size kernel", "u4")
    + fields("grid block cluster", "3u4")
    + fields("shared_bytes", "u4")
)
EVENT = np.dtype(
    CALL
    + fields("after_launch address source bytes value", "u8")
    + fields("kind", choice(EVENT_KINDS))
    + fields("memory source_memory", choice(MEMORY_KINDS))
    + fields("stack", "u4")
)
MARK = np.dtype(
    fields("time range", "u8")
    + [("thread", "u4"), ("kind", choice(MARK_KINDS))]
    + [("domain", text(32)), ("text", text(136))]
)


def write_trace(
    folder: Path,
    kernels: Sequence[str],
    calls: Sequence[str],
    blocks: Iterable[Mapping[str, Rows]],
    **attributes: Any,
) -> None:
    """Each block adds rows to the tables that it names. A row's `call` indexes `calls`."""
    folder.mkdir(parents=True)
    with h5py.File(folder / "trace.h5", "w") as file:

        def extend(name: str, rows: Rows) -> None:
            if name not in file:
                how = {"compression": 1, "shuffle": rows.itemsize > 1, "fletcher32": True}
                file.create_dataset(name, (0,), rows.dtype, maxshape=(None,), chunks=(4096,), **how)
            end = len(file[name])
            file[name].resize((end + len(rows),))
            file[name][end:] = rows

        for name, kind in (("launches", LAUNCH), ("events", EVENT), ("arguments", np.dtype("u1"))):
            extend(name, np.zeros(0, kind))
        counts = np.zeros(
            len(kernels), fields("launches", "u8") + fields("first_parameter parameter_count", "u4")
        )
        for block in blocks:
            for name, rows in block.items():
                extend(name, rows)
            if "launches" in block:
                np.add.at(counts["launches"], block["launches"]["kernel"], 1)
        if kernels:
            file["kernels"] = counts
            file["kernel_names"] = np.array([name.encode() for name in kernels])
        file["calls"] = np.array(list(enumerate(calls)), [("call", "u4"), ("name", text(60))])
        last = int(file["launches"][-1]["gpu_end"]) if len(file["launches"]) else 0
        defaults = {"format": "ktrace trace", "version": 2, "host": "synthetic", "command": "app"}
        defaults |= {"started": START, "ended": max(last, START), "pid": 1, "rank": -1, "timing": 1}
        for name, value in (
            defaults | dict.fromkeys(("dropped", "untimed", "unmatched"), 0) | attributes
        ).items():
            file.attrs[name] = np.array(value, text(64)) if isinstance(value, str) else value
        file.attrs.create(
            "ending", 1, dtype=choice(["unknown", "exited", "died", "stopped", "untraced"])
        )


def training(launches: int, kernels: int) -> Iterable[dict[str, Rows]]:
    """Steps of 800 launches on two streams, with jitter; each ends in a copy that waits."""
    random = np.random.default_rng(1)
    order = random.integers(kernels, size=800)
    lengths = np.exp(random.uniform(7.5, 12, kernels))
    per_step = np.bincount(order, minlength=kernels)[order]
    place = np.array([np.count_nonzero(order[: i + 1] == k) for i, k in enumerate(order)])
    now = START + 10**8
    for first in range(0, launches, 800 * 128):
        index = np.arange(first, min(first + 800 * 128, launches))
        step, at = np.divmod(index, 800)
        rows = np.zeros(len(index), LAUNCH)
        length = (lengths[order[at]] * random.normal(1, 0.02, len(index))).astype("i8") // 32 * 32
        ends = now + np.cumsum(
            length + random.integers(900, 1500, len(index)) + (at == 0) * 400_000
        )
        rows["gpu_start"], rows["gpu_end"] = ends - length, ends
        step_start = (ends - length)[index - at - first]
        rows["call_start"] = step_start - 9000 + at * 2500 + random.integers(200, size=len(index))
        rows["call_end"] = rows["call_start"] + random.integers(1800, 2200, len(index)).astype("u8")
        rows["id"], rows["correlation"] = index + 1, index + step + 1
        rows["kernel"], rows["nth"] = order[at], step * per_step[at] + place[at]
        rows["thread"], rows["context"], rows["stream"] = 1, 1, 7 + (at % 100 > 90)
        rows["grid"], rows["block"] = 1, (256, 1, 1)
        rows["grid"][:, 0] = 8 << order[at] % 9
        last = rows[at == 799]
        copies = np.zeros(len(last), EVENT)
        for name, value in {
            "call_start": last["call_end"] + 1000,
            "gpu_start": last["gpu_end"] + 2000,
            "gpu_end": last["gpu_end"] + 4000,
            "call_end": last["gpu_end"] + 9000,
            "after_launch": last["id"],
            "correlation": last["correlation"] + 1,
            "kind": EVENT_KINDS.index("copy"),
            "memory": MEMORY_KINDS.index("pageable"),
            "source_memory": MEMORY_KINDS.index("device"),
            **dict.fromkeys(("call", "thread", "context"), 1),
            "stream": 7,
            "bytes": 4,
        }.items():
            copies[name] = value
        now = int(ends[-1])
        yield {"launches": rows, "events": copies}


def write_run(run: Path, launches: int) -> None:
    stems = [
        "gemm",
        "softmax",
        "layer_norm",
        "gelu",
        "attention",
        "adam_step",
        "reduce_sum",
        "embed",
        "dropout",
        "cast",
    ]
    names = [f"_Z{len(stem)}{stem}ILi{32 << size}EEvv" for stem in stems for size in range(6)]
    calls = ["cuLaunchKernel", "cuMemcpyDtoH_v2"]
    write_trace(run / "synthetic-1", names, calls, training(launches, len(names)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("launches", type=int)
    write_run(parser.parse_args().out, parser.parse_args().launches)
