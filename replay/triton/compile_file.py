"""Compiles a kernel of a user's file: compile_file.py FILE FUNCTION CAPABILITY [NAME=VALUE...].

An empty FUNCTION is the recorded one. The capture's text is in the file `recorded` beside this
script, which writes `result`, `kernel.cubin` and `kernel.d` there for replay/code/compile_triton.c.
"""

from __future__ import annotations

import ast
import re
import sys
import sysconfig
import traceback
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import load_script

HERE = Path(__file__).parent
OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")

try:
    import triton
    import triton.language as tl
    from triton_build import Built, Refusal, Settings, build, explain, unwrap
except ImportError as missing:
    advice = "set PYTHON to a Python that has it"
    text = f"unavailable '{sys.executable}' cannot import Triton ({missing}); {advice}"
    (HERE / "result").write_text(text)
    sys.exit(1)


def read_recorded() -> dict[str, dict[str, str]]:
    fields: dict[str, dict[str, str]] = defaultdict(dict)
    for line in (HERE / "recorded").read_text("utf-8", "replace").split("\n"):
        if line.count("\t") >= 2:
            kind, name, value = line.split("\t", 2)
            fields[kind][name] = value
    return fields


def evaluate(node: ast.expr, script: ModuleType) -> Any:
    """A capture may be a stranger's, so its values are not given to eval()."""
    if isinstance(node, (ast.Tuple, ast.List)):
        items = [evaluate(item, script) for item in node.elts]
        return tuple(items) if isinstance(node, ast.Tuple) else items
    if isinstance(node, ast.Name) and node.id in ("tl", "kernel", "float"):
        return {"tl": tl, "kernel": script, "float": float}[node.id]
    if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
        owner = evaluate(node.value, script)
        if owner is script and not hasattr(script, node.attr):
            raise Refusal(f"a constexpr of the launch is {node.attr}, which the file lacks")
        return getattr(owner, node.attr)
    if isinstance(node, ast.Call):
        kind = evaluate(node.func, script)
        if isinstance(kind, type) and issubclass(kind, (float, tuple, tl.constexpr)):
            return kind(*(evaluate(argument, script) for argument in node.args))
    return ast.literal_eval(node)


def read_value(text: str, script: ModuleType) -> Any:
    """Reads a value of --param, where a bare word is a function of the file, a type or a string."""
    if not text.isidentifier() or text in ("True", "False", "None"):
        return evaluate(ast.parse(text, mode="eval").body, script)
    if isinstance(getattr(script, text, None), triton.JITFunction):
        return getattr(script, text)
    if isinstance(getattr(tl, text, None), tl.dtype):
        return getattr(tl, text)
    return {"true": True, "false": False}.get(text, text)


def override(settings: Settings, function: Any, word: str, script: ModuleType) -> None:
    name, _, text = (part.strip() for part in word.partition("="))
    constexprs = [p.name for p in function.params if p.is_constexpr]
    if name not in (known := dict.fromkeys([*constexprs, *OPTIONS])):
        text = f"{function.__name__} has no parameter '{name}'; it has {', '.join(known)}"
        raise Refusal(text, "misnamed")
    try:
        value = read_value(text, script)
    except (SyntaxError, ValueError, AttributeError):
        raise Refusal(f"'{text}' is no value for {name}") from None
    if name in OPTIONS and (type(value) is not int or value < 0):
        raise Refusal(f"{name} needs a whole number, and not '{text}'")
    if name in OPTIONS:
        settings.options[name] = (value or None) if name == "maxnreg" else value
    if name in constexprs:
        if (
            settings.signature.get(name, "constexpr") != "constexpr"
            and name not in settings.constexprs
        ):
            raise Refusal(f"the kernel's signature has changed: {name} was passed", "signature")
        settings.constexprs = {
            path: old for path, old in settings.constexprs.items() if path.split(".")[0] != name
        } | {name: value}


def dependencies(script: ModuleType) -> Iterator[str]:
    """Of installed packages, only the modules that hold kernels are watched."""
    yield from (str(script.__file__), triton.__file__)
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not file or name.partition(".")[0] == "triton" or Path(file).parent == HERE:
            continue
        has_kernels = any(type(value) is triton.JITFunction for value in vars(module).values())
        if Path(file).is_file() and (has_kernels or not file.startswith(installed)):
            yield file


def compile_file(path: str, entry: str, capability: int, parameters: list[str]) -> Built:
    recorded = read_recorded()
    about, name = recorded["about"], entry or recorded["about"]["function"]
    values = [*recorded["parameter"].values(), *recorded["constexpr"].values()]
    named = re.findall(r"\bkernel\.(\w+)", " ".join(values))
    named += [word.partition("=")[2].strip() for word in parameters]
    script = load_script.load(path, [name], named)
    function = unwrap(getattr(script, name, None))
    if not isinstance(function, triton.JITFunction):
        raise Refusal(f"'{path}' has no kernel {name} at its top level", "absent")

    def section(kind: str) -> dict[str, Any]:
        nodes = {key: ast.parse(text, mode="eval").body for key, text in recorded[kind].items()}
        return {key: evaluate(node, script) for key, node in nodes.items()}

    settings = Settings(
        entry or about["symbol"],
        *map(section, ("parameter", "constexpr", "attribute", "option")),  # type: ignore[arg-type]
    )
    settings.scratch, settings.ptxas = int(about.get("scratch", 0)), about.get("ptxas", "")
    if any("/" in str(value) for value in settings.options.values()):
        raise Refusal("one of the capture's options names a file, which ktrace does not pass on")
    for word in parameters:
        override(settings, function, word, script)
    built = build(function, settings, capability)
    files = list(dependencies(script))
    # Without this list the build is not cached, and the cache's key does not hold every variable.
    own = [file for file in files if file.endswith(".py") and file != triton.__file__]
    if not any(re.search(rb"\b(environ|getenv)\b", Path(file).read_bytes()) for file in own):
        listed = "".join(file.replace(" ", "\\ ") + "\n" for file in files)
        (HERE / "kernel.d").write_text(f"kernel.cubin : {listed}", errors="surrogateescape")
    return built


def main(path: str, entry: str, capability: str, *parameters: str) -> str:
    sys.dont_write_bytecode, sys.argv = True, [path]
    try:
        built = compile_file(path, entry, int(capability), list(parameters))
    except Refusal as refusal:
        return f"{refusal.kind} {refusal}"
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(Path(path).absolute())]
        print(explain(error, f"{path}:{lines[-1]}" if lines else path), file=sys.stderr)
        return f"refused '{path}' does not compile"
    (HERE / "kernel.cubin").write_bytes(built.cubin)
    return f"compiled {built.threads} {built.shared_bytes} {built.blocks_per_program}"


if __name__ == "__main__":
    (HERE / "result").write_text(main(*sys.argv[1:]), errors="surrogateescape")
