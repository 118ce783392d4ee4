"""The timeline for Perfetto, and the NVTX ranges in it."""

import json
from collections import defaultdict

import h5py
import pytest
from harness import TESTS
from known_warnings import KEEP_DROPPED, ROWS_DROPPED
from timelines import Timeline


def export(kt, run="run"):
    """Events by phase, each with its `track` and `process`; checks what Perfetto insists on."""
    kt("export", run, "--format", "Perfetto", "-o", "timeline.json")
    events = json.loads((kt.folder / "timeline.json").read_text())["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["ph"] == "M"}
    tids = [tid for _, tid in names if tid] + [pid for pid, tid in names if not tid]
    assert len(tids) == len(set(tids))
    phases, ends = defaultdict(list), defaultdict(float)
    for event in sorted(events, key=lambda e: e["ts"]):
        event |= {"track": names[event["pid"], event["tid"]], "process": names[event["pid"], 0]}
        phases[event["ph"]].append(event)
        if event["ph"] in "BE":
            phases["B and E"].append(event)
        if event["ph"] == "X":
            assert event["ts"] >= ends[event["tid"]] - 1e-6 >= -1e-6, event
            ends[event["tid"]] = event["ts"] + event["dur"]
    starts = {(e["tid"], e["ts"]): e for e in phases["X"] + phases["B"]}
    sources = {e["id"]: starts[e["tid"], e["ts"]] for e in phases["s"]}
    phases["arrows"] = [(sources.pop(e["id"]), starts[e["tid"], e["ts"]]) for e in phases["f"]]
    assert not sources
    return phases


def ranges(phases):
    """(track, depth, name) of each pushed range that ends."""
    stacks, found = defaultdict(list), []
    for event in phases["B and E"]:
        stack = stacks[event["track"]]
        if event["ph"] == "B":
            stack.append(event["name"])
        else:
            found.append((event["track"].split(", ")[1], len(stack), stack.pop()))
    return found


def test_every_kernel_has_an_arrow_from_its_call(kt):
    kt.record("steps", "-k", "scale", "-n", "2")
    phases = export(kt)
    kernels = [(call, work) for call, work in phases["arrows"] if work["cat"] == "kernel"]
    rows = kt.json("ls", "run")
    assert [(w["args"]["id"], w["name"], w["args"].get("capture")) for _, w in kernels] == [
        (row["id"], row["kernel"], row["capture"]) for row in rows
    ]
    assert all(call["name"].startswith("cuLaunch") for call, _ in kernels)
    assert all(work["track"].startswith("GPU 0, stream ") for _, work in kernels)
    memory = [e["args"]["bytes"] for e in phases["C"] if e["name"] == "GPU 0 memory"]
    assert max(memory) == kt.json("summary", "run")["devices"][0]["peak_bytes"] > 0


def test_nvtx_ranges_nest_and_keep_their_domains(kt):
    kt.record("ranges")
    phases = export(kt)
    assert ranges(phases) == [("NVTX", 3, "inner"), ("NVTX", 2, "the step"), ("NVTX", 1, "outer")]
    started = [(e["track"], e["name"]) for e in phases["X"] if e["cat"] == "nvtx"]
    assert started == [("process, NVTX library", "the step")]
    assert [(e["name"], e["track"].split(", ")[1]) for e in phases["i"]] == [("wide é", "NVTX")]


@pytest.mark.standin_only
class TestWithoutGpu:
    def test_a_range_may_begin_before_cuda_does(self, kt):
        kt.record("habits-standin: device-sync bad")
        phases = export(kt)
        assert ranges(phases) == [("NVTX", 2, "frame")] * 100 + [("NVTX", 1, "before CUDA")]
        assert phases["B"][0]["ts"] == 0
        assert "habits.cu:" in next(e for e in phases["X"] if "Sync" in e["name"])["args"]["site"]

    def test_another_tools_hold_on_nvtx_is_left_alone(self, kt):
        kt.record("ranges", env={"NVTX_INJECTION64_PATH": "libother.so"})
        assert ranges(export(kt)) == []

    def test_no_marks_leaves_them_out_and_ranges_still_select(self, kt):
        kt.record("ranges", "--no-marks", "--nvtx", "the step")
        assert ranges(export(kt)) == [] and len(kt.captures()) == 1

    def test_marks_that_push_out_every_launch_leave_a_true_note(self, kt):
        kt.allow_warnings(KEEP_DROPPED)
        kt.record("marks-at-the-end 30000", "--keep", "1M")
        assert kt.process()["notes"][0].endswith("up to launch 100")

    def test_marks_from_a_signal_handler_cost_no_launch(self, kt):
        kt.allow_warnings(ROWS_DROPPED)
        kt.record("marking-handler 100000")
        assert kt.json("summary", "run")["launches"] == 100000

    def test_a_child_may_mark_before_ktrace_knows_of_it(self, kt):
        assert "the child's status: 0" in kt.record("marking-child").stdout
        assert [event["name"] for event in export(kt)["i"]] == ["parent"]

    def test_keep_bounds_ranges_too(self, kt):
        kt.allow_warnings(KEEP_DROPPED)
        kt.record("many-ranges 40000", "--keep", "1MiB")
        with h5py.File(next(kt.folder.glob("run/*/trace.h5"))) as trace:
            assert 1000 < len(trace["marks"]) < 6000
            assert trace["marks"][-2]["text"] == b"step 39999"
        assert len(ranges(export(kt))) > 500

    def test_ranks_share_one_clock_and_overlapping_work_gets_a_lane(self, kt):
        for rank in range(2):
            timeline = Timeline()
            timeline.launch('"<b>\\', (10 + rank, 12 + rank), (20, 40), correlation=9)
            timeline.launch("next", (10 + rank, 12 + rank), (30, 50), correlation=9)
            timeline.event("cuCtxSynchronize", "sync", (60, None))
            timeline.mark("pop", 1)
            timeline.mark("start", 5, "never ends", range=1)
            timeline.write(kt.folder / f"run/h-rank{rank}")
        phases = export(kt)
        assert [(c["process"], c["ts"], w["track"], w["name"]) for c, w in phases["arrows"]] == [
            ("h-rank0: app", 10, "GPU 0, stream 7", '"<b>\\'),
            ("h-rank1: app", 11, "GPU 0, stream 7", '"<b>\\'),
            ("h-rank0: app", 10, "GPU 0, stream 7 (2)", "next"),
            ("h-rank1: app", 11, "GPU 0, stream 7 (2)", "next"),
        ]
        assert [e["dur"] for e in phases["X"] if e["cat"] == "nvtx"] == [55, 55]
        assert [e["name"] for e in phases["B"]] == ["cuCtxSynchronize"] * 2 and not phases["E"]

    def test_graphs_from_a_real_gpu(self, kt):
        arrows = export(kt, TESTS / "fixtures/v1/finished")["arrows"]
        calls = [call["name"] for call, work in arrows if work["cat"] == "kernel"]
        assert len(calls) == 12 and "cuGraphLaunch" in calls

    def test_a_capture_is_refused(self, kt):
        capture = TESTS / "fixtures/v1/textures.h5"
        assert "not a trace" in kt.refusal("export", capture, "--format", "perfetto", "-o", "x")
        assert not (kt.folder / "x").exists()
