"""Suites with enough cases that their manifests are parsed ahead, by several processes."""

import resource

import h5py
import pytest

CASES = 80


@pytest.fixture
def process(kt):
    kt.record(f"many {CASES}", "--all")
    (folder,) = kt.folder.glob("run/*/captures")
    return folder.parent


def failures(kt, *arguments):
    cases = kt.json("test", *arguments, status=None)["cases"]
    return {case["id"]: case["reason"] for case in cases if case["status"] != "passed"}


def described(result):
    keys = "id", "kernel", "status", "verdict"
    return [[case[key] for key in keys] for case in result["cases"]]


def test_the_cases_are_those_that_the_suite_file_gives(kt, process):
    kt("pack", "run", "-o", "suite.h5")
    result = kt.json("test", "run")
    assert result["passed"] == CASES and described(result) == described(kt.json("test", "suite.h5"))


@pytest.mark.standin_only
def test_each_kind_of_damage_is_reported_as_for_one_case(kt, process):
    manifest, chunks = process / "captures/10-scramble.h5", process / "chunks"
    manifest.write_bytes(manifest.read_bytes()[:3000])
    (chunks / "30.h5").unlink()
    (chunks / "50.h5").write_bytes((chunks / "50.h5").read_bytes()[:3000])
    with h5py.File(chunks / "70.h5", "r+") as file:
        file["data"][100] ^= 1
    found = failures(kt, "run")
    assert len(found) == 7  # a launch's output is the next one's input
    assert found == {id: failures(kt, f"run:{id}")[id] for id in found if id != 10} | {
        10: found[10]
    }
    assert "10-scramble.h5" in found[10] and "truncated or damaged" in found[10]


@pytest.mark.standin_only
def test_cases_whose_results_find_no_room_are_read_from_their_files(kt, process):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_400_000, 2_400_000))

    output = kt("test", "run", preexec_fn=limit_files).stdout
    assert output.splitlines()[-1].startswith(f"{CASES} passed")


@pytest.mark.standin_only
def test_scratch_files_go_to_tmpdir_and_leave_nothing(kt, process):
    scratch = kt.folder / "scratch"
    assert "temporary file" in kt.refusal("test", "run", status=3, env={"TMPDIR": scratch})
    scratch.mkdir()
    kt("test", "run", env={"TMPDIR": scratch})
    assert list(scratch.iterdir()) == []
