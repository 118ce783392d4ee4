"""Loads the C library, and turns its errors, text and handles into Python's."""

from __future__ import annotations

import ctypes
import itertools
import logging
import os
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _abi

log = logging.getLogger("ktrace")

# A run and its captures are for one thread at a time, and the garbage collector closes them on any
# thread. With a lock for each run, two such threads could wait for each other.
lock = threading.RLock()


class Error(Exception):
    """The message is the line that a command would print, and `exit_code` is its status."""

    exit_code = 1


class BadInputError(Error):
    """A bad argument, or a missing or damaged file."""

    exit_code = 2


class UnavailableError(Error):
    """It cannot be done on this machine, as without a GPU, or with what was recorded."""

    exit_code = 3


def find(name: str) -> str:
    """The library is in the tree or the environment that holds this package."""
    # Links are not followed, because an installer may link the package to its cache.
    for top in list(Path(__file__).absolute().parents)[1:5]:
        for folder in ("libexec/ktrace/lib", "lib"):
            if (path := top / folder / name).exists():
                return str(path)
    raise ImportError(f"{name} is not installed with {Path(__file__).parent}")


_library = ctypes.CDLL(find("libktrace-api.so.1"))
for _name, (_result, *_parameters) in _abi.FUNCTIONS.items():
    _function = getattr(_library, f"ktrace_{_name}")
    if _result is _abi.STATUS:
        _result, _parameters = ctypes.c_int, [*_parameters, ctypes.POINTER(_abi.Error)]
    _function.restype, _function.argtypes = _result, _parameters


def exception_of(error: Any) -> Error:
    kinds = {kind.exit_code: kind for kind in (BadInputError, UnavailableError)}
    return kinds.get(error.kind, Error)(text(error.message))


def call(name: str, *arguments: Any) -> Any:
    function = getattr(_library, f"ktrace_{name}")
    if _abi.FUNCTIONS[name][0] is not _abi.STATUS:
        return function(*arguments)
    error = _abi.Error()
    if function(*arguments, error) < 0:
        raise exception_of(error)
    return None


def get(name: str, *arguments: Any) -> Any:
    """Calls a function that gives its result through its last parameter."""
    result = _abi.FUNCTIONS[name][-1]._type_()
    call(name, *arguments, result)
    return result


def each(name: str, *arguments: Any) -> Iterator[Any]:
    """Gives the structs of a function that takes an index last, and returns NULL past the end."""
    pointers = (call(name, *arguments, index) for index in itertools.count())
    return (pointer.contents for pointer in itertools.takewhile(bool, pointers))


def text(value: bytes) -> str:
    return os.fsdecode(value)


def optional_text(value: bytes | None) -> str | None:
    return None if value is None else text(value)


def encoded(value: str | os.PathLike[str]) -> bytes:
    data = os.fsencode(value)
    if b"\0" in data:
        raise BadInputError(f"{value!r} holds a null character")
    return data


def _close(kind: str, pointer: ctypes.c_void_p) -> None:
    with lock:
        call(f"{kind}_close", pointer)


class Handle:
    """Owns an open run or capture. `with handle as pointer:` holds the lock while it is used."""

    def __init__(self, kind: str, pointer: ctypes.c_void_p) -> None:
        self._kind, self._pointer = kind, pointer
        self.close = weakref.finalize(self, _close, kind, pointer)
        self.close.atexit = False  # the program's own atexit functions may still read it

    def __enter__(self) -> ctypes.c_void_p:
        lock.acquire()
        if not self.close.alive:
            lock.release()
            raise BadInputError(f"the {self._kind} is closed")
        return self._pointer

    def __exit__(self, *exception: object) -> None:
        lock.release()

    def __reduce__(self) -> str:
        raise TypeError(f"an open {self._kind} cannot be copied or pickled; open its target again")


def version() -> str:
    return text(call("version"))


_log_callback = _abi.LogCallback(lambda message, _: log.warning("ktrace: %s", text(message)))
call("set_log_callback", _log_callback, None)
