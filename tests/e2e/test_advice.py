"""Advice on real programs, each with a habit and without it; call sites; the frame pool."""

import shutil

import pytest
from harness import TESTS

HABITS = TESTS / "apps/habits.cu"
SORT = TESTS.parent / "docs/example/sort_frames.cu"
MIB = 1 << 20

# On a GPU, other tests' work would pass for idle time.
pytestmark = pytest.mark.alone


def program(kt, name):
    return kt.build / "testing" / (name if kt.on_gpu else f"{name}-standin")


def summarise(kt, path, *arguments, flags=(), kernel_ns=400_000, out="run"):
    kt.record([path, *arguments], *flags, out=out, env={"STANDIN_KERNEL_NS": kernel_ns})
    return kt.json("summary", out)


def line_of(path, text):
    (number,) = [i for i, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def assert_site(site, path, text):
    assert site["file"].endswith(f"/{path.relative_to(TESTS.parent)}"), site
    assert site["line"] == line_of(path, text), site


@pytest.mark.parametrize(
    ("habit", "kind", "counts", "remedy"),
    [
        ("alloc-churn", "alloc-churn", [100], "A pool of 4.0 MiB would absorb it"),
        ("pinned-churn", "pinned-churn", [100], "pinned_frame_pool"),
        # A thread that loses its core for a moment finds nothing left to wait for.
        ("blocking-copy", "blocking-copy", range(50, 101), "Use cudaMemcpyAsync"),
        ("pageable", "blocking-copy", range(50, 101), "only with page-locked memory"),
        ("config-sync", "config-sync", [2999], "set one configuration"),
        ("device-sync", "device-sync", [100], "on its event or stream"),
    ],
)
def test_a_habit_gets_advice_and_its_twin_none(kt, habit, kind, counts, remedy):
    habits, pace = program(kt, "habits"), 30_000 if habit == "config-sync" else 400_000

    def advice_on_calls(variant):
        """Whether a loop of short kernels is launch-bound depends on the host's speed."""
        summary = summarise(kt, habits, habit, variant, kernel_ns=pace, out=variant)
        return [advice for advice in summary["advice"] if advice["kind"] != "launch-bound"]

    (advice,) = advice_on_calls("bad")
    assert advice["kind"] == kind and advice["count"] in counts and advice["cost_ms"] >= 1
    assert remedy in advice["remedy"]
    assert_site(advice["site"], HABITS, f"site: {habit}")
    assert advice_on_calls("good") == []


def test_thrust_churns_where_sort_is_called_and_not_with_a_frame_pool(kt):
    (advice,) = summarise(kt, program(kt, "sort_frames"), 50, kernel_ns=40_000)["advice"]
    assert (advice["kind"], advice["count"]) == ("alloc-churn", 50)
    assert (advice["site"]["through"], advice["site"]["function"]) == ("thrust::sort", "draw")
    assert_site(advice["site"], SORT, "thrust::sort(thrust::cuda::par, ")
    assert 4 * MIB < advice["pool_bytes"] < 8 * MIB
    assert "thrust::cuda::par(pool)" in advice["remedy"]
    twin = summarise(kt, program(kt, "sort_frames-pool"), 50, kernel_ns=40_000, out="twin")
    assert (twin["advice"], twin["leaks"]) == ([], [])
    assert twin["devices"][0]["peak_bytes"] == 4 * MIB + advice["pool_bytes"]


def test_the_frame_pool_bumps_overflows_grows_and_frees_all(kt):
    summary = summarise(kt, program(kt, "habits"), "pool")
    assert (summary["leaks"], summary["devices"][0]["peak_bytes"]) == ([], 5120)


def test_buffers_that_live_at_once_are_no_churn_and_those_left_are_leaks(kt):
    summary = summarise(kt, program(kt, "habits"), "leak")
    (leak,) = summary["leaks"]
    assert (leak["memory"], leak["count"], leak["bytes"]) == ("device", 3, 12 * MIB)
    assert_site(leak["site"], HABITS, "site: leak")
    assert (summary["advice"], summary["devices"][0]["peak_bytes"]) == ([], 400 * MIB)


def test_a_wrapper_is_judged_caller_by_caller(kt):
    (advice,) = summarise(kt, program(kt, "habits"), "wrapped")["advice"]
    assert (advice["count"], advice["pool_bytes"]) == (100, 1024)
    assert_site(advice["site"], HABITS, "site: wrapper")
    assert advice["site"]["callers"][0].endswith(f":{line_of(HABITS, 'caller: scratch')}")


@pytest.mark.standin_only
class TestSites:
    @pytest.fixture
    def copy(self, kt):
        return shutil.copy(program(kt, "habits"), kt.folder / 'my "app" <é>')

    def test_symbols_alone_give_the_function(self, kt, copy):
        kt.execute("strip", "--strip-debug", copy)
        site = summarise(kt, copy, "leak")["leaks"][0]["site"]
        assert (site["function"], site["file"], site["module"]) == ("leak", None, str(copy))
        assert site["text"].startswith(f"cudaMalloc in leak at {copy.name}+0x")

    def test_a_stripped_program_gives_an_offset(self, kt, copy):
        kt.execute("strip", copy)
        site = summarise(kt, copy, "leak")["leaks"][0]["site"]
        assert site["function"] is None and site["text"].startswith(f"{copy.name}+0x")

    def test_another_build_never_explains_a_stack(self, kt, copy):
        assert summarise(kt, copy, "leak")["leaks"][0]["site"]["function"] == "leak"
        shutil.copy(program(kt, "sort_frames"), copy)
        summary = kt.json("summary", "run")
        assert summary["leaks"][0]["site"]["function"] is None
        assert summary["notes"] == [
            f"'{copy}' is gone or rebuilt, so its call sites have no names."
        ]

    def test_a_program_with_no_build_id_is_known_by_its_size_and_time(self, kt, copy):
        kt.execute("objcopy", "--remove-section=.note.gnu.build-id", copy)
        assert summarise(kt, copy, "leak")["leaks"][0]["site"]["function"] == "leak"
        copy.touch()
        assert kt.json("summary", "run")["leaks"][0]["site"]["function"] is None

    def test_no_stacks_leaves_the_advice_without_a_site(self, kt, copy):
        summary = summarise(kt, copy, "alloc-churn", "bad", flags=["--no-stacks"])
        assert [(a["kind"], a["site"]) for a in summary["advice"]] == [("alloc-churn", None)]
        assert summary["notes"] == ["The trace has no stacks, so there are no call sites."]

    def test_a_child_that_is_forked_during_unwinding_can_load_libraries(self, kt):
        assert "hung: 0" in kt.record("fork-unwinding").stdout
        assert len({event["stack"] for event in kt.process()["events"]}) == 8000

    def test_a_fibre_is_not_unwound(self, kt):
        kt.record("fibre")
        assert [event["stack"] for event in kt.process()["events"]] == [0, 1]

    def test_only_slow_calls_have_stacks(self, kt, copy):
        summarise(kt, copy, "alloc-churn", "good")
        events = kt.process()["events"]
        assert {e["call"] for e in events if e["stack"]} == {"cuCtxSynchronize"}
        assert len(events) == 201

    def test_a_program_built_from_source_is_kept_for_its_symbols(self, kt, copy):
        nvcc = kt.folder / "nvcc"
        nvcc.write_text('#!/bin/sh\nfor last; do :; done\ncp "$PROGRAM" "${last#--output-file=}"\n')
        nvcc.chmod(0o755)
        kt.record([HABITS, "leak"], env={"NVCC": nvcc, "PROGRAM": copy})
        assert_site(kt.json("summary", "run")["leaks"][0]["site"], HABITS, "site: leak")
        assert (kt.folder / "run/ktrace-program").stat().st_mode & 0o777 == 0o600
        kt.record("steps", "--force")
        assert not (kt.folder / "run/ktrace-program").exists()
