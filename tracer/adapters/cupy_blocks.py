"""Follows the blocks of CuPy's memory pool. A hook sees only the thread that installs it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

from . import blocks, patching, tracer


def attach(cupy: Any) -> None:
    api = tracer.api
    if not api.wants_blocks and not api.wants_lifetimes:
        return
    sizes: dict[int, int] = {}

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "ktrace"

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, size: int, **_: object) -> None:
            if mem_ptr:
                sizes[mem_ptr] = mem_size
            if mem_ptr and api.wants_lifetimes:
                api.change_block(mem_ptr, size, tracer.BLOCK_MADE)

        def free_postprocess(self, mem_ptr: int, mem_size: int, **_: object) -> None:
            sizes.pop(mem_ptr, None)
            if api.wants_lifetimes:
                api.change_block(mem_ptr, mem_size, tracer.BLOCK_FREED)

    def list_blocks() -> Iterator[blocks.Block]:
        return ((address, size, False) for address, size in sizes.copy().items())

    def install() -> None:
        Hook().__enter__()

    install()
    if api.wants_blocks:
        blocks.add_lister(list_blocks)
    # A block that another thread made unseen would count as free.
    if api.wants_lifetimes:
        patching.surround(threading.Thread._bootstrap_inner, install)  # type: ignore[attr-defined]
