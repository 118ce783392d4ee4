"""The tracer's side of the adapters. This mirrors tracer/context/adapter_api.h."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64
from ctypes import PYFUNCTYPE as Function  # whose calls keep the GIL, and so switch no threads
from ctypes import c_void_p as Pointer

from . import api_address

RANK_LIMIT = 8
UNKNOWN, IN, OUT, INOUT = range(4)
BLOCK_MADE, BLOCK_FREED, BLOCK_MADE_FOR_GRAPH = range(2, 5)
BLOCK_MADE_EARLIER = 16


class Tensor(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("address", "storage", "storage_size", "identity")),
        ("shape", c_uint64 * RANK_LIMIT),
        ("strides", c_uint64 * RANK_LIMIT),
        *((name, c_uint32) for name in ("rank", "element_size", "role")),
        ("dtype", c_char * 20),
        ("name", c_char * 64),
    )


class Frame(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("function", c_char_p), ("line", c_uint32))


class Source(ctypes.Structure):
    _fields_ = (
        ("frames", POINTER(Frame)),
        ("frame_count", c_size_t),
        ("lines", c_char_p),
        ("module", c_char_p),
        ("is_relative", c_bool),
    )


BlockLister = ctypes.CFUNCTYPE(None, Pointer)
_TENSORS = POINTER(Tensor), c_size_t


class _Api(ctypes.Structure):
    _fields_ = (
        ("wants_tensors", c_bool),
        ("wants_blocks", c_bool),
        ("wants_lifetimes", c_bool),
        ("wants_triton_sources", c_bool),
        ("wants_few_operators", c_bool),
        ("is_waiting", c_bool),
        ("note", Function(None, c_char_p)),
        ("log", Function(None, c_char_p)),
        ("spawn", Function(c_int, POINTER(c_char_p))),
        ("try_again", Function(None)),
        ("follow_passes", Function(None)),
        ("number_module", Function(c_uint32, c_char_p)),
        ("enter_module", Function(c_bool, c_uint32)),
        ("exit_module", Function(None)),
        ("call_model", Function(None, c_bool)),
        ("enter_backward", Function(None)),
        ("exit_backward", Function(None)),
        ("enter_operator", Function(None, Pointer, c_char_p, c_uint, c_uint64, *_TENSORS)),
        ("exit_operator", Function(c_bool, Pointer, c_uint64, c_uint64, *_TENSORS)),
        ("run_node", Function(None, c_uint64, c_uint64)),
        ("set_storage_queries", Pointer),
        ("set_source", Function(None, c_char_p, c_uint32, POINTER(Source))),
        ("set_block_lister", Function(None, BlockLister)),
        ("add_block", Function(None, Pointer, c_uint64, c_uint64, c_bool)),
        ("change_block", Function(None, c_uint64, c_uint64, c_uint)),
        ("add_triton_source", Function(None, c_char_p, c_size_t, c_char_p)),
    )


api = _Api.from_address(api_address)


def encode(text: str) -> bytes:
    return text.encode(errors="replace")


def note(text: str, error: Exception | None = None) -> None:
    """Prints a note once, with the error that caused it."""
    api.note(encode(f"{text}: {type(error).__name__}: {error}" if error else text))


def spawn(command: Sequence[str]) -> None:
    """Starts a program that the application cannot notice. The first word is its path."""
    error = api.spawn((c_char_p * (len(command) + 1))(*map(os.fsencode, command)))
    if error:
        raise OSError(error, os.strerror(error), command[0])
