"""Attaches to PyTorch: its backward passes, its blocks and its operators."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from . import blocks, operators, patching, tracer

_DEFAULT_POOL = (0, 0)


def _list_blocks(torch: Any) -> Iterator[blocks.Block]:
    """A graph's pool is left out, because the memory that its kernels use counts as free."""
    if not torch.cuda.is_initialized() or torch.cuda.get_allocator_backend() != "native":
        return
    for segment in torch.cuda.memory_snapshot():
        if tuple(segment["segment_pool_id"]) != _DEFAULT_POOL:
            continue
        address = segment["address"]
        for block in segment["blocks"]:
            yield address, block["size"], block["state"] == "inactive"
            address += block["size"]


def attach(torch: Any) -> None:
    api = tracer.api
    if api.wants_blocks:
        blocks.add_lister(lambda: _list_blocks(torch))
    backward = torch.autograd.graph._engine_run_backward
    enter, leave = api.enter_backward, api.exit_backward
    try:
        adapter = operators.attach(torch)
        if api.wants_few_operators:
            enter, leave = adapter.ktrace_enter_quiet_backward, adapter.ktrace_exit_quiet_backward
    except Exception as error:
        tracer.note(
            "PyTorch's launches get no operators, tensors or forward lines, because the adapter "
            f"for them is not available: {error}"
        )
    patching.surround(backward, enter, leave=leave)
    api.follow_passes()
