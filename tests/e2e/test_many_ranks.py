"""`why`, `diff` and `summary` lead with the ranks that differ from the rest."""

import os
import shutil

import pytest
from timelines import Timeline

pytestmark = pytest.mark.standin_only


def make_job(kt, name, usual, odd, *flags, count=512):
    """`odd` gives a rank another program, or None for no trace. Alike ranks are copies of one."""
    for rank in range(count):
        app = odd.get(rank, usual)
        if app is None:
            continue
        original = kt.folder / "-".join([*app.split(), *flags])
        if not original.exists():
            kt.record(app, *flags, out=original, status=None)
        (process,) = original.glob("*/")
        target = kt.folder / name / f"node{rank // 8}-rank{rank}"
        shutil.copytree(process, target, copy_function=os.link)
    for marker in original.iterdir():
        if marker.is_file():
            shutil.copy(marker, kt.folder / name)


def groups(report):
    return [group["ranks"] for group in report["rank_groups"]]


def test_why_leads_with_the_rank_that_faulted_and_shows_one_of_the_rest(kt):
    odd = {17: "one-faults 1000", 40: None, 300: "many 3", 301: "many 3"}
    make_job(kt, "job", "many 5", odd)
    lines = kt("why", "job", status=1).stdout.splitlines()
    assert lines[0] == "4 of 512 ranks differ from the rest:"
    assert lines[1] == "  rank 17: cause fault; died after 1000 launches"
    assert lines[2:5] == [
        "  rank 40: left no trace",
        "  ranks 300-301: cause none; exited after 3 launches",
        "  ranks 0-16,18-39,41-299,302-511: cause none; exited after 5 launches",
    ]
    shown = [line.split()[1] for line in lines if line.startswith("process ")]
    assert shown == ["node2-rank17:", "node37-rank300:", "node0-rank0:"]
    assert "and 508 more ranks (--all lists them)" in lines
    assert kt("why", "job", "--all", status=1).stdout.count("\nprocess ") == 511
    report = kt.json("why", "job", status=1)
    assert groups(report)[:3] == [[17], [40], [300, 301]] and len(report["processes"]) == 511


def test_alike_ranks_get_no_lead_and_a_small_job_is_shown_whole(kt):
    make_job(kt, "job", "many 5", {}, count=4)
    text = kt("why", "job").stdout
    assert text.startswith("process ") and text.count(" s and 5 launches") == 4
    assert kt("summary", "job").stdout.startswith("20 launches")
    assert groups(kt.json("summary", "job")) == [[0, 1, 2, 3]]


def test_a_rank_that_cannot_be_read_is_among_those_that_differ(kt):
    make_job(kt, "job", "many 5", {}, count=20)
    trace = kt.folder / "job/node0-rank3/trace.h5"
    trace.unlink()
    trace.write_text("damaged")
    kt.allow_warnings("rank3")
    for command, status in ("why", 3), ("summary", 2):
        lines = kt(command, "job", status=status).stdout.splitlines()
        assert lines[:2] == [
            "1 of 20 ranks differs from the rest:",
            "  rank 3: its trace cannot be read",
        ]


def test_summary_leads_with_the_straggler(kt):
    """The times are made up, because the stand-in's vary with the machine's load."""
    durations = {200: [40_000] * 5, 9: [20_000] * 4 + [2_000, 3_000], 10: [24_000] * 5}
    durations[300] = [100] * 5
    for rank in range(512):
        trace = Timeline()
        for i, duration in enumerate(durations.get(rank, [20_000] * 5)):
            start = 50_000 * (i + 1)
            trace.launch("step", (start - 10, start), (start, start + duration))
        trace.write(kt.folder / f"job/node{rank // 8}-rank{rank}")
    assert kt("summary", "job").stdout.splitlines()[:5] == [
        "3 of 512 ranks differ from the rest:",
        "  rank 200: 5 launches, in 2.0 times the median time",
        "  rank 300: 5 launches, in under a tenth of the median time",
        "  rank 9: 6 launches",
        "  ranks 0-8,10-199,201-299,301-511: 5 launches",
    ]


def test_ranks_that_all_differ_take_a_few_lines(kt):
    make_job(
        kt, "job", None, {rank: f"many {rank + 1}" for rank in range(12)}, "--no-timing", count=12
    )
    lines = kt("summary", "job").stdout.splitlines()
    assert lines[0] == "12 ranks fall into 12 groups:"
    assert lines[9:11] == ["  and 3 more (--json lists every group)", "  rank 11: 12 launches"]


def test_diff_leads_with_the_ranks_that_diverge(kt):
    make_job(kt, "a", "planted 0", {}, "--digest")
    make_job(kt, "b", "planted 0", {77: "planted 3"}, "--digest")
    assert kt("diff", "a", "b", status=1).stdout.splitlines()[:3] == [
        "1 of 512 ranks differs from the rest:",
        "  rank 77: launch 13 has other inputs",
        "  ranks 0-76,78-511: no difference",
    ]
    advice = kt("diff", "a", "b", status=1).stdout
    assert " --rank 77 -- " in advice and "put the job's launcher before it" in advice
    assert groups(kt.json("diff", "a", "b", status=1))[0] == [77]


def test_ranks_that_were_killed_at_any_point_are_one_group(kt):
    killed = {rank: f"killed-after {rank + 1}" for rank in range(12)}
    make_job(kt, "job", None, killed | {7: "many 30"}, count=12)
    for command, status, account in (
        ("why", 1, "cause killed"),
        ("summary", 0, "died before its end"),
    ):
        lines = kt(command, "job", status=status).stdout.splitlines()
        assert lines[0] == "1 of 12 ranks differs from the rest:" and "rank 7: " in lines[1]
        assert lines[2] == f"  ranks 0-6,8-11: {account}"


def test_a_launcher_that_launched_nothing_does_not_come_before_the_ranks(kt):
    make_job(kt, "job", "many 5", {1: "many 3"}, count=4)
    kt.record("many 0", out="launcher")
    (launcher,) = kt.folder.glob("launcher/*/")
    launcher.rename(kt.folder / "job/a-1")
    assert kt("why", "job").stdout.startswith("1 of 4 ranks differs from the rest:")
    assert "process a-1:" in kt("why", "job", "--all").stdout
