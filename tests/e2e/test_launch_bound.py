"""When `summary` calls a loop launch-bound, on traces with chosen times."""

import pytest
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
