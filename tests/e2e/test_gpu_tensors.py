"""The tensors of unmodified PyTorch and Triton programs."""

import pickle
import shutil
import sys
from collections import defaultdict

import numpy as np
import pytest
from harness import TESTS

pytestmark = pytest.mark.gpu


def record(kt, *case):
    """Gives the captures in each named range, in order."""
    script = [sys.executable, TESTS / "apps/tensor_cases.py", *case]
    kt.record(script, "--nvtx", "checked", "--all")
    captures = defaultdict(list)
    for row in kt.json("ls", "run", "--captured"):
        captures[row["where"]["ranges"][-1]].append(row["capture"])
    return captures


def exported(kt, captures, folder):
    """Yields the description and the arrays of each tensor of these captures."""
    for number, capture in enumerate(captures):
        out = kt.folder / f"{folder}-{number}"
        kt("export", capture, "--format", "npy", "-o", out)
        for tensor in kt.json("show", capture)["tensors"]:
            files = {phase: out / f"{tensor['name']}.{phase}.npy" for phase in ("before", "after")}
            yield tensor, {phase: np.load(file) for phase, file in files.items() if file.exists()}
        shutil.rmtree(out)


def is_copy(tensor, array, dtype, strides, values):
    return (
        array is not None
        and (tensor["dtype"], tensor["strides"]) == (dtype, strides)
        and (array.dtype, array.shape) == (values.dtype, values.shape)
        and array.tobytes() == values.tobytes()
    )


def test_exported_tensors_equal_copies_taken_in_python(kt):
    captures = record(kt, "operators", "copies")
    copies = pickle.loads((kt.folder / "copies").read_bytes())
    failures = []
    for name, phases in copies.items():
        tensors = list(exported(kt, captures[name], name))
        failures += [
            f"{name}, {len(captures[name])} captures: no tensor is {phase} the launch "
            f"{copy[0]}{list(copy[2].shape)} with strides {copy[1]} and Python's values; there are "
            f"{[[t[key] for key in ('name', 'dtype', 'shape', 'strides')] for t, _ in tensors]}"
            for phase, wanted in phases.items()
            for copy in wanted
            if not any(is_copy(tensor, arrays.get(phase), *copy) for tensor, arrays in tensors)
        ]
    assert len(copies) >= 40 and not failures, "\n".join(failures)


def test_running_statistics_are_written_and_descriptors_give_their_tensors(kt):
    captures = record(kt, "roles")
    tensors = {
        name: [tensor for capture in found for tensor in kt.json("show", capture)["tensors"]]
        for name, found in captures.items()
    }
    roles = {t["name"]: t["role"] for t in tensors["batch_norm"] if "running" in t["name"]}
    assert roles == {"running_mean": "inout", "running_var": "inout"}
    shapes = {t["name"]: t["shape"] for t in tensors["descriptors"]}
    assert shapes == {"source": [64, 32], "target": [32, 32]}


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs the whole toolkit")
def test_a_stray_store_inside_the_allocators_segment_is_found_and_healthy_kernels_pass(kt):
    def sanitize(capture):
        kt("generate", capture, "-o", "project", "--recorded", "--force")
        result = kt.execute("make", "-j8", "-C", "project", "sanitize", status=None)
        text = result.stdout + result.stderr
        return result.returncode, text, f"{kt('show', capture).stdout}\n{text[:6000]}"

    captures = record(kt, "bounds")
    (stray,), (masked,) = captures["stray"], captures["masked"]
    text = kt("show", stray).stdout
    assert "2288 bytes just past the end of out_ptr" in text and "out of bounds" in text, text
    status, text, details = sanitize(stray)
    assert status and "Invalid __global__ write" in text, details
    assert "out_ptr lies in the allocation of 10000 bytes" in text, details

    text = kt("show", masked).stdout
    assert "outside every tensor" not in text, text
    for capture in [masked, *captures["matmul"]]:
        assert "out of bounds" not in (text := kt("show", capture).stdout), text
        status, text, details = sanitize(capture)
        assert not status and "same: " in text and " 0 errors" in text, details
