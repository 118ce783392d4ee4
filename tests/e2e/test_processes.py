"""Applications that fork, die badly, run as PID 1 or run as many processes."""

import os
import random
import re
import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from harness import hear_interrupts
from known_warnings import COLLECTIVE_SKIPPED, CUPTI_TAKEN, NO_GPU_TIMES


@pytest.mark.parametrize("variables", [{}, {"SCENARIO_SUBREAPER": 1}])
def test_the_application_sees_only_its_own_children(kt, variables):
    result = kt.record("family", "-n", "4", env=variables | kt.without_leak_check())
    assert result.stdout.startswith("signals before forking: 0\nchildren: 2\nerrno kept: 1\n")
    assert len(kt.process()["launches"]) == 4
    kt.assert_same()


def test_closing_every_descriptor_loses_nothing(kt):
    if kt.on_gpu:  # where the driver's own descriptors are among them
        kt.allow_warnings(NO_GPU_TIMES)
    kt.record_harmlessly("close", "-n", "3")
    process = kt.process()
    assert (process["ending"], len(process["launches"])) == ("exited", 3)
    kt.assert_same()


@pytest.mark.parametrize("flags", [[], ["-n", "50,500,5000,20000-20100"]])
def test_exiting_while_four_threads_launch(kt, flags):
    kt.allow_warnings(NO_GPU_TIMES, "part of the selection never came")
    assert "checksum" in kt.record("exit-busy", *flags, env=kt.without_leak_check()).stdout
    assert "incomplete" not in kt("ls", "run", "--captured").stderr
    assert all(kt.json("show", path)["kernel"] == "plain" for path in kt.captures())


@pytest.mark.parametrize("signal_group", [False, True])
def test_ctrl_c_and_termination_reach_the_application_and_spare_the_recorder(kt, signal_group):
    command = [kt.program, "run", "-o", "run", "-n", "1", "--", kt.scenario, "converse"]
    with kt.start(*command, start_new_session=True, preexec_fn=hear_interrupts) as run:
        assert run.stdout.readline().startswith("ready")
        sent = signal.SIGINT if signal_group else signal.SIGTERM
        (os.killpg if signal_group else os.kill)(run.pid, sent)
        assert run.wait(60) == -sent
        assert "1 launch, 3 other events and 1 capture" in run.stderr.read()
    kt.assert_same()


@pytest.mark.standin_only
class TestInAContainer:
    def as_pid_one(self, kt, *command, **options):
        unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork", "--mount-proc"]
        script = 'mount -t tmpfs -o size=64m none /dev/shm && exec "$@"'
        if kt.execute(*unshare, "sh", "-c", script, "sh", "true", status=None).returncode:
            pytest.skip("no PID namespaces here")
        return kt.execute(*unshare, "sh", "-c", script, "sh", *command, **options)

    @pytest.mark.parametrize(
        "app, status, verdict", [("fault", 1, "fault"), ("signal 6", 134, "same")]
    )
    def test_run_as_pid_one_keeps_the_evidence(self, kt, app, status, verdict):
        if verdict == "fault":
            kt.allow_warnings(NO_GPU_TIMES)
        command = [kt.program, "run", "-o", "run", "-n", "3", "--", *kt.command(app)]
        assert "1 capture" in self.as_pid_one(kt, *command, status=status).stderr
        assert len(list(kt.folder.glob("run/*/trace.h5"))) == 1
        assert kt.replay()["verdict"] == verdict

    def test_an_application_that_is_pid_one_is_warned_but_unharmed(self, kt):
        kt.allow_warnings("the application is PID 1")
        env = kt.injected(out="run", nth=1) | kt.without_leak_check()
        result = self.as_pid_one(kt, kt.scenario, "family", env=env)
        assert "children: 2" in result.stdout and "start it with 'ktrace run'" in result.stderr
        kt.assert_same()


@pytest.mark.costly
def test_application_and_recorder_killed_together_200_times(kt):
    kept_all_but_a_second = []

    def kill_at_random(seed):
        run, lifetime = f"run{seed}", random.Random(seed).random() ** 4 * 2
        selection = ",".join(str(1 + i**3) for i in range(12))
        env = kt.injected(out=run, nth=selection, pool="2M") | {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
        with kt.start(kt.scenario, "keep-going", env=env) as process:
            process.stdout.readline()
            recorder, seen, end = kt.recorder(run), [], time.monotonic() + lifetime
            while time.monotonic() < end:
                seen.append((int(process.stdout.readline().split()[1]), time.monotonic()))
            kt.kill_both(recorder, process)
        rows = kt.json("ls", run)
        assert [row["id"] for row in rows] == list(range(1, len(rows) + 1))
        if lifetime > 1.2:
            oldest = max((launch for launch, at in seen if at < end - 1), default=0)
            kept_all_but_a_second.append(len(rows) >= oldest)
        captures = list(kt.folder.glob(f"{run}/*/captures/*.h5"))
        for path in captures:  # `show` checks every byte
            assert kt.json("show", path)["kernel"] == "scramble"
        shutil.rmtree(kt.folder / run)
        return len(captures)

    with ThreadPoolExecutor(8 if kt.on_gpu else 4) as pool:
        assert sum(pool.map(kill_at_random, range(200))) > 100
    # A busy machine may hold up a recorder for that long, but not in most of the runs.
    assert sum(kept_all_but_a_second) > len(kept_all_but_a_second) / 2


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "rank_variable, job",
    [
        ("OMPI_COMM_WORLD_RANK", {"PMIX_NAMESPACE": "job-7", "OMPI_COMM_WORLD_SIZE": 3}),
        ("SLURM_PROCID", {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3}),
        ("RANK", {"TORCHELASTIC_RUN_ID": "job-7", "WORLD_SIZE": 3, "LOCAL_WORLD_SIZE": 1}),
    ],
)
@pytest.mark.parametrize("supervised", [False, True])
def test_the_ranks_of_a_job_share_a_run(kt, rank_variable, job, supervised):
    def start(rank):
        env = job | {rank_variable: rank}
        if supervised:
            return kt("run", "-k", "scale", "--rank", "0,2", "--", kt.scenario, "steps", env=env)
        return kt.execute(kt.scenario, "steps", env=env | kt.injected(kernel="scale", rank="0,2"))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(start, range(3)))
    assert len(kt.json("ls", "ktrace-1")) == 45
    captured = kt.json("ls", "ktrace-1", "--captured")
    assert [row["process"].split("-")[-1] for row in captured] == ["rank0", "rank2"]
    kt.assert_same("ktrace-1:rank2:1")


@pytest.mark.standin_only
def test_a_rank_that_is_left_out_warns_only_of_ranks_that_the_job_lacks(kt):
    kt.allow_warnings("no selected launch was on one of the selected ranks")
    kt.env |= {"RANK": "1", "WORLD_SIZE": "3"}
    early = kt.record("steps", "-k", "scale", "--rank", "2").stderr
    assert "warning" not in early and "--rank selects no process of this command" in early
    assert "warning" in kt.record("steps", "-k", "scale", "--rank", "3", out="other").stderr


def node_of_job(kt, node, ranks, scenario, *flags, **options):
    """As in `srun ktrace run -- torchrun`, the command's rank is not that of its processes."""
    script = f'for rank in {ranks}; do RANK=$rank "$0" {scenario}; done'
    job = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": node}
    command = ["sh", "-c", script, kt.scenario]
    return kt.record(command, *flags, env=job, **options).stderr


@pytest.mark.standin_only
def test_each_command_of_a_job_checks_and_counts_the_processes_that_it_started(kt):
    for node, ranks in enumerate(("0 1", "2 3")):
        messages = node_of_job(kt, node, ranks, "missing-wait 0", "--check")
        assert re.findall(r"checking the recording of .*-rank(\d)", messages) == ranks.split()
        assert "2 recordings from 2 processes" in messages
    assert len(list(kt.folder.glob("run/*/check.h5"))) == 4


@pytest.mark.standin_only
def test_each_command_of_a_job_finds_the_faults_of_the_processes_that_it_started(kt):
    kt.allow_warnings(NO_GPU_TIMES, "the GPU's work failed")
    flags = "--on-fault", "--checkpoint", "1min"
    for node, ranks in enumerate(("0 1", "2 3")):
        node_of_job(kt, node, ranks, "bad-index-at-step 3", *flags, status=1)
        assert len(kt.captures()) == 2 * (node + 1)


@pytest.mark.standin_only
def test_a_command_of_a_job_suggests_its_own_capture_and_leaves_other_ranks_to_others(kt):
    flags = "-k", "scale", "--rank", "1,4"
    assert "replay run:" in node_of_job(kt, 0, "1", "steps", *flags)
    assert "selects no process of this command" in node_of_job(
        kt, 1, "2 3", "steps", "-k", "scale", "--rank", "4"
    )
    target = re.search(r"ktrace replay (\S+)", node_of_job(kt, 2, "4", "steps", *flags))[1]
    assert "rank4" in target
    kt.assert_same(target)


@pytest.mark.standin_only
def test_a_command_of_a_job_does_not_speak_for_the_others(kt):
    kt.allow_warnings("nothing was captured by this command: no kernel matched")
    node_of_job(kt, 0, "0", "steps", "-k", "scale")
    assert "captured by this command" in node_of_job(kt, 1, "1", "chain 3", "-k", "scale")
    assert "recorded by this command" in node_of_job(kt, 2, "", "steps", "-k", "scale")


@pytest.mark.standin_only
def test_a_rank_with_no_selector_is_traced_with_a_warning(kt):
    kt.allow_warnings("--rank selects nothing by itself")
    assert "--rank selects nothing by itself" in kt.record("steps", "--rank", "0").stderr
    assert kt.json("ls", "run")


@pytest.mark.standin_only
class TestSelection:
    @pytest.mark.parametrize(
        "flags, ids", [([], [5]), (["-n", "all"], [5, 6, 8]), (["-k", "scale", "-n", "4,6"], [6])]
    )
    def test_nvtx_ranges(self, kt, flags, ids):
        kt.record("ranges", "--nvtx", "the step", *flags)
        assert [row["id"] for row in kt.json("ls", "run", "--captured")] == ids

    def test_a_range_that_holds_no_launch_says_so(self, kt):
        kt.allow_warnings("nothing was captured: no selected launch was inside the NVTX range")
        assert "inside the NVTX range 'step'" in kt.record("ranges", "--nvtx", "step").stderr

    def test_collectives_are_skipped_unless_named(self, kt):
        kt.allow_warnings(COLLECTIVE_SKIPPED)
        assert "only when --kernel names them" in kt.record("collective", "-n", "3-4").stderr
        assert [row["id"] for row in kt.json("ls", "run", "--captured")] == [3]
        kt.record("collective", "-k", "ncclDevKernel_Pretend", out="named")
        kt.assert_same("named")

    def test_another_devices_memory_replays(self, kt):
        kt.record_harmlessly("peer", "-n", "1")
        assert kt.json("show", "run")["device"] == "stand-in 1"
        kt.assert_same()

    def test_a_profiler_that_came_first_is_reported(self, kt):
        kt.allow_warnings(CUPTI_TAKEN)
        result = kt.record_harmlessly("steps", "-n", "1", env={"STANDIN_CUPTI_TAKEN": 1})
        assert "another tool holds CUPTI" in result.stderr and "nothing was traced" in result.stderr
        assert "another tool holds CUPTI" in kt("ls", "run", status=3).stderr


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_mpirun(kt):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    kt.execute(*mpirun, kt.program, "run", "-o", "run", "-n", "2", "--", kt.scenario, "steps")
    captured = kt.json("ls", "run", "--captured")
    assert [row["process"].split("-")[-1] for row in captured] == ["rank0", "rank1"]


@pytest.mark.standin_only
class TestRudeApplications:
    def test_exit_from_a_signal_handler_in_the_middle_of_a_launch(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        # The handler may also interrupt the sanitizer's allocator.
        env = kt.without_leak_check()
        for i in range(20):
            assert "recorded" in kt.record(f"handler {20000 + i}", "--force", env=env).stderr

    def test_a_thread_cancelled_during_a_capture(self, kt):
        # ASan cannot follow the unwinding of a cancelled thread.
        env = {"ASAN_OPTIONS": kt.env["ASAN_OPTIONS"] + ":use_sigaltstack=0"}
        assert "checksum" in kt.record("cancel", "-n", "all", "--pool", "1M", env=env).stdout

    def test_nothing_is_said_into_a_file_that_took_stderrs_place(self, kt):
        kt.execute(kt.scenario, "reuse-stderr", env=kt.injected(kernel="none"))
        assert (kt.folder / "data").read_text() == "mine"


@pytest.mark.standin_only
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("start", ["pass", "os.setpgid(0, 0)"])
def test_a_signal_reaches_the_application_exactly_once(kt, send, start):
    script = f"""import os, signal
{start}
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
print(flush=True)
signal.sigwait([signal.SIGHUP])
print(signal.sigtimedwait([signal.SIGHUP], 1))"""
    command = [kt.program, "run", "--", sys.executable, "-c", script]
    with kt.start(*command, start_new_session=True) as run:
        run.stdout.readline()
        send(run.pid, signal.SIGHUP)
        assert run.communicate(timeout=60)[0] == "None\n"


def children_of(pid):
    for other in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if f"\nPPid:\t{pid}\n".encode() in Path("/proc", other, "status").read_bytes():
                yield int(other)


@pytest.mark.standin_only
def test_a_slow_signal_helper_does_not_double_a_signal(kt):
    script = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
print(os.getpid(), flush=True)
signal.sigwait([signal.SIGHUP])
print(signal.sigtimedwait([signal.SIGHUP], 2))"""
    with kt.start(
        kt.program, "run", "--", sys.executable, "-c", script, start_new_session=True
    ) as run:
        application = int(run.stdout.readline())
        (helper,) = set(children_of(run.pid)) - {application}
        os.kill(helper, signal.SIGSTOP)
        try:
            os.killpg(run.pid, signal.SIGHUP)
            time.sleep(0.6)
        finally:
            with suppress(ProcessLookupError):
                os.kill(helper, signal.SIGCONT)
        assert run.communicate(timeout=60)[0] == "None\n"


@pytest.mark.standin_only
def test_a_run_is_held_before_its_application_uses_cuda(kt):
    with kt.start(kt.program, "run", "-o", "run", "--", "sh", "-c", "echo; cat") as first:
        first.stdout.readline()
        assert "still being recorded" in kt.refusal("run", "-o", "run", "--", kt.scenario, "steps")


@pytest.mark.standin_only
def test_a_rerun_of_a_torchrun_job_with_the_same_id_is_another_job(kt):
    variables = "TORCHELASTIC_RUN_ID=none WORLD_SIZE=2 LOCAL_WORLD_SIZE=1 RANK=0"
    for scenario in ("steps", "ways"):
        script = f"{variables} '{kt.scenario}' {scenario}; true"
        kt.execute("sh", "-c", script, env=kt.injected(out="run", force=1))
    assert len(kt.json("ls", "run")) == 6
