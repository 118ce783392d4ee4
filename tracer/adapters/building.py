"""Loads the adapters that are written in C++. They need PyTorch's own headers, so each is
compiled on first use, once for each build of PyTorch, and kept in the user's cache."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import shlex
import shutil
import stat
import sys
import time
from pathlib import Path
from typing import Any

from . import tracer

_SECONDS_TO_BUILD = 300
# Its arguments are the library's path and the compiler's command. Each result appears by a rename.
_BUILD = """
library=$1; shift
if "$@" -o "$library.$$" >"$library.$$.log" 2>&1; then mv "$library.$$" "$library"
else mv "$library.$$.log" "$library.log"; fi
rm -f "$library.$$" "$library.$$.log"
"""


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME", "")
    folder = (Path(base) if base.startswith("/") else Path.home() / ".cache") / "ktrace"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise OSError(f"other users can write to '{folder}'")
    (folder / "adapters").mkdir(0o700, exist_ok=True)
    return folder / "adapters"


def _flags(torch: Any) -> list[str]:
    """conda keeps PyTorch's headers and libraries in the environment's own folders."""
    roots = Path(torch.__file__).parent, Path(sys.prefix)
    # Without NDEBUG, PyTorch's classes have other members than in its own build.
    flags = ["-std=c++2a", "-O2", "-DNDEBUG", "-shared", "-fPIC", "-fvisibility=hidden"]
    flags.append("-fno-access-control")  # for muted_operators.h
    flags.append(f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}")
    flags += [f"-I{root / 'include'}" for root in roots]
    return [*flags, *(f"-L{root / 'lib'}" for root in roots), "-lc10", "-ltorch_cpu"]


def _library_path(source: Path, flags: list[str], torch: Any) -> Path:
    version = f"{torch.__version__} {torch.version.git_version} {flags}"
    digest = hashlib.sha256(os.fsencode(version))
    for file in (source, *sorted(source.parent.glob("*.h"))):
        digest.update(file.read_bytes())
    return _cache_folder() / f"pytorch-{digest.hexdigest()[:24]}.so"


def _build(library: Path, arguments: list[str], what: str) -> None:
    log = Path(f"{library}.log")
    name, *options = shlex.split(os.environ.get("CXX", "").strip() or "c++")
    compiler = shutil.which(name)
    if not compiler:
        raise OSError(f"there is no C++ compiler '{name}' to build it with; CXX names another")
    with open(f"{library}.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not library.exists() and not log.exists():
            tracer.api.log(tracer.encode(f"building {what}, which is done once"))
            paths = [f"{key}={os.environ[key]}" for key in ["LD_LIBRARY_PATH"] if key in os.environ]
            command = ["env", *paths, compiler, *options, *arguments]
            tracer.spawn(["/bin/sh", "-c", _BUILD, "sh", str(library), *command])
        deadline = time.monotonic() + _SECONDS_TO_BUILD
        while not library.exists():
            if log.exists():
                raise OSError(f"it did not compile; read '{log}', and remove that to try again")
            if time.monotonic() > deadline:
                raise OSError(f"it was not built within {_SECONDS_TO_BUILD} s")
            time.sleep(0.05)


def load(name: str, what: str, torch: Any, *extra: str) -> ctypes.PyDLL:
    """Loads NAME.cpp. `what` names it for the user, and `extra` are further flags."""
    source, flags = Path(__file__).with_name(f"{name}.cpp"), [*_flags(torch), *extra]
    library = _library_path(source, flags, torch)
    if not library.exists():
        _build(library, [str(source), *flags], f"{what} PyTorch {torch.__version__}")
    return ctypes.PyDLL(str(library))
