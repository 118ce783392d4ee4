"""Takes definitions out of a Python script without doing the script's own work.

Of its top-level statements, only those run that bind a name which the wanted definitions need,
directly or through each other, those that change the value of such a name, and those that change
sys.path. Loops never run.
"""

from __future__ import annotations

import ast
import builtins
import copy
import sys
import tokenize
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")
_EVERY_NAME = "*"
_IMPORT_PATH = "sys.path"


def _bound(node: ast.AST) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _bound(child)


def _read(node: ast.AST) -> set[str]:
    """The global names that a statement reads, now or when a function of it is called."""
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Load) else set()
    children = list(ast.iter_child_nodes(node))
    inside: list[ast.AST] = []
    own: set[str] = set()
    if isinstance(node, _SCOPES):
        inside = [*node.body] if isinstance(node.body, list) else [node.body]
        own = {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        own |= {name for part in inside for name in _bound(part)}
    elif isinstance(node, _COMPREHENSIONS):
        inside = children
        own = {name for loop in node.generators for name in _bound(loop.target)}
    return {
        name for child in children for name in _read(child) - (own if child in inside else set())
    }


def _root(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _changed(node: ast.stmt, variables: set[str]) -> set[str]:
    """As by `a[0] = 1` or `a.b += 1`, or for a variable by `a.append(1)`."""
    if isinstance(node, ast.Assign):
        return set(map(_root, node.targets))
    if isinstance(node, (ast.AugAssign, ast.AnnAssign)):
        return {_root(node.target)}
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        method = node.value.func
        return {_root(method)} & variables if isinstance(method, ast.Attribute) else set()
    return set()


def _variables(node: ast.AST) -> Iterator[str]:
    """The globals that are assigned, and not imported or defined."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, (*_DEFINITIONS, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _variables(child)


def _changes_import_path(node: ast.stmt) -> bool:
    text = ast.unparse(node) if isinstance(node, (ast.Expr, ast.Assign, ast.AugAssign)) else ""
    return text.startswith(_IMPORT_PATH)


def _drop_launch_decorators(tree: ast.AST) -> None:
    """Those around @triton.jit choose how to launch, and may need a GPU or PyTorch for that."""
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            names = [ast.unparse(getattr(each, "func", each)) for each in node.decorator_list]
            places = [i for i, name in enumerate(names) if name.rpartition(".")[2] == "jit"]
            del node.decorator_list[: places[0] if places else 0]


def _select(
    statements: Iterable[ast.stmt], needed: set[str], variables: set[str]
) -> list[ast.stmt]:
    kept: list[ast.stmt] = []
    for node in statements:
        if isinstance(node, ast.If) and ast.unparse(node.test) in _MAIN_GUARDS:
            kept += _select(node.body, needed, variables)
        elif isinstance(node, ast.ImportFrom) and node.module == "__future__":
            kept.append(node)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            narrowed = copy.copy(node)
            narrowed.names = [alias for alias in node.names if needed & set(_bound(alias))]
            kept += [narrowed] if narrowed.names else []
        elif isinstance(node, (ast.If, ast.Try, ast.With)):
            kept += _select_inside(node, needed, variables)
        elif isinstance(node, (ast.For, ast.While)):
            continue
        elif needed & {*_bound(node), *_changed(node, variables)} or _changes_import_path(node):
            kept.append(node)
    return kept


def _select_inside(
    node: ast.If | ast.Try | ast.With, needed: set[str], variables: set[str]
) -> list[ast.stmt]:
    node = copy.copy(node)
    if isinstance(node, ast.Try):
        node.handlers = [copy.copy(handler) for handler in node.handlers]
    is_needed = False
    for owner in (node, *getattr(node, "handlers", ())):
        for block in ("body", "orelse", "finalbody"):
            if statements := getattr(owner, block, None):
                kept = _select(statements, needed, variables)
                is_needed |= bool(kept)
                setattr(owner, block, kept or [ast.copy_location(ast.Pass(), statements[0])])
    return [node] if is_needed else []


def _package_of(file: Path) -> tuple[Path, str]:
    """The folder from which the file would be imported, and the name of its package."""
    top = next((up for up in file.parents if not (up / "__init__.py").exists()), file.parent)
    return top, ".".join(file.parent.relative_to(top).parts)


def load(path: str, names: Collection[str], others: Iterable[str]) -> ModuleType:
    """The module lacks what the script does not bind. `others` may be mere words, so they are
    not looked for in `import *`."""
    with tokenize.open(path) as file:
        tree = ast.parse(file.read(), path)
    _drop_launch_decorators(tree)
    known = {*_bound(tree), *vars(builtins), "__file__"}
    needed, before = {*names, *known.intersection(others)}, None
    variables = set(_variables(tree)) - set(names)
    while needed != before:
        before = set(needed)
        needed |= {_EVERY_NAME} if needed - known else set()
        kept = ast.Module(_select(tree.body, needed, variables), [])
        needed |= _read(kept)
    module = sys.modules["_ktrace_script"] = ModuleType("_ktrace_script")
    module.__file__ = str(Path(path).absolute())
    top, module.__package__ = _package_of(Path(path).resolve())
    sys.path[:] = [str(top), *sys.path, str(Path(path).resolve().parent), str(Path.cwd())]
    exec(compile(kept, module.__file__, "exec", dont_inherit=True), vars(module))
    return module
