"""How --on-nan and --on-inf weigh evidence and what they pass over, and --exclude."""

import sys

import h5py
import pytest
from harness import TESTS

FOUND = r"launch \d+ \(.*\) wrote (the first|another|an?) (NaN|infinity)"


def watch(kt, app, *flags):
    """Returns ktrace's messages, and the certainty of each captured launch's finding."""
    messages = kt.record_harmlessly(app, "--force", *flags, env={"KTRACE_SHADOW": "64M"}).stderr
    rows = {r["launch"]: r for r in kt.process()["findings"] if r["kind"] in ("nan", "inf")}
    captured = [row["id"] for row in kt.json("ls", "run", "--captured")]
    return messages, {launch: rows[launch]["certainty"] for launch in captured}


def blamed(kt):
    report = kt.json("why", "run", status=1)
    return report["launch"]["id"], report["certainty"]


def assert_all_clear(kt, app, *flags):
    messages, kept = watch(kt, app, *flags)
    assert not kept and "warning" not in messages and kt.json("why", "run")["cause"] == "none"
    assert "note: nothing was captured: no launch that was checked wrote" in messages
    assert not list(kt.folder.glob("run/*/chunks/*"))
    return messages


def test_fills_and_masks_are_passed_over_and_named(kt):
    messages = assert_all_clear(kt, "masked 0", "--on-nan", "--on-inf")
    assert "2 of 4 launches were passed over (fill): they are fills" in messages
    assert "1 of 4 launches were passed over (divide): they wrote only infinities" in messages


def test_a_kernel_that_only_its_name_excuses_is_named_and_can_be_singled_out(kt):
    messages = assert_all_clear(kt, "overflowing-init", "--on-inf")
    assert "wrote such values but were passed over (init_weights)" in messages
    assert "select one with -k NAME" in kt("why", "run").stdout
    assert_all_clear(kt, "masked 0", "--on-inf", "-k", "fill")
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "overflowing-init", "--on-inf", "-k", "init_weights")
    assert kept == {1: "proven"} and "f32 element 4 at argument 0" in messages


def test_an_overflow_is_found_after_a_mask_and_show_repeats_it(kt):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "masked 1", "--on-inf")
    text = "launch 4 (divide) wrote the first infinity: f32 element 4 at argument 1; "
    text += "its inputs held no +inf"
    assert kept == {4: "proven"} and f"warning: {text}\n" in messages
    assert text in kt("show", "run").stdout
    finding = kt.json("show", "run")["finding"]
    assert (finding["kind"], finding["certainty"], finding["text"]) == ("inf", "proven", text)


def test_a_launch_that_reads_a_fill_of_nans_is_a_suspect(kt):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "masked 2", "--on-nan")
    assert kept == {4: "suspected"} and "already held NaN (byte 0 at argument 0)" in messages


@pytest.mark.parametrize(
    "launches, count, expected, best",
    [
        (1, 1, {1: "suspected"}, 1),
        (3, 1, {2: "suspected"}, 2),
        (5, 1, {4: "proven"}, 4),
        (4, 2, {2: "suspected", 4: "proven"}, 4),
        (6, 2, {4: "proven", 5: "proven"}, 4),
    ],
)
def test_the_best_supported_findings_are_the_captures(kt, launches, count, expected, best):
    kt.allow_warnings(FOUND)
    flags = ["-c", count] if count > 1 else []
    messages, kept = watch(kt, f"suspects {launches}", "--on-nan=f32", *flags)
    assert kept == expected and blamed(kt) == (best, expected[best])
    assert f"and {len(kept)} capture" in messages
    kt.assert_same(f"run:{best}")


@pytest.mark.parametrize("selection", [[], ["--exclude", "untyped"]])
@pytest.mark.parametrize(
    "how, certainty, words",
    [
        (0, "suspected", "already held NaN"),
        (1, "suspected", "may have read a NaN from other memory"),
        (2, "proven", "its inputs held no NaN"),
    ],
)
def test_a_copy_of_an_unwatched_nan_is_never_proven(kt, how, certainty, words, selection):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, f"hidden-writer {how}", "--on-nan", *selection)
    (line,) = [line for line in messages.splitlines() if "warning" in line]
    assert kept == {2: certainty} and words in line
    assert ("not watched" in line) == (certainty == "suspected")
    assert ("1 of 2 launches went unchecked (untyped)" in messages) == (not selection)


def test_a_copy_from_memory_that_is_never_watched_is_not_proven(kt):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "nan-behind-pointer", "--on-nan")
    assert kept == {1: "suspected"} and "writes to such memory are not watched" in messages


def test_an_all_clear_names_the_kernels_that_may_write_through_pointers_in_memory(kt):
    messages = assert_all_clear(kt, "nan-through-pointer", "--on-nan")
    reason = "the kernel is given an array of pointers"
    assert f"1 of 2 launches went unchecked (divide_rows): {reason}" in messages
    assert f"1 of 2 launches were checked only in part (follow): {reason}" in messages
    assert kt.json("why", "run")["unwatched"] == 1


def test_a_gemm_is_typed_by_its_name_and_its_scratch_is_no_nan(kt):
    assert_all_clear(kt, "gemm 0", "--on-nan", "--on-inf")
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "gemm 1", "--on-nan")
    assert kept == {3: "suspected"} and "f16 element 0 at argument 0" in messages


def test_an_overflow_that_a_scaler_skips_is_a_note(kt):
    messages = assert_all_clear(kt, "scaler 0", "--on-nan")
    assert "note: the gradient scaler skipped 2 steps" in messages


@pytest.mark.parametrize("how", [1, 2, 3])
def test_a_nan_that_no_scaler_excuses_is_a_finding(kt, how):
    kt.allow_warnings(FOUND)
    assert watch(kt, f"scaler {how}", "--on-nan")[1] == {1: "suspected"}


def test_kill_waits_for_a_credible_finding(kt):
    kt.allow_warnings(FOUND)
    kt.record("suspects 5", "--on-nan=f32", "--kill")
    assert [row["capture"] is not None for row in kt.json("ls", "run")] == [False, True]


@pytest.mark.parametrize(
    "app, launch, gaps",
    [("nan-in-arena 8", 1, 0), ("nan-in-arena -8", 2, 0), ("nan-in-arena 32", 1, 1)],
)
def test_an_arena_larger_than_the_shadow_is_checked(kt, app, launch, gaps):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, app, "--on-nan", "--shadow", "4M")
    assert kept == {launch: "proven"}
    assert ("wrote further from its pointers" in messages) == (launch == 2)
    assert ("only the first 512" in messages) == bool(gaps)
    shown = kt.json("show", "run")
    statistics = shown["buffers"][0]["statistics"]
    assert (statistics["before"]["nans"], statistics["after"]["nans"]) == (0, 64)
    assert len(shown["gaps"]) == gaps


def test_mappings_that_touch_are_one_arena_with_true_inputs(kt):
    kt.allow_warnings(FOUND)
    messages, kept = watch(kt, "nan-in-mappings", "--on-nan")
    assert kept == {1: "proven"} and "f32 element 64 at argument 1" in messages
    assert kt.assert_same()["changed_bytes"] >= 128
    with h5py.File(*kt.captures()) as capture:
        assert "gaps" not in capture or not len(capture["gaps"])


def test_exclude_leaves_kernels_out_of_any_selection(kt):
    def captured(*flags, **options):
        result = kt.record("masked 0", "--force", *flags, **options)
        return [row["id"] for row in kt.json("ls", "run", "--captured")], result.stderr

    ids, messages = captured("--all", "--exclude", "fill")
    assert ids == [2, 4] and "note: --exclude left out 2 launches" in messages
    assert captured("-k", "regex:i", env={"KTRACE_EXCLUDE": "regex:^div"})[0] == [1]
    kt.allow_warnings("--exclude")
    assert "left out every selected kernel" in captured("-k", "fill", "--exclude", "fill")[1]
    assert "'fil' matched no kernel; the nearest: fill" in captured("--all", "--exclude", "fil")[1]
    assert "needs something to capture" in kt.refusal("run", "--exclude", "fill", "--", "true")


def planted(kt, case, *flags, **variables):
    """Returns the one captured launch of a case of nan_cases.py, and its finding."""
    kt.allow_warnings(FOUND)
    command = [sys.executable, TESTS / "apps/nan_cases.py", *case.split()]
    messages = kt.record(command, *flags, env={"KTRACE_SHADOW": "1G", **variables}).stderr
    print(messages)
    (row,) = kt.json("ls", "run", "--captured")
    assert messages.count("warning") == 1 and blamed(kt)[0] == row["id"]
    kt.assert_same()
    return row, kt.json("show", "run")["finding"]


@pytest.mark.gpu
def test_a_nan_from_a_place_that_cannot_be_watched(kt):
    kt.allow_warnings(FOUND)
    _, kept = watch(kt, "unseen-nans: conditional", "--on-nan")
    text = kt.json("show", "run")["finding"]["text"]
    assert list(kept.values()) == ["suspected"]
    assert "already held NaN" in text and "not watched" in text and "conditional" in text


@pytest.mark.gpu
def test_a_nan_from_a_gemm(kt):
    row, finding = planted(kt, "in_gemm", "--on-nan")
    assert (
        row["kernel"].startswith("nvjet") and "element [3, 0] of result (bf16 " in finding["text"]
    )


@pytest.mark.gpu
def test_the_fills_of_deterministic_mode(kt):
    assert_all_clear(kt, [sys.executable, TESTS / "apps/nan_cases.py", "in_empty"], "--on-nan")


@pytest.mark.gpu
def test_a_late_nan_in_training(kt):
    row, finding = planted(kt, "in_softmax", "--on-nan")
    assert (row["kernel"], row["nth"]) == ("softmax_warp_forward", 7)
    assert finding["certainty"] == "proven"


@pytest.mark.gpu
def test_an_expandable_segment_larger_than_the_shadow(kt):
    flags = ["--on-nan", "-k", "regex:softmax_warp_forward"]
    row, _ = planted(kt, "in_softmax 2", *flags, PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True")
    (view,) = kt.json("show", "run", "--as", "0=f32[524288]")["views"]
    assert row["nth"] == 7 and view["statistics"]["after"]["nans"] == 32


@pytest.mark.gpu
def test_an_overflow_after_a_mask(kt):
    row, finding = planted(kt, "overflow", "--on-inf")
    assert row["kernel"].startswith("nvjet") and "its inputs held no +inf" in finding["text"]


@pytest.mark.gpu
@pytest.mark.parametrize("fraction", ["0.02", "0.12"])
def test_an_arena_of_jax(kt, fraction):
    """The second arena is too large even to be summed."""
    pytest.importorskip("jax")
    row, finding = planted(kt, "in_jax", "--on-nan=f32", XLA_PYTHON_CLIENT_MEM_FRACTION=fraction)
    assert row["nth"] == 3 and "its inputs held no NaN" in finding["text"]
