"""The lines, modules, steps and tensors of unedited PyTorch, CuPy and numba programs."""

import json
import os
import re
import sys
from collections import Counter

import h5py
import pytest
from harness import TESTS
from known_warnings import NAN_FOUND
from python_app import line_of, stored_stacks

pytestmark = pytest.mark.gpu
CASES, TRAINING = TESTS / "apps/context_cases.py", TESTS / "apps/nan_training.py"
MIB = 1 << 20


def case(*words):
    return [sys.executable, CASES, *words]


def at(comment):
    return f"{CASES.name}:{line_of(comment, CASES)}"


@pytest.mark.parametrize("mode", ["eager", "compiled", "graph"])
def test_the_launches_of_gpt2_have_their_lines_and_it_computes_the_same(kt, mode):
    """The program prints how many graphs it compiled, and how often a graph broke."""
    command = case("gpt2", mode, os.environ.get("GPT2_LAYERS", "2"))
    alone = kt.record(command, "--no-context", out="plain").stdout
    assert kt.record(command).stdout == alone
    rows = [row for row in kt.json("ls", "run") if row["where"]["step"] == 4]
    places = [row["where"] for row in rows]
    lined = sum(place["file"] == str(CASES) for place in places)
    print(f"{lined} of {len(rows)} launches have a line;", Counter(p["module"] for p in places))
    assert len(rows) > 50 and lined >= 0.99 * len(rows)
    assert all(row["graph_node"] for row in rows[:-3]) == (mode == "graph")
    in_model = [p for p in places if p["line"] == line_of("the model's call", CASES)]
    modules = [{p["module"] for p in in_model if p["backward"] == b} for b in (False, True)]
    assert "transformer.h.1.mlp.c_fc" in modules[0] and None not in modules[0] | modules[1]
    assert mode == "compiled" or "transformer.h.1.mlp.c_fc" in modules[1]
    kernels = [[row["mangled"] for row in kt.json("ls", run)] for run in ("run", "plain")]
    assert kernels[0][-2 * len(rows) :] == kernels[1][-2 * len(rows) :]


def test_a_thousand_stacks_equal_pythons_own(kt):
    stacks = json.loads(kt.record(case("stacks")).stdout)
    assert len(stacks) == 1000 and list(stored_stacks(kt)) == stacks
    modules = [row["where"]["module"] for row in kt.json("ls", "run")]
    assert modules == [".".join(["inner"] * (number % 21)) for number in range(1000)]


@pytest.mark.parametrize("mode", ["eager", "reduce-overhead"])
def test_one_command_captures_a_layers_matmul_in_the_twentieth_step(kt, mode):
    flags = ["--at", "layers.2.mlp.down_proj", "--step", "20", "-k", "regex:nvjet|gemm"]
    kt.record(case("generate", mode), *flags, "--memory", "tensors")
    (row,) = kt.json("ls", "run", "--captured")
    print(kt("show", "run").stdout)
    assert (row["where"]["module"], row["where"]["step"]) == ("model.layers.2.mlp.down_proj", 20)
    assert bool(row["graph_node"]) == (mode == "reduce-overhead")
    assert [1024, 2048] in [sorted(tensor["shape"]) for tensor in kt.json("show", "run")["tensors"]]
    kt.assert_same()


@pytest.mark.parametrize(
    "variables",
    [{}, {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}, {"CXX": "no-such-c++"}],
    ids=["native", "expandable", "no compiler"],
)
def test_a_small_operation_in_a_large_process_makes_a_small_capture(kt, variables):
    flags = ["--at", at("the small operation"), "--memory", "tensors"]
    if "CXX" in variables:
        kt.env["XDG_CACHE_HOME"] = str(kt.folder / "empty cache")
    messages = kt.record(case("large_process"), *flags, env=variables).stderr
    assert ("get no operators" in messages) == ("CXX" in variables)
    (capture,) = kt.captures()
    with h5py.File(capture) as file:
        held = int(file["buffers"]["size"].sum())
    print(f"{capture.stat().st_size} bytes in the file, {held} of memory")
    assert max(capture.stat().st_size, held) < 8 * MIB
    kt.assert_same()


def test_cupy_and_numba_have_lines_and_cupy_its_blocks(kt):
    kt.record(case("cupy_and_numba"), "--at", at("CuPy's line"), "--memory", "tensors")
    assert len(kt.json("ls", "run", "--at", at("numba's line"))) == 1
    sizes = [buffer["size"] for buffer in kt.json("show", "run")["buffers"]]
    assert sizes.count(MIB // 4) == 2 and sum(sizes) < MIB, sizes
    kt.assert_same()


def test_eight_threads_train_at_once(kt):
    assert kt.record(case("threads", os.environ.get("THREAD_SECONDS", "3"))).stdout == "8\n"
    (*_, last) = kt.json("ls", "run", "--at", "aten::gelu_backward", "--step", "1-20")
    assert (last["where"]["module"], last["where"]["backward"]) == ("1", True)


@pytest.mark.parametrize("compiled", [[], ["compile"]], ids=["eager", "compiled"])
@pytest.mark.parametrize(
    "bug, comment, module, index",
    [
        ("bf16 maskrow", "the softmax", "blocks.2", r"\[5, 0, 17, 0\]"),
        ("fp32 log0", "the entropy", None, r"\[0, 0, \d+\]"),
        ("half overflow", "the first norm", "blocks.3.first_norm", r"\[\d+, \d+(, \d+)?\]"),
    ],
    ids=["maskrow", "log0", "overflow"],
)
def test_a_nan_has_its_step_line_module_and_index(kt, bug, comment, module, index, compiled):
    kt.allow_warnings(NAN_FOUND)
    command = [sys.executable, TRAINING, *bug.split(), *compiled]
    result = kt.record(command, "--on-nan", "--shadow", "1G")
    print(result.stderr, kt("why", "run", status=1).stdout, kt("show", "run").stdout)
    why = kt.json("why", "run", status=1)
    where = why["launch"]["where"]
    assert result.stderr.count("ktrace: warning") == 1 and why["certainty"] == "proven"
    assert (where["step"], where["line"], where["module"]) == (
        6,
        line_of(comment, TRAINING),
        module,
    )
    assert re.search(f"element {index} of ", why["findings"][0]["text"])
    assert kt.captures()[0].stat().st_size < 16 * MIB
    kt.assert_same()


@pytest.mark.parametrize("compiled", [[], ["compile"]], ids=["eager", "compiled"])
@pytest.mark.parametrize("precision", ["fp32", "bf16", "half"])
def test_healthy_training_gives_not_even_a_suspect(kt, precision, compiled):
    command = [sys.executable, TRAINING, precision, *compiled]
    result = kt.record(command, "--on-nan", "--shadow", "1G")
    print(result.stdout, result.stderr)
    assert re.search(r"^step 8: loss \d", result.stdout, re.MULTILINE)
    why = kt.json("why", "run", status=None)
    assert [
        finding["text"] for process in why["processes"] for finding in process["findings"]
    ] == []
    assert (why["cause"], why["findings"]) == ("none", [])
    assert "ktrace: warning" not in result.stderr
