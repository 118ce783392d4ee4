"""Tells ktrace's tracer what the application's frameworks know of its launches.

The tracer loads this package when CUDA starts (tracer/context/adapters.c). Each adapter attaches
once the module that it needs has been imported. Until one does, nothing else is imported.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each adapter: the module that it needs, and what launches lack if it cannot attach.
_ADAPTERS = {
    "pytorch_modules": ("torch", "PyTorch's modules and steps"),
    "pytorch": ("torch", "PyTorch's passes and blocks"),
    "allocator": (
        "torch",
        "the blocks of PyTorch's allocator, so --check sees no error inside its pool",
    ),
    "dynamo": ("torch._dynamo.output_graph", "the lines of compiled kernels"),
    "inductor": ("torch._inductor.codecache", "the lines of compiled kernels"),
    "inductor_kernels": ("torch._inductor.runtime.triton_heuristics", "compiled kernels' tensors"),
    "triton_kernels": ("triton.runtime.jit", "the tensors of Triton's kernels"),
    "triton_builds": ("triton.compiler.compiler", "the source of Triton's kernels"),
    "inductor_texts": ("torch._inductor.async_compile", "the source of compiled kernels"),
    "inductor_builds": ("torch._inductor.runtime.triton_heuristics", "compiled kernels' source"),
    "cupy_blocks": ("cupy", "the blocks of CuPy's pool"),
}
# Only captures need these, so a process that merely traces does not even import them.
_FOR_SOURCES = {"triton_builds", "inductor_texts", "inductor_builds"}
# These must be there before anything is compiled, so they do not wait for a captured block.
_EARLY = {"pytorch_modules", "dynamo", "inductor", *_FOR_SOURCES}
_waiting = dict(_ADAPTERS)
api_address = 0
enter_module: Callable[[int], bool]
exit_module: Callable[[], object]


def _attach(name: str, has_run: bool) -> None:
    for adapter, (needed, lack) in list(_waiting.items()):
        if needed != name:
            continue
        from . import tracer

        if tracer.api.is_waiting and adapter not in _EARLY:
            continue
        if adapter in _FOR_SOURCES and not tracer.api.wants_triton_sources:
            _waiting.pop(adapter, None)
        elif not has_run:
            tracer.api.try_again()
        elif _waiting.pop(adapter, None):
            try:
                importlib.import_module(f".{adapter}", __name__).attach(sys.modules[name])
            except Exception as error:
                tracer.note(f"ktrace cannot learn {lack}", error)


class _Loader:
    """Stands in for a module's loader until that module runs."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _attach(module.__name__, True)


class _Finder:
    """Leaves the finding to the other finders, and only learns when an import has ended."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if all(name != needed for needed, _ in tuple(_waiting.values())):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and spec.loader:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
            if spec:
                return spec
        return None


def start(address: int, enter: Callable[[int], bool], leave: Callable[[], object]) -> None:
    """Takes the address of a struct kt_adapter_api, and two of its functions, once or more."""
    global api_address, enter_module, exit_module
    if not api_address:
        api_address, enter_module, exit_module = address, enter, leave
        sys.meta_path.insert(0, _Finder())
    for name, _ in _ADAPTERS.values():
        if module := sys.modules.get(name):
            _attach(name, not getattr(module.__spec__, "_initializing", False))
