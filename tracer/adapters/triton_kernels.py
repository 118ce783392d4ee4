"""Names the tensors of a Triton kernel after its parameters."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from . import kernel_tensors, tracer


def _list_arguments(
    kernel: Any, values: Sequence[Any], named: Mapping[str, Any]
) -> Iterator[kernel_tensors.Argument]:
    for name, value in (*zip(kernel.arg_names, values), *named.items()):
        yield name, value, tracer.UNKNOWN


def attach(jit: Any) -> None:
    if tracer.api.wants_tensors:
        kernel_tensors.follow(jit.JITFunction.run, "self, args, kwargs", _list_arguments)
