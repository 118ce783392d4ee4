"""Tells when torch.profiler is about to take CUPTI, which serves only one tool at a time."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import Any

MODULE = "torch.autograd.profiler"


def _wrap(module: Any, notify: Callable[[], None]) -> None:
    """Every profiler of PyTorch that uses CUPTI starts through this method."""
    original = getattr(getattr(module, "profile", None), "_prepare_trace", None)
    if original is None:
        return

    @functools.wraps(original)
    def prepare_trace(self: Any, *arguments: Any, **options: Any) -> Any:
        if getattr(self, "use_device", None) == "cuda" or getattr(self, "use_cuda", False):
            notify()
        return original(self, *arguments, **options)

    module.profile._prepare_trace = prepare_trace


class _Finder:
    """Wraps the module once the program imports it, because importing PyTorch takes seconds."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify = notify

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != MODULE:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            loader: Any = spec.loader  # such a loader serves this one module
            execute = loader.exec_module

            def execute_and_wrap(module: Any) -> None:
                execute(module)
                _wrap(module, self._notify)

            loader.exec_module = execute_and_wrap
        return spec


def before_start(notify: Callable[[], None]) -> None:
    """Has `notify` called before each profile of the GPU."""
    if MODULE in sys.modules:
        _wrap(sys.modules[MODULE], notify)
    else:
        sys.meta_path.insert(0, _Finder(notify))
