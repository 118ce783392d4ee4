"""The `findings` table of a trace, and the notes from which older traces get it."""

import shutil

import h5py
import pytest
from harness import TESTS, wait_until
from known_warnings import (
    FAULT_FOUND,
    KEEP_DROPPED,
    NAN_FOUND,
    NAN_UNCHECKED,
    NO_GPU_TIMES,
    RECORDING_STOPPED,
)

standin_only = pytest.mark.standin_only
V2 = TESTS / "fixtures/v2"


def finding(kt, run="run"):
    """The kind, certainty and launch of a run's one finding, whose text must be a note too."""
    process = kt.process(run)
    (row,) = process["findings"]
    assert row["other_launch"] == 0 and process["notes"].count(row["text"]) == 1
    return row["kind"], row["certainty"], row["launch"]


def why(kt, run="run"):
    return kt.json("why", run, status=1)


def edit_trace(kt):
    return h5py.File(next(kt.folder.glob("run/*/trace.h5")), "r+")


@pytest.mark.parametrize(
    "app, flags, kind, launch",
    [
        ("planted 1", ["--on-nan"], "nan", 13),
        ("planted 2", ["--on-inf"], "inf", 13),
        ("late-fault 1", ["--on-fault"], "fault", 3),
    ],
)
def test_a_finding_is_a_row_that_plain_h5py_reads(kt, app, flags, kind, launch):
    kt.allow_warnings(NAN_FOUND, FAULT_FOUND, NO_GPU_TIMES)
    messages = kt.record(app, *flags, status=None).stderr
    assert finding(kt) == (kind, "proven", launch)
    with edit_trace(kt) as trace:
        (row,) = trace["findings"][:]
        assert trace.attrs["version"] == 2
        assert h5py.check_enum_dtype(row.dtype["kind"])[kind] == row["kind"]
        assert f"ktrace: warning: {row['text'].decode()}\n" in messages
        del trace["findings"]
    # Without the table, this is the trace that an older release would have written.
    assert finding(kt) == (kind, "proven", launch)


def test_a_healthy_run_has_no_table(kt):
    kt.record("planted 0", "--on-nan")
    assert kt.process()["findings"] == []
    with edit_trace(kt) as trace:
        assert "findings" not in trace


@standin_only
def test_why_reads_the_fields_and_not_the_words(kt):
    kt.allow_warnings(NAN_FOUND)
    kt.record("planted 1", "--on-nan")
    with edit_trace(kt) as trace:
        rows = trace["findings"][:]
        rows["text"] = b"launch 1 (x) wrote the first infinity, but is only a suspect"
        trace["findings"][:] = rows
        del trace["notes"]
    report = why(kt)
    assert (report["cause"], report["certainty"], report["launch"]["id"]) == ("nan", "proven", 13)
    assert "launch 13 (scale) wrote the first NaN.\n" in kt("why", "run", status=1).stdout


@standin_only
@pytest.mark.parametrize("victim", ["application", "recorder"])
def test_a_finding_is_read_from_a_live_run_and_survives_a_kill(kt, victim):
    """Each line makes the server double its numbers, which overflow in launch 119."""
    kt.allow_warnings(NAN_FOUND)
    env = kt.injected(out="run", on_inf=1) | kt.without_leak_check()
    with kt.start(*kt.command("server"), env=env) as app:
        recorder = kt.recorder()
        print("\n" * 119, file=app.stdin, flush=True)
        wait_until(lambda: kt.process()["notes"])
        assert finding(kt) == ("inf", "proven", 119)
        assert why(kt)["processes"][0]["ending"] == "running"
        if victim == "recorder":
            kt.kill_both(recorder, app)
        else:
            app.kill()
    assert finding(kt) == ("inf", "proven", 119)
    assert (why(kt)["cause"], why(kt)["launch"]["id"]) == ("inf", 119)
    if victim == "application":
        with edit_trace(kt) as trace:
            assert trace["findings"]["launch"].tolist() == [119]


@standin_only
def test_keep_drops_the_launch_but_not_its_finding(kt):
    kt.allow_warnings(NAN_FOUND, KEEP_DROPPED)
    flags = ["-o", "run", "--on-inf", "--keep", "1M"]
    with kt.start(kt.program, "run", *flags, "--", *kt.command("server")) as app:
        app.communicate("\n" * 12000)
    with edit_trace(kt) as trace:
        assert trace["findings"]["launch"].tolist() == [119] and trace["launches"][0]["id"] > 119
    assert "launch 119 wrote the first infinity." in kt("why", "run", status=1).stdout


@standin_only
@pytest.mark.parametrize(
    "fixture, kind, certainty, launch, conclusion",
    [
        ("nan-note", "nan", "proven", 13, "(scale) wrote the first NaN."),
        ("suspect-note", "nan", "suspected", 3, "(plain) is suspected of writing the first NaN."),
        ("findings", "nan", "proven", 13, "(scale) wrote the first NaN."),
        ("findings-journal", "inf", "proven", 119, "(scale) wrote the first infinity."),
    ],
)
def test_stored_runs_give_their_finding(kt, fixture, kind, certainty, launch, conclusion):
    """The first two were written before the table existed, and have only notes."""
    kt.allow_warnings(NAN_FOUND, NAN_UNCHECKED, RECORDING_STOPPED)
    shutil.copytree(V2 / fixture, kt.folder / "run")
    assert finding(kt) == (kind, certainty, launch)
    report, result = why(kt), kt("why", "run", status=1)
    assert (report["cause"], report["certainty"]) == (kind, certainty)
    assert report["launch"]["id"] == launch
    assert f"cause: {kind}: launch {launch} {conclusion}\n" in result.stdout
    assert report["note"] in result.stdout and report["note"] not in result.stderr
    assert report["next"] == ("ktrace replay run:13" if fixture == "nan-note" else None)
