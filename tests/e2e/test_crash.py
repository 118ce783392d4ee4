"""Evidence outlives the application, and the application outlives ktrace's troubles."""

import os
import resource
import shutil
import signal
import time

import h5py
import pytest
from harness import wait_until
from known_warnings import (
    AFTER_FAULT,
    FAULT_FOUND,
    NO_FAULT_FOUND,
    NO_GPU_TIMES,
    RECORDER_DIED,
    RECORDING_STOPPED,
    ROWS_DROPPED,
)

TRACE_LACKS_ROOM = (
    "the trace is incomplete: .*No space left on device",
    "cannot write .*trace.h5.*No space left on device; readers will use the journal",
    ROWS_DROPPED,
    NO_GPU_TIMES,
)

SLOW_REMOVAL = r"""
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int unlink(const char *path)
{
    static _Thread_local int removed;
    if (strstr(path, "/chunks/") && !removed++)
        sleep(2);
    return unlinkat(AT_FDCWD, path, 0);
}
"""


def library_with_slow_removal(kt):
    """A copy of libktrace.so, whose recorder's threads each take 2 s for their first removal."""
    (kt.folder / "slow.c").write_text(SLOW_REMOVAL)
    kt.execute("cc", "-shared", "-fPIC", "-o", "slow.so", "slow.c")
    # The library looks for the recorder beside itself, and does not pass LD_PRELOAD on to it.
    recorder = kt.folder / "lib/ktrace/ktrace-recorder"
    recorder.parent.mkdir(parents=True)
    real = kt.build / "lib/ktrace/ktrace-recorder"
    recorder.write_text(f"#!/bin/sh\nLD_PRELOAD='{kt.folder}/slow.so' exec '{real}'\n")
    recorder.chmod(0o700)
    kt.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    return shutil.copy(kt.library, kt.folder / "lib")


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_a_faulting_launch_keeps_its_inputs_and_faults_again(kt, blocking):
    kt.allow_warnings(NO_GPU_TIMES)
    result = kt.record("fault", "-n", "3", status=1, env={"CUDA_LAUNCH_BLOCKING": blocking})
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in result.stdout
    assert [row["kernel"] for row in kt.json("ls", "run")][:3] == ["crash_if"] * 3
    with h5py.File(kt.captures()[0]) as capture:
        assert capture["before/0"][:].view("i4") == [42] and not list(capture["after"])
    report = kt.replay()
    assert report["verdict"] == "fault"
    assert report["reason"] == "CUDA_ERROR_ILLEGAL_ADDRESS, as in the application"
    assert kt.generated(status=1) == f"fault: {report['reason']}\n"


def test_a_launch_after_a_fault_is_not_passed_off_as_captured(kt):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    result = kt.record("fault", "-n", "4", status=1)
    assert "launch 4" in result.stderr and "CUDA_ERROR_ILLEGAL_ADDRESS" in result.stderr
    assert all(kt.replay(path)["verdict"] == "unchecked" for path in kt.captures())


@pytest.mark.parametrize(
    "scenario, status", [("signal 9", -9), ("signal 6", -6), ("_exit 5", 5), ("exec", 0)]
)
def test_trace_and_captures_outlive_the_process(kt, scenario, status):
    kt.execute(*kt.command(scenario), env=kt.injected(out="run", nth=3), status=status)
    process = kt.process()
    assert (process["ending"], len(process["launches"])) == ("died", 3)
    kt.assert_same()
    assert "3 launches" in kt.record(scenario, out="supervised", status=status).stderr


def converse(kt, **variables):
    process = kt.start(kt.scenario, "converse", env=kt.injected(out="run", **variables))
    assert process.stdout.readline().startswith("ready")
    return process


def test_a_live_run_is_readable(kt):
    with converse(kt, nth=1) as process:
        wait_until(lambda: [r for r in kt.json("ls", "run") if r["gpu_end"] and r["capture"]])
        assert "still running" in kt("ls", "run").stderr
        assert "still being recorded" in kt.refusal("run", "-o", "run", "--force", "--", "true")
        process.communicate("\n")
    assert len(kt.json("ls", "run")) == 2


def test_a_dead_recorder_does_not_stop_the_application(kt):
    kt.allow_warnings(RECORDER_DIED, RECORDING_STOPPED)
    with converse(kt, nth="all") as process:
        wait_until(lambda: kt.captures() and kt.json("show", "run")["outcome"] == "finished")
        os.kill(kt.recorder(), signal.SIGKILL)
        out, err = process.communicate("\n" * 300, timeout=60)
    assert process.returncode == 0 and "checksum" in out
    assert err.count("the recorder died") == 1
    assert "incomplete: recording stopped after launch 1" in kt("ls", "run").stderr
    kt.assert_same()


@pytest.mark.standin_only
def test_a_stuck_recorder_costs_counted_drops_not_a_hang(kt):
    kt.allow_warnings(ROWS_DROPPED, NO_GPU_TIMES)
    env = kt.injected(out="run") | {"SCENARIO_HELD": 1}
    with kt.start(kt.scenario, "threads", 100000, env=env) as process:
        assert process.stdout.readline() == "held\n"
        recorder = kt.recorder()
        os.kill(recorder, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            assert "checksum" in process.stdout.readline()
        finally:
            os.kill(recorder, signal.SIGCONT)
        process.communicate(timeout=60)
    with h5py.File(next(kt.folder.glob("run/*/trace.h5"))) as trace:
        assert trace.attrs["dropped"] > 0
        assert len(trace["launches"]) + len(trace["events"]) + trace.attrs["dropped"] == 800040
    assert "were dropped" in kt("ls", "run", "--captured").stderr


@pytest.mark.standin_only
@pytest.mark.parametrize("job", [{}, {"RANK": "3"}], ids=["alone", "a rank"])
def test_a_recorder_that_is_slow_to_notice_a_death_is_waited_for(kt, job):
    kt.env |= job
    with kt.start(kt.program, "run", "-o", "run", "--", kt.scenario, "converse") as run:
        application, recorder = int(run.stdout.readline().split()[1]), kt.recorder()
        os.kill(recorder, signal.SIGSTOP)
        try:
            os.kill(application, signal.SIGKILL)
            time.sleep(1)
        finally:
            os.kill(recorder, signal.SIGCONT)
        messages = run.communicate(timeout=60)[1]
    assert "1 launch" in messages and "still running" not in messages


@pytest.mark.standin_only
class TestNoRoom:
    def small_disk(self, kt, size, *command):
        """Runs a command with a small disk at disk/, then copies the disk to copy/."""
        unshare = ["unshare", "--map-root-user", "--mount"]
        if kt.execute(*unshare, "mount", "-t", "tmpfs", "none", ".", status=None).returncode:
            pytest.skip("no mount namespaces here")
        script = f'mkdir disk && mount -t tmpfs -o size={size} none disk && "$@" && cp -r disk copy'
        # HDF5 1.10 leaks what it could not flush.
        env = kt.without_leak_check()
        return kt.execute(*unshare, "sh", "-c", script, "sh", *command, env=env)

    @pytest.mark.parametrize("mebibytes", [3, 7, 10, 13])
    def test_a_full_disk_loses_captures_but_leaves_finished_ones_whole(self, kt, mebibytes):
        # Whether the captures leave the trace any room depends on when its rows are written.
        kt.allow_warnings("could not be saved: .*No space left on device", *TRACE_LACKS_ROOM)
        app = kt.command("large-in-steps 4")
        run = [kt.program, "run", "-o", "disk/run", "-n", "all", "--"]
        # The first launch's inputs are zeros, which take no room, and its outputs take 4 MiB.
        outputs_fit = mebibytes > 4
        # Captures that are written at once compete for the last room, so the second launch waits
        # until all of the first that fits is on the disk. Its file appears before its outputs do.
        outcome = "finished" if outputs_fit else "outcome"
        show = f"{kt.program} show disk/run/*/captures/1-scramble.h5 --json"
        first = f"until {show} 2>&1 | grep -q {outcome}; do sleep 0.01; done"
        paced = ["sh", "-c", f"timeout 60 sh -c '{first}' | \"$@\"", "sh"]
        result = self.small_disk(kt, f"{mebibytes}m", *paced, *run, *app)
        assert result.stdout == kt.execute(*app).stdout
        assert "No space left on device" in result.stderr or mebibytes == 13
        assert not list(kt.folder.glob("copy/**/*.part"))
        reports = [kt.replay(path) for path in sorted(kt.folder.glob("copy/run/*/captures/*"))]
        for report in reports:
            assert report["verdict"] == "same" or "no output was recorded" in report["reason"]
        assert reports[0]["verdict"] == ("same" if outputs_fit else "unchecked")
        assert "1-scramble.h5" in kt("ls", "copy/run", "--captured").stdout

    def test_a_full_disk_makes_the_trace_say_that_it_is_incomplete(self, kt):
        kt.allow_warnings(*TRACE_LACKS_ROOM)
        run = [kt.program, "run", "-o", "disk/run", "--"]
        result = self.small_disk(kt, "3m", *run, *kt.command("threads 20000"))
        assert "checksum" in result.stdout and "No space left on device" in result.stderr
        assert "incomplete" in kt("ls", "copy/run", "--captured").stderr
        assert kt.json("why", "copy/run", status=3)["cause"] == "unknown"

    @pytest.mark.parametrize("command", ["pack", "export", "generate"])
    def test_commands_report_a_full_disk(self, kt, command):
        kt.record("large 2", "-n", "2")
        script = f"'{kt.program}' {command} run:2 -o disk/out; test $? = 3"
        assert "No space left on device" in self.small_disk(kt, "1m", "sh", "-c", script).stderr
        assert not list(kt.folder.glob("copy/**/*.part"))

    def test_the_default_budget_leaves_half_of_the_disk(self, kt):
        kt.allow_warnings("the default budget is reached")
        run = [kt.program, "run", "-o", "disk/run", "--all", "--"]
        result = self.small_disk(kt, "8m", *run, *kt.command("many 2000"))
        assert "the default budget is reached" in result.stderr and "No space" not in result.stderr
        assert kt.json("test", "copy/run")["passed"] > 50

    @pytest.mark.parametrize(
        "app, mebibytes, guilty", [("one-faults 20", 4, 20), ("late-fault 40", 40, 81)]
    )
    def test_a_snapshot_keeps_to_the_disk_whatever_its_budget(self, kt, app, mebibytes, guilty):
        kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
        run = [kt.program, "run", "-o", "disk/run", "--on-fault", "--budget", "1G", "--"]
        self.small_disk(kt, f"{mebibytes}m", "sh", "-c", '"$@"; true', "sh", *run, *kt.command(app))
        assert [row["id"] for row in kt.json("ls", "copy/run", "--captured")] == [guilty]
        assert kt.replay("copy/run")["verdict"] == "fault"

    def test_a_snapshot_waits_for_the_room_of_files_that_are_slow_to_go(self, kt):
        kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
        kt.library = library_with_slow_removal(kt)
        variables = kt.injected(out="disk/run", on_fault=1, budget="1G")
        app = ["env", *(f"{name}={value}" for name, value in variables.items())]
        app += kt.command("late-fault 20")
        self.small_disk(kt, "40m", "sh", "-c", '"$@"; true', "sh", *app)
        assert [row["id"] for row in kt.json("ls", "copy/run", "--captured")] == [41]
        assert kt.replay("copy/run")["verdict"] == "fault"

    def test_a_launch_too_large_for_the_disk_is_told_at_once(self, kt):
        kt.allow_warnings("--on-fault needs room", NO_FAULT_FOUND)
        run = [kt.program, "run", "-o", "disk/run", "--on-fault", "--budget", "1G", "--"]
        messages = self.small_disk(kt, "8m", *run, *kt.command("large 12")).stderr
        assert "needs room for 12.0 MiB more" in messages and "(the disk's free space" in messages

    def test_an_unwritable_folder_is_one_warning(self, kt):
        (kt.folder / "file").touch()
        result = kt.execute(kt.scenario, "steps", env=kt.injected(out="file/run", nth=1))
        assert "checksum" in result.stdout
        assert result.stderr == (
            "ktrace: not tracing: cannot make the folder 'file': Not a directory\n"
        )
        assert "Not a directory" in kt.refusal("run", "-o", "file/run", "--", kt.scenario, "steps")

    def test_a_limit_on_file_size_does_not_signal_the_application(self, kt):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

        result = kt.execute(kt.scenario, "steps", env=kt.injected(), preexec_fn=limit)
        assert "checksum" in result.stdout and "ulimit -f" in result.stderr
