"""--keep."""

import os
from contextlib import suppress

import pytest
from known_warnings import KEEP_DROPPED


@pytest.mark.parametrize("app, count", [("many 30000", 30000), ("threads 4000", 32000)])
def test_the_newest_launches_stay_whole_with_the_live_allocations(kt, app, count):
    kt.allow_warnings(KEEP_DROPPED)
    kt.record_harmlessly(app, "--keep", "1 MiB")
    process = kt.process("run")
    ids = [launch["id"] for launch in process["launches"]]
    assert 1000 < len(ids) < 10000 and ids == list(range(ids[0], count + 1))
    assert process["notes"] == [
        f"--keep dropped the older part of this trace, up to launch {ids[0] - 1}"
    ]
    assert (process["dropped"], process["untimed"], process["unmatched"]) == (0, 0, 0)
    live = {int(x["address"], 16) for x in process["events"] if x["kind"] == "alloc"}
    pointers = {launch["arguments"][0]["bytes"] for launch in process["launches"]}
    assert {int.from_bytes(bytes.fromhex(x), "little") for x in pointers} <= live
    assert [path.name for path in kt.folder.glob("run/*/*")] == ["trace.h5"]


@pytest.mark.standin_only
def test_freed_allocations_go_and_the_journal_stays_within_the_size(kt):
    kt.allow_warnings(KEEP_DROPPED)
    command = [kt.program, "run", "-o", "run", "--keep", "1M", "--", *kt.command("churn 20000")]
    # A journal is at its largest only for a moment, but one that is held open keeps that size.
    journals = {}

    def hold(path):
        held = os.open(path, os.O_RDONLY)
        if journals.setdefault(os.fstat(held).st_ino, held) != held:
            os.close(held)

    with kt.start(*command, env={"SCENARIO_HELD": 1}) as process:
        assert process.stdout.readline() == "held\n"
        (journal,) = kt.folder.glob("run/*/journal")
        hold(journal)
        print(file=process.stdin, flush=True)
        while process.poll() is None:
            with suppress(FileNotFoundError):
                hold(journal)
        process.communicate()
    sizes = [os.fstat(held).st_size for held in journals.values()]
    for held in journals.values():
        os.close(held)
    assert 2**19 < max(sizes) < 4 * 2**20
    process = kt.process("run")
    first = process["launches"][0]["id"]
    older = [event for event in process["events"] if event["after_launch"] < first - 1]
    assert first > 10000 and older[0]["bytes"] == 4096
    # The cut may fall in the life of one brief allocation.
    assert [x["kind"] for x in older] in (["alloc"], ["alloc", "alloc"])


@pytest.mark.standin_only
def test_a_short_trace_is_whole_and_a_bad_size_is_refused(kt):
    kt.record("many 10", "--keep", "2GB")
    assert (len(kt.json("ls", "run")), kt.process("run")["notes"]) == (10, [])
    assert "between 1 MiB and 2 GiB" in kt.refusal("run", "--keep", "100", "--", "true")


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "job, scope", [({}, ""), ({"RANK": 0, "WORLD_SIZE": 2}, " by this command")]
)
def test_a_trimmed_trace_does_not_tell_why_nothing_was_captured(kt, job, scope):
    kt.allow_warnings("nothing was captured")
    said = kt.record("many 30000", "--keep", "1M", "--launch", "40000", env=job).stderr
    assert f"nothing was captured{scope}, and --keep has dropped launches" in said
