"""Attaches allocator.cpp, which follows the blocks of PyTorch's caching allocator for --check."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any

from . import api_address, building, tracer


def _cuda_headers(torch: Any) -> list[str]:
    """NVIDIA's wheels lack the compiler's headers, which Triton's has."""
    packages = Path(torch.__file__).parents[1]
    toolkits = os.environ.get("CUDA_HOME", "/usr/local/cuda"), "/usr/local/cuda"
    folders = [
        *sorted(packages.glob("nvidia/cu*/include")),
        packages / "triton/backends/nvidia/include",
    ]
    folders += [Path(toolkit) / "include" for toolkit in toolkits]
    return [f"-isystem{folder}" for folder in folders if folder.is_dir()]


def _report_earlier_blocks(torch: Any) -> None:
    for segment in torch.cuda.memory_snapshot():
        address = segment["address"]
        if any(segment["segment_pool_id"]):
            tracer.api.change_block(address, segment["total_size"], tracer.BLOCK_MADE_FOR_GRAPH)
            continue
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                tracer.api.change_block(address, block["requested_size"], tracer.BLOCK_MADE_EARLIER)
            address += block["size"]


def attach(torch: Any) -> None:
    if not tracer.api.wants_lifetimes or not torch.version.cuda:
        return
    if torch.cuda.get_allocator_backend() != "native":  # the driver then makes each block
        return
    flags = *_cuda_headers(torch), "-lc10_cuda"
    follow = building.load(
        "allocator", "the adapter for the blocks of", torch, *flags
    ).ktrace_follow_blocks
    follow.restype, follow.argtypes = ctypes.c_bool, [ctypes.c_void_p]
    if not follow(api_address):
        # _lazy_call() takes a lock that this very thread may hold, if it is starting CUDA.
        torch.cuda._queued_calls.append((lambda: follow(api_address), []))
    elif torch.cuda.is_initialized():
        _report_earlier_blocks(torch)
