"""A run, a suite or a single capture. Launches and captures are read as they are asked for."""

from __future__ import annotations

import bisect
import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, overload

from ._capture import Capture
from ._launch import LaunchDescription
from ._library import Handle, call, encoded, get, log, optional_text, text

Item = TypeVar("Item")


class LazySequence(Sequence[Item]):
    def __init__(self, indexes: range, read: Callable[[int], Item]) -> None:
        self._indexes, self._read = indexes, read

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        if isinstance(index, slice):
            return LazySequence(self._indexes[index], self._read)
        return self._read(self._indexes[index])

    def __repr__(self) -> str:
        shown = [*map(repr, self[:5]), *([f"and {len(self) - 5} more"] if len(self) > 5 else [])]
        return f"[{', '.join(shown)}]"


@dataclass(frozen=True)
class Process:
    """`complete` says that it was traced to its end and lost no row. A suite has no traces."""

    name: str
    has_trace: bool
    running: bool
    complete: bool
    rank: int | None
    command: str | None
    launch_count: int
    warnings: tuple[str, ...]


def _process_of(process: Any) -> Process:
    return Process(
        name=text(process.name),
        has_trace=process.has_trace,
        running=process.running,
        complete=process.complete,
        rank=process.rank if process.has_trace and process.rank >= 0 else None,
        command=optional_text(process.command),
        launch_count=process.launch_count,
        warnings=tuple(text(process.warnings[index]) for index in range(process.warning_count)),
    )


def _open_capture(handle: Handle, index: int) -> Capture:
    with handle as run:
        return Capture(Handle("capture", get("run_open_capture", run, index)))


class Launch(LaunchDescription):
    """A row of a trace. Times are nanoseconds since 1970, or None where they are not known."""

    def __init__(self, launch: Any, process: Process, run: Handle, index: int) -> None:
        super().__init__(launch, (run, index))
        self.process = process
        self.stream: int = launch.stream
        self.device: int = launch.device
        self.error: int = launch.error
        self.call_start: int | None = launch.call_start or None
        self.call_end: int | None = launch.call_end or None
        self.gpu_start: int | None = launch.gpu_start or None
        self.gpu_end: int | None = launch.gpu_end or None
        self._run, self._capture_index = run, launch.capture

    @cached_property
    def capture(self) -> Capture | None:
        return _open_capture(self._run, self._capture_index) if self._capture_index >= 0 else None


class Run:
    """Holds what was there when it was opened, so open a live run again to see more."""

    def __init__(self, target: str | os.PathLike[str]) -> None:
        # Files are opened later too, when the working folder may be another.
        path = encoded(target)
        self.target = text(os.path.join(os.getcwdb(), path) if path else path)
        self._handle = handle = Handle("run", get("run_open", encoded(self.target)))
        with handle as run:
            self.captures: Sequence[Capture] = LazySequence(
                range(call("run_capture_count", run)), lambda index: _open_capture(handle, index)
            )

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        with self._handle as run:
            indexes = range(call("run_process_count", run))
            return tuple(_process_of(get("run_process", run, index).contents) for index in indexes)

    @cached_property
    def launches(self) -> Sequence[Launch]:
        """Those of one process after another. They are cheapest to read in order."""
        handle, processes = self._handle, self.processes
        for process in processes:
            if process.has_trace and not process.complete:
                state = "is still being recorded" if process.running else "is incomplete"
                log.warning("ktrace: the trace of %s %s", process.name, state)
        starts = [0, *itertools.accumulate(process.launch_count for process in processes)]

        def read(index: int) -> Launch:
            number = bisect.bisect_right(starts, index) - 1
            with handle as run:
                row = get("run_launch", run, number, index - starts[number]).contents
                return Launch(row, processes[number], handle, index)

        return LazySequence(range(starts[-1]), read)

    def close(self) -> None:
        """Captures that were taken from the run stay usable."""
        self._handle.close()

    def __enter__(self) -> Run:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ktrace.Run {self.target!r}>"


def open(target: str | os.PathLike[str]) -> Run:
    """Opens a run's folder, a suite, a capture's file, or `RUN:ID`. No GPU is needed."""
    return Run(target)
