"""Finds the GPU code that is embedded in a program."""

import re
import struct
from typing import NamedTuple

MAGIC = struct.pack("<IHH", 0xBA55ED50, 1, 16)
PTX, CUBIN = 1, 2
ARCHITECTURE_AT = 28  # in an entry's header


class Entry(NamedTuple):
    kind: int
    architecture: int
    version: tuple[int, int]
    at: int
    header: bytes


def find(program):
    """Yields the entries of each fatbin."""
    for match in re.finditer(re.escape(MAGIC), program):
        at = match.end() + 8
        end = at + struct.unpack_from("<Q", program, match.end())[0]
        entries = []
        while at < end <= len(program):
            kind, header, size, minor, major, sm = struct.unpack_from("<H2xIQ8xHHI", program, at)
            entries.append(Entry(kind, sm, (major, minor), at, program[at : at + header]))
            at += header + size
        yield entries


def with_cubins_for(architecture, program):
    """Returns the program with each cubin labelled as one for that architecture."""
    changed = bytearray(program)
    for entry in (entry for entries in find(program) for entry in entries):
        if entry.kind == CUBIN:
            struct.pack_into("<I", changed, entry.at + ARCHITECTURE_AT, architecture)
    return changed
