"""`ktrace why` gives no all-clear for what it did not see, and no advice that was just taken."""

import os
import shlex
import signal

import h5py
import pytest
from known_warnings import KEEP_DROPPED, NO_GPU_TIMES, RECORDER_DIED, ROWS_DROPPED

pytestmark = pytest.mark.standin_only
NOTHING_SELECTED = "nothing was captured|no kernel matched"


def unknown(kt):
    """Returns the reason, which the text and the JSON must both give."""
    report = kt.json("why", "run", status=3)
    assert (report["cause"], report["certainty"], report["next"]) == ("unknown", None, None)
    text = kt("why", "run", status=3).stdout
    assert f"cause: unknown: nothing was found, but {report['incomplete']}." in text
    return report["incomplete"]


def traces(kt):
    return sorted(kt.folder.glob("run/*/trace.h5"), key=lambda path: path.stat().st_mtime_ns)


def record_in_turn(kt, scenarios, *flags):
    script = "; ".join(f"{shlex.quote(str(kt.scenario))} {words}" for words in scenarios)
    kt.record(["sh", "-c", script], *flags, status=None)


def test_lost_rows_leave_the_cause_unknown(kt):
    kt.allow_warnings(ROWS_DROPPED)
    kt.record("converse")
    with h5py.File(traces(kt)[0], "r+") as trace:
        trace.attrs.modify("dropped", 212000)
    assert "were lost" in unknown(kt)
    assert kt.json("why", "run", status=3)["processes"][0]["dropped"] == 212000


def test_a_killed_recorder_is_not_a_killed_application(kt):
    kt.allow_warnings(RECORDER_DIED)
    env = kt.injected(out="run") | kt.without_leak_check() | {"SCENARIO_HELD": 1}
    with kt.start(kt.scenario, "converse", env=env) as app:
        assert app.stdout.readline() == "held\n"
        os.kill(kt.recorder(), signal.SIGKILL)
        app.communicate("\n")
    assert app.returncode == 0 and "recording stopped" in unknown(kt)


@pytest.mark.parametrize(
    "second, cause, status", [("fault", "fault", 1), ("converse", "unknown", 3)]
)
def test_a_damaged_trace_does_not_hide_the_others(kt, second, cause, status):
    kt.allow_warnings(NO_GPU_TIMES, "cannot read")
    record_in_turn(kt, ["converse", second])
    os.truncate(traces(kt)[0], 100)
    report = kt.json("why", "run", status=status)
    assert (report["cause"], len(report["processes"]), len(report["unreadable"])) == (cause, 1, 1)


def test_a_watch_that_checked_nothing_is_no_all_clear(kt):
    kt.allow_warnings(NOTHING_SELECTED)
    kt.record("converse", "--on-fault", "-k", "absent")
    assert unknown(kt) == "no selected launch was checked"


@pytest.mark.parametrize("watch", ["--on-fault", "--on-nan", "--digest"])
@pytest.mark.parametrize(
    "flag, reason",
    [("--rank", "on one of the selected ranks"), ("--nvtx", "inside the NVTX range")],
)
def test_a_rank_or_range_that_never_came_is_no_all_clear(kt, watch, flag, reason):
    done = "digested" if watch == "--digest" else "captured"
    warning = f"nothing was {done}: no selected launch was {reason}"
    kt.allow_warnings(warning)
    assert f"warning: {warning}" in kt.record("converse", watch, flag, "1").stderr
    assert unknown(kt) == "no selected launch was checked"


def test_ranks_that_are_left_out_do_not_spoil_an_all_clear(kt):
    script = ";".join(f"RANK={rank} {kt.scenario} converse" for rank in range(3))
    kt.record(["sh", "-c", script], "--on-fault", "--rank", "1")
    assert kt.json("why", "run")["cause"] == "none"


def test_one_process_that_checked_launches_is_enough(kt):
    kt.allow_warnings(NOTHING_SELECTED)
    record_in_turn(kt, ["converse", "dependent-launch", "converse"], "--on-fault", "-k", "append")
    assert kt.json("why", "run")["cause"] == "none"


def test_a_watch_that_stopped_early_is_no_all_clear(kt):
    kt.allow_warnings(NOTHING_SELECTED, "are traced, but not watched")
    kt.record("large 4", "--on-fault", "--budget", "2M")
    assert unknown(kt) == "watching stopped early"


def test_an_all_clear_counts_the_unwatched_launches(kt):
    kt.allow_warnings(NOTHING_SELECTED)
    kt.record("collective", "--on-fault")
    collectives = sum("nccl" in row["kernel"] for row in kt.json("ls", "run"))
    report = kt.json("why", "run")
    assert (report["cause"], report["findings"], report["unwatched"]) == ("none", [], collectives)
    assert collectives and "collectives are watched only when" in kt("why", "run").stdout


def test_keep_loses_neither_the_all_clear_nor_its_counts(kt):
    kt.allow_warnings(KEEP_DROPPED)
    kt.record("after-a-collective 8000", "--digest", "--keep", "1M")
    report = kt.json("why", "run")
    assert (report["cause"], report["unwatched"]) == ("none", 1)
    with h5py.File(traces(kt)[0]) as trace:
        assert trace["launches"][0]["id"] > 1 and trace["watch"][0]["checked"] == 8000


def test_a_launch_that_met_the_drivers_shutdown_is_no_fault(kt):
    kt.record("dependent-launch", "--launch", "3")
    with h5py.File(kt.captures()[0], "r+") as capture:
        words = h5py.check_enum_dtype(capture.attrs.get_id("outcome").dtype)
        capture.attrs.modify("outcome", words["faulted"])
        capture.attrs.modify("error", 4)
    assert kt.json("why", "run")["findings"] == []


def test_the_advice_is_never_the_command_that_was_just_run(kt):
    kt.allow_warnings(NO_GPU_TIMES, NOTHING_SELECTED)
    kt.record("fault", "--on-fault", "-k", "absent", status=1)
    report = kt.json("why", "run", status=1)
    assert report["next"] == f"ktrace run --on-fault -- {kt.scenario} fault"
    assert "hides a race" in report["caveat"]
    # This is what a fault in a launch that could not be watched leaves.
    with h5py.File(traces(kt)[0], "r+") as trace:
        watch = trace["watch"][:]
        watch["narrowed"] = 0
        trace["watch"][:] = watch
    report = kt.json("why", "run", status=1)
    assert report["next"] is None and "already had --on-fault" in report["caveat"]
