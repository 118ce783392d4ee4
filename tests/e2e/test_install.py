"""The installed tree works wherever it is moved, with nothing from the build.

ARCHIVE=FILE tests a .tar.gz in place of `cmake --install`.
"""

import os
import re
import sys
from pathlib import Path

import pytest
import python_app
from installing import check_python_package, check_shared_files
from linking import INJECTED_EXPORTS, check_library

pytestmark = pytest.mark.standin_only

BINARIES = ["bin/ktrace", "lib/libktrace.so", "lib/libktrace-api.so", "lib/ktrace/ktrace-recorder"]
SYSTEM = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux[-\w]*)\.so\.\d+")
SANITIZERS = re.compile(r"lib(asan|ubsan)\.so\.\d+")


@pytest.fixture
def tree(kt):
    """Installs and moves a tree, and makes `kt` use it."""
    if archive := os.environ.get("ARCHIVE"):
        (kt.folder / "installed").mkdir()
        kt.execute("tar", "-xf", Path(archive).resolve(), "--strip-components=1", "-C", "installed")
    else:
        kt.execute("cmake", "--install", kt.build, "--prefix", kt.folder / "installed")
    moved = (kt.folder / "installed").rename(kt.folder / "moved é tree")
    kt.program, kt.library = moved / "bin/ktrace", moved / "lib/libktrace.so"
    return moved


def dynamic(kt, binary, tag):
    section = kt.execute("readelf", "--dynamic", binary, env={"LC_ALL": "C"}).stdout
    return re.findall(rf"\((?:{tag})\).*\[(.*)\]", section)


def test_it_needs_only_libc_and_what_it_brings(kt, tree):
    sanitized = "KTRACE_SANITIZE:BOOL=ON" in (kt.build / "CMakeCache.txt").read_text()
    helpers = [path for path in (tree / "lib/ktrace").iterdir() if path.name != "adapters"]
    assert (tree / "lib/ktrace/adapters/operators.cpp").exists()
    for binary in {*(tree / name for name in BINARIES), *helpers}:
        for paths in dynamic(kt, binary, "RPATH|RUNPATH"):
            assert all(path.startswith("$ORIGIN") for path in paths.split(":")), binary
        # This machine has cJSON as well, so only the loader can tell which copy is used.
        found = dict(re.findall(r"(\S+) => (.*) \(0x", kt.execute("ldd", binary).stdout))
        for name in dynamic(kt, binary, "NEEDED"):
            if not (SYSTEM.fullmatch(name) or (sanitized and SANITIZERS.fullmatch(name))):
                assert Path(found[name]).resolve().parent == tree / "lib/ktrace", (binary, name)


def test_it_holds_the_manual_the_completions_and_the_notices(kt, tree):
    check_shared_files(kt, tree)


def test_programs_link_to_its_library(kt, tree):
    check_library(kt, tree)


def test_it_puts_only_ktrace_into_the_application(kt, tree):
    # `ktrace env` puts lib on the library path, where anything else could shadow a library.
    own = {"ktrace", "libktrace.so", "libktrace-api.so", "libktrace-api.so.1"}
    assert {path.name for path in (tree / "lib").iterdir()} == own
    symbols = kt.execute("nm", "--dynamic", "--defined-only", "-j", kt.library).stdout.split()
    assert set(symbols) == INJECTED_EXPORTS


def test_it_traces_captures_replays_and_generates(kt, tree):
    kt.record_harmlessly("steps", "-k", "scale", "-n", "3")
    assert len(kt.json("ls", "run")) == 15
    kt.assert_same()
    kt("generate", "run", "-o", "project")
    assert (kt.folder / "project/replay.cu").exists()


def test_env_makes_the_bare_names_work(kt, tree):
    script = 'eval "$("$0" env)" && command -v ktrace && CUDA_INJECTION64_PATH=libktrace.so "$@"'
    variables = {"KTRACE_OUT": "run", "KTRACE_KERNEL": "scale"}
    shell = kt.execute("sh", "-c", script, kt.program, *kt.command("steps"), env=variables)
    assert shell.stdout.splitlines()[0] == str(kt.program)
    kt.assert_same()


def test_env_makes_the_python_package_import(kt, tree):
    shell = ["sh", "-c", 'eval "$("$0" env)" && "$@"', kt.program]
    check_python_package(kt, *shell, *python_app.launcher(kt), sys.executable)


def test_it_never_falls_back_on_the_recorder_of_the_build(kt, tree):
    (tree / "lib/ktrace/ktrace-recorder").unlink()
    result = kt.execute(*kt.command("steps"), env=kt.injected(out="run"))
    assert str(tree / "lib/ktrace/ktrace-recorder") in result.stderr
    assert not list(kt.folder.glob("run/*/trace.h5"))
