"""Unmodified PyTorch programs."""

import sys

import pytest
from harness import TESTS
from known_warnings import CUPTI_TAKEN, NO_GPU_TIMES

pytestmark = pytest.mark.gpu


def case(name):
    return [sys.executable, TESTS / "apps/torch_cases.py", name]


def replay_distinct(kt, at_least, may_vary=0):
    """Checks that each distinct kernel was captured and replays `same`, and gives the captures.

    A bug that leaves stale memory also makes a kernel look as if it varied by itself, so only
    `may_vary` kernels get that excuse, and `at_least` must replay `same`.
    """
    rows = kt.json("ls", "run")
    captured = [row for row in rows if row["capture"]]
    assert {row["mangled"] for row in captured} == {row["mangled"] for row in rows}
    reports = kt.json("test", "run")["cases"]
    assert len(reports) == len(captured)
    others = [report for report in reports if report["verdict"] != "same"]
    print(
        f"{len(rows)} launches, {len(captured)} kernels; not same: {[r['kernel'] for r in others]}"
    )
    varying = [report for report in others if report["cause"] == "varies"]
    assert others == varying and len(varying) <= may_vary, "".join(
        f"{r}\n{kt('show', r['capture']).stdout}" for r in others
    )
    assert len(reports) - len(others) >= at_least
    return captured


def test_every_distinct_kernel_of_a_gpt2_training_step_replays(kt):
    kt.record_harmlessly(case("gpt2"), "-k", "regex:.")
    # The backward passes of attention and of the embeddings may add floats with atomics.
    replay_distinct(kt, at_least=40, may_vary=3)
    kt.execute("rm", "-r", "run")


def test_every_distinct_kernel_of_common_operations_replays(kt):
    kt.record_harmlessly([sys.executable, TESTS / "apps/torch_ops.py"], "-k", "regex:.")
    captured = replay_distinct(kt, at_least=40)
    assert "add_scaled" in [row["kernel"] for row in captured]
    # One with structs for arguments and a large module.
    largest = max(captured, key=lambda row: len(row["mangled"]))
    kt.assert_same(largest["capture"])
    assert kt.generated(largest["capture"]).startswith("same: ")


def test_a_middle_node_of_the_third_launch_of_a_cuda_graph(kt):
    # GELU has run once before the graph was recorded.
    kt.record_harmlessly(case("graph"), "-k", "regex:Gelu", "-n", "4")
    nodes = [row for row in kt.json("ls", "run") if row["graph_node"]]
    third = nodes[len(nodes) // 2 : len(nodes) * 3 // 4]
    assert sum(bool(row["capture"]) for row in third[1:-1]) == 1
    kt.assert_same()


def test_a_torchrun_job_is_one_run(kt):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", "--master-port=29617"]
    variables = kt.injected(rank=1, nvtx="step") | {"GLOO_SOCKET_IFNAME": "lo"}
    result = kt.execute(*launcher, *address, *case("ranks")[1:], env=variables)
    assert float(result.stdout) == pytest.approx(1.35587, abs=1e-4)
    assert [path.name for path in kt.folder.glob("ktrace-*")] == ["ktrace-1"]
    rows = kt.json("ls", "ktrace-1")
    assert [(r["process"].split("-")[-1], r["id"], bool(r["capture"])) for r in rows] == [
        (f"rank{rank}", i, (rank, i) == (1, 2)) for rank in (0, 1) for i in (1, 2, 3)
    ]
    kt.assert_same("ktrace-1:rank1:2")


def test_nvrtc_kernels_and_the_applications_own_h5py(kt):
    kt.record_harmlessly(case("libraries"), "-k", "regex:cube")
    kt.assert_same()


@pytest.mark.parametrize("when", ["before", "after"])
def test_torch_profiler(kt, when):
    kt.allow_warnings(CUPTI_TAKEN, NO_GPU_TIMES)
    result = kt.record(case(f"profiler_{when}"))
    print(result.stderr)
    assert float(result.stdout) == pytest.approx(0.66637, abs=1e-4)
    if "nothing was traced" in result.stderr:
        assert when == "before" and "another tool holds CUPTI" in result.stderr
    else:
        timed = [bool(row["gpu_end"]) for row in kt.json("ls", "run")]
        assert len(timed) == 3 and (all(timed) or "no GPU times" in result.stderr)
