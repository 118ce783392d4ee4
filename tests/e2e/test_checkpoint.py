"""`--on-fault --checkpoint`: a flight recorder, whose replay finds the launch that faulted."""

import signal

import pytest
from known_warnings import NO_GPU_TIMES
from recordings import launch_ids, recording_file

standin_only = pytest.mark.standin_only
FLAGS = ("--on-fault", "--checkpoint")


@pytest.fixture(autouse=True)
def faults_are_planted(kt):
    kt.allow_warnings(NO_GPU_TIMES, r"the GPU's work failed with CUDA_ERROR_\w+; keeping the")


def files(kt):
    return sorted(path.name for path in (kt.folder / "run").glob("*/**/*") if path.is_file())


def assert_found(kt, launch, label):
    (capture,) = kt.captures()
    assert capture.name == f"{launch}-{label}.h5"
    why = kt.json("why", "run", status=1)
    assert (why["cause"], why["certainty"], why["launch"]["id"]) == ("fault", "proven", launch)
    assert why["findings"][0]["text"].endswith("in a replay")
    report = kt.replay()
    assert (report["verdict"], report["label"]) == ("fault", label)


def test_a_bad_index_at_a_late_step_is_cut_out(kt):
    steps = 1000 if kt.on_gpu else 100
    result = kt.record(f"bad-index-at-step {steps}", *FLAGS, "5ms", status=1)
    assert f"launch {3 * steps} (gather) fails with CUDA_ERROR_" in result.stderr
    assert_found(kt, 3 * steps, "gather")
    assert launch_ids(kt, recording_file(kt))[0] > 1
    assert "in a replay from the last checkpoint" in kt("why", "run", status=1).stdout


def test_history_tells_who_wrote_the_bad_index(kt):
    kt.record("bad-index-at-step 3", *FLAGS, "1min", status=1)
    history = kt.json("history", "run:9", "0[150000]")
    assert (history["before_fault"], history["value"]) == (True, 1 << 30)
    writes = [(w["launch"]["id"], w["before"], w["after"]) for w in history["writes"]]
    assert writes == [(8, 0, 1 << 30), (5, 0, 0), (2, 0, 0)]
    changes = kt.json("history", "run:9", "0[150000]", "--changes")["writes"]
    assert [(w["launch"]["id"], w["before"]) for w in changes] == [(8, 0)]


def test_a_program_that_dies_on_hearing_of_the_fault(kt):
    kt.record("bad-index-at-step -3", *FLAGS, "1min", status=-signal.SIGKILL)
    assert_found(kt, 9, "gather")


def test_a_node_of_a_graph(kt):
    launches = 20_000 if kt.on_gpu else 200
    kt.record(f"graph-fault-at-launch {launches}", *FLAGS, "30s", status=1)
    assert_found(kt, 3 * launches - 1, "crash_if")


def test_it_begins_at_the_first_selected_launch(kt):
    kt.record("bad-index-at-step 3", *FLAGS, "1min", "--launch", "5", status=1)
    assert launch_ids(kt, recording_file(kt))[:5] == [5, 6, 7, 8, 9]
    assert_found(kt, 9, "gather")


def test_an_upload_of_what_a_download_brings_has_the_new_bytes(kt):
    result = kt.record("offloaded-index", *FLAGS, "1min", "--no-timing", status=1)
    assert "waits for a stream to see the bytes of a copy" in result.stderr
    assert_found(kt, 3, "crash_if")


def test_repeated_downloads_are_recorded_once_a_kernel_can_read_them(kt):
    kt.record("polled-word", *FLAGS, "1min", status=1)
    operations = kt.json("show", recording_file(kt))["operations"]
    work = [row["kind"] for row in operations if row["kind"] in ("launch", "download")]
    assert work == ["launch", "download", "launch", "download", "download", "launch"]


@standin_only
def test_a_fault_during_another_threads_upload(kt):
    kt.record("fault-meanwhile 0", *FLAGS, "1min", status=1)
    why = kt.json("why", "run", status=1)
    assert (why["launch"]["id"], why["certainty"]) == (2, "suspected")
    assert "an upload that was under way" in kt("show", "run").stdout


def test_a_fault_while_a_stream_is_capturing(kt):
    kt.record("fault-meanwhile 1", *FLAGS, "1min", status=1)
    assert_found(kt, 2, "crash_if")


def test_neither_pools_nor_pinned_uploads_hold_the_host_back(kt):
    result = kt.record_harmlessly("flag-after-other-work", *FLAGS, "1min")
    assert result.stdout.startswith("2\n") and "waits for a stream" not in result.stderr


def test_a_race_is_not_hidden_and_no_launch_is_blamed_for_it(kt):
    result = kt.record("racing-fault", *FLAGS, "1min", status=1)
    assert "its replay does not fault" in result.stderr and "next: ktrace why" in result.stderr
    assert kt.captures() == [] and launch_ids(kt) == [1, 2, 3]
    why = kt.json("why", "run", status=1)
    assert (why["cause"], why["certainty"], why["launch"]) == ("fault", "suspected", None)
    assert "gather<<<" in kt("why", "run", status=1).stdout


@pytest.mark.parametrize("aborts, status", [(0, 1), (1, -signal.SIGKILL)])
def test_launches_that_finished_are_no_suspects_without_gpu_times(kt, aborts, status):
    variables = kt.injected(out="run", on_fault=1, checkpoint="1min")
    kt.execute(*kt.command(f"fault-after-pause {aborts}"), env=variables, status=status)
    (stream,) = kt.json("why", "run", status=1)["processes"][0]["streams"]
    # A GPU that other tests keep busy may not answer in time.
    expected = [[3], [1, 2, 3], [2, 3]] if kt.on_gpu else [[3]]
    assert [launch["id"] for launch in stream["launches"]] in expected


@pytest.mark.parametrize("flags", [[], ["--full-trace"]])
def test_only_a_full_trace_has_gpu_times(kt, flags):
    kt.record("three-streams 2", *FLAGS, "1min", *flags)
    assert {row["gpu_start"] is not None for row in kt.json("ls", "run")} == {bool(flags)}


@standin_only
@pytest.mark.parametrize(
    "scenario, flags",
    [
        ("bad-index-at-step 3", ["--full-trace"]),
        ("fault-after-pause 0", ["--full-trace"]),
        ("fault-after-pause 0", []),
    ],
)
def test_a_launch_that_faults_only_in_the_replay_is_not_blamed(kt, scenario, flags):
    """The edit makes launch 1 fault in the replay, which the trace shows to have finished."""
    script = 'unset STANDIN_EDIT; exec "$@"'
    command = ["sh", "-c", script, "sh", *kt.command(scenario)]
    edit = {"STANDIN_EDIT": "EDIT crash"}
    result = kt.record(command, *FLAGS, "1min", *flags, status=1, env=edit)
    assert "faults at launch 1, which finished in the application" in result.stderr
    assert kt.captures() == []


@pytest.mark.parametrize("scenario", ["three-streams 20", "graph-pageable", "reuse 9", "contexts"])
@pytest.mark.parametrize("period", ["1ms", "1min"])
def test_a_healthy_program_is_unchanged_and_leaves_only_its_trace(kt, scenario, period):
    if scenario == "contexts" and kt.on_gpu:
        pytest.skip("it needs two GPUs")
    kt.record_harmlessly(scenario, *FLAGS, period)
    assert files(kt) == ["trace.h5"]
    why = kt.json("why", "run")
    assert (why["cause"], why["unwatched"]) == ("none", 0)


def test_an_interrupted_run_leaves_no_snapshot(kt):
    kt.record("killed-midway 3", *FLAGS, "1min", status=-signal.SIGKILL)
    assert files(kt) == ["trace.h5"]


@standin_only
def test_old_checkpoints_give_their_room_back(kt):
    """Each of the 40 rounds rewrites 4 MiB, and the budget has room for three."""
    kt.record("late-fault 40", *FLAGS, "1ms", "--budget", "14MiB", status=1)
    assert_found(kt, 81, "crash_if")
    assert kt.json("why", "run", status=1)["unwatched"] == 0


@standin_only
def test_memory_that_does_not_fit_stops_the_watching(kt):
    kt.allow_warnings("needs room for 3.0 MiB more", "nothing was captured")
    kt.record_harmlessly("three-streams 2", *FLAGS, "1min", "--budget", "1MiB")
    assert kt.json("why", "run", status=3)["cause"] == "unknown"
    assert files(kt) == ["trace.h5"]


@standin_only
def test_a_collective_forces_a_checkpoint_and_counts_as_unwatched(kt):
    assert "a checkpoint is forced" in kt.record_harmlessly("collective", *FLAGS, "1min").stderr
    assert kt.json("why", "run")["unwatched"] == 1


@standin_only
def test_without_ktrace_run_the_recording_is_left_for_replay(kt):
    variables = kt.injected(out="run", on_fault=1, checkpoint="30 s")
    kt.execute(*kt.command("bad-index-at-step 3"), env=variables, status=1)
    assert kt.replay()["failed_launch"]["id"] == 9
    assert kt.json("show", "run:9")["outcome"] == "faulted"


@standin_only
def test_it_needs_on_fault(kt):
    assert "needs --on-fault" in kt.refusal("run", "--checkpoint", "1s", "--", "true")
    assert "needs --checkpoint" in kt.refusal("run", "--on-fault", "--full-trace", "--", "true")
    assert "--checkpoint" in kt.refusal("run", *FLAGS, "soon", "--", "true")
