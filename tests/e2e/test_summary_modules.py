"""Modules, operators and steps in `summary`, Perfetto's timeline and the web UI's server."""

import json

import pytest
from served import serving
from timelines import Timeline, model

pytestmark = pytest.mark.standin_only


@pytest.fixture
def run(kt):
    model().write(kt.folder / "run/p-1")
    return "run"


def rows(summary, key, *columns):
    return [tuple(row[column] for column in ("name", *columns)) for row in summary[key]]


def test_numbered_layers_are_added_together_and_a_module_holds_those_inside_it(kt, run):
    summary = kt.json("summary", run)
    assert rows(summary, "module_groups", "modules", "count", "total_ms", "backward_ms") == [
        ("layers.*", 32, 480, 2.688, 0.96),
        ("layers.*.mlp", 32, 288, 2.112, 0.96),
        ("layers.*.mlp.0", 32, 192, 1.92, 0.96),
        ("layers.*.attn", 32, 96, 0.48, 0),
        ("layers.*.mlp.1", 32, 96, 0.192, 0),
        ("head", 1, 3, 0.009, 0),
    ]
    assert ("layers.31.mlp", 9) in rows(summary, "modules", "count")
    text = kt("summary", run).stdout
    assert "2.11 ms       288    960 us  layers.*.mlp  (32 modules)\n" in text
    assert "3 launches have no submodule" in text


def test_each_row_of_modules_can_be_pasted_after_at(kt, run):
    for name, count in rows(kt.json("summary", run), "module_groups", "count"):
        assert kt.json("summary", run, "--at", name)["launches"] == count, name
    one = kt.json("summary", run, "--at", "layers.7.attn")
    assert rows(one, "module_groups", "count") == [("layers.7", 3), ("layers.7.attn", 3)]


def test_a_launch_counts_for_its_innermost_operator(kt, run):
    assert rows(kt.json("summary", run), "operators", "count") == [
        ("aten::mm", 195),
        ("aten::bmm", 96),
        ("aten::gelu", 96),
        ("aten::add", 96),
    ]
    assert "3 launches have no operator" in kt("summary", run).stdout


def test_a_step_lasts_until_the_next_one_starts_whatever_is_filtered(kt, run):
    summary = kt.json("summary", run)
    steps = [(row["step"], row["count"], row["span_ms"]) for row in summary["steps"]]
    assert steps == [(1, 162, 50), (2, 162, 5), (3, 162, 3.221)]
    assert summary["median_step"] == {"count": 162, "total_ms": 0.9, "span_ms": 5}
    expected = "3 steps; the median step takes 5.00 ms, with 900 us in 162 launches\n"
    assert expected in kt("summary", run).stdout
    text = kt("summary", run, "--step", "2", "--at", "head").stdout
    assert "step 2 takes 5.00 ms, with 3.00 us in 1 launch\n" in text
    assert kt.json("summary", run, "--step", "2-3")["launches"] == 324


def test_steps_without_gpu_times_have_only_launches_and_each_process_has_its_own(kt):
    for name in ("h-rank0", "h-rank1"):
        timeline = Timeline()
        for step in (1, 2):
            timeline.scope("a\x1b[2J.", None, step)
            timeline.launch("k", (10 * step, 10 * step + 1))
        timeline.write(kt.folder / "run" / name, timing=0)
    text = kt("summary", "run").stdout
    assert "4 steps of all processes; the median step has 1 launch\n" in text
    assert "\x1b" not in text
    assert kt.json("summary", "run")["median_step"]["span_ms"] is None


def test_a_run_with_no_framework_has_no_such_tables(kt):
    timeline = Timeline()
    timeline.launch("k", (1, 2), (3, 4))
    timeline.write(kt.folder / "run/p-1")
    summary, text = kt.json("summary", "run"), kt("summary", "run").stdout
    assert [summary[key] for key in ("modules", "operators", "steps")] == [[], [], []]
    assert summary["median_step"] is None
    assert not any(word in text for word in ("MODULE", "OPERATOR", "BACKWARD", "step"))


def test_perfetto_gets_them_as_arguments(kt, run):
    events = json.loads(kt("export", run, "--format", "perfetto").stdout)["traceEvents"]
    kernels = [event["args"] for event in events if event.get("cat") == "kernel"]
    found = [[args.get(key) for key in ("module", "op", "step", "backward")] for args in kernels]
    assert found[0] == ["layers.0.attn", "aten::bmm", 1, False]
    assert found[-2:] == [["layers.0.mlp.0", "aten::mm", 3, True], [None, None, 3, False]]


def test_the_web_ui_lists_and_searches_them(kt, run):
    with serving(kt, run) as server:
        (launch,) = server.search(query="step:2 at:layers.7.* at:aten::gelu")["launches"]
        assert [launch["where"][key] for key in ("module", "step")] == ["layers.7.mlp.1", 2]
        assert server.search(query="at:head")["matches"] == 3
        assert server.search(query="at::native")["matches"] == 0
        for query, words in (("at:", "is not a place"), ("step:x", "needs a number")):
            assert words in server.refusal(
                "GET", "launches", process=0, query=query, first=0, count=1
            )
