"""What a run, `why` and `diff` say claims no more than was seen, and captures stay readable."""

import h5py
import pytest

pytestmark = pytest.mark.standin_only
SHADOW = {"KTRACE_SHADOW": "64M"}


@pytest.mark.parametrize("app, is_named", [("chain 3", False), ("from-one", True)])
def test_a_capture_names_an_added_reason_only_if_it_uses_it(kt, app, is_named):
    kt.record(app, "-n", "1")
    with h5py.File(kt.captures()[0]) as capture:
        reasons = h5py.check_enum_dtype(capture["buffers"].dtype["reason"])
    assert "all" in reasons and ("argument_before" in reasons) == is_named
    kt.assert_same()


@pytest.mark.parametrize("flags", [["--on-nan", "-c", "2"], ["--on-nan=f32"]])
def test_only_the_earliest_finding_is_called_the_first(kt, flags):
    kt.allow_warnings(r"wrote (the first|another|a) NaN")
    messages = kt.record("suspects 5", *flags, env=SHADOW).stderr
    assert messages.count("wrote the first NaN") == 1
    assert "launch 4 (divide) wrote a NaN.\n" in kt("why", "run", status=1).stdout


@pytest.mark.parametrize("flags", [[], ["--exclude", "divide"]])
def test_an_all_clear_says_that_watching_was_narrowed(kt, flags):
    kt.record("masked 2" if flags else "chain 3", "--on-nan", *flags, env=SHADOW)
    assert ("Watching was narrowed" in kt("why", "run").stdout) == bool(flags)


def test_launches_without_floats_are_not_called_unchecked(kt):
    messages = kt.record("chain 3", "--on-nan", env=SHADOW).stderr
    assert "2 of 2 launches needed no check" in messages and "unchecked" not in messages
    assert kt.json("why", "run")["cause"] == "none"


def test_diff_does_not_advise_digest_to_runs_that_had_it(kt):
    for name in "ab":
        kt.record("graph-device-launchable", "--digest", out=name)
    assert "--digest watched no launch of the first run" in kt("diff", "a", "b", status=3).stdout
    assert kt.json("diff", "a", "b", status=3)["compared"] == 0
