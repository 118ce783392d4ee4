"""Attaches operators.cpp, which follows PyTorch's operators."""

from __future__ import annotations

import ctypes
from typing import Any

from . import api_address, building, patching, tracer


def _call_before_profiles(unmute: Any, torch: Any) -> bool:
    """A profile must hold every operator, from its first on. Returns whether that is arranged."""
    try:
        patching.surround(torch.autograd.profiler._run_on_profiler_start, unmute)
        patching.surround(torch.profiler.ExecutionTraceObserver.start, unmute)
    except Exception:
        return False
    return True


def attach(torch: Any) -> ctypes.PyDLL:
    adapter = building.load("operators", "the adapter for", torch)
    # The tensors that aten::empty makes are wanted too, so then it cannot be muted.
    may_mute = not tracer.api.wants_tensors and _call_before_profiles(adapter.ktrace_unmute, torch)
    adapter.ktrace_attach(ctypes.c_void_p(api_address), ctypes.c_bool(may_mute))
    return adapter
