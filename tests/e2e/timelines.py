"""Traces in which a test chooses every time. Times are microseconds from the start."""

import h5py
import numpy as np
from synthetic import (
    EVENT,
    EVENT_KINDS,
    LAUNCH,
    MARK,
    MARK_KINDS,
    MEMORY_KINDS,
    START,
    choice,
    write_trace,
)

NO_NAME = 2**32 - 1
PASSES = choice(["unknown", "forward", "backward"])
SCOPE = [("module", "u4"), ("operators", "u4"), ("sources", "u4"), ("pass", PASSES)]
LAUNCH_SCOPE = [("launch", "u8"), ("scope", "u4"), ("step", "u4")]


def nanoseconds(time):
    return 0 if time is None else START + round(1000 * time)


class Timeline:
    def __init__(self):
        self.kernels, self.calls = [], []
        self.rows = {"launches": [], "events": [], "marks": []}
        self.names, self.scopes, self.launch_scopes = bytearray(), [], []

    def add(self, table, layout, **values):
        row = np.zeros(1, layout)
        for name, value in values.items():
            row[name] = value
        self.rows[table].append(row)

    @staticmethod
    def number(names, name):
        if name not in names:
            names.append(name)
        return names.index(name)

    def call(self, function, call, gpu):
        names = ("call_start", "call_end", "gpu_start", "gpu_end")
        return dict(zip(names, map(nanoseconds, (*call, *gpu)), strict=True)) | {
            "call": self.number(self.calls, function),
            "correlation": len(self.rows["launches"]) + len(self.rows["events"]) + 1,
            "thread": 1,
            "stream": 7,
        }

    def launch(self, name, call, gpu=(None, None), **more):
        values = {"kernel": self.number(self.kernels, name), "id": len(self.rows["launches"]) + 1}
        self.add("launches", LAUNCH, **self.call("cuLaunchKernel", call, gpu) | values | more)

    def event(self, function, kind, call, gpu=(None, None), to="none", of="none", **more):
        values = {
            "kind": EVENT_KINDS.index(kind),
            "memory": MEMORY_KINDS.index(to),
            "source_memory": MEMORY_KINDS.index(of),
            "after_launch": len(self.rows["launches"]),
        }
        self.add("events", EVENT, **self.call(function, call, gpu) | values | more)

    def name(self, text):
        if text is None:
            return NO_NAME
        stored = b"\0" + text.encode() + b"\0"
        if stored not in b"\0" + self.names:
            self.names += stored[1:]
        return (b"\0" + self.names).index(stored)

    def scope(self, module, operators, step, backward=False):
        """Applies to the launches that follow. Operators are separated by tabs."""
        scope = (self.name(module), self.name(operators), NO_NAME, 2 if backward else 1)
        first = len(self.rows["launches"]) + 1
        self.launch_scopes.append((first, self.number(self.scopes, scope) + 1, step))

    def mark(self, kind, time, text="", **more):
        values = {"kind": MARK_KINDS.index(kind), "time": nanoseconds(time), "thread": 1}
        self.add("marks", MARK, text=text.encode(), **values | more)

    def write(self, folder, **attributes):
        tables = {name: np.concatenate(rows) for name, rows in self.rows.items() if rows}
        write_trace(folder, self.kernels, self.calls, [tables], **attributes)
        if self.scopes:
            with h5py.File(folder / "trace.h5", "a") as file:
                file["python_names"] = np.frombuffer(self.names, "u1")
                file["scopes"] = np.array(self.scopes, SCOPE)
                file["launch_scopes"] = np.array(self.launch_scopes, LAUNCH_SCOPE)


def model():
    """Three steps of a model with 32 layers. A kernel starts every 20 us."""
    layer = [
        (".attn", "aten::matmul\taten::bmm", 5),
        (".mlp.0", "aten::linear\taten::mm", 10),
        (".mlp.1", "aten::gelu", 2),
        ("", "aten::add", 1),
    ]
    step = [(f"layers.{n}{tail}", op, time, False) for n in range(32) for tail, op, time in layer]
    step += [("head", "aten::mm", 3, False)]
    step += [(f"layers.{n}.mlp.0", "aten::mm", 10, True) for n in reversed(range(32))]
    step += [(None, None, 1, False)]
    timeline = Timeline()
    for number, start in enumerate((100, 50_100, 55_100), 1):
        for i, (module, operators, time, backward) in enumerate(step):
            t = start + 20 * i
            timeline.scope(module, operators, number, backward)
            timeline.launch("k", (t - 5, t - 1), (t, t + time))
    return timeline
