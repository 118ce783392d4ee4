"""Graphs: their nodes are launches, and any kernel node can be captured."""

import sys

import h5py
import pytest
from harness import TESTS

pytestmark = pytest.mark.gpu
NOTHING_CAPTURED = "nothing was captured: the warnings above say why"


def digits(process):
    """The digit that each launch appended, grouped by graph launch."""
    groups = {}
    for launch in process["launches"]:
        groups.setdefault(launch["correlation"], []).append(str(launch["arguments"][1]["value"]))
    return ["".join(group) for group in groups.values()]


def number(capture, moment):
    with h5py.File(capture) as file:
        return int(file[f"{moment}/0"][:4].view("u4")[0])


def test_nodes_are_launches_with_times_and_recording_them_is_not(kt):
    kt.record_harmlessly("graphs: recorded")
    process = kt.process()
    launches = process["launches"]
    assert digits(process) == ["1345"] * 3
    assert [x["nth"] for x in launches] == [1, 2, 3, 1, 4, 5, 6, 2, 7, 8, 9, 3]
    assert [x["graph_node"] for x in launches] == [1, 5, 7, 8] * 3
    for first, left, right, last in zip(*[iter(launches)] * 4):
        assert first["gpu_end"] < min(left["gpu_start"], right["gpu_start"])
        assert max(left["gpu_start"], right["gpu_start"]) < last["gpu_start"]
    kinds = [e["kind"] for e in process["events"] if e["graph_node"]]
    assert kinds == ["copy", "host_function", "copy", "memset", "memset"] * 3


def test_middle_nodes_are_captured_with_their_true_inputs(kt):
    assert "warning" not in kt.record_harmlessly("graphs: recorded", "--launch", "6-8").stderr
    left, _, last = captures = kt.captures()
    assert [number(c, m) for c in (left, last) for m in ("before", "after")] == [2, 23, 23, 235]
    for capture in captures:
        kt.assert_same(capture)
    assert all(row["gpu_end"] for row in kt.json("ls", "run"))


@pytest.mark.parametrize("flags", [[], ["-n", "all"]])
def test_updates_child_graphs_and_disabled_nodes_are_followed(kt, flags):
    result = kt.record_harmlessly("graphs: updated", *flags)
    expected = ["1234", "9234", "9784", "978", "345", "3451"]
    assert [line.split()[0] for line in result.stdout.splitlines()] == expected
    assert digits(kt.process()) == expected and "warning" not in result.stderr
    if flags:
        prefixes = [int(text[: i + 1]) for text in expected for i in range(len(text))]
        assert [number(capture, "after") for capture in kt.captures()] == prefixes
        kt.assert_same("run:11")


def test_nodes_are_ordered_by_their_dependencies(kt):
    assert kt.record("graphs: reversed", "-n", "2").stdout.startswith("123 ")
    assert digits(kt.process()) == ["123"] and number(kt.captures()[0], "after") == 12


@pytest.mark.parametrize("kernel", ["append", "await_flag", "set_flag"])
def test_branches_that_wait_for_each_other_still_finish(kt, kernel):
    if kernel != "append":
        kt.allow_warnings("the capture of launch .* has no (inputs|outputs)")
    assert kt.record("graphs: spinning", "-k", kernel, "--wait", "2").stdout.startswith("5 ")
    assert bool(kt.json("show", "run")["gaps"]) == (kernel != "append")


def test_a_graph_with_memory_nodes_is_captured(kt):
    kt.record_harmlessly("graphs: allocating", "-n", "all")
    assert [bool(row["capture"]) for row in kt.json("ls", "run")] == [True, True]
    for target in ("run:1", "run:2"):
        assert kt.json("show", target)["buffers"][0]["memory"] == "graph"
        assert kt.replay(target)["verdict"] == "same"


def test_the_nodes_before_a_loop_are_captured_and_its_body_is_traced(kt):
    kt.allow_warnings("loop_body runs in the body of a conditional graph node")
    result = kt.record_harmlessly("graphs: conditional", "-k", "regex:.", "-n", "all")
    assert "loop_body runs in the body of a conditional graph node" in result.stderr
    rows = [(row["kernel"], row["id"], bool(row["gpu_end"])) for row in kt.json("ls", "run")]
    assert rows == [("append", 1, True), ("append", 2, True)] + [("loop_body", 0, True)] * 3
    assert len(kt.captures()) == 2


def test_a_captured_kernel_still_selects_the_body_of_a_switch(kt):
    result = kt.record_harmlessly("graphs: switching", "-k", "choose_body", "-n", "1,2,4")
    assert [line.split()[0] for line in result.stdout.splitlines()[:5]] == list("12300")
    assert [number(capture, "after") for capture in kt.captures()] == [1, 2, 4]
    assert kt.replay("run:4")["verdict"] == "same"
    assert kt.generated("run:4").startswith("same")


def test_the_first_graph_of_jax_runs_under_a_plain_trace(kt):
    """It faults if CUPTI records peer copies too."""
    command = [sys.executable, TESTS / "healthy/jax_train.py", "deterministic"]
    result = kt.record(command, env={"XLA_PYTHON_CLIENT_MEM_FRACTION": 0.02})
    assert len(result.stdout.splitlines()) == 5
    assert all(row["gpu_end"] for row in kt.json("ls", "run"))


def test_long_chains_get_each_node_its_own_times(kt):
    kt.record("graphs: many 50000")
    with h5py.File(next(kt.folder.glob("run/*/trace.h5"))) as trace:
        starts = trace["launches"]["gpu_start"]
    assert len(starts) == 50000 and (starts[1:] > starts[:-1]).all()


def test_a_graph_that_would_differ_node_by_node_is_left_alone(kt):
    kt.allow_warnings("was not captured: .*more shared memory", NOTHING_CAPTURED)
    assert "more shared memory" in kt.record_harmlessly("graphs: lowered", "-n", "1").stderr


def test_a_graph_that_copies_pageable_memory_is_captured(kt):
    assert kt.record_harmlessly("graphs: pageable", "-n", "1").stdout.startswith("41 ")
    assert number(*kt.captures(), "before") == 4
    kt.assert_same()


def test_kill_waits_for_the_last_selected_node(kt):
    kt.record("graphs: updated", "-k", "append", "-n", "1,3", "--kill")
    assert [number(capture, "after") for capture in kt.captures()] == [1, 123]
