"""Recordings and checkpoints of GPT-2's training."""

import os
import shutil
import sys

import pytest
from harness import TESTS
from known_warnings import NO_GPU_TIMES

pytestmark = pytest.mark.gpu
DAMP = TESTS / "apps/damp.cu"


@pytest.fixture(autouse=True)
def disk_is_given_back(kt):
    yield
    shutil.rmtree(kt.folder / "run", ignore_errors=True)


def case(*words):
    return [sys.executable, TESTS / "apps/torch_cases.py", *words]


def record_damped_step(kt, divisor):
    """Returns the ids of the custom kernel's launches, one for each block."""
    kt.record(case("damped_gpt2", "2", divisor), "--record", "--nvtx", "step 2")
    ids = [row["id"] for row in kt.json("ls", "run", "-k", "damp", "--nvtx", "step 2")]
    assert len(ids) == 12
    return ids


def test_one_wrong_element_names_its_launch(kt):
    ids = record_damped_step(kt, "1")
    kt.execute("nvcc", "-arch=native", "-cubin", "-DWRONG", DAMP, "-o", "wrong.cubin")
    report = kt.replay("run", "--with", "wrong.cubin")
    assert (report["verdict"], report["first_difference"]["id"]) == ("differs", ids[7])
    assert (report["swapped_launches"], report["varying"]) == (12, [])


def test_a_nan_is_followed_back_through_every_block(kt):
    ids = record_damped_step(kt, "0")
    history = kt.json("history", f"run:{ids[-1]}", "0[777]", "--nan")
    trail = [write["launch"]["id"] for write in history["writes"] if write["launch"]]
    print(f"{len(trail)} writes over {ids[-1] - ids[0]} launches")
    assert (history["end"], trail[-1]) == ("launch", ids[0]) and ids[-1] - ids[0] >= 200


@pytest.mark.parametrize("is_full", [False, True])
def test_a_checkpoint_finds_a_bad_token(kt, is_full):
    kt.allow_warnings(NO_GPU_TIMES, "the GPU's work failed with CUDA_ERROR_ASSERT")
    steps = 3 if is_full else int(os.environ.get("BAD_TOKEN_STEP", "30"))
    flags = ["--on-fault", "--checkpoint", "30s", *["--full-trace"] * is_full]
    kt.record(case("gpt2_with_bad_token", str(steps)), *flags, status=None)
    why = kt.json("why", "run", status=1)
    assert (why["cause"], why["certainty"]) == ("fault", "proven"), why
    assert why["launch"]["where"]["op"] in ("aten::index_select", "aten::gather")
    assert why["launch"]["id"] > 800 * (steps - 1)
    assert kt.replay()["verdict"] == "fault"
    assert bool(kt.json("show", "run")["tensors"]) == is_full
