"""Notes which line and module each node of the graph that torch.compile is compiling came from.

Dynamo traces the program in every run, so this is current even when Inductor's cache has the code.
"""

from __future__ import annotations

import re
import threading
from typing import Any, NamedTuple

from . import patching, tracer

_FRAME = re.compile(r'^ *File "(.*)", line (\d+), in (.*)\n(?: {4}(.*)\n)?', re.MULTILINE)
# Such as L['self'].blocks.2 or getattr(L['model']._modules['blocks'], '2').
_MODULE = re.compile(r"[LG]\['(\w+)'\](.*)")


class Frame(NamedTuple):
    file: str
    line: int
    function: str
    text: str


class Node(NamedTuple):
    frames: tuple[Frame, ...]  # the outermost first
    module: str | None = None
    is_relative: bool = False  # the path starts at the module whose method is being compiled


_compiling = threading.local()


def parse_stack(text: str | None) -> tuple[Frame, ...]:
    found = _FRAME.findall(f"{text or ''}\n")
    return tuple(Frame(file, int(line), function, code) for file, line, function, code in found)


def _describe(meta: dict[str, Any]) -> Node:
    frames = parse_stack(meta.get("stack_trace"))
    modules = list(meta.get("nn_module_stack", {}).values())
    source = _MODULE.search(modules[-1][0]) if modules else None
    if not source:
        return Node(frames)
    words = [w for w in re.findall(r"[\w-]+", source[2]) if w not in ("_modules", "_orig_mod")]
    return Node(frames, ".".join(words), source[1] in ("self", "fn"))


def _enter(graph_module: Any) -> None:
    nodes = {}
    try:
        nodes = {node.name: _describe(node.meta) for node in graph_module.graph.nodes}
    except Exception as error:
        tracer.note("some compiled kernels lack their lines", error)
    vars(_compiling).setdefault("graphs", []).append(nodes)


def _leave() -> None:
    _compiling.graphs.pop()


def current_nodes() -> dict[str, Node]:
    """Returns the nodes, by name, of the graph that this thread is compiling."""
    graphs: list[dict[str, Node]] = getattr(_compiling, "graphs", [])
    return graphs[-1] if graphs else {}


def attach(output_graph: Any) -> None:
    patching.surround(output_graph.OutputGraph.call_user_compiler, _enter, "gm", _leave)
