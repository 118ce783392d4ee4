"""Graphs built with the driver API: tracing them, running them node by node, and watching them.

Most kernels of tests/apps/graph_scenarios.c append a digit to a number, so the application's output
tells what ran and in which order."""

import pytest
from graph_runs import captured_ids, first_word, warned
from known_warnings import NO_GPU_TIMES

standin_only = pytest.mark.standin_only
CLUSTER = 4  # CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
REFUSED = "launch 1 (append) was not captured: "
NO_CAPTURE = "nothing was captured: the warnings above say why"
UPDATED = ["1234", "9234", "9784", "978", "345", "3451"]


def digits(process):
    """The digit that each launch appended, grouped by the call that launched it."""
    groups = {}
    for launch in process["launches"]:
        groups.setdefault(launch["correlation"], []).append(str(launch["arguments"][1]["value"]))
    return ["".join(group) for group in groups.values()]


def node_events(process):
    return [event for event in process["events"] if event["graph_node"]]


@pytest.mark.parametrize("flags", [[], ["--launch", "6"]])
def test_nodes_are_rows_with_their_own_times_and_stream_capture_adds_none(kt, flags):
    assert kt.record("graph-captured", *flags).stdout.startswith("235 64 6\n" * 3)
    process = kt.process()
    launches, events = process["launches"], node_events(process)
    assert digits(process) == ["1345"] * 3
    assert [(x["id"], x["nth"]) for x in launches] == [(i, i) for i in range(1, 13)]
    assert [x["graph_node"] for x in launches] == [1, 5, 7, 8] * 3
    assert [x["cluster"][0] for x in launches] == [0, 0, 0, 2] * 3
    for first, left, right, last in zip(*[iter(launches)] * 4):
        assert int(first["gpu_end"]) <= min(int(left["gpu_start"]), int(right["gpu_start"]))
        assert max(int(left["gpu_start"]), int(right["gpu_start"])) < int(last["gpu_start"])
    assert [(e["graph_node"], e["kind"], e["bytes"]) for e in events] == [
        (2, "copy", 4),
        (3, "host_function", 0),
        (4, "copy", 4),
        (6, "memset", 8),
    ] * 3
    assert [e["kind"] for e in process["events"]].count("graph_launch") == 3
    assert "host_function" not in [e["kind"] for e in process["events"] if not e["graph_node"]]
    assert (process["untimed"], process["dropped"]) == (0, 0)
    if not kt.on_gpu:  # a real driver is free to run a small copy or memset as a kernel of its own
        assert process["unmatched"] == 0 and all(e["gpu_end"] for e in events if e["bytes"])


def test_middle_nodes_are_captured_with_their_true_inputs(kt):
    kt.record_harmlessly("graph-captured", "--launch", "6-8")
    left, _, last = captures = kt.captures()
    assert [first_word(c, p) for c in (left, last) for p in ("before", "after")] == [2, 23, 23, 235]
    shown = [kt.json("show", capture) for capture in captures]
    assert [(s["id"], s["graph_node"], s["gaps"]) for s in shown] == [
        (6, 5, []),
        (7, 7, []),
        (8, 8, []),
    ]
    assert {a["id"]: a["value"][:3] for a in shown[2]["launch_attributes"]}[CLUSTER] == [2, 1, 1]
    for capture in captures:
        kt.assert_same(capture)


@pytest.mark.parametrize("flags", [[], ["-n", "all"]])
def test_updates_child_graphs_and_disabled_nodes_are_followed(kt, flags):
    assert kt.record("graph-updated", *flags).stdout.splitlines()[:-1] == UPDATED
    assert digits(kt.process()) == UPDATED
    if flags:
        prefixes = [int(text[: i + 1]) for text in UPDATED for i in range(len(text))]
        assert [first_word(capture, "after") for capture in kt.captures()] == prefixes
        kt.assert_same("run:11")


@pytest.mark.parametrize(
    "scenario, expected",
    [
        ("reversed", ["1234"]),
        ("variants", ["1234", "23", "34", "45", "9234", "78"]),
        ("library", ["12", "32"]),
    ],
)
def test_each_way_to_make_and_change_a_graph_is_followed(kt, scenario, expected):
    assert kt.record(f"graph-{scenario}", "-n", "all").stdout.splitlines()[:-1] == expected
    assert digits(kt.process()) == expected
    captures = kt.captures()
    assert len(captures) == len("".join(expected))
    assert first_word(captures[-1], "after") == int(expected[-1])
    kt.assert_same(captures[-1])


# A capture waits for all earlier work, which would hide a wait that is missing before it. So these
# tests select a graph's first kernel in one run, and its last in another.


@pytest.mark.parametrize("ids", [[2, 9, 16], [7, 14, 21]])
def test_every_kind_of_node_runs_as_it_was_last_set(kt, ids):
    result = kt.record_harmlessly("graph-every-kind", "--launch", ",".join(map(str, ids)))
    assert result.stdout.splitlines()[:-1] == [
        "123: 12356 4 70 48",
        "124: 12467 5 71 58",
        "125: 12578 6 72 68",
        "1 1 1",
    ]
    assert captured_ids(kt) == ids
    process = kt.process()
    assert digits(process) == ["1", "123568", "1", "224678", "1", "325788"]
    sets = [(e["bytes"], int(e["value"], 0)) for e in node_events(process) if e["kind"] == "memset"]
    fixed = [(3, 0x51), (6, 0x62), (6, 0x51), (12, 0x62), (12, 0x51), (24, 0x62)]
    assert sets == [(12, 4), *fixed, (12, 5), *fixed, (12, 6), *fixed]


@pytest.mark.parametrize("id", [2, 6])
def test_branches_keep_their_order_on_several_streams(kt, id):
    assert kt.record("graph-branches", "--launch", id).stdout.startswith("1 123 4 78\n")
    assert captured_ids(kt) == [id]


@pytest.mark.parametrize("id, gap", [(1, None), (2, "outputs"), (3, "overlap")])
def test_branches_that_wait_for_each_other_still_finish(kt, id, gap):
    if gap == "outputs":
        kt.allow_warnings("launch 2 has no outputs: the kernel was still running")
    wait = 2 if kt.on_gpu or not gap else 0.3
    result = kt.record("graph-spinning", "--launch", id, "--wait", wait)
    assert result.stdout.startswith("42\n")
    assert [g["kind"] for g in kt.json("show", "run")["gaps"]] == ([gap] if gap else [])


@pytest.mark.parametrize("id", [3, 5])
def test_launches_of_one_graph_on_two_streams_stay_in_order(kt, id):
    assert kt.record("graph-two-streams", "--launch", id).stdout.startswith("121212\n")
    assert first_word(*kt.captures(), "after") == int("121212"[:id])


@pytest.mark.parametrize("id, before", [(1, 0), (3, 12)])
def test_copies_of_pageable_memory_happen_in_their_turn(kt, id, before):
    assert kt.record_harmlessly("graph-pageable", "--launch", id).stdout.startswith(
        "12 124\n0 wrong\n"
    )
    assert first_word(*kt.captures(), "before") == before
    kt.assert_same()


def test_kill_waits_for_the_last_selected_node(kt):
    assert kt.record("graph-updated", "-k", "append", "-n", "1,3", "--kill").stdout == ""
    assert [first_word(capture, "after") for capture in kt.captures()] == [1, 123]


@pytest.mark.parametrize(
    "scenario, output, reason",
    [
        ("less-shared", "1", "a kernel in its graph needs more shared memory"),
        ("smaller-clusters", "1", "a kernel in its graph needs more shared memory or a larger"),
        ("device-launchable", "12", "kernels can launch or change its graph"),
        ("device-updatable", "1", "kernels can launch or change its graph"),
    ],
)
def test_a_graph_that_would_differ_node_by_node_is_only_traced(kt, scenario, output, reason):
    assert_only_traced(kt, f"graph-{scenario}", output, reason)


def assert_only_traced(kt, app, output, reason, also=(), **options):
    result = warned(kt, [f"{REFUSED}{reason}", NO_CAPTURE, *also], app, "--launch", "1", **options)
    assert result.stdout.splitlines()[0] == output
    rows = kt.json("ls", "run")
    assert rows and all(r["graph_node"] and r["gpu_end"] and not r["capture"] for r in rows)


@standin_only
@pytest.mark.parametrize(
    "scenario, output, reason",
    [
        ("two-contexts", "12", "its graph has kernels of another context"),
        ("semaphore", "1", "its graph has external semaphores"),
    ],
)
def test_a_graph_that_reaches_outside_its_context_is_only_traced(kt, scenario, output, reason):
    assert_only_traced(kt, f"graph-{scenario}", output, reason)


@standin_only
def test_a_driver_that_ignores_the_replaced_graph_runs_nothing_twice(kt):
    reason = "its graph cannot be run node by node in this context, or with this driver"
    assert_only_traced(kt, "graph-reversed", "1234", reason, env={"STANDIN_KEEPS_GRAPH": 1})


@standin_only
def test_a_graph_whose_update_could_not_be_read_is_not_run_from_its_old_nodes(kt):
    reason = "a change to its graph could not be followed"
    stale = "a graph's arguments in the trace may be out of date"
    assert_only_traced(kt, "graph-unreadable-update", "34", reason, also=[stale])


@standin_only
def test_a_graph_that_cannot_be_copied_still_runs_and_is_counted_as_dropped(kt):
    missing = "the kernels of a graph are missing from the trace: its child graphs nest"
    result = warned(kt, [missing], "graph-nested 65")
    kt.allow_warnings("is incomplete: 1 launches and events were dropped")
    process = kt.process()
    assert result.stdout.startswith("12\n") and not process["launches"] and process["dropped"]
    assert kt.record("graph-nested 64", "-n", "2", out="deep").stdout.startswith("12\n")
    assert first_word(*kt.captures("deep"), "before") == 1


@standin_only
def test_a_graph_that_was_only_partly_run_does_not_pass_for_done(kt):
    failure = "a graph launch fails because ktrace could not run it node by node"
    env = {"STANDIN_REFUSE": "cuLaunchHostFunc"}
    result = warned(kt, [failure], "graph-every-kind", "--launch", "2", env=env, status=1)
    assert result.stdout.startswith("CUDA_ERROR_INVALID_VALUE in cuGraphLaunch")


def test_on_fault_captures_the_node_that_faults(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    finding = "launch 13 (crash_if) failed with CUDA_ERROR_ILLEGAL_ADDRESS"
    result = warned(kt, [finding], "graph-fault", "--on-fault", status=1)
    assert result.stdout.startswith("CUDA_ERROR_ILLEGAL_ADDRESS")
    assert captured_ids(kt) == [13] and first_word(*kt.captures(), "before") == 12
    assert kt.replay()["verdict"] == "fault"
    report = kt.json("why", "run", status=1)
    assert (report["certainty"], report["launch"]["graph_node"]) == ("proven", 3)


def test_on_nan_captures_the_node_that_writes_the_first_nan(kt):
    kt.allow_warnings("wrote the first NaN")
    result = kt.record_harmlessly("graph-scale 1", "--on-nan")
    assert "launch 13 (scale) wrote the first NaN: f32 element 0 at argument 0" in result.stderr
    statistics = kt.json("show", "run:13")["buffers"][0]["statistics"]
    assert (statistics["before"]["nans"], statistics["after"]["nans"]) == (0, 32)
    assert captured_ids(kt) == [13]
    kt.assert_same()


@pytest.mark.parametrize("flag", ["--on-fault", "--on-nan"])
def test_watching_a_healthy_graph_changes_nothing_and_finds_nothing(kt, flag):
    kt.allow_warnings("nothing was captured: no (watched )?launch")
    kt.record_harmlessly("graph-scale 0", flag)
    rows = kt.json("ls", "run")
    assert [(row["graph_node"], row["capture"]) for row in rows] == [
        (node, None) for node in range(1, 6)
    ] * 3


def test_diff_names_the_first_node_that_differs(kt):
    for name, how in (("a", 0), ("b", 0), ("c", 2)):
        kt.record(f"graph-scale {how}", "--digest", out=name)
    same, other = kt.json("diff", "a", "b"), kt.json("diff", "a", "c", status=1)
    assert (same["difference"], same["compared"]) == (None, 15)
    assert (other["launch"]["id"], other["launch"]["graph_node"], other["compared"]) == (13, 3, 12)
