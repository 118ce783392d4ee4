"""What a launch in a trace has in common with a captured one."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ._library import optional_text, text

Dimensions = tuple[int, int, int]
_IS_BACKWARD = {1: False, 2: True}  # by ktrace_pass


@dataclass(frozen=True)
class Kernel:
    name: str
    signature: str
    mangled: str


@dataclass(frozen=True)
class Frame:
    file: str
    line: int | None
    function: str


@dataclass(frozen=True)
class Where:
    """The innermost line of your own code, the NVTX ranges, oldest first, and what the framework
    says of the launch. What is not known is None, and the `module` of the model itself is empty."""

    file: str | None
    line: int | None
    function: str | None
    ranges: tuple[str, ...]
    module: str | None = None
    op: str | None = None
    step: int | None = None
    backward: bool | None = None


def frame_of(frame: Any) -> Frame:
    return Frame(text(frame.file), frame.line or None, text(frame.function))


def _where_of(where: Any) -> Where:
    frame = frame_of(where.line.contents) if where.line else None
    return Where(
        file=frame.file if frame else None,
        line=frame.line if frame else None,
        function=frame.function if frame else None,
        ranges=tuple(text(where.ranges[index]) for index in range(where.range_count)),
        module=optional_text(where.module),
        op=optional_text(where.op),
        step=where.step or None,
        backward=_IS_BACKWARD.get(where.pass_),
    )


class LaunchDescription:
    """`id` counts the launches of a process, and `nth` those of one kernel, both from 1."""

    def __init__(self, launch: Any, identity: Hashable) -> None:
        self._identity = identity
        kernel, shape = launch.kernel.contents, launch.shape
        self.id: int = launch.id
        self.nth: int = launch.nth
        self.label = text(kernel.label)
        self.kernel = Kernel(text(kernel.name), text(kernel.signature), text(kernel.mangled))
        self.grid: Dimensions = tuple(shape.grid)
        self.block: Dimensions = tuple(shape.block)
        self.shared_bytes: int = shape.shared_bytes
        self.where = _where_of(launch.where.contents)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LaunchDescription) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __repr__(self) -> str:
        line = f":{self.where.line}" if self.where.line else ""
        place = f" at {self.where.file}{line}" if self.where.file else ""
        return f"<ktrace.{type(self).__name__} {self.id}: {self.label}{place}>"
