"""`ktrace why`: the cause, the suspects, and the command that settles it."""

import os
import shlex
import signal
import time

import h5py
import numpy as np
import pytest
from harness import wait_until
from known_warnings import AFTER_FAULT, COLLECTIVE_SKIPPED, NO_GPU_TIMES

SECOND = 10**9


def why(kt, *flags, run="run"):
    """The JSON and the text, which must agree with the exit code."""
    text = kt("why", run, *flags, status=None)
    report = kt.json("why", run, *flags, status=text.returncode)
    assert text.returncode == (report["cause"] != "none")
    assert f"cause: {report['cause']}" in text.stdout
    return report, text.stdout


def unfinished(report):
    (process,) = report["processes"]
    return [[launch["id"] for launch in stream["launches"]] for stream in process["streams"]]


def edit_trace(kt):
    return h5py.File(next(kt.folder.glob("run/*/trace.h5")), "r+")


def lose_times(trace, rows):
    launches = trace["launches"][:]
    launches["gpu_start"][rows] = launches["gpu_end"][rows] = 0
    trace["launches"][:] = launches


def add_note(kt, note):
    with edit_trace(kt) as trace:
        trace.pop("notes", None)
        trace["notes"] = np.array([note.encode()])


@pytest.mark.parametrize("flags", [[], ["--no-timing"]])
def test_a_healthy_run_has_no_cause(kt, flags):
    kt.record("converse", *flags)
    report, text = why(kt)
    assert (report["cause"], report["launch"], report["next"]) == ("none", None, None)
    assert unfinished(report) == [] and "exited" in text


def test_a_refused_launch_is_a_failing_call_but_no_fault(kt):
    kt.record("refused")
    report, text = why(kt)
    assert report["cause"] == "none" and unfinished(report) == []
    assert "first failing call: cuLaunchKernel gave CUDA_ERROR_INVALID_VALUE" in text


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_a_fault_has_suspects_and_a_command_to_settle_it(kt, blocking):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("fault", status=1, env={"CUDA_LAUNCH_BLOCKING": blocking})
    report, text = why(kt)
    assert (report["cause"], report["certainty"]) == ("fault", "suspected")
    assert report["error"] == "CUDA_ERROR_ILLEGAL_ADDRESS" and 3 in unfinished(report)[0]
    assert report["next"] == f"ktrace run --on-fault --checkpoint 30s -- {kt.scenario} fault"
    assert "only suspects" in text and report["next"] in text and ", 1)" in text


@pytest.mark.parametrize("app, status", [("fault", 1), ("signal 9", -9)])
def test_after_a_failure_run_points_to_why_and_not_to_the_busiest_kernel(kt, app, status):
    kt.allow_warnings(NO_GPU_TIMES)
    messages = kt.record(app, status=status).stderr
    assert messages.endswith("ktrace: next: ktrace why run\n") and " -k " not in messages


def test_a_faulted_capture_is_proof(kt):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    kt.record("fault", "-n", "all", status=1)
    report, text = why(kt)
    assert (report["cause"], report["certainty"], report["launch"]["id"]) == ("fault", "proven", 3)
    assert report["next"] == "ktrace replay run:3" and "suspect" not in text


def test_a_capture_after_the_fault_is_no_proof(kt):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    kt.record("fault", "-n", "4", status=1)
    assert why(kt)[0]["certainty"] == "suspected"


@pytest.mark.standin_only
class TestEditedRuns:
    """The stand-in finishes all work at once, so these make up what a GPU would leave."""

    def test_a_capture_that_timed_out_is_a_hang_unless_it_finished(self, kt):
        kt.allow_warnings(COLLECTIVE_SKIPPED)
        kt.record("collective", "-n", "2")
        with h5py.File(kt.captures()[0], "r+") as capture:
            words = h5py.check_enum_dtype(capture.attrs.get_id("outcome").dtype)
            capture.attrs.modify("outcome", words["timed_out"])
        report, text = why(kt)
        assert (report["cause"], report["findings"]) == ("none", [])
        assert "launch 2 outlasted --wait, but finished later" in text
        with edit_trace(kt) as trace:
            lose_times(trace, slice(1, None))
            events = trace["events"][:]
            events["call_end"] = events["gpu_end"] = 0
            trace["events"][:] = events
        report, _ = why(kt)
        assert (report["cause"], report["launch"]["id"]) == ("hang", 2)

    @pytest.mark.parametrize(
        "finding, cause, certainty",
        [("NaN: x[3]", "nan", "proven"), ("infinity: only a suspect", "inf", "suspected")],
    )
    def test_a_note_names_the_first_nan(self, kt, finding, cause, certainty):
        kt.allow_warnings(COLLECTIVE_SKIPPED)
        kt.record("collective", "-n", "2")
        note = f"launch 2 (scale) wrote the first {finding}"
        add_note(kt, note)
        report, text = why(kt)
        assert (report["cause"], report["certainty"]) == (cause, certainty)
        assert report["launch"]["id"] == 2 and note in text and "ktrace replay run:2" in text

    @pytest.mark.parametrize("allocate_again", [0, 1])
    def test_a_pointer_into_freed_memory_is_pointed_out(self, kt, allocate_again):
        kt.record(f"stale {allocate_again}", "--no-timing", status=1)
        report, text = why(kt)
        assert unfinished(report) == [[2, 3, 4]] and " -k " not in report["next"]
        freed = [(f["id"], f["argument"]) for f in report["processes"][0]["freed"]]
        assert freed == ([] if allocate_again else [(3, 0)])
        if not allocate_again:
            assert report["launch"]["id"] == 3
            assert "at byte 400 of" in text and "cuMemFree_v2 freed after launch 1" in text

    def test_a_process_killed_in_a_hang_names_the_oldest_launch(self, kt):
        kt.record("signal 9", "--no-timing", status=-9)
        with edit_trace(kt) as trace:
            trace.attrs.modify("timing", 1)
            trace.attrs.modify("ended", int(trace["launches"][0]["call_start"]) + 60 * SECOND)
        report, text = why(kt)
        assert (report["cause"], report["launch"]["id"]) == ("hang", 1) and "pending for 60" in text
        assert why(kt, "--wait", "100")[0]["cause"] == "killed"

    @pytest.mark.parametrize("other_stream", [0, 1])
    def test_a_launch_behind_a_conditional_body_is_not_blamed_for_a_hang(self, kt, other_stream):
        kt.record(f"graph-spinning-body {other_stream}", status=-9)
        with edit_trace(kt) as trace:
            trace.attrs.modify("ended", int(trace["launches"][0]["call_start"]) + 60 * SECOND)
        report, text = why(kt)
        assert (report["cause"], report["certainty"]) == ("hang", "suspected")
        assert report["launch"] is None and unfinished(report) == [[1]]
        assert " -k " not in report["next"]
        conclusion = text.partition("cause: ")[2]
        assert "\nSuspect the body of conditional node 1," in conclusion
        assert "append" not in conclusion

    def test_later_work_on_a_stream_clears_a_launch_without_times(self, kt):
        kt.record("collective")
        with edit_trace(kt) as trace:
            lose_times(trace, [0, 1, 3])
        assert unfinished(why(kt)[0]) == [[4]]

    def test_a_strangers_command_is_tamed_and_quoted(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record([kt.scenario, "fault", "0", "$(id);'", "\x1b[2J"], status=1)
        report, text = why(kt)
        assert "\x1b" not in text and shlex.split(report["next"])[-2] == "$(id);'"


def test_a_signal_is_reported_as_killed(kt):
    kt.record("signal 9", status=-9)
    report, text = why(kt)
    assert (report["cause"], report["launch"]) == ("killed", None) and "died" in text


def test_the_process_that_faulted_outranks_those_that_were_killed(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    app = shlex.quote(str(kt.scenario))
    kt.record(["sh", "-c", f"{app} signal 9; {app} fault; {app} converse"], "-n", "3")
    report, _ = why(kt)
    assert sorted(p["cause"] for p in report["processes"]) == ["fault", "killed", "none"]
    assert report["next"] == f"ktrace replay run:{report['launch']['process']}:3"
    assert kt.replay(report["next"].split()[-1])["verdict"] == "fault"


def test_a_busy_live_run_is_not_a_hang(kt):
    with kt.start(kt.scenario, "keep-going", env=kt.injected(out="run")) as process:
        try:
            process.stdout.readline()
            report = kt.json("why", "run")
        finally:
            process.kill()
    assert (report["cause"], report["processes"][0]["ending"]) == ("none", "running")
    kt("ls", "run")  # waits for the recorder


def test_a_live_run_without_gpu_times_gets_no_all_clear_for_hangs(kt):
    variables = kt.injected(out="run", on_fault=1, checkpoint="1min")
    with kt.start(*kt.command("launch-and-idle"), env=variables) as process:
        try:
            process.stdout.readline()
            report, text = why(kt)
        finally:
            process.kill()
    assert report["cause"] == "none" and "may be hanging" in report["caveat"]
    assert "the run shows no fault or NaN.\n" in text
    kt("ls", "run")  # waits for the recorder


def test_bad_usage_is_refused(kt):
    assert "cannot read" in kt.refusal("why", "nothing")
    assert "--wait" in kt.refusal("why", "nothing", "--wait", "0.1")


@pytest.mark.gpu
class TestOnGpu:
    def spin(self, kt):
        process = kt.start(*kt.command("suspects: spin"), env=kt.injected(out="run"))
        assert process.stdout.readline().startswith("ready")
        return process

    def test_a_spinning_kernel_is_named_while_it_spins_and_keeps_its_times(self, kt):
        with self.spin(kt) as process:
            report, text = why(kt)
            process.communicate("\n")
        assert (report["cause"], report["launch"]["kernel"]) == ("hang", "await_flag"), text
        assert unfinished(report)[0] == [6, 7, 8, 9] and "cuCtxSynchronize" in text, text
        trace = kt.process()
        assert (len(trace["launches"]), trace["untimed"], trace["unmatched"]) == (10, 0, 0)
        spinner = trace["launches"][5]
        assert int(spinner["gpu_end"]) - int(spinner["gpu_start"]) > SECOND
        assert why(kt)[0]["cause"] == "none"

    def test_a_hang_is_named_after_the_process_is_killed(self, kt):
        with self.spin(kt) as process:
            wait_until(lambda: sum(bool(row["gpu_end"]) for row in kt.json("ls", "run")) >= 5, 5)
            time.sleep(1)
            os.kill(process.pid, signal.SIGKILL)
        report, _ = why(kt, "--wait", "1")
        assert (report["cause"], report["launch"]["id"]) == ("hang", 6)

    def test_a_long_stall_shows_what_other_streams_have_finished(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        with self.spin(kt) as process:
            wait_until(lambda: kt.json("ls", "run")[9:] and kt.json("ls", "run")[9]["gpu_end"], 8)
            report, _ = why(kt)
            process.communicate("\n")
        assert unfinished(report) == [[6, 7, 8, 9]]
        trace = kt.process()
        assert (len(trace["launches"]), trace["untimed"], trace["unmatched"]) == (10, 4, 0)
        assert why(kt)[0]["cause"] == "none"

    def test_a_gpu_that_is_never_idle_is_not_a_hang(self, kt):
        with kt.start(*kt.command("suspects: busy"), env=kt.injected(out="run")) as process:
            assert process.stdout.readline().startswith("ready")
            report = kt.json("why", "run")
            process.communicate()
        assert (report["cause"], report["processes"][0]["ending"]) == ("none", "running")
        trace = kt.process()
        assert (trace["untimed"], trace["unmatched"]) == (0, 0)
        assert all(e["gpu_end"] for e in trace["events"] if e["kind"] == "memset")

    def test_one_faulting_launch_of_1000_is_among_the_suspects(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("suspects: queued", status=1)
        report, text = why(kt)
        (suspects,) = unfinished(report)
        assert report["cause"] == "fault" and 527 in suspects and min(suspects) > 10
        assert "only suspects" in text and "--on-fault --checkpoint 30s --" in text

    def test_a_use_after_free_is_pointed_out(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("suspects: freed", status=1)
        report, text = why(kt)
        assert (report["cause"], report["launch"]["kernel"]) == ("fault", "store")
        assert "argument 0 points into freed memory" in text
