"""Runtime-API programs and PyTorch, which only a real GPU can run."""

import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import pytest
from harness import TESTS

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("program", ["blur:", "blur-per-thread:"])
def test_the_example(kt, program):
    kt.record_harmlessly(program, "-k", "blur", "-n", "3")
    process = kt.process()
    assert [launch["nth"] for launch in process["launches"]] == [1, 2, 3, 4, 5]
    assert all(launch["gpu_end"] for launch in process["launches"])
    assert [e["kind"] for e in process["events"] if e["gpu_end"]] == [
        "copy", "memset", "copy", "copy",
    ]  # fmt: skip
    with h5py.File(kt.captures()[0]) as capture:
        assert list(capture["before/0"][:].view("f4")[498:503]) == [64, 256, 384, 256, 64]
        assert capture["after/1"][:].view("f4")[500] == 320
    kt.assert_same()
    assert kt.generated().startswith("same: ")


def test_every_distinct_kernel_of_a_pytorch_script_replays(kt, record_property):
    pytest.importorskip("triton")
    kt.record_harmlessly([sys.executable, TESTS / "apps/torch_ops.py"], "-k", "regex:.")
    rows = kt.json("ls", "run")
    captured = [row for row in rows if row["capture"]]
    assert {row["mangled"] for row in captured} == {row["mangled"] for row in rows}
    assert len(captured) >= 40 and "add_scaled" in [row["kernel"] for row in captured]
    with ThreadPoolExecutor(8) as pool:
        reports = list(pool.map(lambda row: kt.replay(row["capture"]), captured))
    others = [report for report in reports if report["verdict"] != "same"]
    assert not others, "".join(f"{r}\n{kt('show', r['capture']).stdout}" for r in others)
    record_property("kernels", len(captured))
    # One with structs for arguments and a large module.
    largest = max(captured, key=lambda row: len(row["mangled"]))
    assert kt.generated(largest["capture"]).startswith("same: ")
