"""A capture neither deadlocks nor breaks its application, and says what it lacks."""

import shutil

import pytest
from known_warnings import CUPTI_TAKEN

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(
    "scenario, kernel, lack",
    [
        ("spin same", "await_flag", "outputs"),
        ("spin thread", "await_flag", "outputs"),
        ("spin same", "set_flag", "overlap"),
        ("behind", "bump", "inputs"),
    ],
)
def test_a_kernel_that_spins_until_a_later_one_runs(kt, scenario, kernel, lack):
    kt.allow_warnings(f"the capture of launch .* has no {lack}")
    result = kt.record(f"harm: {scenario}", "-k", kernel, "--wait", "2")
    assert result.stdout.split()[0] == ("2" if scenario == "behind" else "1"), "it gave up spinning"
    assert [gap["kind"] for gap in kt.json("show", "run")["gaps"]] == [lack]
    assert kt.replay("run", "--wait", "1")["verdict"] == (
        "same" if lack == "overlap" else "unchecked"
    )


@pytest.mark.parametrize("mode", ["global 0", "thread-local 1", "relaxed 2"])
def test_another_threads_stream_capture_survives(kt, mode):
    result = kt.record_harmlessly(f"harm: recording {mode[-1]}", "-k", "copy_all")
    assert result.stdout.startswith("3 ")
    assert [row["kernel"] for row in kt.json("ls", "run")] == ["copy_all", "bump", "bump"]
    kt.assert_same()


def test_captures_are_consistent_while_other_threads_write(kt):
    kt.record("harm: writers", "-k", "copy_all", "-n", "all")
    assert len(kt.captures()) == 4
    for capture in kt.captures():
        assert kt.json("show", capture)["gaps"] == []
        kt.assert_same(capture)


@pytest.mark.parametrize("order", ["first", "second"])
@pytest.mark.parametrize("own_copy", [False, True])
def test_an_application_that_uses_cupti_itself(kt, order, own_copy):
    if order == "first":
        kt.allow_warnings(CUPTI_TAKEN)
    line = next(line for line in kt("doctor").stdout.splitlines() if "CUPTI" in line)
    cupti = line.split()[2]
    if own_copy:
        cupti = shutil.copy(cupti, kt.folder / "own-cupti.so")
    result = kt.record(f"harm: cupti-{order} {cupti}")
    assert "\n2 " in result.stdout
    if order == "first":
        assert "not tracing: another tool holds CUPTI" in result.stderr, result
        assert "nothing was traced" in result.stderr
        assert "another tool holds CUPTI" in kt("ls", "run", status=3).stderr
    else:
        assert [bool(row["gpu_end"]) for row in kt.json("ls", "run")] == [True, True], result
