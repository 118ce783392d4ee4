"""Turns a block of GPU work into a regression test for its kernels.

pytest test_kernels.py                          # captures each block once, into captures/
CODE=build/extension.so pytest test_kernels.py  # replays those launches with a new build

Delete a test's folder in captures/ to accept new results.
"""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

import ktrace  # before anything starts CUDA, so in a larger project it goes into conftest.py
import pytest

Check = Callable[[Callable[[], object], str], None]


@pytest.fixture
def check_kernel(request: pytest.FixtureRequest, tmp_path: Path) -> Check:
    """Checks that each launch of the kernels whose labels hold `name` writes what it once wrote."""
    saved = request.path.parent / "captures" / request.node.name

    def check(block: Callable[[], object], name: str) -> None:
        if not saved.exists():
            # The run is moved afterwards, so that a block that raises leaves nothing to pass later.
            with ktrace.capture(tmp_path / "run"):
                block()
            saved.parent.mkdir(exist_ok=True)
            shutil.move(tmp_path / "run", saved)
        results = {
            f"{c.label}, launch {c.id} at {c.where.file}:{c.where.line}": c.replay(
                os.getenv("CODE")
            )
            for c in ktrace.open(saved).captures
            if name.lower() in c.label.lower()
        }
        assert results, f"the block launched no kernel named {name}"
        failures = [
            f"{launch}: {result.verdict}: {result.reason} {result.differences}"
            for launch, result in results.items()
            if not result and result.verdict != "unchecked"
        ]
        assert not failures, "\n".join(failures)
        if not all(results.values()):
            pytest.skip("some launches cannot be checked")

    return check


def test_gelu(check_kernel: Check) -> None:
    torch = pytest.importorskip("torch")
    x = torch.randn(8, 1024, device="cuda")
    check_kernel(lambda: torch.nn.functional.gelu(x), "gelu")
