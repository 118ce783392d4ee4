"""Follows the blocks of CuPy's memory pool. Its hooks see only the thread that installs them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from . import blocks, tracer


def attach(cupy: Any) -> None:
    if not tracer.api.wants_blocks:
        return
    sizes: dict[int, int] = {}

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "ktrace"

        def malloc_postprocess(self, mem_ptr: int, mem_size: int, **_: object) -> None:
            if mem_ptr:
                sizes[mem_ptr] = mem_size

        def free_postprocess(self, mem_ptr: int, **_: object) -> None:
            sizes.pop(mem_ptr, None)

    def list_blocks() -> Iterator[blocks.Block]:
        return ((address, size, False) for address, size in sizes.copy().items())

    Hook().__enter__()
    blocks.add_lister(list_blocks)
