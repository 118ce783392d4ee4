"""ktrace's Python stacks are Python's own, in each interpreter that KT_PYTHONS lists."""

import os
import sys

import pytest
from installing import check_python_package
from known_warnings import NO_GPU_TIMES
from python_app import launcher, record, stored_stacks

each_python = pytest.mark.parametrize(
    "python", os.environ.get("KT_PYTHONS", sys.executable).split()
)


@each_python
def test_every_stack_is_the_one_that_python_gives(kt, python):
    expected, messages = record(kt, "every_shape", python=python)
    assert len(expected) > 1000 and "note" not in messages
    for stored, own in zip(stored_stacks(kt), expected, strict=True):
        assert stored == own[-256:]


@each_python
def test_the_package_opens_a_capture(kt, python):
    variables = {"PYTHONPATH": kt.build / "share/ktrace/python"}
    check_python_package(kt, *launcher(kt), python, env=variables)


def library_of(kt, source):
    (kt.folder / "preload.c").write_text(source)
    kt.execute("cc", "-shared", "-fPIC", "-o", "preload.so", "preload.c")
    return str(kt.folder / "preload.so")


@each_python
@pytest.mark.standin_only
def test_the_interpreter_may_end_while_a_daemon_thread_reads_its_stack(kt, python):
    kt.allow_warnings(NO_GPU_TIMES, "nothing was captured")
    # --at matches each new frame against its pattern, so this makes reading a stack slow.
    matcher = "int is_reading; int fnmatch() { is_reading = 1; usleep(200); return 1; }"
    slow = library_of(kt, f"#include <unistd.h>\n{matcher}")
    kt.env["PYTHONMALLOC"] = "debug"  # which overwrites what it frees
    record(kt, "exit_under_threads", "--at", "none.py", python=python, preload=[slow], status=7)
    # A launch that comes during the exit gets no stack, and may overtake one that is being read.
    depths = {[frame[2] for frame in stack].count("spin") for stack in stored_stacks(kt) if stack}
    assert depths == {251}


@pytest.mark.standin_only
@pytest.mark.parametrize("python", os.environ.get("KT_FREE_THREADED_PYTHONS", "").split())
def test_a_free_threaded_python_gets_no_lines_and_a_note(kt, python):
    stacks, messages = record(kt, "model", python=python)
    assert "note: launches get no lines of Python" in messages and "free-threaded" in messages
    assert [row["where"]["file"] for row in kt.json("ls", "run")] == [None] * len(stacks)


@pytest.mark.standin_only
@pytest.mark.parametrize(
    "version", ["3.8.20 (main)", "3.99.0 (main)", "3.15.0rc1 (main)", "2.7.18"]
)
def test_an_unknown_version_gets_no_lines_and_a_note(kt, version):
    library = library_of(kt, f'const char *Py_GetVersion(void) {{ return "{version}"; }}')
    sanitizer = kt.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    env = {"LD_PRELOAD": library, "ASAN_OPTIONS": sanitizer}
    messages = kt.record_harmlessly("steps", env=env).stderr
    assert f"CPython 3.9 to 3.15, and this is {version.split()[0]}\n" in messages
    assert "launches get no lines of Python" in kt("why", "run").stdout
