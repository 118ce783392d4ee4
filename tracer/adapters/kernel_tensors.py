"""Gives the tracer the tensors that a Python launcher passes to one kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import Any

from . import patching, tracer

# An argument's name, its value, and what the kernel does with it.
Argument = tuple[str, Any, int]

_TYPE_PREFIXES = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_EIGHT_BIT_TYPES = {"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"}


def _type_name(dtype: object) -> str:
    name = str(dtype).rpartition(".")[2]
    kind = name.rstrip("0123456789")
    if kind in _TYPE_PREFIXES:
        return _TYPE_PREFIXES[kind] + name[len(kind) :]
    return _EIGHT_BIT_TYPES.get(name, name)


def _describe(arguments: Iterable[Argument]) -> list[tracer.Tensor]:
    torch, described = sys.modules["torch"], []
    for name, given, role in arguments:
        is_descriptor = any(kind.__name__ == "TensorDescriptor" for kind in type(given).__mro__)
        tensor = given.base if is_descriptor else given
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            continue
        with torch._C.DisableTorchFunction():
            if tensor.dim() > tracer.RANK_LIMIT or not tensor.numel():
                continue
            storage = tensor.untyped_storage()
            described.append(
                tracer.Tensor(
                    address=tensor.data_ptr(),
                    storage=storage.data_ptr(),
                    storage_size=storage.nbytes(),
                    shape=tuple(tensor.shape),
                    strides=tensor.stride(),
                    rank=tensor.dim(),
                    element_size=tensor.element_size(),
                    role=role,
                    dtype=tracer.encode(_type_name(tensor.dtype))[:19],
                    name=tracer.encode(name)[:63],
                )
            )
    return described


def follow(
    launcher: Any, parameters: str, list_arguments: Callable[..., Iterable[Argument]]
) -> None:
    """Calls list_arguments(`parameters`) whenever the function `launcher` is called."""

    def enter(*given: Any) -> None:
        tensors = []
        try:
            tensors = _describe(list_arguments(*given)) if "torch" in sys.modules else []
        except Exception as error:
            tracer.note("some of Triton's launches lack their tensors", error)
        array = (tracer.Tensor * len(tensors))(*tensors)
        tracer.api.enter_operator(None, None, 0, 2**64 - 1, array, len(tensors))

    def leave() -> None:
        tracer.api.exit_operator(None, 0, 0, None, 0)

    patching.hide_from_dynamo(list_arguments, _describe, _type_name)
    patching.surround(launcher, enter, parameters, leave)
