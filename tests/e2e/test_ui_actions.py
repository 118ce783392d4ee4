"""Capture, Replay and Generate through the server, with no browser."""

import io
import os
import pty
import shlex
import signal
import tarfile
from pathlib import Path

import pytest
from harness import TESTS, wait_until
from known_warnings import FAULT_FOUND, NO_GPU_TIMES
from samples import EXAMPLE
from served import Server, serving, without_gpu

FINISHED = TESTS / "fixtures/v1/finished"
BLUR = "_ZN3img4blurIfLi1EEEvPKT_PS1_i"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def start_stubborn_rerun(server):
    """Gives the task, and the process id of an application that ignores SIGTERM."""
    started = server.post("capture", row=0)
    return started, int(wait_until(lambda: server.get("task", task=started["task"])["log"]))


STUBBORN = ["sh", "-c", "trap '' TERM; echo $$; exec sleep 300"]


def test_a_launch_is_captured_replayed_and_generated(kt):
    with serving(kt, "--", *kt.command("steps")) as server:
        assert server.printed[0] == "step 0\n"
        first_trace = next(kt.folder.glob("ktrace-1/*/trace.h5")).read_bytes()
        assert server.task("gpu")["output"]["name"]
        (launch,) = server.search("blur<float nth:3")["launches"]
        assert (launch["id"], launch["capture"]) == (8, None)
        assert "has not been captured" in server.refusal("POST", "replay", id=8)

        rerun = server.task("capture", row=launch["row"], kill=True)
        assert (rerun["status"], rerun["stage"]) == (0, "captured"), rerun["log"]
        assert shlex.split(rerun["command"]) == [
            *f"ktrace run -o ktrace-ui-1/capture-1 -k {BLUR} -n 3 --kill --".split(),
            *map(str, kt.command("steps")),
        ]
        assert "step 1" in rerun["log"] and "step 4" not in rerun["log"]
        assert [row["id"] for row in server.search("is:captured")["launches"]] == [8]
        assert next(kt.folder.glob("ktrace-1/*/trace.h5")).read_bytes() == first_trace

        capture = server.task("show", id=8)["output"]
        assert (capture["mangled"], capture["nth"]) == (BLUR, 3)
        written = capture["arguments"][1]["buffer"]
        picture = server.task("picture", id=8, buffer=written, type="f32")["output"]
        assert (picture["count"], picture["changed"]) == (1000, 998)

        replay = server.task("replay", id=8, repeat=True)
        assert (replay["output"]["verdict"], replay["output"]["runs"]) == ("same", 10)
        assert replay["output"]["changed_bytes"] == capture["changed_bytes"] > 0
        again = kt(*shlex.split(replay["command"])[1:])
        assert '"verdict":"same"' in again.stdout

        project = server.task("generate", id=8)
        assert project["status"] == 0, project["log"]
        assert b"int main" in server.call("GET", "file", project=0, name="replay.cu")
        assert "are in 'ktrace-ui-1'" in server.stop()


def test_a_fault_in_a_replay_is_a_verdict(kt):
    kt.allow_warnings(FAULT_FOUND, NO_GPU_TIMES)
    kt.record("fault", "--on-fault", status=None)
    (launch,) = kt.json("ls", "run", "--captured")
    with serving(kt, "run") as server:
        for _ in range(2):
            assert server.task("replay", id=launch["id"])["output"]["verdict"] == "fault"


@pytest.mark.standin_only
class TestWithoutAGpu:
    def test_the_download_is_the_whole_project_and_is_private(self, kt):
        with serving(kt, FINISHED, "-o", "made: here") as server:
            project = server.task("generate", id=6, json=True)["project"]
            files = server.get("files", project=project)["files"]
            assert server.task("archive", project=project)["status"] == 0
            download = server.call("GET", "download", project=project)
        with tarfile.open(fileobj=io.BytesIO(download)) as archive:
            packed = {member.name: member.size for member in archive if member.isfile()}
        assert packed == {f"project-1/{file['name']}": file["size"] for file in files}
        assert any(name.endswith(".json") for name in packed)
        assert [path.stat().st_mode & 0o77 for path in (kt.folder / "made: here").iterdir()] == [
            0,
            0,
        ]

    def test_only_the_application_of_the_command_line_is_run(self, kt):
        kt.record(["sh", "-c", f"touch ran; exec {kt.scenario} steps"])
        (kt.folder / "ran").unlink()
        with serving(kt, "run") as server:
            assert "no application to run" in server.refusal("POST", "capture", 409, row=0)
        with serving(kt, "run", "--", "echo", "mine") as server:
            rerun = server.task("capture", row=0, application="touch ran")
            assert rerun["stage"] == "missed" and rerun["log"].startswith("mine\n")
            assert "nothing was recorded" in rerun["log"]
        assert not (kt.folder / "ran").exists()

    def test_a_cuda_file_is_built_for_the_first_run_and_for_a_capture(self, kt):
        # The stand-in cannot run what nvcc makes, so this compiler always makes the scenarios.
        nvcc = kt.folder / "nvcc"
        link = f'ln -s {shlex.quote(str(kt.scenario))} "${{last#--output-file=}}"'
        nvcc.write_text(f"#!/bin/sh\nfor last; do :; done\n{link}\n")
        nvcc.chmod(0o700)
        (kt.folder / "app.cu").touch()
        with serving(kt, "--", "app.cu", "steps", env={"NVCC": nvcc}) as server:
            assert server.task("capture", row=2)["stage"] == "captured"
        assert "cannot read 'absent.cu'" in kt("ui", "absent.cu", status=3).stderr

    def test_the_source_names_the_arguments_and_is_in_the_project(self, kt):
        # That is right wherever nvcc is not the one that built the example.
        kt.allow_warnings(r"those are from CUDA 13\.0, and this nvcc is from (?!13\.0)")
        with serving(kt, EXAMPLE, "--source", EXAMPLE.with_suffix(".cu")) as server:
            arguments = server.task("show")["output"]["arguments"]
            assert [argument["name"] for argument in arguments] == ["in", "out", "n"]
            assert server.task("generate")["status"] == 0
            assert b"__global__ void blur" in server.call("GET", "file", name="src/blur.cu")

    def test_a_run_is_served_while_it_is_recorded(self, kt):
        with kt.start(kt.program, "run", "-o", "run", "--", *kt.command("converse")) as recording:
            recording.stdout.readline()
            wait_until(lambda: kt.json("ls", "run"))
            with serving(kt, "run") as server:
                process = server.get("process")
            recording.communicate()
        assert (process["running"], process["launches"]) == (True, 1)

    def test_replay_says_why_it_cannot(self, kt):
        with serving(kt, FINISHED, env=without_gpu()) as server:
            for result in (server.task("gpu"), server.task("replay", id=6)):
                assert (result["status"], result["output"]) == (3, None)
                assert "GPU" in result["log"] or "driver" in result["log"]

    def test_a_rank_is_captured_on_that_rank(self, kt):
        job = ["sh", "-c", 'for r in 0 1; do RANK=$r WORLD_SIZE=2 "$0" steps; done', kt.scenario]
        with serving(kt, "new", "--", *job) as server:
            assert server.get("process", process=1)["rank"] == 1
            assert "--rank 1" in server.task("capture", process=1, row=0)["command"]
            assert server.task("show", process=1, id=1)["output"]["rank"] == 1
            assert server.get("launch", process=0, row=0)["capture"] is None

    def test_a_rerun_can_be_cancelled_and_only_one_runs_at_a_time(self, kt):
        with serving(kt, FINISHED, "--", *STUBBORN) as server:
            started, application = start_stubborn_rerun(server)
            assert server.post("capture", row=0) == started
            assert "still running" in server.refusal("POST", "capture", 409, row=1)
            server.post("cancel", task=started["task"])
            assert server.finish(started)["state"] == "cancelled"
            wait_until(lambda: not is_alive(application))

    @pytest.mark.parametrize(
        "variable", [{"KTRACE_LAUNCH": "2"}, {"KTRACE_DIGEST": "1"}, {"KTRACE_ON_NAN": "1"}]
    )
    def test_the_first_runs_selection_does_not_hold_for_a_capture(self, kt, variable):
        with serving(kt, "--", *kt.command("steps"), env=variable) as server:
            assert server.task("capture", row=7)["stage"] == "captured"
            assert server.task("show", id=8)["output"]["nth"] == 3

    def test_what_a_rerun_leaves_behind_is_ended(self, kt):
        with serving(kt, FINISHED, "--", "sh", "-c", "sleep 300 & echo $!") as server:
            worker = int(server.task("capture", row=0)["log"].split()[0])
            wait_until(lambda: not is_alive(worker))

    def test_recording_leaves_no_variable_to_later_actions(self, kt):
        tar = kt.folder / "tar"
        tar.write_text("#!/bin/sh\nenv\n")
        tar.chmod(0o700)
        path = {"PATH": f"{kt.folder}:{os.environ['PATH']}"}
        with serving(kt, "--", *kt.command("steps"), env=path) as server:
            assert server.task("capture", row=0)["stage"] == "captured"
            project = server.task("generate", id=1)["project"]
            variables = server.task("archive", project=project)["log"]
        assert "PATH=" in variables and "INJECTION64" not in variables

    @pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
    def test_stopping_the_server_ends_its_children(self, kt, number):
        with serving(kt, FINISHED, "--", *STUBBORN) as server:
            application = start_stubborn_rerun(server)[1]
            server.stop(number)
        wait_until(lambda: not is_alive(application))

    def test_a_flood_of_output_keeps_only_its_end(self, kt):
        with serving(kt, FINISHED, "--", "seq", "1000000") as server:
            log = server.task("capture", row=0)["log"]
        assert "\n1000000\n" in log and len(log) <= 65536

    def test_ctrl_c_ends_the_first_run_and_then_the_page_is_served(self, kt):
        keyboard, terminal = pty.openpty()
        command = ["setsid", "--ctty", "env", "--default-signal=INT", kt.program, "ui", "--"]
        with kt.start(*command, *kt.command("converse"), stdin=terminal) as process:
            try:
                assert process.stdout.readline().startswith("ready")
                os.write(keyboard, b"\x03")
                assert Server(kt, process).get("process")["launches"] == 1
                os.write(keyboard, b"\x03")
                assert process.wait(60) == 0
            finally:
                process.kill()
                os.close(keyboard)
                os.close(terminal)

    def test_sigterm_during_the_first_run_ends_it_all(self, kt):
        with kt.start(kt.program, "ui", "--", *kt.command("converse")) as process:
            application = int(process.stdout.readline().split()[1])
            process.terminate()
            assert process.wait(60) == 0 and "http" not in process.stdout.read()
        assert not is_alive(application)

    def test_an_application_that_records_nothing_leaves_nothing(self, kt):
        assert "so there is no page" in kt("ui", "--", "true", status=3).stderr
        assert not list(kt.folder.iterdir())
