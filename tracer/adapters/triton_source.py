"""Writes a Triton kernel, with all that it uses, as one module that imports only Triton and the
standard library.

Functions from other modules are copied in, and a reference such as `helpers.relu` becomes a plain
name. A global is written as its value, so none of the application's own code is needed.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import math
import re
import sys
import sysconfig
import textwrap
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

_FUNCTION_LIMIT = 1000
_GLUON = "triton.experimental.gluon"
_ABSENT = object()
_MARK = re.compile("\0(\\d+)\0")  # stands for a global until all have their names
# Inductor marks a few plain functions as Triton's builtins, which run as a kernel is compiled.
_BUILTIN_DECORATOR = """def {name}(function):
    def call(*args, _semantic=None, **kwargs):
        return function(*args, **kwargs)

    call.__triton_builtin__ = True
    return call"""


class Unsupported(Exception):
    """Its text completes the words "its source was not kept"."""


@dataclasses.dataclass(eq=False)
class Definition:
    name: str
    text: str  # from `def` on, and not indented
    scope: Mapping[str, Any]
    decorator: str  # a key of _DECORATORS, or "builtin", or "" for none
    file: str
    line: int


_DECORATORS = {
    "jit": ("triton", "jit"),
    "noinline": ("triton", "jit(noinline=True)"),
    "gluon": (_GLUON, "jit"),
    "constexpr": ("triton", "constexpr_function"),
    "wrapped builtin": ("triton.language.core", "builtin"),
}


class _Reference(NamedTuple):
    """A global's name with the attributes after it, and where each of those ends."""

    names: tuple[str, ...]
    start: int
    ends: tuple[int, ...]
    is_in_heading: bool  # so that Python needs it as soon as the function is defined


class _Outline(NamedTuple):
    references: tuple[_Reference, ...]
    local_names: frozenset[str]


@dataclasses.dataclass(eq=False)
class _Global:
    """A statement of the module. In `text`, {name} stands for the name that it binds."""

    wanted_name: str
    kind: str  # "import", "value" or "function"
    text: str = ""
    hidden_by: set[str] = dataclasses.field(default_factory=set)  # the locals of its users
    name: str = ""


def _is_jit(value: object) -> bool:
    return any(kind.__name__ in ("JITCallable", "JITFunction") for kind in type(value).__mro__)


def unwrap(value: Any) -> Any:
    return value.value if isinstance(value, sys.modules["triton.language"].constexpr) else value


def _define_function(function: Any, text: str, decorator: str) -> Definition:
    lines, first = inspect.getsourcelines(function)
    skipped = next(i for i, line in enumerate(lines) if line.lstrip().startswith("def "))
    cells = zip(function.__code__.co_freevars, function.__closure__ or ())
    scope = ChainMap({name: cell.cell_contents for name, cell in cells}, function.__globals__)
    text = text or textwrap.dedent("".join(lines[skipped:]))
    name = re.split(r"\W+", text, maxsplit=2)[1]
    return Definition(name, text, scope, decorator, function.__code__.co_filename, first + skipped)


def define(function: Any) -> Definition:
    """Takes what @triton.jit or @triton.constexpr_function made, or a function that it may call."""
    if _is_jit(function):
        if not hasattr(function, "params"):
            decorator = "constexpr"
        elif getattr(function, "is_gluon", bool)():
            decorator = "gluon"
        else:
            decorator = "noinline" if function.noinline else "jit"
        return _define_function(function.fn, function.src, decorator)
    if not getattr(function, "__triton_builtin__", False):
        return _define_function(function, "", "")
    if hasattr(function, "__wrapped__"):
        return _define_function(inspect.unwrap(function), "", "wrapped builtin")
    inner = [cell.cell_contents for cell in function.__closure__ or ()]
    return _define_function(next(filter(inspect.isfunction, inner), function), "", "builtin")


def define_in_text(
    node: ast.FunctionDef, module: str, file: str, scope: Mapping[str, Any]
) -> Definition:
    innermost = ast.unparse(node.decorator_list[-1]) if node.decorator_list else ""
    marks = {"constexpr_function": "constexpr", "noinline=True": "noinline", "jit": "jit"}
    decorator = next((kind for mark, kind in marks.items() if mark in innermost), "")
    text = "\n".join(module.split("\n")[node.lineno - 1 : node.end_lineno])
    return Definition(node.name, text, scope, decorator, file, node.lineno)


def _chains(node: ast.AST) -> Iterator[list[Any]]:
    """Yields each name that is read, followed by the attributes that are taken of it."""
    chain: list[Any] = [node]
    while isinstance(chain[0], ast.Attribute):
        chain.insert(0, chain[0].value)
    if not isinstance(chain[0], ast.Name):
        for child in ast.iter_child_nodes(chain[0]):
            yield from _chains(child)
    elif isinstance(chain[0].ctx, ast.Load):
        yield chain


def _in_comprehensions(tree: ast.AST) -> Iterator[ast.Name]:
    """Yields each use of a comprehension's own variable, which hides a global only there."""
    for node in ast.walk(tree):
        loops = getattr(node, "generators", ())
        own = {n.id for loop in loops for n in ast.walk(loop.target) if isinstance(n, ast.Name)}
        outside = set(ast.walk(loops[0].iter)) if loops else set()
        for name in ast.walk(node) if loops else ():
            if isinstance(name, ast.Name) and name.id in own and name not in outside:
                yield name


@functools.lru_cache(maxsize=1024)
def _outline(text: str) -> _Outline:
    """Places count bytes of UTF-8, as Python's parser does."""
    tree, starts = ast.parse(text), [0, 0]
    for line in text.encode().split(b"\n"):
        starts.append(starts[-1] + len(line) + 1)
    inner = set(_in_comprehensions(tree))
    local_names = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)} | {
        node.id
        for node in ast.walk(tree)
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and node not in inner
    }
    # A default value is computed outside the function, as in `def f(N: tl.constexpr = N)`.
    body = tree.body[0].body[0]  # type: ignore[attr-defined]
    references = (
        _Reference(
            (name.id, *(attribute.attr for attribute in attributes)),
            starts[name.lineno] + name.col_offset,
            tuple(starts[part.end_lineno] + part.end_col_offset for part in (name, *attributes)),
            (name.lineno, name.col_offset) < (body.lineno, body.col_offset),
        )
        for name, *attributes in _chains(tree)
        if name not in inner
    )
    kept = [r for r in references if r.is_in_heading or r.names[0] not in local_names]
    names = frozenset(local_names | {name.id for name in inner})
    return _Outline(tuple(sorted(kept, key=lambda r: r.start)), names)


def _is_at_hand(module_name: object) -> bool:
    """Whether a module is a part of Triton or of the standard library."""
    package = str(module_name).partition(".")[0]
    if package == "triton" or package in sys.builtin_module_names:
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return file.startswith(sysconfig.get_path("stdlib")) and "-packages" not in file


def _home(value: Any) -> tuple[str, str] | None:
    """The module and the name under which a replay can import the value, if there are any."""
    module, name = getattr(value, "__module__", None), getattr(value, "__name__", None)
    found = getattr(sys.modules.get(str(module)), str(name), _ABSENT)
    return (str(module), str(name)) if found is value and _is_at_hand(module) else None


def _is_namespace(value: Any) -> bool:
    """Whether it is a module that a replay lacks, so that its attributes have to be taken now."""
    return isinstance(value, ModuleType) and not _is_at_hand(value.__name__)


class Source:
    def __init__(self, kernel: Definition) -> None:
        self._kernel = kernel
        self._globals: list[_Global] = []
        self._numbers: dict[object, int] = {}
        self._finished: list[_Global] = []  # each after those that it uses
        self._missing: set[str] = set()  # Python's builtins, mostly
        self._needed_first: list[_Global] = []  # by the kernel's default values
        self._add_function(kernel, (kernel.file, kernel.line, kernel.text))

    def _add(self, key: object, name: str, kind: str, text: str) -> str:
        if key not in self._numbers:
            self._numbers[key] = len(self._globals)
            self._globals.append(_Global(name, kind, text))
            self._finished += [self._globals[-1]] if text else []
        return f"\0{self._numbers[key]}\0"

    def _import(self, module: str, name: str = "") -> str:
        name = name or {"triton.language": "tl"}.get(module, module.rpartition(".")[2])
        return self._add((module, name), name, "import", f"import {module} as {{name}}")

    def _add_function(self, definition: Definition, key: object) -> str:
        if key in self._numbers:
            return f"\0{self._numbers[key]}\0"
        if len(self._globals) > _FUNCTION_LIMIT:
            raise Unsupported(f"it uses more than {_FUNCTION_LIMIT} functions and globals")
        mark = self._add(key, definition.name, "function", "")
        added, heading = self._globals[-1], ""
        if definition.decorator == "builtin":
            heading = f"@{self._add('builtin', 'builtin', 'value', _BUILTIN_DECORATOR)}\n"
        elif definition.decorator:
            module, decorator = _DECORATORS[definition.decorator]
            heading = f"@{self._import(module)}.{decorator}\n"
        body = self._rewrite(definition).rstrip()
        added.text = heading + re.sub(r"def\s+\w+", f"def {mark}", body, count=1)
        self._finished.append(added)
        return mark

    def _rewrite(self, definition: Definition) -> str:
        outline, text = _outline(definition.text), definition.text.encode()
        parts, done = [], 0
        for reference in outline.references:
            value, taken = definition.scope.get(reference.names[0], _ABSENT), 1
            while _is_namespace(value) and taken < len(reference.names):
                value, taken = getattr(value, reference.names[taken], _ABSENT), taken + 1
            if value is _ABSENT:
                self._missing.add(reference.names[0])
                continue
            mark = self._refer(value, reference.names[taken - 1])
            item = self._globals[int(mark.strip("\0"))]
            if reference.is_in_heading and definition is self._kernel:
                self._needed_first.append(item)
            item.hidden_by |= (
                outline.local_names - {reference.names[0]} if taken == 1 else outline.local_names
            )
            parts += [text[done : reference.start].decode(), mark]
            done = reference.ends[taken - 1]
        return "".join([*parts, text[done:].decode()])

    def _refer(self, value: Any, name: str) -> str:
        """Gives the mark of a global that has this value."""
        if isinstance(value, ModuleType) and not _is_namespace(value):
            return self._import(value.__name__, name)
        if home := _home(value):
            text = "from {} import {} as {{name}}".format(*home)
            return self._add((home, name), name, "import", text)
        if isinstance(value, (Definition, FunctionType)) or _is_jit(value):
            found = value if isinstance(value, Definition) else define(value)
            cells = tuple(map(id, getattr(found.scope, "maps", [{}])[0].values()))
            return self._add_function(found, (found.file, found.line, found.text, *cells))
        if isinstance(value, type) and hasattr(value, "_fields"):
            shape = f"{value.__name__!r}, {value._fields!r}"
            text = f"{self._import('collections')}.namedtuple({shape})"
        else:
            text = self._express(value, name)
        return self._add((name, text), name, "value", "{name} = " + text)

    def _express(self, value: Any, name: str) -> str:
        """Gives an expression for a value. `name` is what the kernel calls it."""
        tl = sys.modules["triton.language"]
        if isinstance(value, tl.constexpr):
            return f"{self._import(tl.__name__)}.constexpr({self._express(value.value, name)})"
        if isinstance(value, tl.dtype) and hasattr(tl, value.codegen_name()):
            return f"{self._import(tl.__name__)}.{value.codegen_name()}"
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{float(value)}')"
        if value is None or type(value) in (bool, int, str, bytes):
            return repr(value)
        if type(value).__name__ == "PROPAGATE_NAN":
            return f"{self._import(tl.__name__)}.PropagateNan.{value.name}"
        if isinstance(value, enum.Enum) and isinstance(value, (int, str)):
            return repr(value.value)
        if isinstance(value, (tuple, list)):
            items = ", ".join(self._express(item, name) for item in value)
            if hasattr(value, "_fields"):
                return f"{self._refer(type(value), type(value).__name__)}({items})"
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if _home(value) or _is_jit(value) or isinstance(value, (Definition, FunctionType)):
            return self._refer(value, getattr(value, "__name__", name))
        raise Unsupported(f"ktrace cannot write down {name}, which is a {type(value).__name__}")

    def spell(self, value: Any) -> object:
        """Gives an expression in which this module is called `kernel`, and triton.language `tl`.
        It can be formatted only after write()."""
        return _Spelling(self._express(value, "a constexpr"), self._globals)

    def _name_globals(self) -> None:
        taken: set[str] = set()
        for item in self._globals:
            item.name = item.wanted_name
            while item is not self._globals[0] and (
                item.name in taken or item.name in item.hidden_by or item.name in self._missing
            ):
                item.name += "_"
            taken.add(item.name)

    def _text_of(self, item: _Global) -> str:
        text = item.text if item.kind == "function" else item.text.replace("{name}", item.name, 1)
        if item.kind == "import":
            text = re.sub(r"import (\w+) as \1$", r"import \1", text)
        return _MARK.sub(lambda mark: self._globals[int(mark[1])].name, text)

    def write(self) -> str:
        self._name_globals()
        imports = sorted(self._text_of(item) for item in self._finished if item.kind == "import")
        imports.sort(key=lambda line: line.startswith("from"))
        # A name that is missing can be only in an annotation, or in a branch that is not compiled.
        if not self._missing <= vars(builtins).keys():
            imports.insert(0, "from __future__ import annotations")
        text = "\n".join(imports)
        rest = [item for item in self._finished if item.kind != "import"]
        # A failed assertion prints its line, so that number is a part of the machine code.
        keeps_line = re.search(r"\bassert\b|device_assert", self._kernel.text)
        kernel = self._globals[0]
        needs_functions = [i for i in rest if i.kind == "function" or self._uses_function(i)]
        if keeps_line and not any(item in needs_functions for item in self._needed_first):
            rest.sort(key=lambda item: 1 if item is kernel else 2 * (item in needs_functions))
        previous = None
        for item in rest:
            gap = 1 if previous and previous.kind == item.kind == "value" else 3
            if keeps_line and item is kernel:
                gap = max(self._kernel.line - 2 - text.count("\n"), 1)
            text += "\n" * gap + self._text_of(item)
            previous = item
        return text

    def _uses_function(self, item: _Global) -> bool:
        return any(self._globals[int(n)].kind == "function" for n in _MARK.findall(item.text))


class _Spelling(NamedTuple):
    text: str
    known: list[_Global]

    def __format__(self, _: str) -> str:
        def name(mark: re.Match[str]) -> str:
            item = self.known[int(mark[1])]
            is_language = item.text.startswith("import triton.language as")
            return "tl" if is_language else f"kernel.{item.name}"

        return _MARK.sub(name, self.text)
