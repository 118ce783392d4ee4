"""One captured launch, or a recording: its description, its memory, and its replay."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from . import _abi, _replay
from ._launch import LaunchDescription, frame_of
from ._library import BadInputError, Handle, call, each, encoded, get, optional_text, text
from ._tensor import Tensor, element_size


@dataclass(frozen=True)
class Argument:
    """`type` is None for an extern "C" kernel. `buffer` is the one that a pointer points into."""

    type: str | None
    bytes: bytes
    buffer: int | None
    offset: int | None


@dataclass(frozen=True)
class Buffer:
    """An allocation, a module's variable, or a level of a CUDA array. `tensor` is all of it."""

    address: int
    size: int
    memory: str
    variable: str | None
    changed: bool
    dropped_bytes: int
    tensor: Tensor


@dataclass(frozen=True)
class Gap:
    """Something that the capture could not hold."""

    kind: str
    text: str


def _argument_of(argument: Any) -> Argument:
    place = (argument.buffer, argument.offset) if argument.buffer >= 0 else (None, None)
    data = ctypes.string_at(argument.bytes, argument.size)
    return Argument(optional_text(argument.type), data, *place)


def _buffer_of(buffer: Any, index: int, handle: Handle) -> Buffer:
    dtype = text(buffer.dtype)
    unit = element_size(dtype)
    shape = (buffer.size // unit,)
    return Buffer(
        address=buffer.address,
        size=buffer.size,
        memory=text(buffer.memory),
        variable=optional_text(buffer.variable),
        changed=buffer.changed,
        dropped_bytes=buffer.dropped_bytes,
        tensor=Tensor(f"buffer{index}", dtype, shape, False, index, 0, (1,), None, unit, handle),
    )


def _tensor_of(tensor: Any, handle: Handle, index: int | None = None) -> Tensor:
    return Tensor(
        name=text(tensor.name),
        dtype=text(tensor.dtype),
        shape=tuple(tensor.shape[: tensor.rank]),
        has_shape=tensor.has_shape,
        buffer=tensor.buffer,
        offset=tensor.offset,
        strides=tuple(tensor.strides[: tensor.rank]),
        role=optional_text(tensor.role),
        element_size=tensor.element_size,
        _handle=handle,
        _index=index,
    )


class Capture(LaunchDescription):
    """Comes from `Run.captures`. Its file stays open while it or one of its tensors is in use.

    A recording has the kernel, the place and the arguments of its first launch, and no tensors.
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        with handle as capture:
            info = call("capture_describe", capture).contents
            operation = call("capture_operation", capture, 0).contents
            self.target = text(info.target)
            super().__init__(operation, self.target)
            self.is_recording: bool = info.is_recording
            self.device = text(info.device)
            self.outcome = _abi.OUTCOMES[operation.outcome]
            self.error_name = optional_text(operation.error_name)
            self.no_output = optional_text(info.no_output)
            self.stack = tuple(map(frame_of, each("capture_frame", capture, 0)))
            self.arguments = tuple(map(_argument_of, each("capture_argument", capture, 0)))
            self.gaps = tuple(
                Gap(text(gap.kind), text(gap.text)) for gap in each("capture_gap", capture)
            )
            self.buffers = tuple(
                _buffer_of(buffer, index, handle)
                for index, buffer in enumerate(each("capture_buffer", capture))
            )
            self.tensors = tuple(
                _tensor_of(tensor, handle, index)
                for index, tensor in enumerate(each("capture_tensor", capture))
            )

    @cached_property
    def launch_ids(self) -> tuple[int, ...]:
        with self._handle as capture:
            return tuple(row.id for row in each("capture_operation", capture) if row.kernel)

    def launch(self, id: int) -> Capture:
        """Cuts one launch out of a recording, as RUN:ID does. That needs a GPU the first time."""
        if not self.is_recording:
            raise BadInputError(f"{self.target!r} is one launch, and no recording")
        return Capture(Handle("capture", get("capture_open", encoded(f"{self.target}:{id}"))))

    def view(self, view: str) -> Tensor:
        """The tensor at an argument's pointer, written as for --as: "2+8=bf16[8,768]"."""
        with self._handle as capture:
            return _tensor_of(get("capture_view", capture, encoded(view)).contents, self._handle)

    def replay(
        self,
        code: str | os.PathLike[str] | None = None,
        *,
        entry: str | None = None,
        nvcc_flags: str | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        views: str | Iterable[str] = (),
        grid: int | Sequence[int] | None = None,
        block: int | Sequence[int] | None = None,
        shared_bytes: int | None = None,
        timeout: float | None = None,
        repeat: int | None = None,
        time: bool = False,
        move: bool = False,
        perturb: bool = False,
        poison: bool = True,
    ) -> _replay.Result:
        """Runs the launch again in a process of its own, as `ktrace replay --with CODE` does.

        A difference, a fault or a hang is a result. Without a GPU this raises UnavailableError.
        """
        with _replay.open_session(self.target, move) as session:
            if rtol is not None or atol is not None:
                call("session_set_tolerance", session, float(rtol or 0), float(atol or 0))
            for view in [views] if isinstance(views, str) else views:
                call("session_add_view", session, encoded(view))
            if any(value is not None for value in (grid, block, shared_bytes)):
                shape = _replay.launch_shape(
                    self.grid if grid is None else grid,
                    self.block if block is None else block,
                    self.shared_bytes if shared_bytes is None else shared_bytes,
                )
                call("session_set_shape", session, 0, shape)
            if timeout is not None:
                call("session_set_timeout", session, float(timeout))
            if repeat is not None:
                call("session_set_repeat", session, _replay.whole_number("repeat", repeat, 1))
            build = [None if part is None else encoded(part) for part in (code, entry, nvcc_flags)]
            flags = {
                _abi.REPLAY_TIME: time,
                _abi.REPLAY_PERTURB: perturb,
                _abi.REPLAY_NO_POISON: not poison,
            }
            return _replay.run(
                session, build, sum(flag for flag, is_set in flags.items() if is_set)
            )

    def close(self) -> None:
        """Closes the file now. The description, and arrays that were read, stay usable."""
        self._handle.close()

    def __enter__(self) -> Capture:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
