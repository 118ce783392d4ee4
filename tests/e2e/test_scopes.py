"""Modules, operators, steps, tensors and blocks, as a framework's adapter reports them."""

import sys

import h5py
import pytest
from harness import TESTS
from known_warnings import NAN_FOUND
from python_app import launcher, line_of
from recordings import recording_file

pytestmark = pytest.mark.standin_only
SCRIPT = TESTS / "apps/adapter_calls.py"
LAYER = line_of("the layer's line", SCRIPT)
MIB = 1 << 20


def record(kt, scenario, *flags):
    command = [*launcher(kt), sys.executable, "-B", SCRIPT, kt.build / "testing/kernels.cubin"]
    return kt.record([*command, *scenario.split()], "--force", *flags)


def places(kt, *keys, flags=()):
    return [tuple(row["where"][key] for key in keys) for row in kt.json("ls", "run", *flags)]


def ids(kt, *flags):
    return [row["id"] for row in kt.json("ls", "run", *flags)]


def stored(capture, table, *fields):
    with h5py.File(capture) as file:
        rows = file[table][:] if table in file else []
    return [tuple(row[field] for field in fields) for row in rows]


def sizes(capture):
    """Leaves out the module's small variables."""
    return [size for (size,) in stored(capture, "buffers", "size") if size > 16]


def tensors(capture):
    rows = stored(capture, "tensors", "name", "shape", "rank", "role")
    return [(name.decode(), list(shape[:rank]), role) for name, shape, rank, role in rows]


def test_launches_have_their_modules_operators_and_steps(kt):
    record(kt, "steps", "--at", "layers.1", "--step", "2")
    in_model = [(f"layers.{i}.mlp", "aten::mm", step, False) for step in (1, 2, 3) for i in (0, 1)]
    assert places(kt, "module", "op", "step", "backward") == [(None, None, None, False), *in_model]
    assert ids(kt, "--captured") == [5]
    assert f"{SCRIPT.name}:{LAYER}  step 2  layers.1.mlp  aten::mm" in kt("ls", "run").stdout
    kt("pack", "run", "-o", "packed.h5")
    assert "in model, step 2, module layers.1.mlp, aten::mm\n" in kt("show", "packed.h5").stdout
    assert kt.json("show", "packed.h5")["operators"] == ["aten::linear", "aten::mm"]
    for place, expected in {
        "layers.0.*": [2, 4, 6],
        "1.mlp": [3, 5, 7],
        " mlp ": [2, 3, 4, 5, 6, 7],
        "aten::linear": [2, 3, 4, 5, 6, 7],
        "ayers.0": [],
        "layers.0.ml": [],
        "aten::m": [],
    }.items():
        assert ids(kt, "--at", place) == expected, place
    assert ids(kt, "--step", "1, 3") == [2, 3, 6, 7]


def test_a_recording_stores_a_stack_once_for_all_steps(kt):
    record(kt, "steps", "--record")
    with h5py.File(recording_file(kt)) as file:
        assert bytes(file["where"][:]).count(b"frame\t%d\tmodel\t" % LAYER) == 1
    for launch, step in (2, 1), (7, 3):
        shown = kt.json("show", f"run:{launch}")
        assert (shown["where"]["line"], shown["where"]["step"]) == (LAYER, step)
        assert {"steps", "model"} < {frame["function"] for frame in shown["stack"]}


def test_a_step_that_never_came_is_explained(kt):
    kt.allow_warnings("nothing was captured")
    assert "no selected launch was in those steps" in record(kt, "steps", "--step", "4").stderr
    assert "--step" in kt.refusal("run", "--step", "0", "--", "true")
    assert "--no-context" in kt.refusal("run", "--step", "1", "--no-context", "--", "true")


def test_a_backward_launch_has_its_forward_place_or_else_the_backward_call(kt):
    record(kt, "backward")
    forward, call = line_of("the operator", SCRIPT), line_of("the backward call", SCRIPT)
    *backward, after = places(kt, "line", "module", "backward")[2:]
    assert backward == [
        (forward, "layers.1.mlp", True),
        (forward, "layers.0.mlp", True),
        (forward, "layers.0.mlp", True),
        (call, None, True),
    ]
    assert after == (call + 1, None, False)


def test_a_graph_keeps_where_its_nodes_were_recorded_and_each_launch_is_a_step(kt):
    record(kt, "graph", "--at", "aten::mul", "--step", "2")
    nodes = [("layers.0.mlp", "aten::mm"), ("layers.1.mlp", "aten::mm"), (None, "aten::mul")]
    assert places(kt, "module", "op", "step") == [(*n, step) for step in (1, 2, 3) for n in nodes]
    assert places(kt, "line")[0] == (LAYER,)
    assert ids(kt, "--captured") == [6]
    assert tensors(kt.captures()[0]) == [("result", [4, 8], 2)]
    kt.assert_same()


def test_a_compiled_kernel_has_the_lines_that_it_was_made_from(kt):
    record(kt, "compiled", "--at", "block.py:18")
    plain, fused, *taken_back = places(kt, "file", "module")
    assert (plain, fused) == ((str(SCRIPT), "encoder"), ("/block.py", "encoder.blocks.2"))
    assert taken_back == [plain, plain]
    assert (
        ids(kt, "--captured") == ids(kt, "--at", "m.py:7") == ids(kt, "--at", "block.py:18") == [2]
    )
    assert kt.json("show", "run")["compiled_from"] == ["/block.py:18", "/block.py:19"]


def test_tensors_are_those_of_the_outermost_operator_with_its_results(kt):
    record(kt, "results", "--all")
    first, second, outside = kt.captures()
    assert tensors(first) == [("input", [4, 8], 1), ("result", [2, 16], 2)]
    assert tensors(second) == [("result", [2, 16], 2)]
    assert tensors(outside) == []
    assert sizes(first) == [8 * MIB]


def test_kill_waits_for_the_operators_results(kt):
    assert record(kt, "results", "-n", "1", "--kill").stdout == ""
    assert tensors(kt.captures()[0])[1] == ("result", [2, 16], 2)


def test_only_blocks_are_saved_unless_an_argument_points_into_free_memory(kt):
    record(kt, "results", "-n", "1,3", "--memory", " Tensors")
    blocks, whole = kt.captures()
    assert sizes(blocks) == [MIB, MIB]
    assert sizes(whole) == [8 * MIB]
    kt.assert_same(blocks)


def test_a_nan_in_a_result_is_proven_and_has_its_index(kt):
    kt.allow_warnings(NAN_FOUND)
    record(kt, "nan f32", "--on-nan=f32", "--kill")
    (finding,) = kt.json("why", "run", status=1)["findings"]
    assert finding["certainty"] == "proven"
    assert "element [1, 1] of result (f32 [4, 8]); its inputs held no NaN" in finding["text"]
    assert "result: f32[4, 8])" in kt("why", "run", status=1).stdout
    assert sizes(kt.captures()[0]) == [MIB]
    kt.assert_same()


def test_bits_in_a_result_of_integers_are_no_nan(kt):
    record(kt, "nan i32", "--on-nan=f32")
    assert (kt.json("why", "run")["cause"], kt.captures()) == ("none", [])


@pytest.mark.parametrize(
    "stale, verdict",
    [
        ("output", "its inputs held no NaN"),
        ("infinity", "no NaN, but in_ptr0 held +inf, and --on-inf finds where that came from"),
        ("behind", "its inputs held no NaN"),
        ("input", "its inputs already held NaN, at element [2] of in_ptr0 (f32 [32])"),
    ],
)
def test_only_the_elements_of_inputs_can_explain_a_nan(kt, stale, verdict):
    kt.allow_warnings(NAN_FOUND)
    record(kt, f"nan_of_triton {stale}", "--on-nan")
    (finding,) = kt.json("why", "run", status=1)["findings"]
    assert verdict in finding["text"]
    assert finding["certainty"] == ("suspected" if stale == "input" else "proven")


@pytest.mark.parametrize(
    "scenario, certainty, words",
    [
        ("nan_in_workspace", "suspected", "f16 element 1 at argument 0"),
        ("nan_beyond_view made", "proven", "f32 element 10 at argument 1"),
        ("nan_beyond_view input", "suspected", "already held NaN"),
    ],
)
def test_a_kernel_is_not_trusted_to_keep_to_a_tensors_type_or_view(kt, scenario, certainty, words):
    kt.allow_warnings(NAN_FOUND)
    record(kt, scenario, "--on-nan")
    (finding,) = kt.json("why", "run", status=1)["findings"]
    assert finding["certainty"] == certainty and words in finding["text"]


def test_imports_work_beside_a_finder_of_the_old_kind(kt):
    record(kt, "legacy_finder")
    assert ids(kt) == [1]
