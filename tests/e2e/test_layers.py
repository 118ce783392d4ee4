"""The lint of includes, .ci/check_layers.py, on small checkouts with planted mistakes."""

import subprocess
import sys

import pytest
from harness import TESTS

HEALTHY = {
    ".ci/layers": "include/lib:\nlow: include/lib  # a comment\nmid: low\ntop: mid\ntests/**: top",
    "include/lib/public.h": "",
    "low/a.h": "#include <stdio.h>\n#include <lib/public.h>",
    "low/a.c": '#include "low/a.h"',
    "low/b.h": "",
    "low/b.c": '#include "low/a.h"\n#include "low/b.h"',
    "mid/c.h": '#include "low/b.h"',
    "top/d.c": '#include "mid/c.h"\n#include "low/a.h"',
    "tests/unit/low/test_a.c": '#include "low/a.h"',
}


@pytest.fixture
def lint(tmp_path):
    """Gives what the lint prints for the healthy checkout with some files added or replaced."""

    def run(changes):
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
        for name, text in (HEALTHY | changes).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        command = [sys.executable, TESTS.parent / ".ci/check_layers.py", tmp_path]
        result = subprocess.run(command, capture_output=True, text=True)
        lines = (result.stdout + result.stderr).splitlines()
        assert result.returncode == (1 if lines else 0)
        return lines

    return run


def test_downward_includes_pass(lint):
    assert lint({}) == []


@pytest.mark.parametrize("spelling", ['"mid/c.h"', '"../mid/c.h"', "<mid/c.h>"])
def test_an_upward_include_fails_however_it_is_spelled(lint, spelling):
    assert lint({"low/e.c": f"\n#  include {spelling}"}) == [
        "low/e.c:2: includes mid/c.h, but low may not include mid"
    ]


def test_a_cycle_through_three_modules_is_printed_once(lint):
    assert lint({"low/a.c": '#include "low/e.h"', "low/e.h": '#include "b.h"'}) == [
        "include cycle: low/a -> low/e -> low/b -> low/a",
        "    low/a.c:1: includes low/e.h",
        "    low/e.h:1: includes low/b.h",
        "    low/b.c:1: includes low/a.h",
    ]


def test_a_folder_without_a_row_fails_unless_git_ignores_it(lint):
    changes = {"low/new/e.c": "", "build/made.c": "", ".gitignore": "/build/"}
    assert lint(changes) == ["low/new: this folder has no row in .ci/layers"]


def test_a_folder_holds_at_most_twenty_c_files(lint):
    assert lint({f"tests/unit/{n}.{suffix}": "" for n in range(20) for suffix in "ch"}) == []
    (problem,) = lint({"tests/unit/20.c": ""})
    assert problem.startswith("tests/unit: 21 C files")


def test_the_table_itself_cannot_hold_a_cycle(lint):
    assert lint({".ci/layers": "low: mid\nmid: low"}) == [
        ".ci/layers:1: mid is not a row above this one"
    ]
