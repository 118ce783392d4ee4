"""--digest and `diff`."""

import re
import shlex
import signal
import sys

import h5py
import pytest
from harness import TESTS

standin_only = pytest.mark.standin_only


def parting(kt, first, second):
    for name, app in (("a", first), ("b", second)):
        kt.record(app, "--digest", "--force", out=name)
    result = kt.json("diff", "a", "b", status=None)
    assert kt("diff", "a", "b", status=None).returncode == bool(result["difference"])
    return result["difference"], result["launch"] and result["launch"]["id"], result["compared"]


@standin_only
@pytest.mark.parametrize(
    "first, second, found",
    [
        ("planted 0", "planted 0", (None, None, 20)),
        ("chain", "chain", (None, None, 2)),
        ("clock", "clock", ("output", 1, 0)),
        ("planted 0", "planted 3", ("input", 13, 12)),
        ("planted 0", "planted 1", ("input", 13, 12)),
        ("planted 4", "planted 0", ("sequence", 13, 12)),
        ("steps", "ways", ("sequence", 1, 0)),
    ],
)
def test_runs(kt, first, second, found):
    assert parting(kt, first, second) == found


@standin_only
def test_runs_with_different_selectors_get_a_hint(kt):
    kt.record("planted 0", "--digest", out="a")
    kt.record("planted 0", "--digest", "-k", "scale", out="b")
    assert "the same selectors" in kt("diff", "a", "b", status=1).stdout
    parting(kt, "planted 4", "planted 0")
    assert "selectors" not in kt("diff", "a", "b", status=1).stdout


@standin_only
def test_a_launch_that_faults_in_one_run_only_and_kill_does_not_hide_it(kt):
    kt.allow_warnings("or work before it, failed with CUDA_ERROR_ILLEGAL_ADDRESS")
    result = kt.record("one-faults 1000", "--digest", "--kill", out="a", status=-signal.SIGABRT)
    assert "launch 1000 (crash_if), or work before it, failed with" in result.stderr
    kt.record("one-faults 5000", "--digest", out="b")
    report = kt.json("diff", "a", "b", status=1)
    assert (report["difference"], report["launch"]["id"]) == ("fault", 1000)
    assert "No such file" in kt.refusal("diff", "a", "absent")


@standin_only
def test_the_earliest_parting_of_any_rank_is_reported_and_unwatched_ranks_are_passed_over(kt):
    for name, how in (("a", 0), ("b", 3)):
        apps = ["planted 0", f"planted {how}", "clock"]
        script = ";".join(f"RANK={i} {kt.scenario} {app}" for i, app in enumerate(apps))
        kt.record(["sh", "-c", script], "--digest", "--rank", "1-2", out=name)
    report = kt.json("diff", "a", "b", status=1)
    assert (report["difference"], report["launch"]["process"][-5:]) == ("output", "rank2")


def record_family(kt, name, apps, pids):
    """Runs the programs one after another, and then gives their processes these ids."""
    kt.record(["sh", "-c", ";".join(f"{kt.scenario} {app}" for app in apps)], "--digest", out=name)
    started = {}
    for path in (kt.folder / name).glob("*/trace.h5"):
        with h5py.File(path) as trace:
            started[int(trace.attrs["started"])] = path
    for (_, path), pid in zip(sorted(started.items()), pids, strict=True):
        with h5py.File(path, "r+") as trace:
            trace.attrs.modify("pid", pid)
        path.parent.rename(path.parent.with_name(f"host-{pid}"))


@standin_only
@pytest.mark.parametrize(
    "apps, pids",
    [
        (["planted 0", "chain", "steps"], [32700, 32750, 400]),
        (["planted 0", "chain", "steps"], [32750, 400, 410]),
        (["planted 0", "chain", "steps", "many 0"], [500, 510, 520, 400]),
    ],
    ids=["the last id wraps", "two wrap", "an idle helper"],
)
def test_wrapped_ids_and_idle_helpers_are_no_difference(kt, apps, pids):
    kt.allow_warnings("no (kernel|launch)")
    record_family(kt, "a", apps, pids)
    record_family(kt, "b", apps[:3], [1000, 1010, 1020])
    report = kt.json("diff", "a", "b")
    assert (report["difference"], report["compared"]) == (None, 37)


@standin_only
def test_a_process_that_launches_in_only_one_run_is_a_difference(kt):
    kt.allow_warnings("no (kernel|launch)")
    record_family(kt, "a", ["chain", "many 0"], [500, 510])
    record_family(kt, "b", ["chain", "many 1"], [500, 510])
    assert kt.json("diff", "a", "b", status=1)["difference"] == "sequence"


@standin_only
def test_other_numbers_of_processes_are_refused_even_if_one_run_watched_nothing(kt):
    record_family(kt, "a", ["graph-device-launchable"], [500])
    record_family(kt, "b", ["chain", "chain"], [500, 510])
    assert "the runs have 1 and 2 processes" in kt.refusal("diff", "a", "b", status=2)
    assert "the runs have 2 and 1 processes" in kt.refusal("diff", "b", "a", "--json", status=2)


@standin_only
def test_its_commands_capture_the_launches_and_those_compare(kt):
    parting(kt, "planted 0", "planted 3")
    commands = re.findall("to capture it: ktrace run (.*)", kt("diff", "a", "b", status=1).stdout)
    for name, command in zip("xy", commands):
        kt("run", "-o", name, *shlex.split(command))
    lines = kt("diff", "x:13", "y:13", status=1).stdout.splitlines()
    assert [line.split(", first ")[0] for line in lines] == [
        f"buffer 0: {moment} the launch, 1 element differs" for moment in ("before", "after")
    ]
    assert lines[0].endswith("f32[10], 2.125 against 0.5")
    assert "record both runs with --digest" in kt.refusal("diff", "x", "y")
    assert "needs two runs" in kt.refusal("diff", "x")


@standin_only
def test_addresses_are_no_difference_between_captures(kt):
    for name, how in (("x", 0), ("y", 1)):
        kt.record(f"planted {how}", "--launch", "2,13", out=name)
    assert kt.json("diff", "x:2", "y:2") == {"differences": []}
    assert kt.json("diff", "x:13", "y:13", status=1)["differences"][0] == {
        "what": "argument",
        "index": 1,
        "text": "0.5 against NaN",
    }


@pytest.mark.gpu
@pytest.mark.parametrize("scenario, step", [("wrong", 4321), ("graph-wrong", 432)])
def test_one_wrong_element_at_one_step_of_a_long_run(kt, scenario, step):
    found = parting(kt, f"guilty: {scenario} 0", f"guilty: {scenario} {step}")
    assert found == ("output", step, step - 1)


@pytest.mark.gpu
def test_two_runs_of_a_deterministic_pytorch_script_agree(kt):
    script = [sys.executable, TESTS / "apps/torch_cases.py", "deterministic"]
    difference, _, compared = parting(kt, script, script)
    assert difference is None and compared > 500, kt("diff", "a", "b", status=None).stdout


@pytest.mark.gpu
def test_overwritten_weights_are_found_at_the_launch_that_reads_them(kt):
    script = [sys.executable, TESTS / "apps/diff_cases.py", "grown_workspace"]
    assert parting(kt, [*script, "silent"], [*script, "fixed"])[0] == "input"
    report = kt.json("diff", "a", "b", status=1)
    assert "MaxNanFunctor" in report["launch"]["signature"] and report["undecided"] == 0, report


@pytest.mark.gpu
def test_training_agrees_with_an_unlimited_stack_and_a_planted_index_add_is_named(kt):
    counts = ["--pairs", 1, "--unlimited", 1, "--planted", 1]
    kt.execute(sys.executable, TESTS / "healthy/pairs", "--build", kt.build, *counts, "eager-fp32")


@standin_only
@pytest.mark.parametrize(
    "app, note",
    [("launch-twice 0", "a race may have been hidden"), ("collective", "was not watched")],
)
def test_an_all_clear_repeats_what_watching_changed_or_skipped(kt, app, note):
    assert parting(kt, app, app)[0] is None
    (stored,) = kt.json("diff", "a", "b")["notes"]
    assert note in stored and f"note: {stored}\n" in kt("diff", "a", "b").stdout
