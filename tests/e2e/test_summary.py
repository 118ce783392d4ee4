"""The arithmetic of `summary`, on traces with chosen times."""

import math
import random

import h5py
import pytest
import synthetic
import xxhash
from harness import TESTS
from known_warnings import NO_GPU_TIMES, RECORDING_STOPPED, ROWS_DROPPED
from timelines import Timeline

pytestmark = pytest.mark.standin_only


def summarise(kt, timeline, **attributes):
    timeline.write(kt.folder / "run/p-1", **attributes)
    return kt.json("summary", "run")


def costs(summary):
    return [(a["kind"], a["count"], pytest.approx(a["cost_ms"])) for a in summary["advice"]]


def frames(count=10, period=1000):
    timeline = Timeline()
    return timeline, range(1000, 1000 + count * period, period)


def test_time_by_kernel(kt):
    kt.allow_warnings(ROWS_DROPPED, NO_GPU_TIMES)
    timeline = Timeline()
    for i in range(1, 201):
        timeline.launch("_Z1aPf", (i * 10, i * 10 + 1), (i * 10 + 2, i * 10 + 2 + i * 0.005))
    timeline.launch("b", (3000, 3001), (3002, 3303.5))
    timeline.launch("b", (3002, 3003))
    timeline.launch("untimed", (3004, 3005))
    summary = summarise(kt, timeline, dropped=4, untimed=2)
    assert [summary[key] for key in ("launches", "dropped", "untimed")] == [203, 4, 2]
    b, a, untimed = summary["kernels"]
    assert a == {
        **{"kernel": "a", "label": "a", "name": "a(float*)", "mangled": "_Z1aPf", "count": 200},
        **{"total_ms": 0.1005, "median_us": 0.5, "p99_us": 0.99, "share": 0.25},
    }
    assert (b["count"], b["share"], b["median_us"]) == (2, 0.75, pytest.approx(301.5, rel=1e-3))
    assert [untimed[key] for key in ("total_ms", "median_us", "p99_us", "share")] == [None] * 4
    assert "  25.0%    100 us       200   0.50 us   0.99 us  a\n" in kt("summary", "run").stdout


def test_kernels_that_share_a_label_are_told_apart(kt):
    names = [f"_ZN3lib18elementwise_kernelILi{width}E10MulFunctorIfEEEvT0_" for width in (4, 8)]
    timeline = Timeline()
    for i, name in enumerate([*names, "_ZN3img4blurIfLi1EEEvPKT_PS1_i", "x" * 70]):
        timeline.launch(name, (i * 10 + 1, i * 10 + 2), (i * 10 + 3, i * 10 + 9 - i))
    labels = [kernel["label"] for kernel in summarise(kt, timeline)["kernels"]]
    assert labels == ["mul<f32>", "mul<f32>", "blur<f32,1>", "x" * 70]
    text = kt("summary", "run").stdout
    assert all(f"mul<f32>  elementwise_kernel<{width}, ...>\n" in text for width in (4, 8))
    rows = kt("ls", "run").stdout.splitlines()
    assert len({row.index(" us") for row in rows[1:]}) == 1
    for row, count in zip(rows[1:], [2, 2, 1, 1], strict=True):
        assert len(kt.json("ls", "run", "-k", row.split()[1])) == count
    assert "the nearest: mul<f32>" in kt("ls", "run", "-k", "mul").stderr


@pytest.mark.parametrize("seed", range(4))
def test_busy_time_and_percentiles_match_a_plain_count(kt, seed):
    """Work overlaps, and comes out of order, over much more than the second that is kept."""
    dice, timeline, spans, lengths = random.Random(seed), Timeline(), [[], []], []
    for i in range(6000):
        start, device = i * 1000 + dice.randrange(2, 50_000), dice.randrange(2)
        lengths.append(dice.choice([dice.randrange(1, 50), dice.randrange(1, 4000)]))
        spans[device].append((start, start + lengths[-1]))
        timeline.launch("k", (i * 1000, i * 1000 + 1), spans[device][-1], device=device)
    summary = summarise(kt, timeline)
    for use, work in zip(summary["devices"], spans, strict=True):
        busy = reached = 0
        for start, end in sorted(work):
            busy, reached = busy + max(0, end - max(start, reached)), max(reached, end)
        assert (use["busy_ms"], use["span_ms"]) == (busy / 1000, (reached - min(work)[0]) / 1000)
    for key, share in (("median_us", 0.5), ("p99_us", 0.99)):
        wanted = sorted(lengths)[math.ceil(share * len(lengths)) - 1]
        assert summary["kernels"][0][key] == pytest.approx(wanted, rel=1e-3)


def test_copies_by_direction(kt):
    timeline = Timeline()
    timeline.event("cuMemcpy", "copy", (0, 1), (10, 110), "device", "pinned", bytes=5_000_000)
    for _ in range(2):  # a batch with one record of times
        timeline.event("cuMemcpy", "copy", (2, 3), (200, 300), "pageable", "device", bytes=500_000)
    timeline.event("cuMemcpy", "copy", (4, 5), bytes=7)
    timeline.event("cuMemcpy", "copy", (6, 7), bytes=9, status=1)
    timeline.event("cuMemsetD8", "memset", (8, 9), (400, 401), "device", bytes=2000)
    assert [tuple(row.values()) for row in summarise(kt, timeline)["copies"]] == [
        ("pinned host to device", 1, 5_000_000, 0.1, 50),
        ("device to pageable host", 2, 1_000_000, 0.1, 10),
        ("unknown direction", 1, 7, None, None),
        ("memset", 1, 2000, 0.001, 2),
    ]


def test_peak_memory_and_leaks(kt):
    timeline = Timeline()
    for time, (kind, memory, address, size, more) in enumerate(
        [
            ("alloc", "vmm", 0x1000, 0x1000, {}),
            ("alloc", "vmm", 0x2000, 0x1000, {}),
            ("alloc", "device", 0x9000, 100, {}),
            ("alloc", "device", 0, 1 << 40, {"status": 2}),
            ("alloc", "ipc", 0xA000, 1 << 30, {}),
            ("free", "vmm", 0x1000, 0x2000, {}),
            ("alloc", "device", 0x9000, 300, {}),  # after a reset
            ("alloc", "pinned", 0xB000, 50, {}),
            ("alloc", "pool", 0xC000, 70, {"device": 1}),
        ]
    ):
        timeline.event(
            "cuMem", kind, (time, time + 1), to=memory, address=address, bytes=size, **more
        )
    summary = summarise(kt, timeline)
    assert [use["peak_bytes"] for use in summary["devices"]] == [0x2000 + 100, 70]
    assert summary["peak_pinned_bytes"] == 50
    assert [(leak["memory"], leak["bytes"]) for leak in summary["leaks"]] == [
        ("device", 300),
        ("pool", 70),
        ("pinned", 50),
    ]


@pytest.mark.parametrize(
    ("kernel", "period", "cost"),
    [
        (700, 1000, 10 * 5 + 9 * 295),  # idle at the end of each wait, and until the next kernel
        (200, 1000, 10 * 5 + 9 * 200),  # without the wait, the host would gain only that much
        (200, 10_000, 10 * 5 + 9 * 200),
    ],
)
def test_a_wait_costs_the_idle_time_that_it_causes(kt, kernel, period, cost):
    timeline, starts = frames(period=period)
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + kernel))
        timeline.event("cuCtxSynchronize_v2", "sync", (t, t + kernel + 5))
    summary = summarise(kt, timeline)
    assert costs(summary) == [("device-sync", 10, cost / 1000)]
    assert summary["advice"][0]["host_ms"] == (kernel + 5) / 100


def test_the_gaps_inside_a_queue_are_not_the_fault_of_the_wait_behind_it(kt):
    timeline, starts = frames()
    for t in starts:
        for i in range(70):
            timeline.launch("k", (t - 5, t), (t + 10 * i + 5, t + 10 * i + 10))
        timeline.event("cuCtxSynchronize", "sync", (t, t + 700))
    assert costs(summarise(kt, timeline)) == [("device-sync", 10, 9 * 0.305)]


def test_costs_hold_over_a_run_much_longer_than_what_is_kept(kt):
    timeline, starts = frames(count=5000)
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + 700))
        timeline.event("cuCtxSynchronize", "sync", (t, t + 700))
    assert costs(summarise(kt, timeline)) == [("device-sync", 5000, 4999 * 0.3)]


@pytest.mark.parametrize(
    ("count", "period", "kernel", "function"),
    [
        (7, 2000, 1000, "cuCtxSynchronize"),  # too few
        (10, 200, 100, "cuCtxSynchronize"),  # under a millisecond
        (10, 100_000, 99_500, "cuCtxSynchronize"),  # under 1% of the loop
        (10, 2000, 1000, "cuStreamSynchronize"),
    ],
)
def test_what_costs_little_gets_no_advice(kt, count, period, kernel, function):
    timeline, starts = frames(count, period)
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + kernel))
        timeline.event(function, "sync", (t, t + kernel))
    assert summarise(kt, timeline)["advice"] == []
    assert "\nno advice" in kt("summary", "run").stdout


def test_idle_time_is_charged_once_and_advice_is_ranked(kt):
    timeline, starts = frames()
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + 400))
        timeline.event("cuCtxSynchronize", "sync", (t, t + 400))
        for kind, call in (("alloc", (t + 500, t + 800)), ("free", (t + 800, t + 950))):
            timeline.event("cuMemAlloc", kind, call, to="device", address=0x1000, bytes=1000)
    summary = summarise(kt, timeline)
    assert costs(summary) == [("alloc-churn", 10, 4.5), ("device-sync", 10, 9 * 0.15)]
    assert [advice["pool_bytes"] for advice in summary["advice"]] == [1024, None]


@pytest.mark.parametrize(
    ("function", "to", "kernel_end", "returns", "found"),
    [
        ("cuMemcpyDtoH_v2", "pinned", 500, 510, True),
        ("cuMemcpyDtoHAsync_v2", "pageable", 500, 510, True),
        ("cuMemsetD8_v2", "device", 500, 510, True),
        ("cuMemcpyDtoHAsync_v2", "pinned", 500, 510, False),  # only a full queue holds this one
        ("cuMemcpyDtoH_v2", "pageable", 10, 510, False),  # slow, but it waited for nothing
        ("cuMemcpyDtoHAsync_v2", "pageable", 500, 100, False),  # back before its turn came
    ],
)
def test_a_copy_blocks_if_it_waited_for_other_work(kt, function, to, kernel_end, returns, found):
    timeline, starts = frames()
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + kernel_end))
        kind = "memset" if "set" in function else "copy"
        gpu = (t + kernel_end, t + 510)
        timeline.event(function, kind, (t, t + returns), gpu, to, "device", bytes=4)
    assert costs(summarise(kt, timeline)) == [("blocking-copy", 10, 9 * 0.49)] * found


@pytest.mark.parametrize(
    ("settings", "kernels", "count"),
    [
        ({"a": 1, "b": 2}, "ab", 9),
        ({"a": 1}, "ab", 9),
        ({"a": 1, "b": 2}, "a", 0),
        ({"a": 1, None: 1}, "ab", 0),
        ({"a": 1, None: 2}, "ab", 9),
    ],
)
def test_a_change_of_configuration_costs_the_gap_before_its_kernel(kt, settings, kernels, count):
    timeline, starts = frames()
    for name, value in settings.items():
        of = {"address": 1, "source": xxhash.xxh3_64_intdigest(name)} if name else {}
        timeline.event("cuSetCacheConfig", "config", (1, 1), value=value, **of)
    for i, t in enumerate(starts):
        timeline.launch(kernels[i % len(kernels)], (2 + i, 3 + i), (t, t + 800))
    assert costs(summarise(kt, timeline)) == [("config-sync", 9, 9 * 0.2)] * (count > 0)


def test_threads_that_wait_together_share_the_cost(kt):
    timeline, starts = frames()
    for t in starts:
        timeline.launch("k", (t - 5, t), (t, t + 700))
        for thread in (1, 2):
            timeline.event("cuCtxSynchronize", "sync", (t, t + 700 + 5 * thread), thread=thread)
    assert costs(summarise(kt, timeline)) == [("device-sync", 20, 9 * 0.3 + 0.01)]


def test_processes_share_kernels_and_keep_their_own_advice(kt):
    for name, function in (("h-rank0", "cuStreamSynchronize"), ("h-rank1", "cuCtxSynchronize")):
        timeline, starts = frames()
        for t in starts:
            timeline.launch("k\x1b[2J", (t - 5, t), (t, t + 500))
            timeline.event(function, "sync", (t, t + 500))
        timeline.write(kt.folder / "run" / name)
    summary, text = kt.json("summary", "run"), kt("summary", "run").stdout
    assert [kernel["count"] for kernel in summary["kernels"]] == [20]
    assert [advice["process"] for advice in summary["advice"]] == ["h-rank1"]
    assert "h-rank0, GPU 0: busy 5.00 ms (53%), idle 4.50 ms" in text
    assert "an unknown place, on h-rank1" in text and "\x1b" not in text


def test_long_lists_are_cut_unless_all_is_asked_for(kt):
    synthetic.write_run(kt.folder / "run", 4000)
    assert "and 45 more; --all lists them" in kt("summary", "run").stdout
    assert kt("summary", "run", "--all").stdout.count("<") == 60


def test_a_trace_with_no_times_says_what_it_cannot_tell(kt):
    kt.record("steps", "--no-timing")
    summary = kt.json("summary", "run")
    assert not summary["timing"] and "no GPU times" in summary["notes"][0]
    assert summary["launches"] == 15 and summary["devices"][0]["busy_ms"] is None


def test_runs_of_the_first_format_are_summarised(kt):
    kt.allow_warnings(RECORDING_STOPPED)
    summary = kt.json("summary", TESTS / "fixtures/v1/finished")
    assert [(k["kernel"], k["count"]) for k in summary["kernels"]] == [("append", 9), ("paired", 3)]
    assert any(note.startswith("Captures paused") for note in summary["notes"])
    assert kt.json("summary", TESTS / "fixtures/v1/killed")["leaks"] == []


def test_damage_deep_in_a_table_is_named_and_no_figures_are_given(kt):
    synthetic.write_run(kt.folder / "run", 20_000)
    (path,) = kt.folder.glob("run/*/trace.h5")
    with h5py.File(path) as file:
        chunk = file["launches"].id.get_chunk_info(3)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset + chunk.size // 2)
        file.write(b"\xff\x00\xff")
    result = kt("summary", "run", status=2)
    assert "damaged" in result.stderr and "'launches'" in result.stderr and not result.stdout
