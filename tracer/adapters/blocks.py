"""Answers the tracer's requests for the blocks of the frameworks' allocators."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from . import tracer

# A block's address and size, and whether it is free.
Block = tuple[int, int, bool]
_listers: list[Callable[[], Iterable[Block]]] = []


def _list_all(request: int) -> None:
    for lister in _listers:
        try:
            blocks = list(lister())
        except Exception as error:
            tracer.note("captures hold whole allocations, because their blocks are unknown", error)
            continue
        for block in blocks:
            tracer.api.add_block(request, *block)


_callback = tracer.BlockLister(_list_all)


def add_lister(lister: Callable[[], Iterable[Block]]) -> None:
    """`lister` will be called on a thread of the tracer's."""
    _listers.append(lister)
    tracer.api.set_block_lister(_callback)
