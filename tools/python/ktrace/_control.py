"""Captures a block of this program, through <ktrace/control.h>."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from . import _abi, _torch_profiler
from ._library import Error, encoded, exception_of, find, log

_FORCE = 1  # KTRACE_CAPTURE_FORCE
_RECORD = 2  # KTRACE_CAPTURE_RECORD


def _load() -> ctypes.CDLL:
    """Under `ktrace run` the driver loads that command's library, which may be another copy."""
    injected = os.environ.get("CUDA_INJECTION64_PATH", "")
    # A path with ".." has only been inherited from a parent that imported this package.
    if os.path.basename(injected) == "libktrace.so" and "/../" not in injected:
        with suppress(OSError):
            if hasattr(library := ctypes.CDLL(injected), "ktrace_step"):
                return library
    return ctypes.CDLL(find("libktrace.so"))


_library = _load()


def _call(name: str, *arguments: Any) -> None:
    error = _abi.Error()
    if getattr(_library, f"ktrace_{name}")(*arguments, ctypes.byref(error)) < 0:
        raise exception_of(error)


def capture(folder: str | os.PathLike[str], *, force: bool = False) -> AbstractContextManager[None]:
    """Captures each launch in the block, from any thread, into the run `folder`.

    The captures are on disk when the block ends, even if it raises. `force` replaces the run that
    an earlier program left in the folder. Blocks of this program add to it.
    """
    return _block(folder, _FORCE if force else 0)


def record(folder: str | os.PathLike[str], *, force: bool = False) -> AbstractContextManager[None]:
    """Does the same, but makes one recording of all the block's work, as --record does."""
    return _block(folder, _RECORD | (_FORCE if force else 0))


@contextmanager
def _block(folder: str | os.PathLike[str], flags: int) -> Iterator[None]:
    path, began = encoded(folder), True
    # Ctrl-C during the call is raised just after it, and must not leave the block open.
    try:
        try:
            _call("capture_begin", path, flags)
        except Error:
            began = False
            raise
        yield
    finally:
        if began:
            _end()


def _end() -> None:
    """A failure of the recorder must not hide the block's own result or exception."""
    try:
        _call("capture_end")
    except Error as error:
        log.warning("ktrace: %s", error)


def step() -> None:
    """Begins a new step. It does nothing in a process that ktrace is not in."""
    _library.ktrace_step()


def release() -> None:
    """Gives up `capture()` for good. Before CUDA starts, this avoids all that preparing costs."""
    _call("release")


def _release_unless_capturing() -> None:
    with suppress(Error):
        release()


def prepare() -> None:
    """A program that only reads must not fail here, and `capture()` reports the same error."""
    if os.environ.get("KTRACE_READ_ONLY", "").strip().lower() not in (
        "",
        "0",
        "no",
        "false",
        "off",
    ):
        _release_unless_capturing()
        return
    with suppress(Error):
        _call("prepare")
    _torch_profiler.before_start(_release_unless_capturing)
