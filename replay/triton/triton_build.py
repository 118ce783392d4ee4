"""Compiles a Triton kernel as its application did. This needs neither a GPU nor PyTorch."""

from __future__ import annotations

import dataclasses
import gc
import importlib.util
import inspect
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

WARP_SIZE = 32


class Refusal(Exception):
    """A mistake of the user's. `kind` is what replay/code/compile_triton.c knows it by."""

    def __init__(self, text: str, kind: str = "refused") -> None:
        super().__init__(text)
        self.kind = kind


@dataclasses.dataclass
class Settings:
    """A part of a tuple has a name such as `shape.1`."""

    symbol: str  # the kernel's name in the cubin
    signature: dict[str, Any]
    constexprs: dict[str, Any]
    attributes: dict[str, Any]
    options: dict[str, Any]
    scratch: int = 0  # the bytes of global memory that the launch has for each program
    ptxas: str = ""  # the version that made the recorded code, if its cubin says so


@dataclasses.dataclass
class Built:
    cubin: bytes
    threads: int
    shared_bytes: int
    blocks_per_program: int


def unwrap(function: Any) -> Any:
    """Looks through @triton.autotune and @triton.heuristics."""
    while not isinstance(function, triton.JITFunction) and hasattr(function, "fn"):
        function = function.fn
    return function


def _choose_ptxas(version: str) -> None:
    """Inductor compiles with the ptxas that PyTorch brings, which is not Triton's."""
    if not version or "TRITON_PTXAS_PATH" in os.environ:
        return
    own = Path(triton.__file__).parent / "backends/nvidia/bin"
    torch = importlib.util.find_spec("torch")
    folders = [own, Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")]
    folders += [Path(torch.origin).parent / "bin"] if torch and torch.origin else []
    candidates = [own / "ptxas-blackwell", *(folder / "ptxas" for folder in folders)]
    for path in filter(None, map(shutil.which, [*map(str, candidates), "ptxas"])):
        told = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
        if f"V{version}" in told.split():
            os.environ["TRITON_PTXAS_PATH"] = path
            os.environ.setdefault("TRITON_PTXAS_BLACKWELL_PATH", path)
            return
    print(f"ktrace: note: ptxas {version} made the recorded code, and is not here", file=sys.stderr)


def _match_parameters(function: Any, settings: Settings) -> dict[str, str]:
    """Gives the new name of each argument. The launch passes them by position."""
    declared = {p.name for p in function.params if p.is_constexpr}
    wanted = [p.name for p in function.params if not p.is_constexpr]
    # Triton compiles in an argument that is 1 or None, so such a one may also have come or gone.
    recorded = [
        name
        for name in settings.signature
        if name not in settings.constexprs
        or (name not in declared and settings.constexprs[name] in (1, None))
    ]
    if len(wanted) != len(recorded):
        recorded = [name for name in recorded if name not in settings.constexprs]
        wanted = [name for name in wanted if name not in settings.constexprs]
    is_moved = any(old != new and old in wanted for old, new in zip(recorded, wanted))
    if len(wanted) != len(recorded) or is_moved:
        raise Refusal(
            f"the kernel's signature has changed: {function.__name__} takes ({', '.join(wanted)}), "
            f"and the launch passed ({', '.join(recorded)})",
            "signature",
        )
    return dict(zip(recorded, wanted))


def _source(function: Any, settings: Settings) -> Any:
    new_names = _match_parameters(function, settings)
    types = {
        new: "constexpr" if old in settings.constexprs else settings.signature[old]
        for old, new in new_names.items()
    }

    def by_place(values: dict[str, Any]) -> dict[tuple[int, ...], Any]:
        places = {}
        for path, value in values.items():
            name, *indexes = path.split(".")
            if (name := new_names.get(name, name)) in function.arg_names:
                places[(function.arg_names.index(name), *map(int, indexes))] = value
        return places

    constexprs = dict(settings.constexprs)
    for p in function.params:
        if p.name not in types and p.name not in constexprs:
            if p.default is inspect.Parameter.empty:
                raise Refusal(f"the launch had no constexpr {p.name}, so it needs a default value")
            constexprs[p.name] = p.default
    kind = ASTSource
    if getattr(function, "is_gluon", bool)():
        kind = importlib.import_module("triton.experimental.gluon._runtime").GluonASTSource
    signature = {name: types.get(name, "constexpr") for name in function.arg_names}
    return kind(function, signature, by_place(constexprs), by_place(settings.attributes))


def build(function: Any, settings: Settings, capability: int) -> Built:
    target = GPUTarget("cuda", capability, WARP_SIZE)
    source = _source(function, settings)
    function.repr = lambda _: settings.symbol
    _choose_ptxas(settings.ptxas)
    # A kernel may ask for its target, and Triton's own driver would ask PyTorch.
    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: target))
    # Triton's cache does not tell files apart, so a cubin from it could have another's lines.
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        compiled = triton.compile(source, target=target, options=dict(settings.options))
    metadata = compiled.metadata
    if (scratch := getattr(metadata, "global_scratch_size", 0)) > settings.scratch:
        raise Refusal(
            f"the kernel needs {scratch} bytes of scratch memory for each program, and the launch "
            f"had {settings.scratch}",
            "signature",
        )
    threads = metadata.num_warps * WARP_SIZE
    return Built(compiled.asm["cubin"], threads, metadata.shared, metadata.num_ctas)


def _place(error: Any, otherwise: str) -> tuple[str, str]:
    """Gives FILE:LINE and the text of that line. Triton counts from the function's `def`."""
    number = getattr(error.node, "lineno", 0)
    for function in gc.get_objects() if number else ():
        if issubclass(type(function), triton.JITFunction) and function.src == error.src:
            lines, first = inspect.getsourcelines(function.fn)
            first += next(i for i, line in enumerate(lines) if line.lstrip().startswith("def "))
            text = error.src.splitlines()[number - 1].strip()
            return f"{function.fn.__code__.co_filename}:{first + number - 1}", f"\n    {text}"
    return otherwise, ""


def explain(error: BaseException, file: str) -> str:
    """Triton wraps the error of a called function in one for each caller. The innermost place that
    is not in Triton itself gets the reason."""
    place, text = file, ""
    while isinstance(error, triton.CompilationError):
        if not (found := _place(error, place))[0].startswith(str(Path(triton.__file__).parent)):
            place, text = found
        if error.error_message or not error.__cause__:
            return f"{place}: error: {error.error_message or type(error).__name__}{text}"
        error = error.__cause__
    return f"{place}: error: {type(error).__name__}: {error}{text}"
