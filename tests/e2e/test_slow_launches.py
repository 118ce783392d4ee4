"""Under --on-fault, a launch that outlasts --wait is a hang only if it never finishes."""

import pytest
from harness import wait_until
from known_warnings import FAULT_FOUND

WATCH = ["--on-fault", "--wait", "0.15"]
HANG = r"launch \d+ \(append_later\) was still running after --wait"
standin_only = pytest.mark.standin_only


def findings(kt):
    return [(row["kind"], row["launch"]) for row in kt.process()["findings"]]


def assert_fault_in(kt, launch):
    report = kt.json("why", "run", status=1)
    assert (report["cause"], report["certainty"]) == ("fault", "proven")
    assert report["launch"]["id"] == launch
    assert [row["id"] for row in kt.json("ls", "run", "--captured")] == [launch]
    assert "hang" not in dict(findings(kt))


def test_a_slow_launch_that_finishes_leaves_nothing(kt):
    result = kt.record_harmlessly("slow 0", *WATCH)
    assert "note: launch 2 (append_later) has finished, so it was no hang" in result.stderr
    assert findings(kt) == [] and kt.json("why", "run")["cause"] == "none"
    assert [path.name for path in kt.folder.glob("run/*/**/*.h5")] == ["trace.h5"]


@standin_only
@pytest.mark.parametrize(
    "app, flags, cause", [("slow 3", WATCH, "killed"), ("slow 0", ["-n", "1", *WATCH[1:]], "none")]
)
def test_why_sees_from_the_trace_that_a_captured_launch_finished(kt, app, flags, cause):
    kt.allow_warnings("has no outputs")
    kt.record(app, *flags)
    assert kt.json("why", "run", status=None)["cause"] == cause


@pytest.mark.parametrize("app, launch", [("slow 1", 3), ("slow 2", 3), ("handshake -2", 5)])
def test_the_fault_after_slow_launches_is_found(kt, app, launch):
    kt.allow_warnings(FAULT_FOUND)
    kt.record(app, *WATCH, status=1)
    assert_fault_in(kt, launch)
    assert kt.replay("run")["verdict"] == "fault"


@standin_only
def test_launches_beside_a_slow_one_are_counted_and_watching_gives_up_in_the_end(kt):
    kt.allow_warnings("16 launches outlasted --wait and then finished")
    kt.record("handshake 20", "--on-fault", "--wait", "0.03")
    assert [kind for kind, _ in findings(kt)] == ["unwatched", "stopped"]
    assert kt.json("why", "run", status=3)["cause"] == "unknown"


def test_a_launch_that_still_runs_at_the_exit_is_a_hang(kt):
    kt.allow_warnings(HANG)
    kt.record("never-ends 0", *WATCH, env=kt.without_leak_check())
    assert findings(kt) == [("hang", 1)]
    assert kt.json("why", "run", status=1)["cause"] == "hang"
    assert kt.json("show", "run:1")["outcome"] == "timed_out"


@standin_only
def test_the_capture_of_a_hang_survives_a_kill(kt):
    env = (
        kt.injected(out="run", on_fault=1, wait=0.05, launch="1001-1004") | kt.without_leak_check()
    )
    with kt.start(*kt.command("hang 1"), env=env) as app:
        assert app.stdout.readline() == "ready\n"
        wait_until(kt.captures)
        app.kill()
    assert findings(kt)[0] == ("hang", 1001)
    report = kt.json("why", "run", status=1)
    assert (report["cause"], report["launch"]["id"]) == ("hang", 1001)


def test_a_fault_beside_a_slow_launch_is_not_blamed_on_it(kt):
    kt.allow_warnings("or one that went unwatched while it ran, failed with")
    kt.record("never-ends 1", *WATCH, status=1)
    report = kt.json("why", "run", status=1)
    assert report["cause"] == "fault" and report["certainty"] != "proven"
    assert not kt.captures()


@standin_only
def test_a_slow_launch_that_finishes_before_a_reset_is_no_hang(kt):
    assert "no hang" in kt.record("slow-then-reset 0", *WATCH).stderr
    assert findings(kt) == [] and not kt.captures()


@standin_only
def test_a_reset_does_not_hide_the_fault_that_ended_a_slow_launch(kt):
    kt.allow_warnings("or one that went unwatched while it ran, failed with")
    assert "no hang" not in kt.record("slow-then-reset 1", *WATCH, status=1).stderr
    assert kt.json("why", "run", status=1)["cause"] == "fault"
    assert ("stopped", 1) in findings(kt)


@standin_only
def test_a_launch_that_still_runs_at_a_reset_keeps_its_capture(kt):
    kt.allow_warnings("its context was destroyed before it was seen to end")
    result = kt.record("slow-then-reset 2", *WATCH, env=kt.without_leak_check())
    assert "no hang" not in result.stderr and len(kt.captures()) == 1
    report = kt.json("why", "run", status=1)
    assert (report["cause"], report["certainty"]) == ("hang", "suspected")
