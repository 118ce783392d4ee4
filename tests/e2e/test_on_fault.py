"""--on-fault, --paused and `arm`."""

import signal
import sys
import time

import h5py
import pytest
from harness import TESTS, wait_until
from known_warnings import AFTER_FAULT, FAULT_FOUND, NAN_FOUND, NO_FAULT_FOUND, NO_GPU_TIMES

standin_only = pytest.mark.standin_only
ABORTED = -signal.SIGABRT


def assert_guilty(kt, id):
    kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
    assert [row["id"] for row in kt.json("ls", "run", "--captured")] == [id]
    report = kt.replay("run")
    assert report["verdict"] == "fault" and "as in the application" in report["reason"], report
    assert not list(kt.folder.glob("run/*/chunks"))


@standin_only
@pytest.mark.parametrize("flags", [[], ["--budget", "3M"], ["--launch", "500-600"]])
def test_exactly_the_launch_that_faults_is_left_with_its_inputs(kt, flags):
    result = kt.record("one-faults 517", "--on-fault", *flags, status=ABORTED)
    assert "launch 517 (crash_if) failed with CUDA_ERROR_ILLEGAL_ADDRESS" in result.stderr
    assert_guilty(kt, 517)
    with h5py.File(*kt.captures()) as file:
        assert file["before/0"][:4].view("i4")[0] == 516


def start_server(kt, *flags, app="server"):
    return kt.start(kt.program, "run", "-o", "run", *flags, "--", *kt.command(app))


def serve(process):
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "served\n"


def await_recorder(kt, launches):
    wait_until(lambda: len(kt.json("ls", "run")) == launches)


def snapshot_size(kt):
    try:
        return sum(path.stat().st_size for path in kt.folder.glob("run/*/chunks/*"))
    except FileNotFoundError:
        return 0


@standin_only
def test_a_healthy_run_leaves_nothing_and_its_snapshot_stays_within_the_budget(kt):
    kt.allow_warnings(NO_FAULT_FOUND)
    with start_server(kt, "--on-fault", "--budget", "1M") as process:
        for _ in range(100):
            serve(process)
        await_recorder(kt, 100)
        wait_until(lambda: not list(kt.folder.glob("run/*/chunks/1.h5*")))
        wait_until(lambda: 0 < snapshot_size(kt) <= 1 << 20)
        assert "no watched launch faulted" in process.communicate()[1]
    assert [path.name for path in kt.folder.glob("run/*/*")] == ["trace.h5"]


@standin_only
def test_a_fault_that_was_not_watched_and_a_lack_of_room_are_told(kt):
    kt.allow_warnings(AFTER_FAULT, NO_FAULT_FOUND, "--on-fault needs room")
    result = kt.record("one-faults 17", "--on-fault", "--launch", "20-30", status=ABORTED)
    assert "launch 20 (crash_if) was not watched: earlier work had already" in result.stderr
    assert "launch 21" not in result.stderr
    assert not kt.captures()
    result = kt.record_harmlessly("large 4", "--on-fault", "--budget", "2M", "--force")
    assert "--on-fault needs room for 4.0 MiB more, within 2.0 MiB" in result.stderr


@standin_only
def test_launches_share_the_files_of_the_snapshot(kt):
    kt.allow_warnings(NO_FAULT_FOUND)
    with start_server(kt, "--on-fault") as process:
        for _ in range(200):
            serve(process)
        await_recorder(kt, 200)
        assert 0 < len(list(kt.folder.glob("run/*/chunks/*"))) <= 8
        process.communicate()


@standin_only
def test_what_the_snapshot_could_not_write_is_sent_again(kt):
    kt.allow_warnings("the snapshot of --on-fault could not be written: .*Not a directory")
    with start_server(kt, "--on-fault", app="server 1") as process:
        wait_until(lambda: list(kt.folder.glob("run/*/*")))
        obstacle = next(kt.folder.glob("run/*/*")).with_name("chunks")
        obstacle.touch()
        for _ in range(20):
            serve(process)
        assert "snapshot of --on-fault could not be written" in process.stderr.readline()
        obstacle.unlink()
        for _ in range(20):
            serve(process)
            time.sleep(0.01)  # the recorder writes in its own time
        process.stdin.close()
        assert "could not be written" not in process.stderr.read()
    assert_guilty(kt, 41)


@standin_only
@pytest.mark.parametrize("flag", ["--on-fault", "--on-nan"])
def test_a_launch_that_is_found_but_not_saved_is_not_called_a_healthy_run(kt, flag):
    kt.allow_warnings(
        FAULT_FOUND,
        NAN_FOUND,
        NO_GPU_TIMES,
        "Not a directory",
        "the launch that was found could not be saved",
    )
    with start_server(kt, flag, app="server 1" if flag == "--on-fault" else "server 2") as process:
        wait_until(lambda: list(kt.folder.glob("run/*/*")))
        next(kt.folder.glob("run/*/*")).with_name("chunks").touch()
        messages = process.communicate()[1]
    assert "nothing was captured: the launch that was found could not be saved" in messages


@standin_only
def test_a_capture_too_large_to_be_packed_reads_from_partly_filled_files(kt):
    kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
    kt.record("large-fault 2", "--on-fault", status=None)
    unused = []
    for path in kt.folder.glob("run/*/chunks/*"):
        with h5py.File(path) as file:
            unused.append(len(file["data"]) - file["index"]["size"].sum())
    assert max(unused) > 0
    assert kt.replay("run")["verdict"] == "fault"


@standin_only
def test_a_paused_run_captures_the_first_launch_after_it_is_armed(kt):
    kt.allow_warnings("nothing was captured: the run was never armed")
    with start_server(kt, "-k", "scale", "--paused") as process:
        for _ in range(3):
            serve(process)
        assert "armed 1 process" in kt("arm", "run").stderr
        assert "armed already" in kt.refusal("arm", "run", status=3)
        for _ in range(3):
            serve(process)
        process.communicate()
    assert [row["id"] for row in kt.json("ls", "run", "--captured")] == [4]
    kt.assert_same()
    assert "is running" in kt.refusal("arm", "run", status=3)
    assert "was never armed" in kt.record("steps", "--all", "--paused", "--force").stderr
    assert "--paused needs something" in kt.refusal("run", "--paused", "--", "true")


@pytest.mark.gpu
@pytest.mark.parametrize("scenario", ["queued", "graph"])
def test_one_of_1000_launches_writes_out_of_range(kt, scenario):
    kt.record(f"guilty: {scenario}", "--on-fault", status=ABORTED)
    assert_guilty(kt, 517)


@pytest.mark.gpu
def test_a_bad_index_in_a_pytorch_script(kt):
    kt.record(
        [sys.executable, TESTS / "apps/torch_cases.py", "bad_index"], "--on-fault", status=None
    )
    (row,) = kt.json("ls", "run", "--captured")
    assert row["nth"] == 20 and ("index" in row["signature"] or "gather" in row["signature"]), row
    assert_guilty(kt, row["id"])


@pytest.mark.gpu
def test_a_launch_that_outlasts_the_wait(kt):
    kt.allow_warnings(r"launch 4 \(spin\) was still running after --wait")
    result = kt.record("guilty: hang", "--on-fault", "--wait", "3", "--kill")
    assert "launch 4 (spin) was still running after --wait" in result.stderr
    assert kt.json("show", "run:4")["outcome"] == "timed_out"


@pytest.mark.parametrize("rounds, guilty", [(100, 201), (-100, 102)])
def test_inputs_are_whole_after_the_oldest_part_of_the_snapshot_has_gone(kt, rounds, guilty):
    kt.record(f"late-fault {rounds}", "--on-fault", status=None)
    assert_guilty(kt, guilty)
    with h5py.File(*kt.captures()) as file:
        assert file["before/0"][:4].view("i4")[0] == 77


@standin_only
@pytest.mark.parametrize("budget", ["4400K", "5M", "9M", "40M"])
def test_any_budget_that_holds_one_launch_is_enough(kt, budget):
    kt.record("late-fault 12", "--on-fault", "--budget", budget, status=None)
    assert_guilty(kt, 25)
    with h5py.File(*kt.captures()) as file:
        assert file["before/0"][:4].view("i4")[0] == 77
