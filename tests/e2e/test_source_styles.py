"""Cutting a kernel out of applications in many styles. test_gpu_source.py runs the results."""

import pytest
from styles import (
    ALL,
    check_project,
    forged,
    generate,
)

pytestmark = pytest.mark.standin_only

# Between them these reach each way of finding flags, of cutting and of launching.
SANITIZED = {"cluster", "cmake_tree", "idioms", "no_lines", "own_lambda", "separate"}
STYLES = [
    pytest.param(name, marks=[] if name in SANITIZED else pytest.mark.compiler_bound)
    for name in sorted(set(ALL) - {"default_arch", "nvrtc"})
]


@pytest.mark.parametrize("name", STYLES)
def test_a_kernel_in_any_style_is_cut_out_and_compiles_to_the_same_code(kt, name):
    forged(kt, name)
    messages = generate(kt, *ALL[name].generate)
    if name == "cluster":  # a forged launch has no attributes
        assert "exchange<<<" in (kt.folder / "project/replay.cu").read_text()
    else:
        check_project(kt, ALL[name], messages)
    assert "the instructions that the application ran" in messages
