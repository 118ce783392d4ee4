"""Where a launch came from, in every command that shows launches, and selecting by it."""

import json
import shutil
import sys
from xml.etree import ElementTree

import h5py
import pytest
from harness import TESTS
from known_warnings import KEEP_DROPPED, NAN_FOUND
from python_app import SCRIPT, command, line_of, record, stored_stacks

standin_only = pytest.mark.standin_only
LAYER, FIRST, SECOND = map(line_of, ["the layer's line", "the first call", "the second call"])
UNKNOWN = dict.fromkeys(["file", "line", "function", "module", "op", "step", "backward"]) | {
    "ranges": []
}
IN_LAYER = UNKNOWN | {"file": str(SCRIPT), "line": LAYER, "function": "layer"}
PHRASE = f"from {SCRIPT}:{LAYER} in layer"


def ids(kt, *flags):
    return [row["id"] for row in kt.json("ls", "run", *flags)]


def frames(stack):
    return [[frame["file"], frame["line"], frame["function"]] for frame in stack]


def test_the_line_is_the_innermost_of_the_users_own(kt):
    stacks, _ = record(kt, "model")
    assert stacks[0][-1][0] == "/site-packages/driver.py"
    assert [row["where"] for row in kt.json("ls", "run")] == [IN_LAYER] * 6
    assert kt.process()["launches"][5]["where"] == IN_LAYER
    heading, *rows = kt("ls", "run").stdout.splitlines()
    assert {row[heading.index("WHERE") :] for row in rows} == {f"{SCRIPT.name}:{LAYER}"}
    timeline = json.loads(kt("export", "run", "--format", "perfetto").stdout)["traceEvents"]
    assert [e["args"]["where"] for e in timeline if e.get("cat") == "kernel"] == [PHRASE] * 6
    (line,) = kt.json("summary", "run")["lines"]
    assert (line["file"], line["line"], line["count"], line["share"]) == (str(SCRIPT), LAYER, 6, 1)
    assert f" 6  {SCRIPT}:{LAYER} in layer\n" in kt("summary", "run").stdout


@standin_only
def test_python_c_is_the_users_code(kt):
    *start, script, cubin = command(kt, "")
    (kt.folder / "site-packages").mkdir()
    shutil.copy(script, kt.folder / "site-packages/app.py")
    code = f"import app\napp.start('{cubin}')\napp.launch()"
    kt.record([*start, "-c", code], env={"PYTHONPATH": kt.folder / "site-packages"})
    (row,) = kt.json("ls", "run")
    assert row["where"] == UNKNOWN | {"file": "<string>", "line": 3, "function": "<module>"}


def test_a_capture_keeps_its_stack_wherever_it_goes(kt):
    stacks, _ = record(kt, "model", "-n", "1,2")
    shutil.copy(kt.captures()[1], kt.folder / "alone.h5")
    kt("pack", "run", "-o", "suite.h5")
    kt("pack", "suite.h5:2", "-o", "packed.h5")
    shutil.rmtree(kt.folder / "run")
    for target, stack in [("suite.h5:1", 0), ("suite.h5:2", 1), ("alone.h5", 1), ("packed.h5", 1)]:
        shown = kt.json("show", target)
        assert shown["where"] == IN_LAYER and frames(shown["stack"]) == stacks[stack]
    assert f"\n  {PHRASE}\n" in kt("show", "alone.h5").stdout
    assert f"\n  {SCRIPT}:{SECOND} in model\n" in kt("show", "alone.h5", "--all").stdout
    assert kt.replay("alone.h5")["where"] == IN_LAYER
    assert [case["where"] for case in kt.json("test", "suite.h5")["cases"]] == [IN_LAYER] * 2
    with h5py.File(kt.folder / "alone.h5") as capture:
        assert f"frame\t{LAYER}\tlayer\t{SCRIPT}\n" in capture["where"][:].tobytes().decode()


@standin_only
def test_a_case_that_does_not_pass_names_its_line(kt):
    record(kt, "model 1", "-n", "3")  # it multiplies NaNs, and so changes nothing
    text = kt("test", "run", "--strict", "--junit", "junit.xml", status=1).stdout
    (failure,) = ElementTree.parse(kt.folder / "junit.xml").iter("failure")
    assert f"\n{PHRASE}\n" in failure.text and f"\n  {PHRASE}\n" in text


def test_why_and_diff_name_the_line(kt):
    kt.allow_warnings(NAN_FOUND)
    stacks, _ = record(kt, "model 2", "--on-nan", "--shadow", "16M")
    launch = kt.json("why", "run", status=1)["launch"]
    assert (launch["id"], launch["where"], frames(launch["stack"])) == (4, IN_LAYER, stacks[3])
    assert PHRASE in kt("why", "run", status=1).stdout
    assert kt.json("show", "run")["where"] == IN_LAYER
    record(kt, "model 2", "--digest", out="a")
    record(kt, "model 0", "--digest", out="b")
    assert kt.json("diff", "a", "b", status=1)["launch"]["where"] == IN_LAYER
    assert PHRASE in kt("diff", "a", "b", status=1).stdout


@pytest.mark.parametrize(
    "place, expected",
    [
        (f"{SCRIPT.name}:{SECOND}", [2, 4, 6]),
        (f" ./apps/python_*.py : {FIRST} ", [1, 3, 5]),
        (f"{SCRIPT}:{FIRST}-{SECOND}", [1, 2, 3, 4, 5, 6]),
        ("ops.py", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_at_selects_by_any_frame_of_the_stack(kt, place, expected):
    record(kt, "model", "--at", place, "--all")
    assert ids(kt, "--captured") == ids(kt, "--at", place) == expected
    assert kt.json("summary", "run", "--at", place)["launches"] == len(expected)
    record(kt, "model", "--at", place)
    assert ids(kt, "--captured") == expected[:1]


@standin_only
@pytest.mark.parametrize("place", ["launches.py", "python_launches.py:1"])
def test_a_place_that_launched_nothing_is_named(kt, place):
    warning = f"no selected launch was made from '{place}'"
    kt.allow_warnings(warning)
    assert warning in record(kt, "model", "--at", place, "--on-fault")[1]
    assert kt.json("why", "run", status=3)["cause"] == "unknown"
    for reader in ("ls", "summary"):
        assert "no such launch was made there" in kt(reader, "run", "--at", place).stderr


@standin_only
def test_bad_places_are_refused(kt):
    for place in ["src/model", "aten:mm", ":3", "model.py:", "model.py:0", "model.py:x", ""]:
        assert "--at" in kt.refusal("run", "--at", place, "--", "true")
        assert "--at" in kt.refusal("ls", TESTS / "fixtures/v1/finished", "--at", place)
    assert "--no-context" in kt.refusal("run", "--at", "a.py", "--no-context", "--", "true")
    assert "add --count" in kt.refusal("run", "--at", "a.py", "--kill", "--", "true")


@standin_only
@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--no-context"], UNKNOWN),
        (["--no-timing"], UNKNOWN),
        (["--no-timing", "-n", "1"], IN_LAYER),
    ],
)
def test_the_context_can_be_left_out(kt, flags, expected):
    record(kt, "model", *flags)
    assert kt.json("ls", "run")[0]["where"] == expected
    assert ("WHERE" in kt("ls", "run").stdout) == (expected == IN_LAYER)
    for reader in ("ls", "summary"):
        assert ("no Python stacks" in kt(reader, "run", "--at", "a.py").stderr) == (
            expected == UNKNOWN
        )


@standin_only
def test_a_thread_that_launches_after_the_exit_guard_is_noted(kt):
    _, messages = record(kt, "thread_at_exit")
    assert [row["where"]["function"] for row in kt.json("ls", "run")] == ["launch", "launch", None]
    assert "note: Python is ending" in messages


def test_the_nodes_of_a_graph_have_the_stacks_that_recorded_them(kt):
    stacks, _ = record(kt, "graph", "--at", f"{SCRIPT.name}:{line_of('the second node')}")
    assert list(stored_stacks(kt)) == stacks and ids(kt, "--captured") == [2]
    assert frames(kt.json("show", "run")["stack"]) == stacks[1]


@standin_only
def test_keep_bounds_the_frames_and_a_dropped_capture_keeps_its_line(kt):
    kt.allow_warnings(KEEP_DROPPED)
    _, messages = record(kt, "many_stacks 6000", "--keep", "1M", "-n", "1")
    assert "more Python stacks than ktrace keeps" in messages
    assert kt.json("ls", "run")[-1]["where"] == UNKNOWN
    (row,) = kt.json("ls", "run", "--captured")
    assert row["call"] is None and row["where"]["function"] == "launch"


@standin_only
@pytest.mark.parametrize(
    "table, field",
    [("python_frames", "caller"), ("python_frames", "file"), ("python_stacks", "frame")],
)
def test_damaged_frames_are_never_followed(kt, table, field):
    kt.allow_warnings("lack their lines")
    record(kt, "model")
    with h5py.File(next(kt.folder.glob("run/*/trace.h5")), "r+") as trace:
        rows = trace[table][:]
        rows[field] = 10**6
        trace[table][:] = rows
    result = kt("ls", "run", status=2 if table == "python_frames" else 0)
    assert result.stderr.count("damaged") == 1


def test_ranges_are_shown_and_select(kt):
    kt.record("many-ranges 5", "--nvtx", "step 3")
    assert [row["where"]["ranges"] for row in kt.json("ls", "run")] == [
        [f"step {i}"] for i in range(5)
    ]
    assert ids(kt, "--nvtx", "step 3") == ids(kt, "--captured") == [4]
    assert (
        "[step 3]" in kt("ls", "run").stdout and "\n  inside step 3\n" in kt("show", "run").stdout
    )
    summary = kt.json("summary", "run", "--nvtx", "step 1")
    assert [(part["name"], part["count"]) for part in summary["ranges"]] == [("step 1", 1)]
    assert summary["launches"] == 1 and "narrows only the launches" in summary["notes"][-1]


@standin_only
def test_a_stored_run_has_its_ranges(kt):
    rows = kt.json("ls", TESTS / "fixtures/v2/marked")
    assert [row["where"]["ranges"] for row in rows] == [["before CUDA", "frame"]] * 100


@pytest.mark.gpu
def test_the_forward_launches_of_pytorch_have_the_scripts_lines(kt):
    script = TESTS / "apps/torch_cases.py"
    kt.record([sys.executable, script, "gpt2"])
    rows = kt.json("ls", "run")
    on_main_thread = [row for row in rows if row["thread"] == rows[0]["thread"]]
    assert len(on_main_thread) > 100
    assert {row["where"]["file"] for row in on_main_thread} == {str(script)}
    assert any(row["label"].startswith("gelu<") for row in rows)
