"""Tells the tracer which of PyTorch's modules is running, and when the model is called.

A module's path is the one that it has in the largest outermost module that has been called.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any

from . import enter_module, exit_module, patching, tracer

# A model that keeps making new modules is not searched for their paths more often than this.
_SEARCH_LIMIT = 8


class _Known:
    """What is known of a living module."""

    def __init__(self, module: Any) -> None:
        key = id(module)
        self.reference = weakref.ref(module, lambda _, known=_known: known.pop(key, None))  # type: ignore[misc]
        self.number = 0  # the tracer's, for its path
        self.root_size = -1  # that of the module from which the path starts
        self.searches = 0
        # How many parameters it has, and which is the first; a wrapper of a model has the same.
        self.parameters: tuple[int, int] | None = None


_known: dict[int, _Known] = {}
_model: _Known | None = None
_saw_unknown = False


def _find(module: Any) -> _Known:
    return _known.get(id(module)) or _known.setdefault(id(module), _Known(module))


def _count_parameters(module: Any, torch: Any) -> tuple[int, int]:
    made = [p for p in module.parameters() if not torch.nn.parameter.is_lazy(p)]
    with torch._C.DisableTorchFunction():
        return sum(p.numel() for p in made), id(made[0]) if made else 0


def _name_modules(root: Any, size: int) -> None:
    for path, module in root.named_modules():
        known = _find(module)
        if size > known.root_size:
            words = (word for word in path.split(".") if word != "_orig_mod")
            known.number = tracer.api.number_module(tracer.encode(".".join(words)))
            known.root_size = size


def _call_outermost(module: Any, torch: Any) -> int:
    """Begins a step if the module is the model, and returns its number."""
    global _model, _saw_unknown
    known = _find(module)
    if not known.parameters or (_saw_unknown and known.searches < _SEARCH_LIMIT):
        known.parameters = _count_parameters(module, torch)
        known.searches += 1
        _saw_unknown = False
        _name_modules(module, known.parameters[0])
    # Checkpointing runs parts of the forward pass again in the backward pass, and export traces it.
    is_repeated = torch._C._current_graph_task_id() != -1 or torch.compiler.is_compiling()
    if not known.parameters[0] or is_repeated:
        return known.number
    model = _model.parameters if _model and _model.reference() is not None else None
    is_larger = model is not None and known.parameters[0] > model[0]
    if not model or is_larger:
        _model = known
    if _model is known or known.parameters == model:
        tracer.api.call_model(is_larger)
    return known.number


def attach(torch: Any) -> None:
    """Dynamo's guards hold the code that this replaces, so it must come before any of them."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    if dynamo and dynamo.counters.get("frames"):
        raise RuntimeError("torch.compile ran before CUDA started, and would compile again")

    def enter(module: Any) -> None:
        global _saw_unknown
        known = _known.get(id(module))
        if not enter_module(known.number if known else 0):
            _saw_unknown |= known is None
            return
        try:
            number = _call_outermost(module, torch)
        except Exception as error:
            tracer.note("some launches lack their modules and steps", error)
            return
        exit_module()
        enter_module(number)

    patching.hide_from_dynamo(_call_outermost, _name_modules, _count_parameters, _find)
    patching.hide_from_dynamo(_Known.__init__)
    call = torch.nn.Module._wrapped_call_impl
    patching.surround(call, enter, "self", exit_module, torch.compiler.is_dynamo_compiling)
