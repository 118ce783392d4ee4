"""The helper kernels from their PTX alone, as a GPU gets them that is newer than the build."""

import shutil

import fatbins
import pytest
from known_warnings import NAN_FOUND

pytestmark = pytest.mark.gpu
WITH_KERNELS = ("bin/ktrace", "lib/libktrace.so", "lib/ktrace/ktrace-*")


@pytest.fixture
def compiled(kt):
    """Gives `kt` a copy of ktrace whose machine code is all for Maxwell, and returns a function
    that tells whether the driver has compiled a kernel.

    CUDA_FORCE_PTX_JIT will not do, because the tracer and the sanitizer pick their own cubins.
    """
    copy, cache = kt.folder / "ktrace", kt.folder / "compiled"
    for part in ("bin", "lib", "share"):
        shutil.copytree(kt.build / part, copy / part, symlinks=True)
    for path in (path for pattern in WITH_KERNELS for path in copy.glob(pattern)):
        path.write_bytes(fatbins.with_cubins_for(50, path.read_bytes()))
    kt.program = copy / "bin/ktrace"
    kt.env |= {"CUDA_CACHE_PATH": str(cache), "CUDA_CACHE_DISABLE": "0"}
    return lambda name: any(name in f.read_bytes() for f in cache.rglob("*") if f.is_file())


def test_doctors_trial_passes(kt, compiled):
    kt("doctor")
    assert compiled(b"squares") and compiled(b"ktrace_sift")


def test_a_node_of_a_graph_is_captured_and_replayed(kt, compiled):
    assert "\n212, 0 wrong, 0 calls\n" in kt.record("graph-scratch", "--launch", 4).stdout
    kt.assert_same()
    assert compiled(b"ktrace_sift") and compiled(b"ktrace_node")


def test_a_nan_is_found(kt, compiled):
    kt.allow_warnings(NAN_FOUND)
    kt.record("planted 1", "--on-nan")
    assert [(row["kernel"], row["nth"]) for row in kt.json("ls", "run", "--captured")] == [
        ("scale", 7)
    ]
    assert compiled(b"ktrace_probe")


def test_digests_show_where_two_runs_part(kt, compiled):
    kt.record("planted 0", "--digest", out="a")
    kt.record("planted 3", "--digest", out="b")
    result = kt.json("diff", "a", "b", status=1)
    assert (result["difference"], result["launch"]["id"]) == ("input", 13)
    assert compiled(b"ktrace_digest")


def test_a_race_is_proven(kt, compiled):
    kt.record("missing-wait 0", "--check")
    (finding,) = kt.json("why", "run", status=1)["findings"]
    assert (finding["kind"], finding["certainty"], finding["count"]) == ("race", "proven", 5)
    assert compiled(b"ktrace_collect")
