"""Inputs on which fuzzing once found a fault: tests/fuzz/regressions/HARNESS-WHAT."""

import pytest
from harness import TESTS

pytestmark = pytest.mark.standin_only


@pytest.mark.parametrize("name", sorted(p.name for p in (TESTS / "fuzz/regressions").iterdir()))
def test_a_reader_survives(kt, name):
    program = kt.build / "testing/fuzz"
    kt.execute("timeout", 20, program, name.split("-")[0], TESTS / "fuzz/regressions" / name)
