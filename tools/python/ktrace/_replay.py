"""Sessions of the C library, and their results."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from . import _abi
from ._library import BadInputError, call, each, encoded, get, optional_text, text


@dataclass(frozen=True)
class Timing:
    samples: int
    median_us: float
    lower_quartile_us: float
    upper_quartile_us: float


@dataclass(frozen=True)
class Difference:
    """`bytes` of a buffer differ, the first at `offset`. The values are those of that element.

    If a framework's tensor holds it, `tensor` is its name and `index` the element's.
    """

    buffer: int
    offset: int
    bytes: int
    dtype: str
    expected: float
    got: float
    tensor: str | None = None
    index: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Result:
    """The verdict is "same", "close", "differs", "fault", "hang" or "unchecked".

    A result is true for the first two only, so `assert capture.replay()` is a test. The members
    from `left_out_bytes` to `varying` are for a recording, and name its launches by their ids.
    """

    verdict: str
    reason: str
    differences: tuple[Difference, ...]
    compared_bytes: int
    differing_bytes: int
    largest_error: float
    runs: int
    distinct_outputs: int
    moved_buffers: int
    kernel: str | None
    time: Timing | None
    recorded_time: Timing | None
    left_out_bytes: int = 0
    differing_downloads: int = 0
    failed_launch: int | None = None
    first_difference: int | None = None
    varying: tuple[int, ...] = ()
    poisoned_bytes: int = 0
    perturbed_bytes: int = 0

    def __bool__(self) -> bool:
        return self.verdict in ("same", "close")


@contextmanager
def open_session(target: str, move: bool) -> Iterator[ctypes.c_void_p]:
    """A session opens the capture anew. It then needs no lock, and threads can replay at once."""
    with ExitStack() as stack:
        capture = get("capture_open", encoded(target))
        stack.callback(call, "capture_close", capture)
        session = get("session_open", capture, _abi.SESSION_MOVE if move else 0)
        stack.callback(call, "session_close", session)
        yield session


def whole_number(name: str, value: int, least: int) -> int:
    """ctypes would wrap a number that does not fit."""
    if not least <= operator.index(value) < 1 << 32:
        raise BadInputError(f"{name} must be from {least} to {(1 << 32) - 1}, and is {value}")
    return value


def _dimensions(name: str, value: int | Sequence[int]) -> tuple[int, ...]:
    sizes = list(value) if isinstance(value, Sequence) else [value]
    if not 1 <= len(sizes) <= 3:
        raise BadInputError(f"{name} must have one to three sizes, and has {len(sizes)}")
    return tuple(whole_number(name, size, 1) for size in [*sizes, 1, 1][:3])


def launch_shape(grid: int | Sequence[int], block: int | Sequence[int], shared_bytes: int) -> Any:
    return _abi.Shape(
        _dimensions("grid", grid),
        _dimensions("block", block),
        whole_number("shared_bytes", shared_bytes, 0),
    )


def _timing_of(timing: Any) -> Timing | None:
    figures = timing.median_us, timing.lower_quartile_us, timing.upper_quartile_us
    return Timing(timing.samples, *figures) if timing.samples else None


def run(session: ctypes.c_void_p, build: Sequence[bytes | None], flags: int) -> Result:
    """Python handles Ctrl-C only between calls of C, so another thread makes the long ones."""
    with futures.ThreadPoolExecutor(1) as pool:
        replay = pool.submit(_load_and_replay, session, build, flags)
        try:
            return replay.result()
        finally:
            # The session must not be closed under that thread, even after a second Ctrl-C.
            while not replay.done():
                with suppress(KeyboardInterrupt):
                    call("session_cancel", session)
                    futures.wait([replay])


def _load_and_replay(session: ctypes.c_void_p, build: Sequence[bytes | None], flags: int) -> Result:
    call("session_load_code", session, *build)
    result = get("session_replay", session, flags).contents
    return Result(
        verdict=text(call("verdict_name", result.verdict)),
        reason=text(result.reason),
        differences=tuple(
            Difference(
                row.buffer,
                row.offset,
                row.bytes,
                text(row.dtype),
                row.expected,
                row.got,
                optional_text(row.tensor),
                tuple(row.index[: row.rank]) if row.tensor else None,
            )
            for row in each("session_difference", session)
        ),
        compared_bytes=result.compared_bytes,
        differing_bytes=result.differing_bytes,
        largest_error=result.largest_error,
        runs=result.runs,
        distinct_outputs=result.distinct_outputs,
        moved_buffers=result.moved_buffers,
        kernel=optional_text(result.kernel),
        time=_timing_of(result.time.contents),
        recorded_time=_timing_of(result.recorded_time.contents),
        left_out_bytes=result.left_out_bytes,
        differing_downloads=result.differing_downloads,
        failed_launch=result.failed_launch or None,
        first_difference=result.first_difference or None,
        varying=tuple(result.varying[: result.varying_count]),
        poisoned_bytes=result.poisoned_bytes,
        perturbed_bytes=result.perturbed_bytes,
    )
