"""Files that each format version stored still open whole.

Those in v1/ to v3/ were written on a real GPU, and for a released format by the released build.
In v3/compacted, the folder of the build was renamed afterwards.
Those in standin/ have tables that only the stand-in driver has yet been used to write.
test_findings.py opens the fixtures that hold findings.
"""

import json

import pytest
from harness import TESTS
from known_warnings import RECORDING_STOPPED

pytestmark = pytest.mark.standin_only
V1 = TESTS / "fixtures/v1"
V2 = TESTS / "fixtures/v2"
V3 = TESTS / "fixtures/v3"
STANDIN = TESTS / "fixtures/standin"


def test_a_finished_run(kt):
    process = kt.process(V1 / "finished")
    assert (process["ending"], len(process["launches"]), len(process["events"])) == (
        "exited",
        12,
        32,
    )
    assert [x["arguments"][1]["value"] for x in process["launches"]] == [1, 3, 4, 5] * 3
    assert all(launch["gpu_start"] < launch["gpu_end"] for launch in process["launches"])
    capture = json.loads(kt("export", f"{V1}/finished:6").stdout)
    assert (capture["kernel"], capture["nth"], capture["graph_node"]) == ("append", 5, 5)
    assert (capture["buffers"][0]["before"][0], capture["buffers"][0]["after"][0]) == (2, 23)


def test_a_killed_run_with_its_journal_manifest_and_chunks(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    (row,) = kt.json("ls", V1 / "killed")
    assert (row["kernel"], row["call"], row["gpu_end"]) == ("await_flag", "cuLaunchKernel", None)
    kt("pack", V1 / "killed", "-o", "packed.h5")
    for target in (V1 / "killed", "packed.h5"):
        capture = kt.json("show", target)
        assert (capture["outcome"], capture["changed_bytes"]) == ("unknown", None)
        assert [argument["buffer"] for argument in capture["arguments"]] == [0, 1]


def test_a_compacted_journal(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    (process,) = json.loads(kt("export", V3 / "compacted").stdout)["processes"]
    launches = process["launches"]
    assert [row["id"] for row in launches] == list(range(1, 72_001))
    assert all(row["gpu_end"] > row["gpu_start"] for row in launches)
    assert [int(row["arguments"][2]["value"]) for row in launches] == [*range(1000)] * 72


def test_a_capture_with_textures(kt):
    capture = kt.json("show", V1 / "textures.h5")
    assert len(capture["textures"]) == 8
    assert [array["levels"] for array in capture["arrays"]] == [0, 0, 0, 3, 0]
    kt("generate", V1 / "textures.h5", "-o", "project")
    kt.execute("make", "-j2", "-C", "project")
    assert (kt.folder / "project/replay").exists()


def test_a_shrunk_capture(kt):
    capture = kt.json("show", V2 / "shrunk.h5")
    assert (capture["kernel"], capture["outcome"]) == ("gather", "faulted")
    kt("pack", V2 / "shrunk.h5", "-o", "again.h5")
    assert kt.json("diff", V2 / "shrunk.h5", "again.h5") == {"differences": []}


def test_a_suite(kt):
    cases = [kt.json("show", f"{V2}/suite.h5:{i}") for i in range(1, 7)]
    assert [(x["kernel"], x["nth"]) for x in cases] == [("plain", i) for i in range(1, 7)]
    assert all(case["changed_bytes"] for case in cases)


def test_fingerprints(kt):
    report = kt.json("diff", V2 / "digested", V2 / "digested")
    assert (report["difference"], report["compared"], report["unchecked"]) == (None, 6, 0)


def test_fingerprints_with_regions(kt):
    report = kt.json("diff", V2 / "regions/a", V2 / "regions/b", "--all", status=1)
    assert (report["difference"], report["compared"], report["unchecked"]) == ("output", 20, 0)
    assert [launch["id"] for launch in (report["launch"], *report["later"])] == [21, 22]


def test_a_trace_with_stacks_and_marks(kt):
    (advice,) = kt.json("summary", V2 / "marked")["advice"]
    assert (advice["kind"], advice["count"]) == ("device-sync", 101)
    assert advice["site"]["module"].endswith("/habits")
    events = json.loads(kt("export", V2 / "marked", "--format", "perfetto").stdout)["traceEvents"]
    assert [e["name"] for e in events if e["ph"] == "B"] == ["before CUDA"] + ["frame"] * 100


def test_a_journal_with_stacks(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    process = kt.process(V2 / "unfinished")
    assert (process["ending"], len(process["launches"])) == ("unknown", 1)
    stacks = {event["kind"]: event["stack"] for event in process["events"]}
    assert stacks == {"alloc": 1, "copy": 2, "sync": 0}


def test_python_stacks(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    for run in ("python", "python-journal"):
        places = [row["where"] for row in kt.json("ls", STANDIN / run)]
        assert [(x["line"], x["function"]) for x in places] == [(6, "step"), (11, "<module>")]
    (leak,) = kt.json("summary", STANDIN / "python")["leaks"]
    assert (leak["site"]["file"], leak["site"]["line"]) == ("/tmp/app/train.py", 9)
    for capture in (STANDIN / "python", f"{STANDIN}/python-suite.h5:1"):
        stack = kt.json("show", capture)["stack"]
        assert [frame["function"] for frame in stack] == ["<module>", "step", "launch"]


def test_modules_steps_and_tensors(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    for run in ("pytorch", "pytorch-journal"):
        places = [row["where"] for row in kt.json("ls", V2 / run)]
        assert [place["step"] for place in places] == [1] * 8 + [2] * 10
        keys = "line", "module", "op", "backward"
        assert [places[6][key] for key in keys] == [16, "1", "aten::mm", True]
    for target in (f"{V2}/pytorch:9", f"{V2}/pytorch-suite.h5:9"):
        capture = json.loads(kt("export", target).stdout)
        assert (capture["where"]["module"], capture["where"]["step"]) == ("0", 2)
        x, doubled = capture["tensors"]
        assert (x["name"], x["shape"], x["strides"]) == ("x_ptr", [4, 8], [1, 4])
        assert (x["before"][:3], doubled["after"][:3]) == ([0, 4, 8], [0, 8, 16])


def test_recordings(kt):
    shown = kt.json("show", V3 / "recorded")
    kinds = "launch upload launch copy memset memset memset launch download"
    assert [row["kind"] for row in shown["operations"]] == kinds.split()
    history = kt.json("history", f"{V3}/recording-pitched.h5:3", "0[64]")
    assert [write["after"] for write in history["writes"]] == [4387, 2193, 2193, 1096, 161]
    for name in ("pitched", "reuse", "chain"):
        assert kt.replay(V3 / f"recording-{name}.h5")["verdict"] == "same"


def test_a_checked_run(kt):
    (stored,) = kt.json("why", V3 / "checked", status=1)["findings"]
    assert (stored["kind"], stored["certainty"], stored["count"]) == ("race", "proven", 5)
    assert [(side["label"], side["thread"]) for side in stored["sides"]] == [
        ("fill", [0, 0, 0]),
        ("divide", [0, 0, 0]),
    ]
    (again,) = kt.json("replay", V3 / "checked", "--check", status=1)["findings"]
    assert (again["text"], again["certainty"]) == (stored["text"], "proven")
