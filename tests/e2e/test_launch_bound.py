"""When `summary` calls a loop launch-bound, on traces with chosen times and on a real one."""

import pytest
from harness import TESTS
from timelines import Timeline

pytestmark = pytest.mark.standin_only


def loop(timeline, count=1000, period=20, kernel=2, start=100, delay=5, **more):
    """Each call takes 4 us, and its kernel starts `delay` us after the call did."""
    for t in range(start, start + count * period, period):
        timeline.launch("k", (t, t + 4), (t + delay, t + delay + kernel), **more)
    return timeline


def advice(kt, timeline):
    timeline.write(kt.folder / "run/p-1")
    return kt.json("summary", "run")["advice"]


def test_the_cost_is_the_idle_time_before_each_call_returns(kt):
    (found,) = advice(kt, loop(Timeline(), device=1))
    assert (found["kind"], found["count"], found["host_ms"]) == ("launch-bound", 1000, 4)
    assert (found["cost_ms"], found["site"], found["call"]) == (999 * 17 / 1000, None, None)
    assert found["finding"] == (
        "GPU 1 waits for the next launch 85% of the time, in loops of 1000 launches in all. "
        "One is made every 20.0 us, and its kernel takes 2.0 us, on average."
    )
    text = kt("summary", "run").stdout
    assert "1. launch-bound costs 17.0 ms, 17.0 us each time\n     GPU 1 waits" in text
    assert "note:" not in text


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"count": 999}, id="short"),
        pytest.param({"kernel": 12}, id="mostly busy"),
        pytest.param({"period": 600}, id="the host has other work"),
        pytest.param({"delay": 50_000}, id="the kernels wait for something else"),
        pytest.param({"graph_node": 1}, id="a graph already"),
    ],
)
def test_other_loops_get_no_advice(kt, shape):
    assert advice(kt, loop(Timeline(), **shape)) == []


def test_a_pause_ends_a_loop_and_only_launch_bound_loops_count(kt):
    timeline = Timeline()
    shapes = [{"count": 600}, {"count": 600}, {"count": 1200}, {"kernel": 19}, {"count": 1300}]
    for number, shape in enumerate(shapes):
        loop(timeline, start=100 + number * 1_000_000, **shape)
    assert [(row["kind"], row["count"]) for row in advice(kt, timeline)] == [("launch-bound", 2500)]


@pytest.mark.parametrize("pause, found", [(21_000, True), (80_000, False)])
def test_steps_add_up_across_pauses_unless_those_are_most_of_the_time(kt, pause, found):
    timeline = Timeline()
    for step in range(3):
        loop(timeline, count=900, start=100 + step * (18_000 + pause))
    paces = ["One is made every 20.0 us" in row["finding"] for row in advice(kt, timeline)]
    assert paces == [True] * found


@pytest.mark.parametrize(
    "function, kinds", [("cuStreamSynchronize", []), ("cuCtxSynchronize", ["device-sync"])]
)
def test_the_idle_time_after_a_wait_is_not_the_loops(kt, function, kinds):
    timeline = Timeline()
    for t in range(100, 40_000, 20):
        loop(timeline, count=1, start=t)
        timeline.event(function, "sync", (t + 4, t + 9))
    assert [row["kind"] for row in advice(kt, timeline)] == kinds


@pytest.mark.parametrize("kernel, kinds", [(2, ["launch-bound", "stream-sync"]), (19, [])])
def test_a_wait_that_costs_little_is_named_only_beside_a_launch_bound_loop(kt, kernel, kinds):
    timeline = Timeline()
    for t in range(100, 40_000, 4000):
        loop(timeline, count=200, start=t, kernel=kernel)
        timeline.event("cuStreamSynchronize", "sync", (t + 3984, t + 3985 + kernel), stack=1)
    assert [row["kind"] for row in advice(kt, timeline)] == kinds


def test_the_waits_of_loading_a_model_and_those_outside_the_loop_are_not_named(kt):
    timeline = Timeline()
    for t in range(100, 20_000, 100):
        copy = ("cuMemcpyHtoDAsync_v2", "copy", (t, t + 5), (t + 5, t + 50), "device", "pinned")
        timeline.event(*copy, bytes=1 << 20)
        timeline.event("cuStreamSynchronize", "sync", (t + 5, t + 60), stack=1)
    loop(timeline, start=100_000)
    for t in range(200_000, 200_100, 10):
        timeline.event("cuStreamSynchronize", "sync", (t, t + 1), stack=2)
    loop(timeline, start=500_000)
    assert [row["kind"] for row in advice(kt, timeline)] == ["launch-bound"]


def test_launches_that_watching_held_up_are_not_the_applications_pace(kt):
    kt.record("many 1100", "--digest", env={"STANDIN_KERNEL_NS": 1000})
    assert kt.json("summary", "run")["advice"] == []


def test_a_real_decode_loop_is_launch_bound_and_its_reads_are_named(kt):
    """The fixture is the first 13 tokens of transformers' generate(), on an H100 that other
    processes were using. Its argument bytes are zeroed. cuDNN plans again in every step."""
    run = TESTS / "fixtures/v2/generate"
    summary = kt.json("summary", run)
    first, *waits = summary["advice"]
    assert (first["kind"], first["count"]) == ("launch-bound", 2899)
    assert "The host pauses 12 times" in first["finding"] and "_sdpa_" in first["finding"]
    assert {(row["kind"], row["site"]["line"]) for row in waits} == {("stream-sync", 7)}
    assert all("transformers/" in row["site"]["through"] for row in waits)
    assert all(".item()" in row["remedy"] and row["count"] >= 13 for row in waits)
    assert (summary["leaks"], summary["notes"]) == ([], [])
    text = kt("summary", run).stdout
    assert "of the idle time is warm-up" in text
    assert "mul<bf16>  elementwise_kernel\n" in text
    assert " 5 B" not in text and "PyTorch kept 5 B" in kt("summary", run, "--all").stdout


def shared(timeline, count=2000, period=20, kernel=2):
    """Another process has the GPU for the first 2.3 ms of every 2.5 ms."""
    free = 0
    for t in range(100, 100 + count * period, period):
        start = max(t + 5, free)
        start += max(0, 2300 - start % 2500)
        timeline.launch("k", (t, t + 4), (start, start + kernel))
        free = start + kernel
    return timeline


@pytest.mark.parametrize("kernel, kinds", [(1, ["launch-bound"]), (19, [])])
def test_the_turns_of_other_processes_neither_hide_nor_make_a_launch_bound_loop(kt, kernel, kinds):
    assert [row["kind"] for row in advice(kt, shared(Timeline(), kernel=kernel))] == kinds


def test_launches_that_wait_for_another_stream_are_not_held_up_by_the_host(kt):
    timeline = Timeline()
    for t in range(100, 40_000, 4000):
        timeline.event("cuStreamWaitEvent", "wait", (t - 2, t - 1))
        for i in range(200):
            start = t + 4000 + 2 * i
            timeline.launch("k", (t + 19 * i, t + 19 * i + 4), (start, start + 2))
    assert advice(kt, timeline) == []


def steps(pause, count=20, launches=200, before_pause=None, **first):
    timeline = Timeline()
    for t in range(100, count * (20 * launches + pause), 20 * launches + pause):
        loop(timeline, count=launches - 1, start=t)
        end = t + 20 * (launches - 1)
        if before_pause:
            timeline.event(before_pause, "sync", (end, end + 1))
        timeline.launch(
            "planned", (end + pause, end + pause + 4), (end + pause + 5, end + pause + 7), **first
        )
    return timeline


@pytest.mark.parametrize("pause, count", [(40_000, 20), (120_000, 13)])
def test_pauses_that_recur_before_one_kernel_are_named_and_left_out(kt, pause, count):
    (found,) = advice(kt, steps(pause))
    assert found["kind"] == "launch-bound" and "One is made every 19.9 us" in found["finding"]
    assert f"The host pauses {count} times, for {pause // 1000}.0 ms" in found["finding"]
    assert "launches planned (as in launch 4000)" in found["finding"]


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param({"before_pause": "cuStreamSynchronize"}, id="frames with a rest between"),
        pytest.param({"count": 100, "launches": 15}, id="a few launches amid the host's work"),
    ],
)
def test_other_pauses_count_against_a_loop(kt, shape):
    assert advice(kt, steps(40_000, **shape)) == []


def test_the_time_before_a_kernels_first_launch_is_warm_up(kt):
    (found,) = advice(kt, steps(80_000, count=3, launches=400, nth=1))
    assert found["kind"] == "launch-bound" and "pauses" not in found["finding"]
    (device,) = kt.json("summary", "run")["devices"]
    assert device["warm_up_ms"] == pytest.approx(3 * 80.017)
    assert "240 ms of the idle time is warm-up" in kt("summary", "run").stdout


@pytest.mark.parametrize("keeps, kinds", [(True, []), (False, ["stream-sync"])])
def test_a_load_that_converts_each_tensor_is_told_from_a_loop_by_its_memory(kt, keeps, kinds):
    timeline = Timeline()
    for t in range(100, 120_000, 100):
        if keeps or t == 100:
            allocation = ("cuMemAlloc_v2", "alloc", (t - 2, t - 1), (None, None), "device")
            timeline.event(*allocation, address=t << 20, bytes=1 << 19)
        copy = ("cuMemcpyHtoDAsync_v2", "copy", (t, t + 5), (t + 5, t + 50), "device", "pinned")
        timeline.event(*copy, bytes=1 << 20)
        timeline.event("cuStreamSynchronize", "sync", (t + 5, t + 60), stack=1)
        loop(timeline, count=1, start=t + 70)
    assert [row["kind"] for row in advice(kt, timeline)] == kinds
