"""Names the tensors of a kernel that Inductor launches. Its own kernels' parameters have names
that tell what it does with them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from . import kernel_tensors, tracer

_ROLES = {"in_ptr": tracer.IN, "out_ptr": tracer.OUT, "in_out_ptr": tracer.INOUT}


def _list_arguments(launcher: Any, values: Sequence[Any]) -> Iterator[kernel_tensors.Argument]:
    """Constants are not among the values, and a kernel of the user's may have them anywhere."""
    is_generated = launcher.heuristic_type.name != "USER_AUTOTUNE"
    mutated = launcher.mutated_arg_names
    signature = launcher.triton_meta["signature"]
    pointers = [name for name, kind in signature.items() if str(kind).startswith("*")]
    tensors = [value for value in values if hasattr(value, "untyped_storage")]
    if len(pointers) != len(tensors):
        pointers = [f"tensor{i}" for i in range(len(tensors))]
    for name, value in zip(pointers, tensors):
        role = (
            _ROLES.get(name.rstrip("0123456789"), tracer.UNKNOWN)
            if is_generated
            else tracer.UNKNOWN
        )
        yield name, value, tracer.INOUT if name in mutated else role


def attach(heuristics: Any) -> None:
    if tracer.api.wants_tensors:
        kernel_tensors.follow(heuristics.CachingAutotuner.run, "self, args", _list_arguments)
