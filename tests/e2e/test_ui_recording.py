"""Recorded launches and the history of their elements, through the server, with no browser."""

import shlex
import shutil

import pytest
from harness import wait_until
from recordings import recording_file
from served import record_endless_replay, serving, without_gpu

standin_only = pytest.mark.standin_only
ONE_LAUNCH_ROUTES = ("picture", "window", "replay", "generate", "history")


def ids(answer):
    return [row["id"] for row in answer["launches"]]


def trail(history):
    return [
        write["launch"]["id"] if write["launch"] else write["kind"] for write in history["writes"]
    ]


def test_only_launches_in_the_recording_are_marked_and_open(kt):
    kt.record("three-streams 3", "--record", "--nvtx", "step")
    with serving(kt, "run") as server:
        assert server.get("process")["recorded_launches"] == 4
        assert [row["id"] for row in server.search()["launches"] if row["recorded"]] == [5, 6, 7, 8]
        assert ids(server.search("is:recorded divide")) == [6, 8]
        assert ids(server.search("is:captured")) == []
        launch = server.get("launch", row=4)
        assert (launch["recorded"], launch["capture"]) == (True, None)
        for route in ("show", *ONE_LAUNCH_ROUTES):
            assert "launch 9 has not been captured" in server.refusal("POST", route, id=9)


def test_a_recorded_launch_is_shown_replayed_and_generated(kt):
    kt.record("three-streams 3", "--record")
    with serving(kt, "run") as server:
        shown = server.task("show", id=5)
        assert (shown["command"], shown["recorded"]) == ("ktrace show run:5 --json", True)
        assert (shown["output"]["id"], shown["output"]["gaps"]) == (5, [])
        assert server.task("picture", id=5, type="f32")["output"]["changed"] == 64
        shutil.rmtree(kt.folder / "cache/ktrace/cuts")  # as the cache may do at any time
        (value,) = server.task("window", id=5, type="f32", first=7, length=1)["output"]["values"]
        assert (value["before"], value["after"]) == ("107.0", "322.0")
        assert server.task("replay", id=5)["output"]["verdict"] == "same"
        project = server.task("generate", id=5)
        assert project["status"] == 0, project["log"]
        assert b"int main" in server.call("GET", "file", project=0, name="replay.cu")


def test_history_runs_the_command_that_it_shows(kt):
    kt.record("pitched", "--record", out="-a b's:7")
    with serving(kt, "./-a b's:7") as server:
        history = server.task("history", id=3, argument=0, index=64, type="float")
    words = shlex.split(history["command"])
    assert words == ["ktrace", "history", "./-a b's:7:3", "0[64]", "--as", "0=f32", "--json"]
    assert trail(history["output"]) == [3, "copy", 2, "upload", 1]
    assert kt.json(*words[1:-1]) == history["output"]


def test_a_nan_trail_that_is_cut_off_still_has_its_answer(kt):
    kt.record("nan-origin 2", "--record")
    with serving(kt, "run") as server:
        history = server.task("history", id=3, argument=1, index=5, nan=True)
    assert (history["status"], history["output"]["end"]) == (3, "untyped")
    assert trail(history["output"]) == [3, 2]


@standin_only
def test_history_refuses_what_names_no_element(kt):
    kt.record("steps", "--record")
    kt.record("steps", "--launch", "1", out="direct")
    with serving(kt, "run") as server:
        for parameters, message in [
            ({"tensor": "--nan"}, "not a name that a tensor can have"),
            ({"tensor": "a[1]"}, "not a name that a tensor can have"),
            ({"tensor": "a" * 64}, "not a name that a tensor can have"),
            ({"type": "f32[2]"}, "the type is not one of"),
            ({"index": -1}, "not a whole number"),
            ({"argument": "x"}, "not a whole number"),
            ({"process": 1}, "there is no process 1"),
        ]:
            assert message in server.refusal("POST", "history", id=1, **parameters)
        server.refusal("GET", "history", 405, id=1)
        outside = server.task("history", id=1, index=1000)
        assert (outside["status"], outside["output"]) == (2, None)
        assert "lies outside arg0" in outside["log"]
    with serving(kt, "direct") as server:
        assert not server.task("show", id=1)["recorded"]
        assert "only a launch in a recording" in server.refusal("POST", "history", id=1)


@standin_only
def test_without_a_gpu_only_a_launch_in_the_cache_opens(kt):
    kt.record("steps", "--record")
    kt("show", "run:1")
    with serving(kt, "run", env=without_gpu()) as server:
        assert server.task("show", id=1)["output"]["id"] == 1
        assert server.task("picture", id=1, type="f32")["output"]["changed"] == 1000
        for route, launch in (("show", 2), ("window", 2), ("history", 1)):
            failed = server.task(route, id=launch, type="f32")
            assert (failed["status"], failed["output"]) == (3, None)
            assert failed["log"].count("\n") == 1 and "driver" in failed["log"], failed["log"]


@standin_only
@pytest.mark.parametrize("route", ["show", "history"])
def test_a_replay_of_the_recording_can_be_cancelled(kt, route):
    record_endless_replay(kt)
    with serving(kt, "run") as server:
        started = server.post(route, id=3)
        wait_until(lambda: server.get("task", task=started["task"])["elapsed"] > 500e6)
        server.post("cancel", task=started["task"])
        assert server.finish(started)["state"] == "cancelled"
    assert list(kt.folder.glob("cache/ktrace/cuts/*")) == []


@standin_only
def test_each_process_has_its_own_recording(kt):
    for name, scenario in (("a", "steps"), ("b", "pitched")):
        kt.record(scenario, "--record", out=name)
        shutil.copytree(recording_file(kt, name).parent.parent, kt.folder / f"run/{name}:host-1")
    with serving(kt, "run") as server:
        assert [server.get("process", process=p)["recorded_launches"] for p in (0, 1)] == [15, 3]
        assert [server.task("show", process=p, id=2)["output"]["kernel"] for p in (0, 1)] == [
            "blur",
            "scale",
        ]
        assert trail(server.task("history", process=1, id=3, index=40)["output"]) == [3]
    with serving(kt, "run/b:host-1/trace.h5") as server:
        assert server.task("show", id=2)["output"]["kernel"] == "scale"


@standin_only
@pytest.mark.parametrize("packed", [True, False])
def test_the_file_of_a_recording_is_served(kt, packed):
    kt.record("pitched", "--record")
    kt("pack", "run", "-o", "step.h5")
    with serving(kt, "step.h5" if packed else recording_file(kt)) as server:
        assert server.get("run")["is_recording"]
        operations = server.task("show")["output"]["operations"]
        assert [row["id"] for row in operations if row["kind"] == "launch"] == [1, 2, 3]
        assert server.task("picture", id=3, type="f32")["output"]["changed"] == 256
        assert trail(server.task("history", id=3, index=54)["output"]) == [3, "memset"]
        for route in ONE_LAUNCH_ROUTES:
            assert "is a recording; pick one of its launches" in server.refusal("POST", route)
            assert "did not record launch 4" in server.refusal("POST", route, id=4)


@standin_only
def test_a_recording_among_the_captures_is_not_read_as_one_launch(kt):
    kt.record("steps", "--record")
    kt.record("steps", "--launch", "1", out="direct")
    kt("pack", "run", "-o", kt.captures("direct")[0], "--force")
    with serving(kt, "direct") as server:
        for route in ("picture", "window", "generate"):
            failed = server.task(route, id=1, type="f32")
            assert failed["status"] == 2 and failed["log"].count("\n") == 1
            assert "is a recording" in failed["log"]


@standin_only
def test_a_damaged_recording_leaves_the_trace_readable(kt):
    kt.record("steps", "--record")
    path = recording_file(kt)
    path.write_bytes(path.read_bytes()[:2000])
    with serving(kt, "run") as server:
        (problem,) = server.get("process")["recording_problems"]
        assert problem.startswith("cannot read") and path.name in problem
        assert (server.search()["matches"], server.search("is:recorded")["matches"]) == (15, 0)
    assert "cannot read" in kt.refusal("ui", path)
