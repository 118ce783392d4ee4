"""Tells ktrace's tracer what the application's frameworks know of its launches.

The tracer loads this package when CUDA starts (tracer/context/adapters.c). Each adapter attaches
once the module that it needs has been imported. Until one does, nothing else is imported.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The module that an adapter needs, the adapter, and what launches lack if it cannot attach.
_ADAPTERS = {
    "torch": ("pytorch", "PyTorch's modules, steps and blocks"),
    "torch._dynamo.output_graph": ("dynamo", "the lines of compiled kernels"),
    "torch._inductor.codecache": ("inductor", "the lines of compiled kernels"),
    "torch._inductor.runtime.triton_heuristics": ("inductor_kernels", "compiled kernels' tensors"),
    "triton.runtime.jit": ("triton_kernels", "the tensors of Triton's kernels"),
    "cupy": ("cupy_blocks", "the blocks of CuPy's pool"),
}
_waiting = set(_ADAPTERS)
api_address = 0


def _attach(name: str) -> None:
    if name not in _waiting:
        return
    _waiting.remove(name)
    adapter, lack = _ADAPTERS[name]
    from . import tracer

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
        _attach(module.__name__)


class _Finder:
    """Leaves the finding to the other finders, and only learns when an import has ended."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target)
            if spec and spec.loader:
                spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
            if spec:
                return spec
        return None


def start(address: int) -> None:
    """Takes the address of a struct kt_adapter_api. It may be called again."""
    global api_address
    if not api_address:
        api_address = address
        sys.meta_path.insert(0, _Finder())
    for name in _ADAPTERS:
        module = sys.modules.get(name)
        if module and name in _waiting and getattr(module.__spec__, "_initializing", False):
            from . import tracer

            tracer.api.try_again()
        elif module:
            _attach(name)
