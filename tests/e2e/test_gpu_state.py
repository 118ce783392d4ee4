"""Every kind of state that a kernel can depend on replays, or is named as missing."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from known_warnings import AFTER_FAULT, NO_GPU_TIMES

pytestmark = pytest.mark.gpu


def replay_all(kt):
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(kt.replay, kt.captures()))


@pytest.mark.parametrize(
    "scenario, launches, generated",
    [
        ("textures", 2, True),
        ("tma", 2, True),
        ("clusters", 2, True),
        ("parameters", 1, True),
        ("cooperative", 1, False),
        ("host", 2, False),
        ("ipc", 1, False),
        ("reset", 2, False),
    ],
)
def test_state_replays(kt, scenario, launches, generated):
    kt.record_harmlessly(f"state: {scenario}", "-n", "all")
    reports = replay_all(kt)
    assert [(r["verdict"], r["reason"], r["moved_buffers"]) for r in reports] == [
        ("same", None, 0)
    ] * launches
    assert all(kt.json("show", path)["gaps"] == [] for path in kt.captures())
    if generated:
        assert kt.generated(kt.captures()[-1]).startswith("same: ")


def test_what_a_kernel_writes_to_surfaces_is_recorded(kt):
    kt.record("state: textures", "-n", "2")
    capture = kt.json("show", "run")
    changed = [
        b["size"] for b in capture["buffers"] if b["memory"] == "array" and b["changed_bytes"]
    ]
    assert changed == [33 * 9 * 4] and len(capture["textures"]) == 8
    assert "of a 32x16 mipmapped array" in kt("show", "run").stdout
    kt.assert_same("run", "--move")


def test_printf_and_assert(kt):
    kt.allow_warnings(AFTER_FAULT, NO_GPU_TIMES)
    assert "cudaErrorAssert" in kt.record_harmlessly("state: assert", "-n", "all", status=1).stdout
    assert kt("replay", "run:1").stdout.startswith("x is 2, says the GPU\nsame: ")
    kt.assert_same("run:1")
    result = kt("replay", "run:2", status=1)
    assert "fault: CUDA_ERROR_ASSERT, as in the application" in result.stdout
    assert "`*x < limit` failed" in result.stderr


def test_dynamic_parallelism_replays_under_the_applications_limits(kt):
    kt.record_harmlessly("nested:", "-k", "parent")
    kt.assert_same()


def test_the_device_heap_is_named_as_missing(kt):
    kt.record_harmlessly("heap:", "-k", "read_heap")
    assert "malloc() on the device" in kt("show", "run").stdout
    report = kt.replay()
    assert report["verdict"] == "unchecked" and "heap is not saved" in report["reason"]


@pytest.mark.parametrize(
    "program, loading, launches",
    [
        ("functions", "LAZY", 4),
        ("functions-debug", "LAZY", 4),
        ("functions-linked", "LAZY", 7),
        ("functions-twins", "LAZY", 7),
        ("functions-twins", "EAGER", 7),
    ],
)
def test_function_pointers_and_several_modules(kt, program, loading, launches):
    kt.record_harmlessly(f"{program}:", "-n", "all", env={"CUDA_MODULE_LOADING": loading})
    reports = replay_all(kt)
    assert len(reports) == launches
    for report in reports:
        # These two store and use an address that only the code knew.
        relocated = program in ("functions-debug", "functions-linked")
        excused = relocated and report["kernel"] in ("rearrange", "from_memory")
        assert report["verdict"] == "same" or (
            excused and report["verdict"] == "unchecked" and "functions" in report["reason"]
        ), reports


@pytest.mark.alone
def test_a_mostly_untouched_arena_costs_only_what_it_holds(kt):
    kt.record("arena 61440", "-n", "2")
    assert sum(path.stat().st_blocks * 512 for path in kt.folder.rglob("*")) < 16 << 20
    assert kt.assert_same()["compared_bytes"] >= 60 << 30


@pytest.mark.alone
def test_a_capture_needs_no_free_gpu_memory(kt):
    assert kt.record("harm: full", "-n", "2").stdout.startswith("3 ")
    kt.assert_same()
