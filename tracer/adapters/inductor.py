"""Tells the tracer what each call in the Python that Inductor generates was compiled from.

A comment before a call lists Dynamo's nodes that its kernel computes. In a backward graph those are
other names, so there the lines come from the map that Inductor keeps in its cache.
"""

from __future__ import annotations

import linecache
import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from . import dynamo, patching, tracer

_NAMES = re.compile(r"\s+# Topologically Sorted Source Nodes: \[([^]]*)\]")
_CALL = re.compile(r"\s+[^#]*(\.run\(|\bextern_kernels\.|\btorch\.ops\.)")
_BACKWARD = re.compile(r"# AOT ID: \['\d+_backward'\]")

LineMap = Sequence[tuple[int, str]]
# What the tracer was told of each line of each file. None marks a line with two meanings.
_told: dict[tuple[str, int], list[dynamo.Node] | None] = {}


def _calls(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields the line of each call that follows such a comment, and the names in the comment."""
    names = None
    for number, line in enumerate(lines, 1):
        if comment := _NAMES.match(line):
            names = comment[1].split(", ")
        elif names is not None and _CALL.match(line):
            yield number, names
            names = None


def _mapped_nodes(line_map: LineMap, line: int) -> list[dynamo.Node]:
    """The cache may be older than the script, so a frame counts only if its text is still there."""
    place = bisect_right([number for number, _ in line_map], line)
    frames = dynamo.parse_stack(line_map[place - 1][1]) if place else ()
    is_current = all(linecache.getline(f.file, f.line).strip() == f.text.strip() for f in frames)
    return [dynamo.Node(frames)] if frames and is_current else []


def _source_of(nodes: Sequence[dynamo.Node]) -> tracer.Source:
    """A kernel is attributed to the last of its nodes, whose result it writes."""
    last = nodes[-1]
    frames = [
        tracer.Frame(os.fsencode(frame.file), tracer.encode(frame.function), frame.line)
        for frame in last.frames
    ]
    lines = dict.fromkeys(f"{node.frames[-1].file}:{node.frames[-1].line}" for node in nodes)
    return tracer.Source(
        frames=(tracer.Frame * len(frames))(*frames),
        frame_count=len(frames),
        lines=os.fsencode("\t".join(lines)),
        module=None if last.module is None else tracer.encode(last.module),
        is_relative=last.is_relative,
    )


def _tell(path: str, line: int, nodes: list[dynamo.Node]) -> None:
    """Two parts of a program that compile to one file cannot be told apart, and get no lines."""
    if (path, line) not in _told:
        _told[path, line] = nodes
        tracer.api.set_source(os.fsencode(path), line, _source_of(nodes))
    elif _told[path, line] not in (None, nodes):
        _told[path, line] = None
        tracer.api.set_source(os.fsencode(path), line, None)


def _read(path: str, line_map: LineMap) -> None:
    with open(path, errors="replace") as file:
        lines = file.readlines()
    is_backward = bool(lines and _BACKWARD.match(lines[0]))
    known = dynamo.current_nodes()
    for line, names in _calls(lines):
        if is_backward:
            nodes = _mapped_nodes(line_map, line)
        else:
            nodes = [known[name] for name in names if name in known and known[name].frames]
        if nodes:
            _tell(path, line, nodes)


def _enter(path: str, line_map: LineMap | None) -> None:
    try:
        _read(path, line_map or [])
    except Exception as error:
        tracer.note("some compiled kernels lack their lines", error)


def attach(codecache: Any) -> None:
    patching.surround(codecache.PyCodeCache.load_by_key_path, _enter, "path, linemap")
