"""--on-nan and --on-inf."""

import re
import sys

import pytest
from harness import TESTS
from known_warnings import NAN_FOUND

TORCH = [sys.executable, TESTS / "apps/torch_cases.py"]


def finding(kt, app, *flags):
    """The one captured launch, and what ktrace said of it."""
    kt.allow_warnings(NAN_FOUND)
    messages = kt.record(app, *flags).stderr
    print(messages)
    (row,) = kt.json("ls", "run", "--captured")
    kt.assert_same()
    return row, re.search(rf"launch {row['id']} \(.*\) wrote (?:the first|an?) (.*)", messages)[1]


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "how, flag, word, value",
    [(1, "--on-nan", "NaN", "NaN"), (2, "--on-inf=F32", "infinity", "+inf")],
)
def test_the_first_is_found_among_stale_ones_and_captured_with_its_inputs(
    kt, how, flag, word, value
):
    row, text = finding(kt, f"planted {how}", flag)
    assert (row["kernel"], row["nth"]) == ("scale", 7)
    assert text == f"{word}: f32 element 0 at argument 0; its inputs held no {value}"
    statistics = kt.json("show", "run")["buffers"][0]["statistics"]
    assert (statistics["before"]["nans"], statistics["after"]["nans"]) == (
        1000,
        1000 + 1000 * (how == 1),
    )


@pytest.mark.standin_only
def test_a_healthy_run_gives_no_alarm_and_counts_what_it_could_not_check(kt):
    for how, flag in [(0, "--on-nan"), (2, "--on-nan"), (1, "--on-inf")]:
        messages = kt.record_harmlessly(f"planted {how}", flag, "--force").stderr
        assert "10 of 20 launches needed no check" in messages and not kt.captures()
    assert "is not one of f16" in kt.refusal("run", "--on-nan=i32", "--", "true")
    assert "a run of their own" in kt.refusal("run", "--on-nan", "--digest", "--", "true")


@pytest.mark.gpu
@pytest.mark.parametrize("scenario, step", [("nan", 3210), ("graph-nan", 321)])
def test_a_cuda_program(kt, scenario, step):
    row, text = finding(kt, f"guilty: {scenario} {step}", "--on-nan")
    assert (row["id"], text) == (step, "NaN: f32 element 777 at argument 0; its inputs held no NaN")


@pytest.mark.gpu
def test_a_bf16_pytorch_model(kt):
    row, text = finding(kt, [*TORCH, "nan_in_model"], "--on-nan")
    assert "log_kernel" in row["signature"] and row["nth"] == 3
    assert text == "NaN: element [3, 6] of result (bf16 [64, 512]); its inputs held no NaN"


@pytest.mark.gpu
def test_a_triton_kernel(kt):
    row, text = finding(kt, [*TORCH, "nan_in_triton"], "--on-nan")
    assert (row["kernel"], row["nth"]) == ("roots", 4) and "element [1234] of " in text


@pytest.mark.gpu
@pytest.mark.parametrize("flag", ["--on-nan", "--on-nan=bf16"])
def test_ten_healthy_gpt2_steps_give_no_alarm(kt, flag):
    messages = kt.record([*TORCH, "gpt2", "10"], flag).stderr
    print(messages)
    assert "no launch that was checked wrote a NaN" in messages and not kt.captures(), kt(
        "show", "run"
    ).stdout


@pytest.mark.standin_only
def test_as_gives_a_pointer_its_type_and_extent(kt):
    kt.allow_warnings(r"--as names argument 1\+0")
    watch = ["--on-nan", "-k", "scale", "--force"]
    _, text = finding(kt, "planted 1", *watch, "--as", " 0 = BFloat16 [ 4, 500 ]", "--as", "1=u8")
    assert text == "NaN: bf16 element 1 at argument 0; its inputs held no NaN"
    _, again = finding(
        kt, "planted 1", *watch, "--as", "arg0=bf16[4x500]", "--as", "Arg1+0=u8", "--force"
    )
    assert again == text
    messages = kt.record_harmlessly("planted 1", *watch, "--as", "0=i32").stderr
    assert "10 of 10 launches needed no check" in messages and not kt.captures()
    messages = kt.record_harmlessly("planted 1", *watch, "--as", "0=bf16[1]").stderr
    assert "no launch that was checked" in messages and not kt.captures()
    for bad, cause in [("x=f32", "by number"), ("0=f33", "not one of"), ("0=f32[0]", "a shape")]:
        assert cause in kt.refusal("run", *watch, "--as", bad, "--", "true")
    assert "--as needs --kernel" in kt.refusal("run", "--on-nan", "--as", "0=f32", "--", "true")


def test_pointers_that_are_not_aligned_have_exactly_their_own_elements(kt):
    assert finding(kt, "neighbours", "--on-nan")[1] == (
        "NaN: f32 element 1 at argument 1; its inputs, or data behind them, already held NaN "
        "(byte 0 at argument 0); so this is only a suspect"
    )


@pytest.mark.standin_only
def test_mistakes_are_named(kt):
    kt.allow_warnings(r"--as names argument 5\+0")
    messages = kt.record("planted 0", "--on-nan", "-k", "scale", "--as", "5=f32").stderr
    assert messages.count("--as names argument 5+0, where scale was given no pointer") == 1
    assert "--on-nan=f32" in kt("run", "--on-nan", "f32", "--", "true", status=127).stderr


@pytest.mark.standin_only
@pytest.mark.parametrize("how, cause, value", [(1, "nan", "NaN"), (2, "inf", "infinity")])
def test_why_tells_a_nan_from_an_infinity_when_both_were_watched_for(kt, how, cause, value):
    kt.allow_warnings(NAN_FOUND)
    messages = kt.record(f"planted {how}", "--on-nan", "--on-inf").stderr
    assert "launch 13 (scale) wrote the first NaN or infinity: f32" in messages
    text = kt("why", "run", status=1).stdout
    assert f"cause: {cause}: launch 13 (scale) wrote the first {value}." in text
    assert [finding["kind"] for finding in kt.json("why", "run", status=1)["findings"]] == [cause]
