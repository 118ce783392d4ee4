"""`--with FILE.cu` is compiled once, and never gives a stale result."""

import os
import shutil

import pytest

pytestmark = pytest.mark.standin_only

# The stand-in driver reads the text of MARK as an edit to `scale`.
SOURCE = """#include <mark.h>
#warning mind the gap
__device__ char mark[] = MARK;
__global__ void scale(float *x, float, int) { *x = mark[0]; }
"""


class Compiler:
    """An nvcc that notes each time that it makes a cubin."""

    def __init__(self, kt):
        self.log = kt.folder / "compiles"
        self.log.touch()
        nvcc = shutil.which(os.environ.get("NVCC", "nvcc"))
        wrapper = kt.folder / "nvcc"
        wrapper.write_text(
            f'#!/bin/sh\ncase " $* " in *" -M "*) ;; *) echo >>"{self.log}" ;; esac\n'
            f'exec "{nvcc}" "$@"\n'
        )
        wrapper.chmod(0o755)
        kt.env["NVCC"] = str(wrapper)

    @property
    def count(self):
        return len(self.log.read_text())


def write_mark(kt, folder, edit):
    (kt.folder / folder).mkdir(exist_ok=True)
    (kt.folder / folder / "mark.h").write_text(f'#define MARK "EDIT {edit}"\n')


@pytest.fixture
def compiler(kt):
    kt.record("steps", "--all")
    (kt.folder / "new.cu").write_text(SOURCE)
    write_mark(kt, "last one", "crash")
    return Compiler(kt)


WITH = ["--with", "new.cu", "--nvcc-flags", "-Ifirst -I'last one'"]


def test_faults_and_later_commands_reuse_one_compilation_until_anything_changes(kt, compiler):
    result = kt.json("test", "run", *WITH, status=1)
    assert [case["cause"] for case in result["cases"] if case["cause"]] == ["fault"] * 5
    again = kt("replay", "run:7", *WITH, status=1)
    assert again.stdout.startswith("fault: ") and "mind the gap" in again.stderr
    assert compiler.count == 1

    write_mark(kt, "last one", "wrong")
    assert (kt.replay("run:7", *WITH)["verdict"], compiler.count) == ("differs", 2)
    write_mark(kt, "first", "right")  # hides the other header, which has not changed
    assert (kt.replay("run:7", *WITH)["verdict"], compiler.count) == ("same", 3)

    cache = kt.folder / "cache/ktrace"
    assert cache.stat().st_mode & 0o077 == 0
    for path in cache.glob("*.cubin"):
        path.write_bytes(path.read_bytes().replace(b"EDIT right", b"EDIT crash"))
    assert (kt.replay("run:7", *WITH)["verdict"], compiler.count) == ("same", 4)


def test_a_cache_that_others_can_write_is_not_used(kt, compiler):
    cache = kt.folder / "cache/ktrace"
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    assert kt.json("test", "run", *WITH, status=1)["failed"] == 5
    assert compiler.count == 1 and not list(cache.iterdir())
