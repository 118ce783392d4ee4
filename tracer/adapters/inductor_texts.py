"""Remembers the text of each kernel's module. After a hit in Inductor's cache no file has it."""

from __future__ import annotations

from typing import Any

from . import patching

_texts: dict[str, dict[str, None]] = {}  # by a kernel's name, each once


def find(function: Any) -> str | None:
    texts = list(_texts.get(function.__name__, ()))
    return next((text for text in reversed(texts) if function.src.strip() in text), None)


def _enter(name: str, text: str) -> None:
    _texts.setdefault(name, {})[text] = None


def attach(async_compile: Any) -> None:
    patching.surround(async_compile.AsyncCompile.triton, _enter, "kernel_name, source_code")
