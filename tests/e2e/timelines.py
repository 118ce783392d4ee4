"""Traces in which a test chooses every time. Times are microseconds from the start."""

import numpy as np
from synthetic import EVENT, EVENT_KINDS, LAUNCH, MARK, MARK_KINDS, MEMORY_KINDS, START, write_trace


def nanoseconds(time):
    return 0 if time is None else START + round(1000 * time)


class Timeline:
    def __init__(self):
        self.kernels, self.calls = [], []
        self.rows = {"launches": [], "events": [], "marks": []}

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

    def mark(self, kind, time, text="", **more):
        values = {"kind": MARK_KINDS.index(kind), "time": nanoseconds(time), "thread": 1}
        self.add("marks", MARK, text=text.encode(), **values | more)

    def write(self, folder, **attributes):
        tables = {name: np.concatenate(rows) for name, rows in self.rows.items() if rows}
        write_trace(folder, self.kernels, self.calls, [tables], **attributes)
