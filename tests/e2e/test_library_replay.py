"""<ktrace/replay.h> gives a user's program the commands' verdicts, and never harms it."""

import re
import shutil

import pytest
from harness import TESTS
from linking import WARNINGS, sanitizer_flags
from test_suite import edited

standin_only = pytest.mark.standin_only
SCALE = "scale(float*, float, int)"


def test_the_example_survives_a_faulting_capture_and_prints_only_its_own_lines(kt):
    kt.allow_warnings("no GPU times", "CUDA_ERROR_ILLEGAL_ADDRESS")
    kt.record("steps", "--launch", "1", out="healthy")
    kt.record("bad-index", "-k", "gather", status=1, out="faulting")
    project = shutil.copytree(TESTS.parent / "docs/example/library", kt.folder / "example")
    flags = " ".join(["-std=c11", *WARNINGS, *sanitizer_flags(kt)])
    options = [f"-DCMAKE_PREFIX_PATH={kt.build}", f"-DCMAKE_C_FLAGS={flags}"]
    kt.execute("cmake", "-S", project, "-B", "out", *options)
    kt.execute("cmake", "--build", "out")
    result = kt.execute("out/replay_captures", "healthy", "faulting", "healthy")
    print(result.stdout)

    def lines(run, verdict):
        shown = kt.json("show", run)
        yield shown["signature"]
        for i, b in enumerate(shown["buffers"]):
            changed = ", changed" if b["changed_bytes"] else ""
            yield f"  buffer {i}: {b['size']} bytes of {b['type']}{changed}"
        yield f"  verdict: {verdict}"

    healthy = list(lines("healthy", "same"))
    faulting = lines("faulting", "fault: CUDA_ERROR_ILLEGAL_ADDRESS, as in the application")
    assert len(healthy) > 2 and result.stdout.splitlines() == [*healthy, *faulting, *healthy]
    assert result.stderr == ""


def build_client(kt):
    source, lib = TESTS / "library/replay_client.c", kt.build / "lib"
    link = [
        f"-I{TESTS.parent}/include",
        f"-L{lib}",
        f"-Wl,-rpath,{lib}",
        "-lktrace-api",
        "-pthread",
    ]
    flags = ["-std=c11", "-D_GNU_SOURCE", *WARNINGS, *sanitizer_flags(kt)]
    kt.execute("cc", *flags, source, "-o", "client", *link)

    def run(*arguments, **options):
        result = kt.execute("./client", *arguments, **options)
        assert result.stderr == ""
        return [line.split("\t") for line in result.stdout.splitlines()]

    return run


def verdicts(lines):
    return [
        line[1] if line[0] == "result" else line[0] for line in lines if line[0] != "difference"
    ]


@standin_only
def test_one_session_tries_one_build_after_another_through_faults_and_hangs(kt):
    kt.record("steps", "--launch", "7")
    client, steps = build_client(kt), ["timeout", "1", "replay", "0"]
    for edit in ["wrong", "fault", "noisy", "death", "hangs", "none"]:
        steps += ["code", edited(kt, edit), "replay", "0"]
    lines = client("run", *steps, "code", "", "replay", "1")
    assert verdicts(lines) == [
        "same",
        "differs",
        "fault",
        "differs",
        "fault",
        "hang",
        "same",
        "same",
    ]
    assert lines[1:3] == [
        ["result", "differs", "3", "0", "0", SCALE],
        ["difference", "0", "28", "f32", "63", "63.001"],
    ]
    assert lines[-1] == ["result", "same", "1", "27", "0", "-"]


@standin_only
def test_settings_hold_until_they_are_changed_and_bad_ones_change_nothing(kt):
    kt.record("steps", "--launch", "7")
    client, wrong = build_client(kt), edited(kt, "wrong")
    steps = f"code {wrong} atol 0.01 replay 0 atol -1 replay 0 view 0=f33 view 0=i32 replay 0"
    assert verdicts(client("run", *steps.split())) == [
        "close",
        "error",
        "close",
        "error",
        "differs",
    ]
    lines = client("run", "grid", "3", "replay", "4", "grid", "", "repeat", "5", "replay", "2")
    assert [line[1:5] for line in lines if line[0] == "result"] == [
        ["differs", "1", "0", "0"],
        ["same", "5", "27", "0"],
    ]
    lines = client("run", "code", wrong, "atol", "1", "atol", "", "replay", "0", "replay", "64")
    assert verdicts(lines) == ["differs", "error"] and "does not know" in lines[-1][2]


@standin_only
def test_code_that_does_not_load_is_never_replaced_by_the_recorded_code(kt):
    kt.record("steps", "--launch", "7")
    (kt.folder / "broken.cu").write_text("__global__ void scale( {")
    lines = build_client(kt)("run", "code", "broken.cu", "replay", "0", "code", "", "replay", "0")
    assert any(line[0] == "log" and re.match(r"broken\.cu.*error", line[1]) for line in lines)
    assert lines[-3] == ["error", "2", "'broken.cu' does not compile"]
    assert verdicts(lines)[-2:] == ["error", "same"] and "has no code" in lines[-2][2]


@standin_only
def test_a_session_outlives_threads_and_changes_of_folder_and_ignored_children(kt):
    kt.record("steps", "--launch", "7")
    steps = ["ignore-children", "", "thread", "", "replay", "0", "code", edited(kt, "fault")]
    lines = build_client(kt)("run", *steps, "replay", "0", "chdir", "/", "replay", "0")
    assert verdicts(lines) == ["same", "same", "fault", "fault"]


@standin_only
def test_a_worker_holds_no_pipe_of_the_program_and_takes_no_rebuilt_file(kt):
    kt.record("steps", "--launch", "7")
    code = edited(kt, "fault")
    steps = ["pipe", "", "code", code, "replay", "0", "touch", code, "replay", "0"]
    lines = build_client(kt)("run", *steps, "code", code, "replay", "0")
    assert verdicts(lines) == ["same", "ended", "fault", "error", "fault"]
    assert lines[3][2] == "'fault.cubin' has changed since it was first loaded"


@standin_only
def test_notices_and_a_missing_gpu_reach_the_caller_and_not_stderr(kt):
    kt.record("steps", "--launch", "7")
    client = build_client(kt)
    lines = client("run", "replay", "0", env={"STANDIN_NO_ADDRESSES": 1})
    assert verdicts(lines) == ["log", "same"] and "moving, as with --move" in lines[0][1]
    del kt.env["LD_LIBRARY_PATH"]
    if kt("doctor", status=None).returncode:
        ((_, kind, message),) = client("run", "replay", "0")
        assert kind == "3" and "no GPU here" in message


@pytest.mark.gpu
def test_what_a_kernel_prints_goes_to_the_log_callback(kt):
    kt.allow_warnings("no GPU times", "CUDA_ERROR_ASSERT")
    kt.record("state: assert", "-n", "all", status=1)
    client = build_client(kt)
    assert client("run:1", "replay", "0")[0] == ["log", "x is 2, says the GPU"]
    lines = client("run:2", "replay", "0")
    assert verdicts(lines)[-1] == "fault" and "Assertion" in lines[0][1]
