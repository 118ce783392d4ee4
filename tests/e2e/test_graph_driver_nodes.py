"""Graphs with nodes that only the driver can run: memory nodes and conditional nodes."""

import re

import pytest
from graph_runs import captured_ids, first_word, warned
from known_warnings import AFTER_FAULT, FAULT_FOUND, NO_FAULT_FOUND, NO_GPU_TIMES
from recordings import assert_replays_whole

standin_only = pytest.mark.standin_only
DECIDED = "1245\n145\n" * 2
DRIVERS_PART = "it lies in the part of its graph that only the driver can run"


def test_memory_that_outlives_its_graph_is_captured_inside_it_and_after_it(kt):
    assert kt.record("graph-allocating", "-n", "all").stdout.startswith("412\n")
    assert [first_word(capture, "before") for capture in kt.captures()] == [4, 41]
    events = [(e["kind"], e["bytes"]) for e in kt.process()["events"] if e["memory"] == "graph"]
    assert events == [("alloc", 4), ("alloc", 64), ("free", 64)]
    for target in ("run:1", "run:2"):
        assert kt.json("show", target)["buffers"][0]["memory"] == "graph"
        kt.assert_same(target)


def test_memory_that_its_graph_frees_is_copied_set_and_captured(kt):
    result = kt.record_harmlessly("graph-scratch", "--launch", "4")
    assert "\n212, 0 wrong, 0 calls\n" in result.stdout
    assert first_word(*kt.captures(), "before") == 21
    assert all(row["gpu_end"] for row in kt.json("ls", "run"))
    kt.assert_same()


def test_memory_that_one_graph_hands_to_another_is_captured_in_both(kt):
    assert kt.record("graph-handed-over", "-n", "all").stdout.startswith("712\n712\n")
    assert [first_word(capture, "before") for capture in kt.captures()] == [7, 71, 7, 71]


@pytest.mark.parametrize("flags", ["--all", "--every 2", "--on-fault --checkpoint 1min"])
def test_the_graphs_of_several_threads_do_not_take_each_others_memory(kt, flags):
    assert kt.record("graph-scratch-in-threads", *flags.split()).stdout.startswith("0 wrong\n" * 3)


def test_nodes_after_an_event_use_memory_that_the_driver_has_freed(kt):
    assert kt.record("graph-freed-after-event", "-n", "1").stdout.startswith("72\n")
    assert first_word(*kt.captures(), "before") == 7


def test_nodes_before_a_host_function_are_left_to_the_driver(kt):
    kt.allow_warnings(DRIVERS_PART)
    result = kt.record_harmlessly("graph-scratch 1", "--launch", "5,6")
    assert "\n212, 0 wrong, 2 calls\n" in result.stdout and DRIVERS_PART in result.stderr
    assert captured_ids(kt) == [6] and first_word(*kt.captures(), "before") == 212


def test_a_fault_in_a_graphs_own_memory_is_no_use_after_free(kt):
    kt.allow_warnings(NO_GPU_TIMES, FAULT_FOUND)
    kt.record("graph-fault-in-scratch", "--on-fault", status=1)
    report = kt.json("why", "run", status=1)
    assert (report["launch"]["id"], report["certainty"], report["freed"]) == (3, "proven", [])


def test_a_launch_that_the_driver_may_refuse_is_left_to_it(kt):
    kt.allow_warnings("its graph's memory from an earlier launch has not been freed")
    kt.record_harmlessly("graph-handed-over 1", "--launch", "1-2")
    assert captured_ids(kt) == [1]


@pytest.mark.parametrize("scenario", ["allocating", "scratch", "handed-over"])
def test_a_graph_with_memory_nodes_is_recorded(kt, scenario):
    kt.record_harmlessly(f"graph-{scenario}", "--record")
    assert_replays_whole(kt)


@pytest.mark.parametrize("flags", ["--on-fault", "--on-fault --checkpoint 1min", "--on-nan"])
@pytest.mark.parametrize("scenario", ["scratch", "scratch 1", "handed-over", "deciding 1"])
def test_watching_changes_nothing_and_finds_nothing(kt, scenario, flags):
    kt.record_harmlessly(f"graph-{scenario}", *flags.split())
    assert captured_ids(kt) == []


def test_the_nodes_beside_conditional_ones_are_captured(kt):
    assert kt.record("graph-deciding", "--launch", "1,3,6").stdout.startswith(DECIDED)
    assert [first_word(capture, "before") for capture in kt.captures()] == [0, 124, 14]
    kt.assert_same("run:3")


def test_a_kernel_that_sets_a_condition_is_captured_and_still_decides(kt):
    assert kt.record("graph-deciding", "--launch", "2,5").stdout.startswith(DECIDED)
    assert [first_word(capture, "after") for capture in kt.captures()] == [1, 2]
    assert all(row["gpu_end"] for row in kt.json("ls", "run"))
    kt.assert_same("run:5")
    report = kt.replay("run:5", "--with", kt.build / "testing/kernels.cubin")
    assert report["verdict"] == "unchecked" and "conditions" in report["reason"]
    assert "cannot be timed alone" in kt.refusal("replay", "run:5", "--time", status=3)


def test_a_node_between_conditional_ones_is_left_to_the_driver(kt):
    result = warned(
        kt, [f"(append) was not captured: {DRIVERS_PART}"], "graph-deciding 1", "--launch", "1-4"
    )
    assert result.stdout.startswith("12345\n1345\n") and captured_ids(kt) == [1, 2, 4]


def test_a_recording_ends_where_the_driver_takes_over(kt):
    kt.allow_warnings(DRIVERS_PART)
    assert kt.record("graph-deciding", "--record").stdout.startswith(DECIDED)
    assert kt.json("show", "run")["last_launch"] == 1
    assert kt.replay()["verdict"] == "unchecked"


def test_the_body_of_a_conditional_node_has_a_row_with_no_id(kt):
    result = warned(kt, ["plain runs in the body of a"], "graph-conditional", "-k", "regex:.")
    assert result.stdout.startswith("21\n") and captured_ids(kt) == [1]
    rows = [(row["kernel"], row["id"], bool(row["gpu_end"])) for row in kt.json("ls", "run")]
    assert rows == [("append", 1, True), ("plain", 0, True)]


def test_diff_finds_its_launch_among_the_rows_of_bodies(kt):
    for name, how in (("a", 0), ("b", 1)):
        kt.record(f"graph-between-bodies {how}", "--digest", out=name)
    launch = kt.json("diff", "a", "b", status=1)["launch"]
    assert (launch["id"], launch["kernel"]) == (4, "append")


def test_a_checkpoint_finds_its_launch_among_the_rows_of_bodies(kt):
    kt.allow_warnings(NO_GPU_TIMES, "the GPU's work failed with")
    kt.record("graph-between-bodies 2", "--on-fault", "--checkpoint", "1min", status=1)
    assert captured_ids(kt) == [4]


def why_after_conditional(kt, app, *flags):
    kt.allow_warnings(NO_GPU_TIMES, NO_FAULT_FOUND, AFTER_FAULT)
    kt.record(app, *flags, status=1)
    report = kt.json("why", "run", status=1)
    nodes = [(c["graph_node"], c["after_launch"]) for c in report["processes"][0]["conditionals"]]
    return report, nodes, kt("why", "run", status=1).stdout


@pytest.mark.parametrize("flags, lead", [([], "Also"), (["--on-fault"], "failed, so")])
def test_a_fault_in_a_conditional_body_blames_no_other_launch(kt, flags, lead):
    report, nodes, text = why_after_conditional(kt, "graph-conditional 1", *flags)
    assert (report["cause"], report["launch"], nodes) == ("fault", None, [(2, 1)])
    assert f"{lead} suspect the body of conditional node 2" in text and "-k append" not in text


@pytest.mark.parametrize("flags", ["--on-fault", "--on-fault --checkpoint 1min", "--on-nan"])
def test_a_watched_node_behind_a_faulting_body_is_not_blamed(kt, flags):
    kt.allow_warnings("earlier work had already failed", "nothing was captured")
    report, nodes, text = why_after_conditional(kt, "graph-conditional 3", *flags.split())
    assert (report["cause"], report["launch"], nodes) == ("fault", None, [(2, 1)])
    assert "suspect the body of conditional node 2" in text.lower() and captured_ids(kt) == []


def test_a_conditional_node_that_was_waited_for_is_no_suspect(kt):
    report, nodes, text = why_after_conditional(kt, "graph-conditional 2")
    assert (report["launch"]["kernel"], nodes) == ("crash_if", [])
    assert "conditional node" not in text


@standin_only
@pytest.mark.parametrize("count", [2, 11])
def test_every_unfinished_conditional_node_of_a_graph_is_a_suspect(kt, count):
    report, nodes, text = why_after_conditional(kt, f"graph-conditionals {count}")
    assert nodes == [(node, 0) for node in range(1, count + 1)]
    assert report["processes"][0]["unfinished_conditionals"] == count
    named = re.findall(r"the body of conditional node (\d+)", text)
    assert named == [str(node) for node, _ in nodes[:8]]
    assert ("3 more conditional nodes are not known to have finished" in text) == (count == 11)
