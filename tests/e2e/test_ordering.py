"""Events, queries and graphs in the trace, and what `why` and the notes make of them."""

import json

import pytest
from known_warnings import NO_GPU_TIMES

HIDDEN = "note: a race may have been hidden: "
UNORDERED, BY_EVENT, BY_HOST, SAME_STREAM, BY_DEFAULT_STREAM = range(5)
ORDERED = [BY_EVENT, BY_HOST, SAME_STREAM, BY_DEFAULT_STREAM]


def events(kt, *kinds):
    return [event for event in kt.process()["events"] if event["kind"] in kinds]


def overlaps(kt):
    return [(o["kind"], o["launch"], o["other_launch"]) for o in kt.process()["overlaps"]]


def test_polling_makes_one_row_for_each_answer(kt):
    kt.record("poll-twice")
    rows = events(kt, "stream_create", "record", "query")
    calls = ["cuEventRecord", "cuEventQuery", "cuStreamQuery"]
    assert [row["call"] for row in rows] == ["cuStreamCreate"] * 2 + calls * 2
    created, record, query = rows[0], rows[2], rows[3]
    assert (created["stream"], int(created["value"], 0)) == (record["stream"], 1)
    assert (query["value"], int(query["source"], 0)) == (record["value"], record["correlation"])


@pytest.mark.parametrize(
    "how, unfinished", [(0, [1, 2]), (1, [2]), (2, [2]), (3, [2]), (4, [1, 2]), (5, [1, 2])]
)
def test_a_wait_for_an_event_clears_the_launches_before_its_latest_record(kt, how, unfinished):
    kt.record(f"wait-for-event {how}", "--no-timing")
    (stream,) = kt.json("why", "run")["processes"][0]["streams"]
    assert [launch["id"] for launch in stream["launches"]] == unfinished


def test_the_life_of_a_graph_is_events_and_joining_its_capture_is_none(kt):
    kt.record("graph-life 1")
    rows = kt.process()["events"]
    rows = rows[[row["kind"] for row in rows].index("begin_capture") :]
    graph, executable = rows[1]["source"], rows[2]["value"]
    assert int(graph, 0) and int(executable, 0)
    assert [(row["kind"], row["source"], row["value"]) for row in rows] == [
        ("begin_capture", "0x0", "0x0"),
        ("end_capture", graph, "0x0"),
        ("graph_instantiate", graph, executable),
        ("graph_update", graph, executable),
        ("graph_destroy", graph, "0x0"),
        ("graph_launch", "0x0", executable),
        ("sync", "0x0", "0x0"),
        ("graph_destroy", "0x0", executable),
    ]
    timeline = json.loads(kt("export", "run", "--format", "perfetto").stdout)
    assert "cuGraphExecDestroy" in [event.get("name") for event in timeline["traceEvents"]]
    assert kt.json("summary", "run")["advice"] == []


def test_a_free_under_an_unfinished_launch_is_listed(kt):
    kt.record(f"free-after-launch {UNORDERED}")
    report = kt.json("why", "run")
    (freed,) = report["freed"]
    assert (freed["id"], freed["argument"], freed["when"]) == (1, 0, "during")
    assert (report["cause"], freed["call"]) == ("none", "cuMemFreeAsync")
    assert "freed while the launch was unfinished" in kt("why", "run").stdout


@pytest.mark.standin_only
def test_a_free_after_the_fault_was_reported_is_no_suspect(kt):
    kt.allow_warnings("no GPU times")
    kt.record("free-after-fault", status=1)
    report = kt.json("why", "run", status=1)
    assert (report["cause"], report["freed"]) == ("fault", [])


def test_waiting_for_a_launch_may_hide_that_its_memory_is_freed_too_early(kt):
    assert HIDDEN in kt.record(f"free-after-launch {UNORDERED}", "--digest").stderr
    assert overlaps(kt) == [("streams", 1, 0)]


@pytest.mark.standin_only
@pytest.mark.parametrize("flags", [["--on-fault"], ["--launch", "1"]])
def test_an_overlap_of_two_launches_does_not_hide_one_with_a_free(kt, flags):
    assert kt.record("free-after-two-launches", *flags).stderr.count(HIDDEN) == 2
    assert overlaps(kt) == [("streams", 1, 2), ("streams", 1, 0)]
    assert not kt.captures() or kt("show", "run").stdout.count(HIDDEN) == 2


@pytest.mark.parametrize("order", ORDERED)
def test_a_free_that_is_ordered_after_the_launch_is_not(kt, order):
    kt.record(f"free-after-launch {order}")
    assert kt.json("why", "run")["freed"] == []


@pytest.mark.parametrize("launch, other", [(1, 2), (2, 1)])
def test_capturing_either_of_two_unordered_launches_may_hide_a_race(kt, launch, other):
    assert HIDDEN in kt.record(f"launch-twice {UNORDERED}", "--launch", launch).stderr
    assert overlaps(kt) == [("streams", launch, other)]
    assert HIDDEN in kt("why", "run").stdout and kt.json("why", "run")["race_hidden"]
    assert HIDDEN in kt("show", "run").stdout and len(kt.json("show", "run")["notes"]) == 1


@pytest.mark.standin_only
@pytest.mark.parametrize("order", ORDERED)
def test_watching_ordered_launches_hides_nothing(kt, order):
    assert HIDDEN not in kt.record(f"launch-twice {order}", "--digest").stderr
    assert not kt.json("why", "run")["race_hidden"]


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "how, launches",
    [
        pytest.param(0, [], id="clears new memory"),
        pytest.param(1, [], id="uploads to new memory"),
        pytest.param(2, [2], id="clears new memory for the launch"),
        pytest.param(3, [2], id="uploads for the launch"),
        pytest.param(4, [], id="the launch waits for it"),
        pytest.param(5, [1, 2], id="clears old memory"),
        pytest.param(6, [1, 2], id="copies old memory to new"),
        pytest.param(7, [1, 2], id="clears memory from a pool"),
    ],
)
def test_filling_new_memory_can_race_only_with_a_launch_that_points_there(kt, how, launches):
    stderr = kt.record(f"transfer-between-launches {how}", "--all").stderr
    assert (HIDDEN in stderr) == bool(launches)
    assert overlaps(kt) == [("streams", launch, 0) for launch in launches]


@pytest.mark.standin_only
@pytest.mark.parametrize("how, notes", [(0, 0), (2, 1)])
def test_watching_judges_a_fill_of_new_memory_in_the_same_way(kt, how, notes):
    assert kt.record(f"transfer-between-launches {how}", "--digest").stderr.count(HIDDEN) == notes


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--launch", "1"], [("programmatic", 1, 2)]),
        (["--launch", "2"], [("programmatic", 2, 1)]),
        (["--launch", "3"], []),
        (["--digest"], [("programmatic", 1, 2)]),
        ([], []),
    ],
)
def test_a_dependent_launch_loses_its_overlap(kt, flags, expected):
    assert kt.record("dependent-launch", *flags).stderr.count(HIDDEN) == len(expected)
    assert overlaps(kt) == expected


@pytest.mark.parametrize("branch, expected", [(1, [("branches", 2, 0)]), (0, [])])
def test_a_stepped_graph_loses_the_overlap_of_its_branches(kt, branch, expected):
    kt.record(f"graph-life {branch}", "--launch", "2")
    assert overlaps(kt) == expected


@pytest.mark.gpu
class TestOnGpu:
    def test_the_launch_whose_memory_was_freed_is_the_likeliest(self, kt):
        kt.allow_warnings(NO_GPU_TIMES)
        kt.record("races: freed", status=1)
        report, text = kt.json("why", "run", status=1), kt("why", "run", status=1).stdout
        assert (report["cause"], report["certainty"]) == ("fault", "suspected"), text
        assert (report["launch"]["kernel"], report["next"]) == ("copy_late", None), text
        assert [(f["id"], f["when"]) for f in report["freed"]] == [(2, "during")], text
        assert "--on-fault would hide this bug" in text

    @pytest.mark.parametrize("flags", [["--digest"], ["-k", "use_bounds", "-n", "5"]])
    @pytest.mark.parametrize("app", ["dependent", "dependent-graph"])
    def test_curing_a_dependent_launch_is_noted(self, kt, app, flags):
        assert HIDDEN in kt.record(f"races: {app}", *flags).stderr
        assert {kind for kind, _, _ in overlaps(kt)} == {"programmatic"}
        assert HIDDEN in kt("why", "run").stdout
        assert flags == ["--digest"] or HIDDEN in kt("show", "run").stdout

    def test_updates_that_fail_harmlessly_do_not_hide_the_call_that_matters(self, kt):
        kt.record("races: graph-cache", status=1)
        updates = [row["status"] for row in events(kt, "graph_update")]
        assert (updates.count(0), updates.count(910)) == (16, 3)
        counts = {
            "begin_capture": 21,
            "end_capture": 20,
            "graph_instantiate": 4,
            "graph_destroy": 23,
        }
        assert {kind: len(events(kt, kind)) for kind in counts} == counts
        failure = kt.json("why", "run")["processes"][0]["failure"]
        assert failure["error"] == "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"
