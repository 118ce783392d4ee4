"""pip's installs. WHEEL=FILE names a wheel, and GIT_URL=git+file://... a repository."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import TESTS
from installing import (
    build_major,
    check_python_package,
    check_shared_files,
    cupti_in,
    doctor_on_cupti,
    hide_toolkits,
    put_standin_at,
)
from linking import check_library

standin_only = pytest.mark.standin_only
CUPTI_WHEELS = {12: "nvidia-cuda-cupti-cu12==12.4.*", 13: "nvidia-cuda-cupti==13.0.*"}


@pytest.fixture
def wheel():
    if "WHEEL" not in os.environ:
        pytest.skip("WHEEL names no wheel; .ci/packages makes one")
    return Path(os.environ["WHEEL"]).resolve()


def pip(kt, *arguments, **options):
    """In an environment of the test's own, which sees the system's pip."""
    python = kt.folder / "my venv/bin/python"
    if not python.exists():
        bare = ["--without-pip", "--system-site-packages"]
        kt.execute(sys.executable, "-m", "venv", *bare, "my venv")
    kt.env["PYTHONUSERBASE"] = str(kt.folder / "user")
    with kt.start(python, "-m", "pip", *arguments, **options) as process:
        output = process.communicate()  # a build may outlast the usual limit
    assert process.returncode == 0, "".join(output)[-5000:]


def install(kt, *what, scheme="my venv"):
    """Gives the top of the environment and its packages' folder, and makes `kt` use its ktrace."""
    top = kt.folder / scheme
    flags = {"my venv": [], "user": ["--user"], "target": ["--target", top]}[scheme]
    pip(kt, "install", *flags, *what)
    kt.program = top / "bin/ktrace"
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return top, top if scheme == "target" else top / f"lib/{version}/site-packages"


def trace_capture_and_replay(kt):
    kt.record_harmlessly("steps", "-k", "scale", "-n", "3")
    assert len(kt.json("ls", "run")) == 15
    kt.assert_same()


@standin_only
@pytest.mark.parametrize("scheme", ["my venv", "user", "target"])
def test_it_works_with_no_toolkit_and_no_activation(kt, wheel, scheme):
    top, packages = install(kt, wheel, scheme=scheme)
    check_shared_files(kt, top)
    check_python_package(kt, sys.executable, env={"PYTHONPATH": packages})
    assert (packages / "ktrace/py.typed").exists()
    hide_toolkits(kt)
    del kt.env["PYTHONUSERBASE"]
    put_standin_at(kt, cupti_in(packages, build_major(kt)))
    trace_capture_and_replay(kt)


@standin_only
@pytest.mark.parametrize("major", CUPTI_WHEELS)
def test_nvidias_own_wheel_of_either_major_version_is_loaded(kt, wheel, major):
    _, packages = install(kt, wheel, CUPTI_WHEELS[major])
    hide_toolkits(kt)
    line = doctor_on_cupti(kt, env={"STANDIN_DRIVER_VERSION": 13000})
    assert line.startswith(f"ok       CUPTI     {cupti_in(packages, major)} (API")


@standin_only
def test_a_git_url_builds_with_no_toolkit(kt):
    if "GIT_URL" not in os.environ:
        pytest.skip("GIT_URL names no repository")
    if build_major(kt) != 13:
        pytest.skip("that builds for CUDA 13, and the stand-in is for another")
    hide_toolkits(kt)
    top, packages = install(kt, "--no-cache-dir", os.environ["GIT_URL"])
    # That folder is gone, and another user could make it anew.
    assert b"pip-build-env" not in (top / "libexec/ktrace/lib/libktrace.so").read_bytes()
    put_standin_at(kt, cupti_in(packages, 13))
    trace_capture_and_replay(kt)


@standin_only
def test_env_generate_and_the_cmake_config_work(kt, wheel):
    top, _ = install(kt, wheel)
    script = (
        'eval "$("$0" env)" && echo "$LD_LIBRARY_PATH" && CUDA_INJECTION64_PATH=libktrace.so "$@"'
    )
    variables = {"KTRACE_OUT": "run", "KTRACE_KERNEL": "scale"}
    shell = kt.execute("sh", "-c", script, kt.program, *kt.command("steps"), env=variables)
    assert shell.stdout.split(":")[0] == str(top / "libexec/ktrace/lib")
    assert kt.generated().startswith("same: ")

    (kt.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(x NONE)\nenable_testing()\n"
        "find_package(ktrace REQUIRED)\nktrace_add_tests(each run ARGS --strict)\n"
    )
    kt.execute("cmake", "-B", "out", env={"PATH": f"{top}/bin:{kt.env['PATH']}"})
    assert f"KTRACE_PROGRAM:FILEPATH={kt.program}" in (kt.folder / "out/CMakeCache.txt").read_text()
    summary = kt.execute("ctest", "--test-dir", "out").stdout
    assert re.search(r"100% tests passed(, 0 tests failed)? out of 1\n", summary)


@standin_only
def test_programs_link_to_its_library(kt, wheel):
    top, _ = install(kt, wheel)
    check_library(kt, top)


@standin_only
def test_the_launcher_works_through_a_link_and_changes_no_signal(kt, wheel):
    install(kt, wheel)
    (kt.folder / "link").symlink_to(kt.program)
    kt.program = kt.folder / "link"
    kt.record_harmlessly(["grep", "^Sig[IB]", "/proc/self/status"])


@standin_only
def test_uninstalling_leaves_no_file(kt, wheel):
    top, _ = install(kt, wheel)
    pip(kt, "uninstall", "--yes", "ktrace")
    left = [path for path in top.rglob("*") if path.is_file()]
    assert [path for path in left if "ktrace" in str(path.relative_to(top))] == []


@pytest.mark.gpu
def test_it_captures_replays_and_generates_for_a_pytorch_kernel(kt, wheel):
    """Needs no network, and takes nothing from the build or the checkout."""
    kt.execute(sys.executable, "-m", "pip", "install", "--no-index", "--target", "target", wheel)
    kt.program = kt.folder / "target/bin/ktrace"
    script = shutil.copy(TESTS / "apps/torch_cases.py", kt.folder)
    print(kt("doctor").stdout)
    kt.record_harmlessly([sys.executable, script, "graph"], "-k", "regex:Gelu")
    print(kt.assert_same())

    # Whatever toolkit the machine has, the only CUPTI in the process is that of PyTorch's packages.
    kt.env.pop("CUDA_HOME", None)
    folders = kt.env.get("LD_LIBRARY_PATH", "").split(":")
    kt.env["LD_LIBRARY_PATH"] = ":".join(f for f in folders if not any(Path(f).glob("libcupti*")))
    code = "import torch; torch.ones(9).cuda().sin(); print(open('/proc/self/maps').read())"
    maps = kt.record([sys.executable, "-c", code], "-k", "regex:sin", out="maps").stdout
    (cupti,) = {line.split()[-1] for line in maps.splitlines() if "libcupti" in line}
    assert "-packages/nvidia/" in cupti
    kt.assert_same("maps")
    assert kt.generated("maps").startswith("same: ")
