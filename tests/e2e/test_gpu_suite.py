"""A real application's run as a regression suite for its rebuilds."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TESTS
from test_suite import outcomes

pytestmark = pytest.mark.gpu
ADVANCES, GRINDS, IDLE = [1, 3, 5, 7, 9], [2, 4, 6, 8, 10], 11


def rebuilt(kt, *flags):
    """Under another name, which gives the anonymous namespace another hash."""
    name = "rebuilt" + "".join(flags)
    source = shutil.copy(TESTS / "apps/pipeline.cu", kt.folder / f"{name}.cu")
    kt.execute(
        os.environ.get("NVCC", "nvcc"),
        "-arch=sm_90",
        f"-I{TESTS.parent}",
        source,
        "-o",
        name,
        *flags,
    )
    return name


def causes(kt, *arguments, **options):
    return {
        id: case["cause"]
        for id, case in outcomes(kt, "run", *arguments, **options).items()
        if id != IDLE
    }


@pytest.fixture
def run(kt):
    kt.record("pipeline:", "--all")


def test_one_wrong_element_at_one_step_fails_exactly_that_case(kt, run):
    cases = outcomes(kt, "run", "--with", rebuilt(kt, "-DWRONG"), status=1)
    assert {id: case["cause"] for id, case in cases.items()} == {
        5: "differs",
        IDLE: "changed_nothing",
    }
    assert cases[5]["differences"][0]["offset"] // 4 == 777


@pytest.mark.parametrize("edit, cause", [("-DFAULT", "fault"), ("-DHANG", "hang")])
def test_a_fault_or_a_hang_fails_its_case_alone(kt, run, edit, cause):
    assert causes(kt, "--with", rebuilt(kt, edit), "--wait", "3", status=1) == {3: cause}


def test_a_kernel_that_no_longer_fits_its_launch_fails(kt, run):
    code = rebuilt(kt, "-DTHREADS=128")
    assert causes(kt, "--with", code, "--shard", "1/5", status=1) == {2: "fault"}


def test_a_kernel_that_varies_gets_a_tolerance_but_is_not_excused_when_empty(kt):
    kt.record("pipeline: atomics", "--all")
    assert causes(kt, "--with", rebuilt(kt, "-DEMPTY"), status=1) == dict.fromkeys(
        [*ADVANCES, *GRINDS, 12], "differs"
    )
    case = outcomes(kt, "run")[12]
    assert case["cause"] == "varies" and case["suggestion"].startswith("total atol=")
    (kt.folder / "run/tolerances.txt").write_text(case["suggestion"])
    assert causes(kt) == {}


@pytest.mark.parametrize(
    "app", ["state: textures", "functions-linked:", "nested:", "graphs: recorded"]
)
def test_other_kinds_of_state_pass_as_a_suite(kt, app):
    kt.record(app, "--all")
    assert kt.json("test", "run")["failed"] == 0


@pytest.mark.alone
def test_a_slower_kernel_fails_and_twenty_reruns_of_the_same_give_no_false_alarm(kt, run):
    with ThreadPoolExecutor() as pool:
        same, slower = pool.map(lambda flag: rebuilt(kt, flag), ["-DROUNDS=1000", "-DROUNDS=1300"])
    cases = outcomes(kt, "run", "--with", slower, "--max-slowdown", "10%", status=1)
    print([case["reason"] for case in cases.values()])
    assert [id for id, case in cases.items() if case["cause"] == "slower"] == GRINDS and len(
        cases
    ) == 6
    for _ in range(20):
        assert causes(kt, "--with", same, "--max-slowdown", "10%") == {}
