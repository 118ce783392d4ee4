"""Tells the tracer the source of the kernels that Inductor did not compile in this process.

Those come from a compile worker or from its cache, without their functions' globals. The globals
are therefore taken from the text of the kernel's module.
"""

from __future__ import annotations

import ast
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import inductor_texts, patching, tracer, triton_builds, triton_source


def _define(autotuner: Any) -> triton_source.Definition:
    function = autotuner.fn
    if function.fn:
        return triton_source.define(function)
    text = inductor_texts.find(function) or Path(autotuner.filename).read_text()
    scope: dict[str, Any] = {}
    file = autotuner.filename or ""
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef):
            scope[node.name] = triton_source.define_in_text(node, text, file, scope)
        elif isinstance(node, (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)):
            with suppress(Exception):
                exec(compile(ast.Module([node], []), file, "exec"), scope)
    kernel: triton_source.Definition = scope[function.__name__]
    return kernel


def _cubin_of(result: Any) -> Path | None:
    """A statically launched kernel loses its path when it is pickled, and again once it is loaded.
    Inductor is about to find the path in the same way."""
    kernel = result.kernel
    if not hasattr(result, "reload_cubin_path"):
        return triton_builds.find_cubin(kernel.metadata_group)
    if not kernel.cubin_path and kernel.function is None:
        result.reload_cubin_path()
    return Path(kernel.cubin_path) if kernel.cubin_path else None


def _enter_loading(autotuner: Any) -> None:
    try:
        for result in autotuner.compile_results:
            if cubin := _cubin_of(result):
                meta = result.compile_meta
                settings = meta["signature"], meta["constants"], meta["configs"][0]
                build = triton_builds.Build(autotuner.fn, *settings, cubin)
                triton_builds.tell(build, lambda: _define(autotuner))
    except Exception as error:
        tracer.note("some compiled kernels lack their source", error)


def attach(heuristics: Any) -> None:
    patching.surround(heuristics.CachingAutotuner._make_launchers, _enter_loading, "self")
