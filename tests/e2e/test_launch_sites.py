"""--launch-sites: the lines of C++ that launches come from."""

import json
import shutil

import pytest
from harness import TESTS

SITES = TESTS / "apps/sites.cu"
FUNCTIONS = ["main"] * 4 + ["plain", "inlined", "extended"]  # those of its sites
SORT = TESTS.parent / "docs/example/sort_frames.cu"


def program(kt, name):
    return kt.build / "testing" / (name if kt.on_gpu else f"{name}-standin")


def line_of(path, text):
    (number,) = [i for i, line in enumerate(path.read_text().splitlines(), 1) if text in line]
    return number


def places(kt, *flags):
    return [
        (where["file"] and where["file"].rpartition("/")[2], where["line"], where["function"])
        for where in (row["where"] for row in kt.json("ls", "run", *flags))
    ]


def test_a_launch_has_the_users_line_and_not_its_stubs(kt):
    line = line_of(SITES, "calls the overload")
    result = kt.record([program(kt, "sites")], "--at", f"sites.cu:{line}")
    assert "debug information" not in result.stderr
    expected = [
        ("sites.cu", line_of(SITES, f"// site {n}"), name) for n, name in enumerate(FUNCTIONS, 1)
    ]
    text = kt("show", "run", "--all").stdout
    assert places(kt) == expected, text
    assert places(kt, "--captured") == places(kt, "--at", f"sites.cu:{line}") == [expected[4]]
    assert places(kt, "--at", "sites.cu") == expected
    assert "call stack, the innermost last" in text and f"sites.cu:{line} in main\n" in text
    assert "__device_stub_" in text

    kt.record([program(kt, "sort_frames"), 1], "--launch-sites", "--no-timing", "--force")
    calls = ["move<<<", "thrust::sort(thrust::cuda::par, "]
    assert set(places(kt)) == {("sort_frames.cu", line_of(SORT, call), "draw") for call in calls}


def test_a_build_with_no_flags_has_the_users_function_and_not_one_of_cudas_headers(kt):
    kt.record([program(kt, "sites-plain")], "--launch-sites")
    assert [(line, function) for _, line, function in places(kt)] == [(None, f) for f in FUNCTIONS]


@pytest.mark.standin_only
def test_the_line_travels_without_the_program(kt):
    shutil.copy(program(kt, "sites"), kt.folder / "app")
    variables = kt.injected(out="run", launch_sites=1, no_stacks=1, launch=6)
    kt.execute("./app", env=variables)
    (kt.folder / "app").unlink()
    line = line_of(SITES, "// site 6")
    shutil.copy(kt.captures()[0], kt.folder / "alone.h5")
    assert f"sites.cu:{line} in inlined" in kt("show", "alone.h5").stdout
    assert f"sites.cu:{line} in inlined" in kt("summary", "run").stdout
    timeline = json.loads(kt("export", "run", "--format", "perfetto").stdout)
    assert f"sites.cu:{line}" in json.dumps(timeline)


@pytest.mark.standin_only
def test_a_graphs_node_has_the_line_that_recorded_it(kt):
    lines = [
        line_of(TESTS / "apps/ordering_scenarios.c", text)
        for text in ("append(s->first, s->word, 1)", "append(s->second, s->other_word, 2)")
    ]
    kt.record("graph-life 0", "--at", f"ordering_scenarios.c:{lines[1]}")
    for launch, line in enumerate(lines, 1):
        rows = kt.json("ls", "run", "--at", f"ordering_scenarios.c:{line}")
        assert [(row["id"], bool(row["capture"])) for row in rows] == [(launch, launch == 2)]


@pytest.mark.standin_only
def test_without_debug_information_there_is_a_function_and_one_note(kt):
    kt.execute("objcopy", "--strip-debug", program(kt, "habits"), "habits")
    result = kt.record(["./habits", "alloc-churn", "good"], "--launch-sites")
    assert result.stderr.count("compile with -g") == 1
    ((file, line, function),) = set(places(kt))
    assert (file, line) == ("habits", None) and function.startswith("loop<alloc_churn")
    assert "habits:0" not in kt("ls", "run").stdout + kt("summary", "run").stdout

    kt.execute("objcopy", "--strip-all", "habits")
    result = kt.record(["./habits", "alloc-churn", "good"], "--launch-sites", "--force")
    assert result.stderr.count("do not strip it") == 1
    assert set(places(kt)) == {(None, None, None)}


@pytest.mark.standin_only
def test_sites_are_taken_only_when_asked(kt):
    kt.record([program(kt, "sites")])
    assert set(places(kt)) == {(None, None, None)}
    assert "without --launch-sites" in kt("ls", "run", "--at", "sites.cu:1").stderr
    assert "--no-context" in kt.refusal("run", "--launch-sites", "--no-context", "--", "true")
