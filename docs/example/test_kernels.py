"""Replays each captured launch as a pytest test, with a new build that has its kernel.

ktrace run -o suite --all -k my_kernel -- python train.py
SUITE=suite CODE=build/extension.so pytest test_kernels.py
"""

import os

import ktrace
import pytest

SUITE = ktrace.open(os.environ["SUITE"])


def name_of(index: int) -> str:
    capture = SUITE.captures[index]
    return f"{capture.label}-{capture.id}"


# A capture keeps its file open, so the tests are given indexes, and each opens its own.
@pytest.mark.parametrize("index", range(len(SUITE.captures)), ids=name_of)
def test_the_launch_writes_what_it_wrote(index: int) -> None:
    result = SUITE.captures[index].replay(os.environ.get("CODE"))
    if result.verdict == "unchecked":
        pytest.skip(result.reason)
    assert result, f"{result.verdict}: {result.reason} {result.differences}"
