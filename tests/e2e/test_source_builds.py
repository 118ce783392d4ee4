"""The Makefile and CMakeLists.txt of a project that has its kernel's source."""

import os
import shutil

import pytest
from styles import (
    forged,
    generate,
)

pytestmark = pytest.mark.standin_only


@pytest.mark.parametrize(
    "name",
    [
        "odd_path",
        pytest.param("own_lambda", marks=pytest.mark.compiler_bound),
        pytest.param("separate", marks=pytest.mark.compiler_bound),
    ],
)
def test_a_project_builds_with_make_and_cmake_for_another_gpu_without_its_tree(kt, name):
    tree, _ = forged(kt, name)
    generate(kt)
    shutil.rmtree(tree)
    assert "nvcc" not in kt.execute("make", "-j2", "-C", "project", "ARCH=sm_80").stdout
    built = kt.folder / ("project/kernel.fatbin" if name == "own_lambda" else "project/replay")
    assert b"sm_80" in built.read_bytes()
    assert "nvcc" not in kt.execute("make", "-C", "project", "ARCH=sm_80", "V=1").stdout
    (kt.folder / "project/ktrace/base.o").unlink()
    assert "nvcc" in kt.execute("make", "-C", "project", "ktrace/base.o", "V=1").stdout
    kt.execute(
        "cmake", "-S", "project", "-B", "out", env={"CUDACXX": os.environ.get("NVCC", "nvcc")}
    )
    kt.execute("cmake", "--build", "out", "-j2")
    assert "usage:" in kt.execute("out/replay", "--what", status=2).stderr
