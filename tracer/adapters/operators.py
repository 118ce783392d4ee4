"""Loads operators.cpp, which follows PyTorch's operators. It needs PyTorch's own headers, so it is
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

from . import api_address, patching, tracer

_SOURCE = Path(__file__).with_name("operators.cpp")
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


def _library_path(torch: Any) -> Path:
    version = f"{torch.__version__} {torch.version.git_version} {_flags(torch)}"
    digest = hashlib.sha256(os.fsencode(version))
    for file in (_SOURCE, *sorted(_SOURCE.parent.glob("*.h"))):
        digest.update(file.read_bytes())
    return _cache_folder() / f"pytorch-{digest.hexdigest()[:24]}.so"


def _build(library: Path, torch: Any) -> None:
    log = Path(f"{library}.log")
    name, *options = shlex.split(os.environ.get("CXX", "").strip() or "c++")
    compiler = shutil.which(name)
    if not compiler:
        raise OSError(f"there is no C++ compiler '{name}' to build it with; CXX names another")
    with open(f"{library}.lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        if not library.exists() and not log.exists():
            message = f"building the adapter for PyTorch {torch.__version__}, which is done once"
            tracer.api.log(tracer.encode(message))
            paths = [f"{key}={os.environ[key]}" for key in ["LD_LIBRARY_PATH"] if key in os.environ]
            command = ["env", *paths, compiler, *options, str(_SOURCE), *_flags(torch)]
            tracer.spawn(["/bin/sh", "-c", _BUILD, "sh", str(library), *command])
        deadline = time.monotonic() + _SECONDS_TO_BUILD
        while not library.exists():
            if log.exists():
                raise OSError(f"it did not compile; read '{log}', and remove that to try again")
            if time.monotonic() > deadline:
                raise OSError(f"it was not built within {_SECONDS_TO_BUILD} s")
            time.sleep(0.05)


def _call_before_profiles(unmute: Any, torch: Any) -> bool:
    """A profile must hold every operator, from its first on. Returns whether that is arranged."""
    try:
        patching.surround(torch.autograd.profiler._run_on_profiler_start, unmute)
        patching.surround(torch.profiler.ExecutionTraceObserver.start, unmute)
    except Exception:
        return False
    return True


def attach(torch: Any) -> ctypes.PyDLL:
    library = _library_path(torch)
    if not library.exists():
        _build(library, torch)
    adapter = ctypes.PyDLL(str(library))
    # The tensors that aten::empty makes are wanted too, so then it cannot be muted.
    may_mute = not tracer.api.wants_tensors and _call_before_profiles(adapter.ktrace_unmute, torch)
    adapter.ktrace_attach(ctypes.c_void_p(api_address), ctypes.c_bool(may_mute))
    return adapter
