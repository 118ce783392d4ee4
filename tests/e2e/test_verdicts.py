"""`replay`, `test` and a generated project give one verdict for one edit."""

import shlex

import pytest
from harness import TESTS
from known_warnings import OTHER_CODE, SOURCE_CHANGED
from test_suite import edited

EXIT_CODES = {"same": 0, "close": 0, "differs": 1, "fault": 1, "hang": 1, "unchecked": 3}


def one_verdict(kt, verdict, code, run_project, *flags):
    """Checks every way of judging, and the command that `test` prints. Returns the one reason."""
    status = EXIT_CODES[verdict]
    report = kt.replay("run", "--with", code, *flags)
    (case,) = kt.json("test", "run", "--with", code, *flags, status=status)["cases"]
    printed = run_project(*flags, status=status).stdout
    print(report["verdict"], report["reason"], case["verdict"], case["reason"], printed, sep="\n")
    assert [report["verdict"], case["verdict"], printed.split(":")[0]] == [verdict] * 3
    if status:
        again = kt(*shlex.split(case["command"])[1:], status=status).stdout
        assert again.startswith(f"{verdict}: ")
    return report["reason"], case["reason"], printed


@pytest.mark.standin_only
class TestOnTheStandIn:
    def judge(self, kt, edit, verdict, *flags):
        if not (kt.folder / "project").exists():
            kt("generate", "run", "-o", "project", "--recorded")
            kt.execute("make", "-j4", "-C", "project")
        code = kt.folder / edited(kt, edit)

        def run_project(*flags, status):
            return kt.execute("project/replay", "--code", code, *flags, status=status)

        reason, in_suite, printed = one_verdict(kt, verdict, code, run_project, *flags)
        assert reason == in_suite and (reason or "") in printed
        return reason

    def test_a_right_a_wrong_a_racy_a_faulting_and_a_hanging_edit(self, kt):
        kt.record("steps", "--launch", "7")
        assert self.judge(kt, "none", "same") is None
        assert "varies" not in self.judge(kt, "wrong", "differs")
        self.judge(kt, "wrong", "close", "--rtol", "0.1%")
        assert "varies (3 outputs in 3 runs) and the recorded code does not" in self.judge(
            kt, "noisy", "differs"
        )
        assert "which the application did not have" in self.judge(kt, "fault", "fault")
        assert "recorded code ends within it" in self.judge(kt, "hangs", "hang", "--wait", "500ms")

        # What the recorded code does as well is not held against an edit.
        for recorded, edit, reason in [
            ("noisy", "wrong", "varies by itself: 3 outputs in 12 replays of the recorded code"),
            ("wrong", "wrong", "differs, but so does the recorded code"),
            ("crash", "wrong", "differs, and the recorded code fails"),
            ("hangs", "hangs", "the recorded code had not ended"),
        ]:
            kt.env["STANDIN_EDIT"] = f"EDIT {recorded}"
            assert reason in self.judge(kt, edit, "unchecked", "--wait", "200ms")

        # With edited data, the recorded code is not meant to be right either.
        del kt.env["STANDIN_EDIT"]
        with (kt.folder / "project/data/0.before").open("r+b") as data:
            data.write(b"edit")
        rebuilt = kt.execute("project/replay", "--code", kt.folder / "none.cubin", status=1)
        assert rebuilt.stdout.startswith("differs: ")

    def test_memory_that_the_host_can_write_excuses_only_what_the_recorded_code_does_too(self, kt):
        kt.record("managed", "--launch", "1")
        self.judge(kt, "crash", "fault")
        self.judge(kt, "empty", "differs")
        kt.env["STANDIN_EDIT"] = "EDIT crash"
        assert "the recorded code fails" in self.judge(kt, "crash", "unchecked")

    def test_what_the_tolerance_allows_never_exceeds_the_spread(self, kt):
        """In launch 13, element 7 is 255 and varies; element 999 is 31,999 and is off by 0.033."""
        kt.record("steps", "--launch", "13")
        kt.env["STANDIN_EDIT"] = "EDIT noisy"
        flags = ["run", "--with", edited(kt, "rough")]
        assert kt.replay(*flags)["verdict"] == "differs"
        result = kt("replay", *flags, "--rtol", "1.1e-6", "--repeat", "3", status=3)
        assert "the largest error of the recorded code is 0.0003" in result.stdout

    @pytest.mark.parametrize("command", ["replay", "test"])
    def test_an_empty_name_is_never_the_recorded_code(self, kt, command):
        kt.record("steps", "--launch", "7")
        assert "''" in kt.refusal(command, "run", "--with", "")

    def test_once_runs_nothing_after_a_difference(self, kt):
        kt.record("steps", "--launch", "7")
        report = kt.replay("run", "--with", edited(kt, "noisy"), "--once")
        assert (report["verdict"], report["runs"]) == ("differs", 1)

    def test_a_death_and_a_fault_in_a_timed_launch_are_faults_for_replay_too(self, kt):
        kt.record("steps", "--launch", "7")
        assert "ended (Killed)" in kt.replay("run", "--with", edited(kt, "death"))["reason"]
        report = kt.replay("run", "--with", edited(kt, "later"), "--time")
        assert report["verdict"] == "fault" and "a timed launch" in report["reason"]

    def test_the_recorded_code_alone_is_never_a_hang_but_fails_its_suite(self, kt):
        kt.record("steps", "--launch", "7")
        kt.env["STANDIN_EDIT"] = "EDIT hangs"
        assert kt.replay("run", "--wait", "200ms")["verdict"] == "unchecked"
        (case,) = kt.json("test", "run", "--wait", "200ms", status=1)["cases"]
        assert (case["verdict"], case["cause"]) == ("unchecked", "hang")


LINE = "x[i] = FORMULA;"
GIVES_UP = "for (long long t = clock64(); i == 7 && clock64() - t < 60'000'000'000;) continue;"
EDITS = {
    "right": ("same", "float sum = FORMULA; x[i] = sum;"),
    "wrong": ("differs", LINE + " x[i] += i == 777;"),
    "racy": ("differs", LINE + " atomicExch(&x[i % 256], i);"),
    "faulting": ("fault", LINE + " if (i == 7) x[i - (1 << 30)] = 0;"),
    "hanging": ("hang", LINE + GIVES_UP),
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_of_the_source_has_one_verdict(kt, name):
    verdict, line = EDITS[name]
    source, include = TESTS / "apps/editable.cu", f"-I'{TESTS.parent}'"
    # The program may have been built on another machine, from other copies of the files.
    kt.allow_warnings(SOURCE_CHANGED, OTHER_CODE)
    kt.record("editable:", "-k", "transform")
    kt("generate", "run", "-o", "project", "--source", source, "--nvcc-flags", include)
    (in_project,) = (kt.folder / "project/src").rglob("editable.cu")
    for original, copy in [(in_project, in_project), (source, kt.folder / "edit.cu")]:
        text = original.read_text()
        assert text.count(LINE) == 1
        copy.write_text(text.replace(LINE, line))
    kt.execute("make", "-j4", "-C", "project")

    def run_project(*flags, status):
        return kt.execute("project/replay", *flags[2:], status=status)

    flags = ["--nvcc-flags", include, "--wait", "4"]
    reasons = one_verdict(kt, verdict, "edit.cu", run_project, *flags)
    if name == "hanging":
        assert all("the recorded code ends within it" in reason for reason in reasons)
    if name == "racy":
        report = kt.replay("run", "--with", "edit.cu", *flags, "--repeat", "10")
        assert report["verdict"] == "differs" and report["distinct_outputs"] > 1
