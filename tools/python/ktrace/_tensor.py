"""A capture's memory as arrays. NumPy and PyTorch are imported only when one is read."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from . import _abi
from ._library import BadInputError, Handle, call, log

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray

Phase = Literal["before", "after"]

# ktrace's name of a type, and the one that PyTorch has for it. NumPy has the same, or none.
TYPES = {
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"c{bits}": f"complex{bits}" for bits in (64, 128)},
    "bool": "bool",
}
NARROW_FLOATS = {"bf16": "bfloat16", "e4m3": "float8_e4m3fn", "e5m2": "float8_e5m2"}
TORCH_TYPES = TYPES | NARROW_FLOATS | {"c32": "complex32"}
DLPACK_CPU = (1, 0)


def element_size(dtype: str) -> int:
    return 1 if dtype.startswith("e") or dtype == "bool" else int(dtype.lstrip("uibfc")) // 8


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Tensor:
    """Elements of one type, from the byte `offset` of a buffer on.

    `strides` count elements, and tell how they lay on the GPU; the arrays here are contiguous.
    Without `has_shape` the real extent is not known, and the tensor runs to its buffer's end.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    has_shape: bool
    buffer: int
    offset: int
    strides: tuple[int, ...]
    role: str | None
    element_size: int
    _handle: Handle = field(repr=False)
    _index: int | None = field(default=None, repr=False)  # among the capture's tensors

    @cached_property
    def before(self) -> NDArray[Any]:
        """What the launch was given, read-only.

        bf16 and 8-bit floats become float32, and c32 complex64. An unknown type gives its bits.
        """
        return _read_only(self._array("before"))

    @cached_property
    def after(self) -> NDArray[Any]:
        """What the application's launch left, in the same form as `before`."""
        return _read_only(self._array("after"))

    def to_torch(self, phase: Phase = "after") -> torch.Tensor:
        """A new tensor on the CPU, of the very type that was captured."""
        import torch

        dtype = getattr(torch, TORCH_TYPES.get(self.dtype, self.dtype), None)
        if (
            not isinstance(dtype, torch.dtype)
            or torch.empty(0, dtype=dtype, device="cpu").element_size() != self.element_size
        ):
            raise BadInputError(f"PyTorch has no type for the {self.dtype} of {self.name}")
        data = torch.empty(self.shape, dtype=dtype, device="cpu")
        self._read(phase, data.data_ptr())
        return data

    def __dlpack__(self, **options: Any) -> Any:
        return self._array("after").__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.after.astype(dtype or self.after.dtype, copy=bool(copy))

    def _array(self, phase: Phase) -> NDArray[Any]:
        import numpy

        size = self.element_size
        data = numpy.empty(self.shape, f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")
        self._read(phase, data.ctypes.data)
        if self.dtype not in TORCH_TYPES or size != element_size(self.dtype):
            return data
        if self.dtype in TYPES:
            return data.view(TYPES[self.dtype])
        if self.dtype == "c32":
            parts = data.reshape(-1).view(numpy.float16).astype(numpy.float32)
            return parts.view(numpy.complex64).reshape(self.shape)
        wide = numpy.empty(self.shape, numpy.float32)
        call("widen", self.dtype.encode(), data.ctypes.data, data.size, wide.ctypes.data)
        return wide

    def _read(self, phase: Phase, address: int) -> None:
        if phase not in _abi.PHASES:
            raise BadInputError(f"the phase {phase!r} is neither 'before' nor 'after'")
        size = math.prod(self.shape) * self.element_size
        number = _abi.PHASES[phase]
        with self._handle as capture:
            if self._index is None:
                call("capture_read", capture, self.buffer, number, self.offset, address, size)
            else:
                call("capture_read_tensor", capture, self._index, number, address, size)
            if call("capture_buffer", capture, self.buffer).contents.dropped_bytes:
                log.warning(
                    "ktrace: 'pack --shrink' left out part of the buffer of %s; "
                    "those bytes read as 0xff",
                    self.name,
                )
