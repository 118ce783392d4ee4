"""What a trace holds, and how `ktrace run` and the bare variable make one."""

import re
import shutil
import stat
import struct

import h5py
import pytest
from linking import INJECTED_EXPORTS


def test_bare_variable_traces_into_a_new_folder(kt):
    for number in (1, 2):
        result = kt.execute(kt.scenario, "steps", env=kt.injected())
        assert result.stderr == f"ktrace: 15 launches and 0 captures in 'ktrace-{number}'\n"
        (process,) = (kt.folder / f"ktrace-{number}").glob("[!.]*")
        assert [path.name for path in process.iterdir()] == ["trace.h5"]
    with h5py.File(process / "trace.h5") as trace:
        assert list(trace["launches"]["id"]) == list(range(1, 16))
        assert trace["kernel_names"][trace["launches"][0]["kernel"]] == b"_Z5scalePffi"
        assert (trace.attrs["dropped"], trace.attrs["untimed"], trace.attrs["version"]) == (0, 0, 2)


def test_ls_numbers_launches_by_process_and_by_mangled_name(kt):
    kt.record_harmlessly("steps")
    rows = kt.json("ls", "run")
    assert [(r["id"], r["kernel"], r["nth"]) for r in rows[:5]] == [
        (1, "scale", 1), (2, "blur", 1), (3, "blur", 1), (4, "scale", 2), (5, "blur", 2),
    ]  # fmt: skip
    assert all(r["grid"] == [4, 1, 1] and r["block"] == [256, 1, 1] for r in rows)
    assert all(r["capture"] is None and r["process"] for r in rows)
    assert all(0 < r["call_start"] < r["call_end"] and r["gpu_start"] < r["gpu_end"] for r in rows)
    assert [r["id"] for r in kt.json("ls", "run", "-k", "blur<int>")] == [3, 6, 9, 12, 15]
    assert kt("ls", "run").stdout.splitlines()[4].split()[:5] == ["4", "scale", "2", "4", "256"]


def test_every_way_of_launching_gives_one_row_with_its_arguments(kt):
    kt.record_harmlessly("ways")
    launches = kt.process()["launches"]
    assert [launch["call"] for launch in launches] == [
        "cuLaunchKernel", "cuLaunchKernel", "cuLaunchKernelEx",
        "cuLaunchKernel_ptsz", "cuLaunchCooperativeKernel", "cuLaunchKernel",
    ]  # fmt: skip
    added = [struct.unpack("i", bytes.fromhex(x["arguments"][1]["bytes"]))[0] for x in launches]
    assert added == [1, 2, 3, 4, 5, 6]
    assert len({launch["stream"] for launch in launches}) == 3
    assert all(launch["gpu_end"] for launch in launches)


def test_allocations_copies_memsets_waits_and_frees_are_events(kt):
    kt.record("steps")
    process = kt.process()
    events = process["events"]
    assert [(e["kind"], e["bytes"], e["after_launch"]) for e in events] == [
        ("alloc", 4000, 0), ("copy", 4000, 0), ("alloc", 4000, 0), ("memset", 4000, 0),
        ("alloc", 4000, 0), ("memset", 4000, 0), ("alloc", 12000, 0), ("copy", 12000, 0),
        ("sync", 0, 15), ("copy", 4000, 15), ("free", 12000, 15),
    ]  # fmt: skip
    assert events[0]["address"] == events[1]["address"]
    assert events[0]["address"] == process["launches"][0]["arguments"][0]["value"]
    assert events[9]["source"] == events[4]["address"]
    for event in events:
        assert event["thread"] == process["pid"] and event["call_end"] >= event["call_start"]
        assert bool(event["gpu_end"]) == (event["kind"] in ("copy", "memset"))


def test_events_name_the_kind_of_memory(kt):
    kt.record("kinds")
    events = kt.process()["events"]
    assert [e["memory"] for e in events if e["kind"] == "alloc"] == [
        "pitched", "pool", "vmm", "vmm", "vmm", "vmm", "pinned", "registered",
    ]  # fmt: skip
    assert [(e["memory"], e["bytes"]) for e in events if e["kind"] == "free"] == [
        ("pool", 4000), ("vmm", 4 << 20),
    ]  # fmt: skip


def test_no_timing_keeps_rows_but_not_gpu_times(kt):
    assert "warning" not in kt.record("steps", "--no-timing").stderr
    assert [row["gpu_start"] for row in kt.json("ls", "run")] == [None] * 15


def test_threads_lose_no_launch(kt):
    kt.record("threads 40000")
    with h5py.File(next(kt.folder.glob("run/*/trace.h5"))) as trace:
        rows = trace["launches"][:]
        assert (trace.attrs["dropped"], trace.attrs["untimed"]) == (0, 0)
    assert list(rows["id"]) == list(rows["nth"]) == list(range(1, 320001))
    assert len(set(zip(rows["thread"], rows["stream"], rows["argument_offset"]))) == 8
    assert (rows["gpu_end"] > rows["gpu_start"]).all() and (rows["call_end"] > 0).all()


def test_run_ends_with_what_was_recorded_and_what_to_try(kt):
    lines = kt.record("steps", out="my run").stderr.splitlines()
    assert lines[0] == "ktrace: recorded 15 launches, 11 other events and 0 captures in 'my run'"
    assert lines[1] == "ktrace: next: ktrace ls 'my run'"
    assert "next: ktrace replay run " in kt.record("steps", "-k", "scale").stderr


@pytest.mark.standin_only
class TestRunFolder:
    def test_run_says_when_no_process_loaded_ktrace(self, kt):
        result = kt("run", "--", "sh", "-c", "exit 7", status=7)
        assert "no process loaded ktrace" in result.stderr
        assert list(kt.folder.iterdir()) == []

    def test_another_job_is_refused_until_forced(self, kt):
        kt.record("steps", "-k", "scale")
        notes = kt.folder / "run/notes.txt"
        notes.write_text("mine")
        assert "another job" in kt.refusal("run", "-o", "run", "--", kt.scenario, "ways")
        result = kt.execute(kt.scenario, "ways", env=kt.injected(out="run"))
        assert "not tracing" in result.stderr and "checksum" in result.stdout
        kt("run", "-o", "run", "--force", "--", "./missing", status=127)
        assert len(kt.json("ls", "run")) == 15
        kt.record("ways", "--force")
        assert len(kt.json("ls", "run")) == 6 and notes.read_text() == "mine"
        assert not list(kt.folder.glob("run/*/captures"))

    def test_processes_of_one_job_share_a_run(self, kt):
        script = f"'{kt.scenario}' steps; cd /; '{kt.scenario}' ways"
        assert "21 launches" in kt.record(["sh", "-c", script], "--launch", "2").stderr
        assert "name one" in kt.refusal("show", "run:2")
        for row in kt.json("ls", "run", "--captured"):
            assert kt.json("show", f"run:{row['process']}:2")["kernel"] == row["kernel"]
        script = f"'{kt.scenario}' steps; '{kt.scenario}' ways; true"
        kt.execute("sh", "-c", script, env=kt.injected())
        assert len(kt.json("ls", "ktrace-1")) == 21

    @pytest.mark.parametrize("flags, modes", [([], {0o600, 0o700}), (["--share"], {0o644, 0o755})])
    def test_files_are_private_unless_shared(self, kt, flags, modes):
        kt.record("steps", "-k", "scale", *flags)
        kt("pack", "run", "-o", "packed.h5", *flags)
        kt("export", "run", "-o", "run.json", *flags)
        kt("generate", "run", "-o", "project", *flags)
        assert {stat.S_IMODE(path.stat().st_mode) for path in kt.folder.rglob("*")} == modes

    def test_the_application_keeps_its_umask_and_no_secret_is_stored(self, kt):
        script = f"umask; '{kt.scenario}' steps"
        result = kt.record(["sh", "-c", script], "-n", "1", env={"TOKEN": "hunter2"}, umask=0o027)
        assert result.stdout.startswith("0027\n")
        assert "hunter2" not in kt("export", "run").stdout + kt("export", "run:1").stdout


def test_a_moved_tree_and_env_make_the_bare_name_load_anywhere(kt):
    tree = kt.folder / "it's a tree"
    for part in ("bin", "lib"):
        shutil.copytree(kt.build / part, tree / part)
    script = """eval "$("$1" env)" && mkdir elsewhere && cd elsewhere &&
        CUDA_INJECTION64_PATH=libktrace.so KTRACE_KERNEL=scale KTRACE_NTH=3 "$2" steps &&
        ktrace replay ktrace-1"""
    assert "same: " in kt.execute("sh", "-c", script, "sh", tree / "bin/ktrace", kt.scenario).stdout


def test_doctor_finds_nothing_missing(kt):
    report = kt("doctor", env={"KTRACE_STEP": 5}).stdout
    assert report.endswith("ktrace can trace, capture and replay here.\n")
    assert "trial     a small kernel was captured, and its replay gave the same" in report


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "env, failure",
    [
        ({"STANDIN_CUPTI_TAKEN": 1}, "capturing a small kernel failed: .*another tool holds CUPTI"),
        (
            {"STANDIN_NO_ROOM_FOR": "squares"},
            "capturing a small kernel failed: cuModuleGetFunction",
        ),
        ({"STANDIN_REFUSE": "cuMemCreate"}, "replaying a small kernel failed: .*--move"),
    ],
)
def test_doctor_says_which_step_of_its_trial_fails(kt, env, failure):
    kt.allow_warnings("another tool holds CUPTI")
    assert re.search(f"^MISSING +trial +{failure}", kt("doctor", status=3, env=env).stdout, re.M)


@pytest.mark.standin_only
def test_the_library_exports_only_its_entry_points_and_needs_only_libc(kt):
    symbols = kt.execute("nm", "-D", "--defined-only", kt.library).stdout
    assert {line.split()[-1] for line in symbols.splitlines()} == INJECTED_EXPORTS
    needed = [x for x in kt.execute("readelf", "-d", kt.library).stdout.split() if ".so" in x]
    allowed = ("[libc.", "[ld-linux", "[libktrace.", "[libasan.", "[libubsan.")
    allowed += ("[libdl.", "[libpthread.")  # parts of libc that were files of their own before 2.34
    assert all(name.startswith(allowed) for name in needed), needed
