"""Has a framework's function tell an adapter of its calls, in a way that the program cannot see.

PyTorch's own hooks will not do, because torch.compile traces them into the program. A wrapper would
add a frame to every traceback, and fail PyTorch's checks that a function is its own. The function
is therefore compiled again from its source, with its own lines, and only its code is replaced.
"""

from __future__ import annotations
import __future__

import ast
import copy
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def hide_from_dynamo(*functions: Any) -> None:
    """Keeps torch.compile from compiling functions that are called between two of its graphs."""
    if "torch" not in sys.modules:
        return
    frames = sys.modules["torch"]._C._dynamo.eval_frame
    for code in (code for function in functions for code in _codes_in(function.__code__)):
        if hasattr(frames, "set_code_exec_strategy"):
            skip = frames._FrameAction.SKIP
            frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
        else:
            frames.skip_code(code)


def _parse(function: FunctionType) -> tuple[ast.Module, ast.FunctionDef]:
    """A method is put into a class of its own name, which super() and private names need."""
    lines, first = inspect.getsourcelines(function)
    owner = function.__qualname__.split(".")[-2:-1]
    heading = [f"class {owner[0]}:\n"] if owner else []
    tree = ast.parse("".join(heading + lines))
    ast.increment_lineno(tree, first - 1 - len(heading))
    return tree, next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))


def surround(
    function: Any,
    enter: Callable[..., object],
    arguments: str = "",
    leave: Callable[[], object] | None = None,
    unless: Callable[[], bool] | None = None,
) -> None:
    """Makes `function` begin with enter(`arguments`), and end with leave() however it ends.

    `arguments` is source text, over the function's parameters. Neither is called if unless() is
    true. They must raise nothing."""
    function = inspect.unwrap(getattr(function, "__func__", function))
    tree, definition = _parse(function)
    prefix = f"_ktrace_{function.__qualname__.replace('.', '_')}_"
    hooks = {"enter": enter, "leave": leave, "unless": unless}
    hide_from_dynamo(*(hook for hook in (enter, leave) if isinstance(hook, FunctionType)))

    def statement(text: str, **parts: list[ast.stmt]) -> ast.stmt:
        (node,) = ast.parse(text).body
        for part in ast.walk(node):
            ast.copy_location(part, definition.body[0])
        vars(node).update(parts)
        return node

    body = definition.body
    if leave:
        body = [statement(f"try: pass\nfinally: {prefix}leave()", body=body)]
    body = [statement(f"{prefix}enter({arguments})"), *body]
    if unless:
        plain = copy.deepcopy(definition.body)
        body = [statement(f"if {prefix}unless(): pass", body=plain, orelse=body)]
    definition.body = body
    # Without this flag, an inner function's annotations would be evaluated, and may fail.
    flags = function.__code__.co_flags & __future__.annotations.compiler_flag
    compiled = compile(tree, function.__code__.co_filename, "exec", flags, dont_inherit=True)
    function.__globals__.update({prefix + name: hook for name, hook in hooks.items()})
    function.__code__ = next(c for c in _codes_in(compiled) if c.co_name == definition.name)
