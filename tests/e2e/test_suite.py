"""Bulk captures, `test`, and suite files."""

import json
import shlex
import shutil
import struct
from xml.etree import ElementTree

import h5py
import pytest
from known_warnings import NO_GPU_TIMES
from samples import replace_dataset, strict_json

standin_only = pytest.mark.standin_only


def ids(kt, run="run"):
    return [row["id"] for row in kt.json("ls", run, "--captured")]


def outcomes(kt, *arguments, status=0):
    """Each case that did not pass, by id."""
    result = kt.json("test", *arguments, status=status)
    others = {case["id"]: case for case in result["cases"] if case["status"] != "passed"}
    assert (result["passed"], result["failed"] + result["skipped"]) == (
        len(result["cases"]) - len(others),
        len(others),
    )
    return others


def edited(kt, edit):
    """The stand-in driver reads a mark in a cubin as an edit to `scale`."""
    cubin = (kt.build / "tests/apps/sm_90.cubin").read_bytes()
    (kt.folder / f"{edit}.cubin").write_bytes(
        cubin.replace(b".debug_frame", f"EDIT {edit}".ljust(12).encode(), 1)
    )
    return f"{edit}.cubin"


@pytest.fixture
def run(kt):
    kt.record("steps", "--all")


@standin_only
class TestBulk:
    @pytest.mark.parametrize(
        "flags, wanted",
        [
            ("--all", range(1, 16)),
            ("--all -k scale", [1, 4, 7, 10, 13]),
            ("--all -c 4 --kill", [1, 2, 3, 4]),
            ("--distinct", [1, 2, 3]),
            ("--every 4", [4, 8, 12]),
            ("--every 2 -k blur", [5, 6, 11, 12]),
            ("--every 2 --launch 5-9", [6, 8]),
        ],
    )
    def test_selectors(self, kt, flags, wanted):
        kt.record("steps", *flags.split())
        assert ids(kt) == list(wanted)

    def test_distinct_tells_shapes_apart_but_not_loads_of_one_cubin(self, kt):
        kt.record("reload", "--distinct")
        assert ids(kt) == [1, 3]

    def test_a_chunk_is_stored_once(self, kt, run):
        digests = []
        for path in kt.folder.glob("run/*/chunks/*.h5"):
            with h5py.File(path) as file:
                digests += [(row["low"], row["high"]) for row in file["index"]]
        assert (
            len(digests) == len(set(digests)) == 1 + 3 + 1 + 15
        )  # cubin, variables, ramp, outputs

    @pytest.mark.parametrize("budget", ["600 KiB", "1M", "1100k"])
    def test_a_budget_is_kept_and_reported_and_leaves_only_whole_captures(self, kt, budget):
        kt.allow_warnings("the budget of .* is reached")
        result = kt.record_harmlessly("many 100", "--all", "--budget", budget)
        assert f"launches from {len(ids(kt)) + 1} on are traced, but not captured" in result.stderr
        limit = int(budget.rstrip(" KkiBM")) << (20 if "M" in budget else 10)
        assert (
            limit / 3 < sum(path.stat().st_size for path in kt.folder.glob("run/*/c*/*")) <= limit
        )
        assert len(kt.json("ls", "run")) == 100 and not outcomes(kt, "run", "--strict")

    def test_options_that_make_no_sense_are_refused(self, kt):
        for flags, message in [
            ("--budget 1G", "needs something to capture"),
            ("--all --budget 10", "less than any capture"),
            ("--all --kill", "add --count or --budget"),
            ("--every 0", "whole number from 1"),
        ]:
            assert message in kt.refusal("run", *flags.split(), "--", "true")


def test_the_recorded_code_passes_from_a_run_and_from_its_suite_file(kt):
    kt.record_harmlessly("kinds", "--all", out="kinds")
    kt.record_harmlessly("variables", "--all")
    assert not outcomes(kt, "kinds", "run", "--strict")
    assert "a suite of 5 cases" in kt("pack", "kinds", "-o", "suite.h5").stderr
    shutil.rmtree(kt.folder / "kinds")
    assert (
        kt("test", "suite.h5").stdout.splitlines()[-1].startswith("5 passed, 0 failed, 0 skipped")
    )
    kt.assert_same("suite.h5:3")


@standin_only
class TestVerdicts:
    def test_one_wrong_element_fails_one_case_and_its_command_reproduces_it(self, kt, run):
        code = edited(kt, "wrong")
        (case,) = outcomes(kt, "run", "--with", code, status=1).values()
        assert (case["id"], case["kernel"], case["nth"], case["verdict"]) == (
            7,
            "scale",
            3,
            "differs",
        )
        assert case["differences"][0]["offset"] // 4 == 7 and case["grid"] == [4, 1, 1]
        assert "f32 element 7" in kt(*shlex.split(case["command"])[1:], status=1).stdout
        text = kt("test", "run", "--with", code, status=1).stdout
        assert "wrote 63.0, the replay 63.001" in text and case["command"] in text
        assert text.splitlines()[1].split() == ["scale", "4", "1", "0"]

    def test_an_empty_kernel_fails_all_its_cases(self, kt, run):
        assert list(outcomes(kt, "run", "--with", edited(kt, "empty"), status=1)) == [
            1,
            4,
            7,
            10,
            13,
        ]

    @pytest.mark.parametrize("edit, reason", [("fault", "ILLEGAL_ADDRESS"), ("death", "Killed")])
    def test_a_fault_or_a_death_fails_its_case_alone(self, kt, run, edit, reason):
        (case,) = outcomes(kt, "run", "--with", edited(kt, edit), status=1).values()
        assert (case["id"], case["kernel"], case["verdict"]) == (
            7,
            "scale",
            "fault",
        ) and reason in case["reason"]

    def test_memory_that_the_host_can_write_excuses_no_fault_of_new_code(self, kt):
        kt.record("managed", "--all")
        flags = ["run", "--with", edited(kt, "crash")]
        assert outcomes(kt, *flags, status=1)[1]["cause"] == "fault"
        kt.env["STANDIN_EDIT"] = "EDIT crash"
        assert "the recorded code fails" in outcomes(kt, *flags, status=3)[1]["reason"]

    def test_a_fault_in_a_timed_launch_fails(self, kt, run):
        flags = ["--with", edited(kt, "later"), "--max-slowdown", "10%"]
        assert outcomes(kt, "run:1", *flags, status=1)[1]["cause"] == "fault"

    def test_failures_are_reported_when_no_further_worker_starts(self, kt, run):
        cases = outcomes(kt, "run", "--with", edited(kt, "flees"), status=1)
        assert list(cases) == list(range(7, 16)) and cases[7]["cause"] == "fault"
        assert cases[10]["kernel"] == "scale" and "it was not run" in cases[10]["reason"]

    def test_a_tolerance_that_the_varying_recorded_code_keeps_judges_new_code(self, kt, run):
        kt.env["STANDIN_EDIT"] = "EDIT noisy"
        flags = ["run:7", "--with", edited(kt, "wrong")]
        assert outcomes(kt, *flags, status=3)[7]["cause"] == "varies"
        assert outcomes(kt, *flags, "--atol", "5e-4", status=1)[7]["cause"] == "differs"

    def test_a_suggested_line_keeps_the_types_and_says_where_it_counts(self, kt, run):
        kt.env["STANDIN_EDIT"] = "EDIT noisy"
        path = kt.folder / "run/tolerances.txt"
        path.write_text("scale as=0=f32\n")
        line = "scale as=0=f32 atol=0.002"
        assert f"above line 1: {line}\n" in kt("test", "run:7", status=3).stdout
        path.write_text(f"{line}\n{path.read_text()}")
        assert not outcomes(kt, "run:7")

    def test_skipped_cases_are_listed_and_fail_when_strict_or_alone(self, kt, run):
        flags = ["run", "--with", edited(kt, "gone")]
        assert {case["cause"] for case in outcomes(kt, *flags).values()} == {"not_in_build"}
        assert (
            "SKIPPED scale, launches 1, 4, 7, 10, 13\n  'gone.cubin' has no kernel"
            in kt("test", *flags).stdout
        )
        assert kt.json("test", *flags, "--strict", status=1)["failed"] == 5
        assert (
            "nothing was tested"
            in kt("test", *flags, "-k", "scale", "--junit", "x.xml", status=3).stdout
        )
        assert ElementTree.parse(kt.folder / "x.xml").getroot().get("errors") == "1"

    def test_a_kernel_that_varies_or_changes_nothing_is_skipped_with_its_reason(self, kt):
        kt.record("clock", "--all")
        cases = outcomes(kt, "run", status=3)
        assert [case["cause"] for case in cases.values()] == ["varies", "changed_nothing"]
        assert cases[1]["distinct_outputs"] == 13

    @pytest.mark.parametrize("harm", ["missing", "damaged"])
    def test_a_bad_chunk_file_is_named_by_each_case_that_needs_it(self, kt, run, harm):
        # It holds the first output of blur<float>, which the GPU has by then.
        (path,) = kt.folder.glob("run/*/chunks/5.h5")
        with h5py.File(path, "r+") as file:
            file["data"][100] ^= 1
        if harm == "missing":
            path.unlink()
        cases = outcomes(kt, "run", status=2)
        assert cases and all("chunks/5.h5" in case["reason"] for case in cases.values())
        assert list(cases) == [
            i for i in range(1, 16) if kt("test", f"run:{i}", status=None).returncode
        ]


@standin_only
class TestUse:
    def test_tolerances_come_from_a_file_as_people_save_it(self, kt, run):
        kt.allow_warnings("'lost' was used for no case")
        flags, path = ["run", "--with", edited(kt, "wrong")], kt.folder / "run/tolerances.txt"
        path.write_bytes(
            b"\xef\xbb\xbf# mine\r\n\r\nimg::blur<int, 2>\tas=0=I32 \r\n"
            b" scale  RTOL = 0.01%, atol=0 # why\r\nlost atol=1"
        )
        result = kt("test", *flags, "--json")
        assert json.loads(result.stdout)["cases"][6]["verdict"] == "close"
        assert "tolerances.txt:5: 'lost' was used for no case" in result.stderr
        path.write_text("regex:^sc rtol=1e-9\n")
        assert outcomes(kt, *flags, "--atol", "1", status=1)[7]["command"].endswith(
            "--rtol 1e-09 --atol 0"
        )
        for text, message in [
            ("scale", ":1: write a kernel's name"),
            ("\nscale rtol=x", ":2: rtol: 'x' is not"),
            ("scale as=f33", "the type is not"),
            ("regex:( atol=1", "not a regular expression"),
        ]:
            path.write_text(text)
            assert message in kt.refusal("test", *flags)

    def test_shards_cover_every_case_once(self, kt, run):
        kt.record("ways", "--all", out="other")
        whole = kt("test", "run", "other", "--list").stdout
        parts = [
            kt("test", "run", "other", "--list", "--shard", f"{i} / 4").stdout for i in range(1, 5)
        ]
        assert "".join(parts) == whole and [part.count("\n") for part in parts] == [5, 5, 5, 6]
        assert [c["id"] for c in kt.json("test", "run", "other", "--shard", "3/4")["cases"]] == [
            11,
            12,
            13,
            14,
            15,
        ]

    @pytest.mark.parametrize(
        "flags, message",
        [
            ("--shard 0/4", "I from 1 to N"),
            ("--shard 5/4", "I from 1 to N"),
            ("--max-slowdown 10%", "needs --with"),
            ("--with /bin/sh --max-slowdown 10", "as a percentage"),
            ("--with /bin/sh", "holds no GPU code"),
            ("--with absent", "there is no file"),
            ("--list --json", "prints only text"),
            ("-k absent", "no case is of a kernel"),
        ],
    )
    def test_bad_usage(self, kt, flags, message):
        kt.record("ways", "--all")
        assert message in kt.refusal("test", "run", *flags.split())

    def test_hostile_names_stay_text_in_every_report(self, kt, run):
        hostile = b'a"<b>&]]>\x1b[2J\xff\xef\xbf\xbf'
        path = kt.captures()[0]
        with h5py.File(path) as file:
            names = [hostile, *file["names"][1:]]
        replace_dataset(path, "names", data=names, dtype=f"S{len(hostile)}")
        assert "\x1b" not in kt("test", "run", "--strict", "--junit", "x.xml", status=1).stdout
        root = ElementTree.parse(kt.folder / "x.xml").getroot()
        assert (root.get("tests"), root.get("failures")) == ("15", "1")
        assert root[0].get("classname").startswith('a"<b>&]]>') and root[0][0].tag == "failure"
        assert strict_json(kt("test", "run", "--json").stdout)["cases"][0]["kernel"].startswith(
            'a"<b>'
        )

    def test_cmake_registers_each_case_with_ctest(self, kt, run):
        (kt.folder / "run").rename(kt.folder / "my run")
        (kt.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.18)\nproject(x NONE)\nenable_testing()\n"
            "find_package(ktrace REQUIRED)\n"
            f'ktrace_add_tests(each "my run" WITH {edited(kt, "wrong")} ARGS --strict)\n'
            f'ktrace_add_tests(kernels "my run" BY_KERNEL WITH {edited(kt, "gone")})\n'
        )
        kt.execute("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={kt.build}")
        text = kt.execute("ctest", "--test-dir", "out", "-j2", status=8).stdout
        assert "1 tests failed out of 17" in text
        assert "each.scale.7 (Failed)" in text and "kernels.scale (Skipped)" in text

    def test_a_closed_stderr_changes_no_result(self, kt, run):
        command = f"'{kt.program}' test run --json --with {edited(kt, 'flees')} 2>&-"
        result = json.loads(kt.execute("sh", "-c", command, status=1).stdout)
        assert (result["passed"], result["failed"], result["skipped"]) == (6, 1, 8)

    def test_without_a_gpu_it_says_so(self, kt, run):
        del kt.env["LD_LIBRARY_PATH"], kt.env["KTRACE_SANITIZER"]  # each leads to the stand-in
        if kt("doctor", status=None).returncode:
            assert "no GPU here" in kt.refusal("test", "run", status=3)


@standin_only
class TestSuiteFiles:
    def test_h5py_reads_a_case_and_other_commands_take_it(self, kt, run):
        kt("pack", "run", "-o", "suite.h5")
        with h5py.File(kt.folder / "suite.h5") as suite:
            assert (suite.attrs["format"], list(suite["cases"]["id"])) == (b"ktrace suite", ids(kt))
            digest = suite["digests"][suite["buffers"][0]["after"]]
            (chunk,) = [c for c in suite["chunks"] if c["low"] == digest["low"]]
            assert list(suite["data"][chunk["offset"] :][:12].view("f4")) == [1, 3, 5]
        for command in (["show", "--json"], ["export"]):
            assert kt(*command, "suite.h5:8").stdout == kt(*command, "run:8").stdout
        assert "holds 15 captures; name one, such as 'suite.h5:1'" in kt.refusal("show", "suite.h5")
        assert outcomes(kt, "suite.h5", "--with", edited(kt, "wrong"), status=1)[7][
            "command"
        ].startswith("ktrace replay suite.h5:7 ")

    def test_processes_stay_apart(self, kt):
        kt.record(["sh", "-c", f"'{kt.scenario}' ways; '{kt.scenario}' ways"], "--all")
        kt("pack", "run", "-o", "suite.h5")
        cases = kt.json("test", "suite.h5")["cases"]
        assert len(cases) == 12 and len({case["process"] for case in cases}) == 2
        kt.assert_same(cases[-1]["capture"])

    @pytest.mark.parametrize(
        "table, field, value",
        [
            ("extents", "digests", 2**40),
            ("extents", "process", 9),
            ("chunks", "offset", 2**50),
            ("buffers", "before", 2**40),
        ],
    )
    def test_a_damaged_one_is_refused(self, kt, run, table, field, value):
        kt("pack", "run", "-o", "suite.h5")
        with h5py.File(kt.folder / "suite.h5", "r+") as suite:
            rows = suite[table][:]
            rows[field][0] = value
            suite[table][:] = rows
        result = kt("test", "suite.h5", status=2)
        assert "damaged" in result.stdout + result.stderr


class TestShrink:
    def test_a_launch_that_uses_1_mib_of_a_large_allocation(self, kt):
        kt.record(f"window {1024 if kt.on_gpu else 24}", "-k", "blur")
        kt("pack", "run", "-o", "small.h5", "--shrink")
        changed = kt.json("show", "small.h5")["changed_bytes"]
        assert changed > 500_000
        shutil.rmtree(kt.folder / "run")
        print((kt.folder / "small.h5").stat().st_size, "bytes")
        assert (kt.folder / "small.h5").stat().st_size < 4 << 20
        assert kt.assert_same("small.h5")["changed_bytes"] == changed
        assert not outcomes(kt, "small.h5")
        buffer = kt.json("show", "small.h5")["buffers"][0]
        assert buffer["size"] - buffer["dropped_bytes"] == 3 << 18
        assert "dropped as not needed" in kt("show", "small.h5").stdout
        with h5py.File(kt.folder / "small.h5") as file:
            assert (file.attrs["version"], set(file["before/0"][:100])) == (2, {0xFF})

    def test_a_fault_keeps_the_data_that_causes_it(self, kt):
        kt.allow_warnings(NO_GPU_TIMES, "keeps whole chunks .* not hold the end of its launch")
        kt.record("bad-index", "-k", "gather", status=1)
        kt("pack", "run", "-o", "small.h5", "--shrink")
        assert "as in the application" in kt.replay("small.h5")["reason"]
        with h5py.File(kt.folder / "small.h5") as file:
            indexes = file["before/0"][:]
        assert struct.unpack_from("<i", indexes, 600000) == (1 << 30,) and indexes[0] == 0xFF

    @standin_only
    def test_a_replay_that_ends_its_worker_leaves_that_capture_whole(self, kt):
        kt.allow_warnings("'run:7' stays whole")
        kt.record("steps", "--all", "--launch", "7-8")
        kt.env["STANDIN_EDIT"] = "EDIT death"
        text = kt("pack", "run", "-o", "suite.h5", "--shrink").stderr
        assert "'run:7' stays whole: its replay ended the process" in text and "run:8" not in text

    @standin_only
    def test_a_suite_shrinks_and_what_cannot_be_proved_stays(self, kt):
        kt.allow_warnings("stays whole: its replay is not the same")
        # Without ranks the processes are in the order of their ids, which wrap round.
        kt.record(["sh", "-c", 'RANK=0 "$0" window 8; RANK=1 "$0" clock', kt.scenario], "--all")
        assert (
            "stays whole: its replay is not the same"
            in kt("pack", "run", "-o", "suite.h5", "--shrink").stderr
        )
        assert [case["cause"] for case in kt.json("test", "suite.h5")["cases"]] == [
            None,
            None,
            "varies",
            "changed_nothing",
        ]
        assert "cannot shrink" in kt.refusal(
            "pack", kt.captures()[-2], "-o", "x.h5", "--shrink", status=3
        )
        assert not (kt.folder / "x.h5").exists()
