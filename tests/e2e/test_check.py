"""`ktrace run --check`, `why` and `replay --check`, on the bugs of apps/check_scenarios.c."""

import shlex

import h5py
import pytest
import python_app

standin_only = pytest.mark.standin_only
# For each scenario: its kind, its count, and the operation, label and access of each side.
BUGS = {
    "missing-wait": ("race", 5, [("launch", "fill", "write"), ("launch", "divide", "read")]),
    "early-record": ("race", 1, [("launch", "fill", "write"), ("launch", "divide", "read")]),
    "legacy-stream": ("race", 1, [("memset", None, "write"), ("launch", "divide", "read")]),
    "early-download": ("race", 1, [("launch", "fill", "write"), ("download", None, "read")]),
    "early-free": ("race", 1, [("launch", "divide", "read"), ("free", None, None)]),
    "missing-edge": ("race", 3, [("launch", "fill", "write"), ("launch", "divide", "read")]),
    "stripes": ("race", 1, [("launch", "stripe", "write"), ("launch", "stripe", "write")]),
    "atomics": ("race", 1, [("launch", "add_atomically", "atomic"), ("launch", "fill", "write")]),
    "flag": ("race", 1, [("launch", "append", "write"), ("launch", "append_later", "read")]),
    "timed-wait": ("race", 1, [("launch", "fill", "write"), ("launch", "divide", "read")]),
    "mapped-result": ("uninitialised", 1, [("alloc", None, None), ("launch", "divide", "read")]),
    "overrun": ("overrun", 3, [("launch", "fill", "write")]),
    "dangling-table": ("use-after-free", 1, [("free", None, None), ("launch", "follow", "read")]),
    "late-overrun": ("overrun", 1, [("launch", "divide", "write")]),
    "late-table": ("use-after-free", 1, [("free", None, None), ("launch", "follow", "read")]),
    "late-race": ("race", 1, [("launch", "fill", "write"), ("launch", "divide", "read")]),
    "half-filled": ("uninitialised", 1, [("alloc", None, None), ("launch", "divide", "read")]),
    "padding": ("uninitialised", 1, [("alloc", None, None), ("copy", None, "read")]),
}


def sides_of(finding):
    return [(side["operation"], side["label"], side["access"]) for side in finding["sides"]]


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_proven_with_its_sides_and_its_twin_is_silent(kt, name):
    kind, count, sides = BUGS[name]
    kt.record(f"{name} 0", "--check")
    why = kt.json("why", "run", status=1)
    (finding,) = why["findings"]
    assert (why["cause"], why["certainty"]) == (finding["kind"], finding["certainty"])
    assert (finding["kind"], finding["certainty"], finding["count"]) == (kind, "proven", count)
    assert sides_of(finding) == sides
    launches = [side["id"] for side in finding["sides"] if side["operation"] == "launch"]
    named = [finding[key]["id"] for key in ("other_launch", "launch") if finding[key]]
    assert named == launches
    assert all(side["thread"] for side in finding["sides"] if side["operation"] == "launch")
    again = kt.json(*shlex.split(why["next"])[1:], status=1)["findings"]
    assert [(f["kind"], f["certainty"], f["text"]) for f in again] == [
        (kind, "proven", finding["text"])
    ]

    kt.record(f"{name} 1", "--check", "--force")
    why = kt.json("why", "run")
    assert (why["cause"], why["findings"], why["unwatched"]) == ("none", [], 0)
    assert ["signal to each other" in text for text in why["check"]["unchecked"]] == [True] * (
        name == "flag"
    )


@standin_only
def test_a_race_reads_as_sentences_with_both_lines_and_the_missing_wait(kt):
    result = kt.record("missing-wait 0", "--check")
    assert "the check has 1 finding" in result.stderr and "next: ktrace why run" in result.stderr
    text = kt("why", "run", status=1).stdout
    producer, consumer = (
        side["stream"] for side in kt.json("why", "run", status=1)["findings"][0]["sides"]
    )
    assert (
        "race (proven, 5 times): launch 2 (divide) reads byte 0 of argument 0's allocation" in text
    )
    assert f"stream {consumer} must wait for stream {producer}" in text
    assert text.count("check_scenarios.c:") >= 2 and "next: ktrace replay --check run:2" in text


@standin_only
@pytest.mark.parametrize(
    "file, flags, is_left_out",
    [
        ("/site-packages/torch/cuda/graphs.py", [], True),
        ("/site-packages/torch/cuda/graphs.py", ["--no-context"], False),
        ("/project/graphs.py", [], False),
    ],
)
def test_pytorchs_own_race_is_left_out_only_where_its_stack_is_seen(kt, file, flags, is_left_out):
    python_app.record(kt, f"generator_state {file}", "--check", *flags)
    why = kt.json("why", "run", status=int(not is_left_out))
    findings = [(finding["kind"], finding["certainty"]) for finding in why["findings"]]
    notes = [text.split(":")[0] for text in why["check"]["unchecked"]]
    if is_left_out:
        assert (findings, notes) == (
            [],
            ["PyTorch's own race on its generator's state is left out"],
        )
    else:
        assert (findings, notes) == ([("race", "proven")], [])


def test_an_overrun_names_its_thread_and_its_line(kt):
    kt.record("overrun 0", "--check")
    (side,) = kt.json("why", "run", status=1)["findings"][0]["sides"]
    assert (side["block"], side["thread"]) == ([0, 0, 0], [30, 0, 0])
    assert side["element"] == "just past the end of argument 0's allocation of 120 B"


def test_a_fault_late_in_a_loop_is_that_of_its_own_launch(kt):
    kt.record("fault-in-loop", "--check")
    answer = kt.json("replay", "run", "--check", status=1)
    assert "gets no further than launch 31 (crash_if)" in answer["check"]["incomplete"]
    assert answer["check"]["launches"] == 30


def test_a_fault_is_put_down_to_its_launch_and_earlier_findings_keep_their_evidence(kt):
    kt.record("bugs-then-fault", "--check")
    why = kt.json("why", "run", status=1)
    assert (why["cause"], why["certainty"], why["launch"]["id"]) == ("fault", "proven", 34)
    assert why["next"] == "ktrace replay --check run:34"
    race, overrun = (f for f in why["findings"] if f["kind"] != "fault" and f["launch"]["id"] < 34)
    assert (race["kind"], race["certainty"]) == ("race", "proven")
    assert overrun["sides"][0]["thread"] == [30, 0, 0]
    text = kt("why", "run", status=1).stdout
    assert text.count("crash_if<<<") == 1 and "only suspects" not in text
    assert "covers only launch 4;" in kt("replay", "run:4", "--check", status=3).stdout


def test_a_write_to_an_allocation_that_was_not_given_is_listed_with_its_place(kt):
    kt.record("wrong-slot 0", "--check")
    (note,) = kt.json("why", "run")["check"]["unchecked"]
    assert note.startswith("launch 1 (divide) writes ") and "found no pointer" in note
    kt.record("wrong-slot 1", "--check", "--force")
    assert kt.json("why", "run")["check"]["unchecked"] == []


def test_a_race_whose_orders_agree_is_only_suspected(kt):
    kt.record("idle-race 0", "--check")
    why = kt.json("why", "run", status=1)
    assert (why["cause"], why["certainty"]) == ("race", "suspected")
    assert "gives the same results" in why["findings"][0]["evidence"]


def test_a_signal_excuses_only_its_own_turn_of_a_loop(kt):
    kt.record("flag-once 0", "--check")
    (finding,) = kt.json("why", "run", status=1)["findings"]
    assert [side["id"] for side in finding["sides"]] == [5, 6]
    assert finding["suppression"] == "race append append"
    kt.record("flag-once 1", "--check", "--force")
    assert kt.json("why", "run")["findings"] == []


def test_work_before_a_host_function_is_taken_to_have_ended_and_that_is_said(kt):
    kt.record("host-function", "--check")
    why = kt.json("why", "run")
    assert why["findings"] == [] and "a host function may tell" in why["check"]["unchecked"][-1]


@standin_only
@pytest.mark.parametrize(
    "checks, finds", [("races", False), (" Init , BOUNDS", True), ("all", True)]
)
def test_only_the_chosen_checks_run(kt, checks, finds):
    kt.record("overrun 0", f"--check={checks}")
    assert bool(kt.json("why", "run", status=int(finds))["findings"]) == finds
    assert finds or "--check found no race. It sees neither" in kt("why", "run").stdout


@standin_only
def test_bad_uses_are_refused_before_the_program_runs(kt):
    for flags, message in [
        (["--check=rice"], "'rice' is not one of races, bounds and init"),
        (["--check", "--on-nan"], "--check needs a run of its own"),
    ]:
        assert message in kt("run", *flags, "--", kt.scenario, "overrun", status=2).stderr
    missing = {"KTRACE_SANITIZER": "nowhere.so"}
    result = kt("run", "--check", "--", kt.scenario, "overrun", env=missing, status=3)
    assert "there is no file 'nowhere.so'" in result.stderr and not result.stdout
    assert "--with does not apply" in kt("replay", "x", "--check", "--with", "y", status=2).stderr


def test_a_capture_has_its_bounds_checked(kt):
    kt.record("overrun 0", "-k", "fill")
    (finding,) = kt.json("replay", "run", "--check", status=1)["findings"]
    assert (finding["kind"], finding["sides"][0]["thread"]) == ("overrun", [30, 0, 0])
    assert "need a recording" in kt("replay", "run", "--check=races", status=2).stderr
    kt.record("overrun 1", "-k", "fill", "--force")
    assert "found no overrun or use after free" in kt("replay", "run", "--check").stdout


def test_a_plain_recording_and_its_packed_file_show_races(kt):
    kt.record("missing-wait 0", "--record")
    kt("pack", "run", "-o", "packed.h5")
    answer = kt.json("replay", "packed.h5", "--check", status=1)
    assert [finding["count"] for finding in answer["findings"]] == [5]
    assert "not recorded with --check" in answer["check"]["unchecked"][0]
    assert answer["check"]["checks"] == ["races", "bounds"]
    assert kt.json("replay", "packed.h5", "--check=init", status=3)["check"]["incomplete"]


def test_a_recording_that_begins_with_a_copy_replays_and_is_cut(kt):
    kt.record("legacy-stream 1", "--check")
    shown = kt.json("show", "run")
    assert (shown["operations"][0]["kind"], shown["first_launch"]) == ("upload", 1)
    assert kt.replay()["verdict"] == "same"
    kt.assert_same("run:1")


def test_a_selection_checks_only_its_stretch(kt):
    kt.record("missing-wait 0", "--check", "--launch", "3-6")
    why = kt.json("why", "run", status=1)
    assert (why["findings"][0]["count"], why["check"]["launches"]) == (2, 4)
    kt.record("half-filled 0", "--check", "--launch", "2", "--force")
    assert kt.json("why", "run")["findings"] == []


@standin_only
def test_a_finding_can_be_suppressed(kt):
    kt.record("missing-wait 0", "--check")
    line = kt.json("why", "run", status=1)["findings"][0]["suppression"]
    rules = kt.folder / "ktrace.suppress"
    for text in (line, "\ufeff# known\r\n RACE  divide f*l \r\n", "* check_scenarios.c:1-40"):
        rules.write_text(text)
        why = kt.json("why", "run")
        assert (why["cause"], why["check"]["suppressed"]) == ("none", 1)
    assert "1 that is suppressed" in kt("replay", "run", "--check").stdout
    for text in ("overrun fill", "race fill fill", "race scale"):
        rules.write_text(text)
        assert kt.json("why", "run", status=1)["check"]["suppressed"] == 0
    rules.write_text("race fill\nrice fill\n")
    assert "ktrace.suppress:2: 'rice' is not one of" in kt("why", "run", status=2).stderr
    assert "other.txt" in kt("why", "run", "--suppress", "other.txt", status=2).stderr


def test_a_run_that_was_not_checked_gets_no_all_clear(kt):
    kt.execute(kt.scenario, "missing-wait", "0", env=kt.injected(out="run", check=1))
    why = kt.json("why", "run", status=3)
    assert why["cause"] == "unknown" and "ktrace replay --check" in why["check"]["incomplete"]
    assert kt.json("replay", "run", "--check", status=1)["findings"]


@standin_only
def test_a_damaged_result_gets_no_all_clear(kt):
    kt.record("overrun 0", "--check")
    (path,) = kt.folder.glob("run/*/check.h5")
    with h5py.File(path, "r+") as file:
        assert file["findings"]["count"].tolist() == [3]
        del file["sides"]
    assert "check.h5" in kt.json("why", "run", status=3)["check"]["incomplete"]


@standin_only
def test_a_fault_leaves_the_check_incomplete(kt):
    kt.allow_warnings(".")
    kt.record("bad-index-at-step 2", "--check", status=1)
    why = kt.json("why", "run", status=1)
    assert why["cause"] == "fault" and "gets no further than launch 6" in why["check"]["incomplete"]
