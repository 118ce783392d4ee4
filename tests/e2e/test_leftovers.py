"""A command that is cut short by a signal or by lack of room leaves no partial or scratch file."""

import os
import resource
import signal
import subprocess

import pytest
from harness import hear_interrupts, wait_until
from samples import EXAMPLE

pytestmark = pytest.mark.standin_only

SOURCE = "__global__ void scale(float *x, float, int) { *x = 0; }\n"
WITH_COMPILER = {
    "generate": ["generate", "run", "-o", "out/project", "--source", "app.cu"],
    "test": ["test", "run", "--with", "app.cu"],
    "replay": ["replay", "run", "--with", "app.cu"],
    "run": ["run", "-o", "out/again", "--", "app.cu"],
}


@pytest.fixture(autouse=True)
def folders(kt):
    for name in ("tmp", "out", "toolkit/bin"):
        (kt.folder / name).mkdir(parents=True)
    (kt.folder / "app.cu").write_text(SOURCE)
    kt.env["TMPDIR"] = str(kt.folder / "tmp")


def leftovers(kt):
    return [path for name in ("tmp", "out") for path in (kt.folder / name).iterdir()]


def use_compiler(kt, script):
    nvcc = kt.folder / "toolkit/bin/nvcc"
    nvcc.write_text(f"#!/bin/sh\n{script}\n")
    nvcc.chmod(0o755)
    kt.env["NVCC"] = str(nvcc)


def interrupt(kt, command, pattern, number, group=False):
    """Signals a command once it has made a file that matches the pattern."""
    options = {"preexec_fn": hear_interrupts, "start_new_session": True}
    with kt.start(kt.program, *command, **options) as process:
        wait_until(lambda: next(kt.folder.glob(pattern), None) or process.poll() is not None)
        (os.killpg if group else os.kill)(process.pid, number)
        # A compiler that outlived ktrace would keep the pipes open.
        messages = process.communicate(timeout=20)[1]
    assert process.returncode == -number, messages


@pytest.mark.parametrize("command", WITH_COMPILER)
@pytest.mark.parametrize("number, group", [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_signal_ends_the_compiler_and_removes_its_files(kt, command, number, group):
    kt.record("steps", "-k", "scale")
    use_compiler(kt, 'mkdir -p "$TMPDIR/a/b"; : >"$TMPDIR/a/b/tmpxft"; exec sleep 60')
    interrupt(kt, WITH_COMPILER[command], "tmp/**/tmpxft", number, group)
    assert leftovers(kt) == []


def stall_stderr():
    """Gives a full pipe, on which a command blocks as soon as it has something to say."""
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.write(writing, bytes(1 << 20))
    os.set_blocking(writing, True)
    return reading, writing


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_removes_a_partial_file_and_keeps_the_earlier_one(kt, number):
    kt.allow_warnings("--keep dropped")
    kt.record("many 10000", "--keep", "1M")
    earlier = kt.folder / "out/run.json"
    earlier.write_text("earlier")
    # The export warns of the trimming before it renames its file.
    reading, writing = stall_stderr()
    command = [kt.program, "export", "run", "-o", earlier]
    with kt.start(*command, stderr=writing, preexec_fn=hear_interrupts) as process:
        wait_until(lambda: next(kt.folder.glob("out/*.part"), None))
        process.send_signal(number)
        assert process.wait(20) == -number
    os.close(reading)
    os.close(writing)
    assert leftovers(kt) == [earlier] and earlier.read_text() == "earlier"


def test_a_signal_that_was_ignored_stays_ignored(kt):
    kt.record("steps", "-k", "scale")
    use_compiler(kt, ': >"$TMPDIR/started"; read line; exit 1')
    with kt.start("nohup", kt.program, *WITH_COMPILER["test"]) as process:
        wait_until(lambda: next(kt.folder.glob("tmp/*/started"), None))
        process.send_signal(signal.SIGHUP)
        assert "does not compile" in process.communicate("\n", timeout=20)[1]
    assert leftovers(kt) == []


def test_the_application_gets_the_signal_actions_of_a_bare_run(kt):
    command = ["grep", "^Sig[IB]", "/proc/self/status"]
    assert kt("run", "--", *command).stdout == kt.execute(*command).stdout


def with_small_files(kt):
    """Options for a command under `ulimit -f`."""
    # HDF5 1.10 leaks what it could not flush, and a build that counts lines would cut short the
    # files that it shares with other tests.
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
        "env": kt.without_leak_check() | {"GCOV_PREFIX": kt.folder / "gcov"},
    }


@pytest.mark.parametrize("command", [["export"], ["pack"], ["generate", "--recorded"]])
def test_a_limit_on_file_size_is_reported_like_a_full_disk(kt, command):
    options = with_small_files(kt)
    assert "File too large" in kt(*command, EXAMPLE, "-o", "out/x", status=3, **options).stderr
    assert leftovers(kt) == []


def test_a_reader_of_a_live_run_removes_its_copy_of_the_trace(kt):
    with kt.start(*kt.command("converse"), env=kt.injected(out="run")) as application:
        application.stdout.readline()
        assert "File too large" in kt("ls", "run", status=3, **with_small_files(kt)).stderr
        application.communicate()
    assert leftovers(kt) == []


def test_a_project_that_was_cut_short_can_be_replaced(kt):
    (kt.folder / "out/notes.txt").write_text("mine")
    command = ["generate", EXAMPLE, "--recorded", "--force", "-o", "out"]
    (kt.folder / "out/data").write_text("in the way")
    kt(*command, status=2)
    (kt.folder / "out/data").unlink()
    kt(*command)
    assert (kt.folder / "out/notes.txt").read_text() == "mine"


def on_full_disk(kt, folder, *command):
    """Runs a command that must exit 3 while the folder is a file system with no room."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if kt.execute(*unshare, "mount", "-t", "tmpfs", "none", ".", status=None).returncode:
        pytest.skip("no mount namespaces here")
    script = f"""mount -t tmpfs -o size=4k none {folder} && echo >{folder}/filler || exit
        "$@"; status=$?; ls -A {folder}; exit $status"""
    result = kt.execute(
        *unshare, "sh", "-c", script, "sh", kt.program, *command, status=3, stdin=subprocess.DEVNULL
    )
    assert result.stdout == "filler\n" and "No space left on device" in result.stderr
    return result.stderr


@pytest.mark.parametrize("command", WITH_COMPILER)
def test_a_full_tmpdir_is_not_blamed_on_the_source(kt, command):
    kt.record("steps", "-k", "scale")
    assert "(TMPDIR)" in on_full_disk(kt, "tmp", *WITH_COMPILER[command])
    assert leftovers(kt) == []


def test_run_on_a_full_disk_cannot_run_here(kt):
    on_full_disk(kt, "out", "run", "-o", "out/run", "--", kt.scenario, "steps")


def test_a_compiler_that_fails_in_silence_still_gives_a_reason(kt):
    kt.record("steps", "-k", "scale")
    use_compiler(kt, "exit 1")
    assert "used: the compiler failed without a message" in kt(*WITH_COMPILER["generate"]).stderr
