"""Launches in green contexts are captured and watched like any others."""

import pytest
from known_warnings import AFTER_FAULT, FAULT_FOUND, NAN_FOUND, NO_GPU_TIMES

pytestmark = pytest.mark.gpu
APPS = ["unseen-nans: green stream", "unseen-nans: green current"]


def blamed(kt):
    report = kt.json("why", "run", status=1)
    return report["cause"], report["certainty"], report["launch"]["kernel"], report["unwatched"]


@pytest.mark.parametrize("app", APPS)
def test_a_launch_is_captured_whole_and_replays(kt, app):
    kt.record_harmlessly(app, "-k", "poison")
    assert kt.json("show", "run")["gaps"] == []
    kt.assert_same()


@pytest.mark.parametrize("app", APPS)
def test_its_nan_is_proven(kt, app):
    kt.allow_warnings(NAN_FOUND)
    kt.record_harmlessly(app, "--on-nan")
    assert blamed(kt) == ("nan", "proven", "poison", 0)
    kt.assert_same()


def test_its_fault_is_proven(kt):
    kt.allow_warnings(FAULT_FOUND, AFTER_FAULT, NO_GPU_TIMES)
    kt.record("unseen-nans: green fault", "--on-fault", status=1)
    assert blamed(kt) == ("fault", "proven", "poison", 0)
    assert kt.replay()["verdict"] == "fault"
