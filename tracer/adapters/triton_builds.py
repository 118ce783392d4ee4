"""Tells the tracer what each cubin of Triton's was compiled from, as docs/format.md describes.

This happens once for each cubin, when Triton has compiled it or found it in its cache. A launch
runs nothing of this.
"""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from . import patching, tracer, triton_source

_SIZE_LIMIT = 1 << 20  # KT_TRITON_SOURCE_LIMIT
# These follow from the GPU and from the installation, which may be others for a replay.
_DERIVED_OPTIONS = {
    "arch",
    "backend_name",
    "deprecated_fp8_dot_operand_dtypes",
    "extern_libs",
    "ir_override",
    "max_num_imprecise_acc_default",
    "supported_fp8_dtypes",
    "warp_size",
}
_ALWAYS_KEPT = {"num_warps", "num_stages", "num_ctas", "enable_fp_fusion"}
_PTXAS = re.compile(rb"Cuda compilation tools, release [\d.]+, V([\d.]+)")
_WARPS = re.compile(r'"ttg\.num-warps" = (\d+)')

Field = tuple[str, str, object]
Place = tuple[int, ...]  # a parameter's number, and then an index for each level of tuples
_told: set[Path] = set()


class Build(NamedTuple):
    """The arguments of an ASTSource, and the file that it became."""

    function: Any
    signature: Mapping[str, Any]
    constants: Mapping[str | Place, Any]
    attributes: Mapping[Place, Any]
    cubin: Path


def _options(build: Build, metadata: Mapping[str, Any]) -> Iterator[Field]:
    defaults = sys.modules["triton.backends.nvidia.compiler"].CUDAOptions
    for name, field in defaults.__dataclass_fields__.items():
        value = metadata.get(name, field.default)
        value = tuple(value) if isinstance(value, list) else value
        # The metadata counts the warps that specialisation has added, too.
        if name == "num_warps" and (ttgir := build.cubin.with_suffix(".ttgir")).exists():
            value = int(found[1]) if (found := _WARPS.search(ttgir.read_text())) else value
        if name in _ALWAYS_KEPT or (name not in _DERIVED_OPTIONS and value != field.default):
            yield "option", name, repr(value)


def _name(build: Build, place: str | Place) -> str:
    if isinstance(place, str):
        return place
    return ".".join([build.function.arg_names[place[0]], *map(str, place[1:])])


def _settings(build: Build, source: triton_source.Source) -> list[Field]:
    names = build.function.arg_names
    constants = {_name(build, place): value for place, value in build.constants.items()}
    attributes = {_name(build, place): value for place, value in build.attributes.items()}
    return [
        *(("parameter", n, source.spell(build.signature.get(n, "constexpr"))) for n in names),
        *(
            ("constexpr", name, source.spell(triton_source.unwrap(value)))
            for name, value in constants.items()
            if name.partition(".")[0] in names
        ),
        *(("attribute", name, repr(value)) for name, value in attributes.items() if value),
    ]


def _describe(
    build: Build, cubin: bytes, define: Callable[[], triton_source.Definition]
) -> Iterator[Field]:
    metadata = json.loads(build.cubin.with_suffix(".json").read_text())
    kernel = define()
    source = triton_source.Source(kernel)
    # The constexprs may name further functions, so they are spelled before the text is written.
    settings, lines = _settings(build, source), source.write().split("\n")
    yield "about", "triton", sys.modules["triton"].__version__
    yield "about", "function", kernel.name
    yield "about", "symbol", metadata["name"]
    yield "about", "file", kernel.file
    yield "about", "line", kernel.line
    yield "about", "scratch", metadata.get("global_scratch_size", 0)
    if ptxas := _PTXAS.search(cubin):
        yield "about", "ptxas", ptxas[1].decode()
    yield from settings
    yield from _options(build, metadata)
    yield from (("line", str(number), line) for number, line in enumerate(lines, 1))


def _join(fields: Iterator[Field]) -> bytes:
    lines = (f"{kind}\t{name}\t{value}".replace("\n", " ") for kind, name, value in fields)
    text = tracer.encode("\n".join(lines) + "\n")
    if len(text) > _SIZE_LIMIT:
        raise triton_source.Unsupported("it is larger than 1 MiB")
    return text


def tell(build: Build, define: Callable[[], triton_source.Definition]) -> None:
    """A source that cannot be kept costs the application no note. Its capture tells why."""
    if build.cubin in _told:
        return
    cubin = build.cubin.read_bytes()
    try:
        text = _join(_describe(build, cubin, define))
    except Exception as error:
        is_known = isinstance(error, triton_source.Unsupported)
        why = str(error) if is_known else f"{type(error).__name__}: {error}"
        text = _join(iter([("about", "lack", f"its source was not kept: {why:.400}")]))
    _told.add(build.cubin)
    tracer.api.add_triton_source(cubin, len(cubin), text)


def find_cubin(files: Mapping[str, str]) -> Path | None:
    return next((Path(path) for name, path in files.items() if name.endswith(".cubin")), None)


def _enter(source: Any, files: Mapping[str, str]) -> None:
    try:
        if (cubin := find_cubin(files)) and hasattr(source, "constants"):
            build = Build(source.fn, source.signature, source.constants, source.attrs, cubin)
            tell(build, lambda: triton_source.define(source.fn))
    except Exception as error:
        tracer.note("some of Triton's kernels lack their source", error)


def attach(compiler: Any) -> None:
    patching.surround(compiler.CompiledKernel.__init__, _enter, "src, metadata_group")
