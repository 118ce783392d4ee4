"""Runs that were copied in part, damaged, moved or trimmed, and jobs with many processes."""

import json
import resource
import shutil

import pytest
from known_warnings import KEEP_DROPPED
from samples import set_field

pytestmark = pytest.mark.standin_only


def record_ranks(kt, count, *flags, **options):
    """Gives the folders of the ranks, each of which makes 15 launches."""
    script = f"for rank in $(seq 0 {count - 1}); do RANK=$rank '{kt.scenario}' steps; done"
    messages = kt.record(["sh", "-c", script], *flags, **options).stderr
    assert f"recorded {15 * count} launches" in messages and f"{count} processes" in messages
    return sorted(kt.folder.glob("run/*-rank*"))


def test_a_rank_without_its_trace_keeps_its_cases(kt):
    kt.allow_warnings("cannot read '.*rank1/trace.h5'")
    ranks = record_ranks(kt, 2, "--all", "--launch", "1-2")
    (ranks[1] / "trace.h5").unlink()
    assert kt.json("test", "run", "--strict")["passed"] == 4
    assert kt.json("test", ranks[1], "--strict")["passed"] == 2
    assert "a suite of 4 cases" in kt("pack", "run", "-o", "suite.h5").stderr
    assert kt.json("show", "run:rank1:2")["id"] == 2
    why = kt("why", "run", status=None)
    assert why.returncode and f"{ranks[1].name}/trace.h5" in why.stdout + why.stderr
    kt.record("ways", "--force")
    assert not ranks[1].exists()


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "bad row": lambda path: set_field(path, "launches", "kernel", 99),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_bad_trace_does_not_hide_the_other_ranks(kt, damage):
    first, bad, last = record_ranks(kt, 3)
    DAMAGE[damage](bad / "trace.h5")
    listing = kt("ls", "run", "--json", status=2)
    assert f"{bad.name}/trace.h5" in listing.stderr
    processes = [row["process"] for row in json.loads(listing.stdout)]
    assert processes == [first.name] * 15 + [last.name] * 15
    summary = kt.json("summary", "run", status=2)
    assert (summary["launches"], summary["unreadable"]) == (30, [bad.name])
    assert f"The trace of {bad.name} cannot be read" in kt("summary", "run", status=2).stdout


def test_the_users_own_folders_in_a_run_are_no_processes(kt):
    kt.record("steps", "-k", "scale")
    (capture,) = kt.captures()
    for name in ("notes-1", "saved/captures", "captures"):
        (kt.folder / "run" / name).mkdir(parents=True)
    saved = shutil.copy(capture, kt.folder / "run/saved/captures")
    shutil.copy(capture, kt.folder / "run/captures")
    assert len(kt.json("ls", "run")) == 15
    kt.record("ways", "--force")
    assert (kt.folder / saved).exists() and (kt.folder / "run/notes-1").exists()


def test_a_run_without_its_job_file_is_never_joined(kt):
    kt.record("steps", "-k", "scale", out="ktrace-1")
    (kt.folder / "ktrace-1/.ktrace-job").unlink()
    before = sorted(kt.folder.glob("ktrace-1/**/*"))
    for folder, flags in [("ktrace-1", []), ("ktrace-1", ["--force"]), (before[0], [])]:
        line = kt.refusal("run", "-o", folder, *flags, "--", kt.scenario, "ways")
        assert "holds an earlier recording" in line
    result = kt.execute(kt.scenario, "ways", env=kt.injected(out="ktrace-1", force=1))
    assert "not tracing" in result.stderr and "checksum" in result.stdout
    assert "in 'ktrace-2'" in kt("run", "--", kt.scenario, "ways").stderr
    assert sorted(kt.folder.glob("ktrace-1/**/*")) == before


def test_a_job_may_have_more_processes_than_open_files(kt):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    copy = "first=$(echo run/*); for i in $(seq 40); do cp -r $first run/host-rank$i; done"
    messages = kt.record(["sh", "-c", f"'{kt.scenario}' steps; {copy}"], preexec_fn=limit).stderr
    assert "recorded 615 launches" in messages and "from 41 processes" in messages
    assert "or: ktrace run -k scale" in messages


def test_spaces_belong_to_the_name_of_a_run(kt):
    kt.record("steps", out=" x ")
    assert len(kt.json("ls", " x ")) == 15


def test_a_path_in_json_can_be_opened_whatever_its_encoding(kt):
    name = b'caf\xe9 "\xc3\xa9\\'.decode(errors="surrogateescape")
    kt.record("steps", "-k", "scale", out=name)
    (capture,) = kt.captures(name)
    assert capture.exists() and kt.folder / kt.replay(name)["capture"] == capture


def test_a_copy_of_a_capture_is_named_by_its_file(kt):
    kt.record("steps", "-k", "scale")
    (capture,) = kt.captures()
    shutil.copy(capture, capture.with_stem(f"{capture.stem} copy"))
    line = kt.refusal("show", "run:1")
    assert "2 files for launch 1" in line and capture.name in line and " copy.h5" in line
    for case in kt("test", "run", "--list").stdout.splitlines():
        assert kt.json("show", case.split("\t")[1])["id"] == 1
    kt.allow_warnings("have the same id")
    messages = kt("pack", "run", "-o", "suite.h5").stderr
    assert "have the same id" in messages and capture.name in messages and " copy.h5" in messages


def test_what_keep_dropped_is_counted_and_its_captures_are_still_listed(kt):
    kt.allow_warnings(KEEP_DROPPED)
    messages = kt.record("many 10000", "--keep", "1M", "--launch", "2,9999").stderr
    kept = len(kt.json("ls", "run"))
    assert f"recorded {kept} launches" in messages
    assert f"--keep dropped the {10000 - kept} launches before those, of 10000 in all" in messages
    trimmed, whole = kt.json("ls", "run", "--captured")
    assert (trimmed["id"], whole["id"], trimmed["stream"]) == (2, 9999, None)
    assert all(trimmed[key] == whole[key] for key in ("kernel", "grid", "block"))
    assert trimmed["capture"] in kt("ls", "run", "--captured").stdout
    assert kt.json("ls", "run", "--captured", "-k", "other") == []


@pytest.mark.parametrize("fate", ["moved", "deleted"])
def test_a_run_that_goes_away_while_it_is_recorded(kt, fate):
    kt.allow_warnings("was moved or deleted", "the trace is lost", "nothing was captured")
    command = [kt.program, "run", "-o", "run", "-n", "2", "--", *kt.command("converse")]
    with kt.start(*command) as process:
        process.stdout.readline()
        (kt.folder / "run").rename(kt.folder / "elsewhere")
        if fate == "deleted":
            shutil.rmtree(kt.folder / "elsewhere")
        messages = process.communicate("\n", timeout=60)[1]
    assert process.returncode == 0 and not (kt.folder / "run").exists()
    assert f"'run' was {fate}" in messages and "no process loaded" not in messages
    if fate == "moved":
        assert "recorded 2 launches" in messages
        assert [path.name for path in kt.folder.glob("elsewhere/*/*")] == ["trace.h5"]
