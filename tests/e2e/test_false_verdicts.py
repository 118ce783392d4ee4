"""Sound launches that `replay` and `test` must not fail, and broken ones that must not pass."""

import os

import h5py
import numpy as np
import pytest
from harness import TESTS
from known_warnings import NO_GPU_TIMES
from test_suite import edited, outcomes

gpu, standin_only = pytest.mark.gpu, pytest.mark.standin_only


def causes(kt, *arguments, **options):
    return {id: case["cause"] for id, case in outcomes(kt, "run", *arguments, **options).items()}


@standin_only
def test_a_pointer_far_before_its_array_reaches_it(kt):
    kt.record_harmlessly("from-one", "-n", "1")
    assert "argument 0 points a little before its start" in kt("show", "run").stdout
    kt.assert_same()


@gpu
def test_indexes_from_one_replay_the_same(kt):
    kt.record_harmlessly("misjudged: from-one", "--all")
    assert kt.json("test", "run", "--strict")["passed"] == 3


def test_a_case_that_faults_as_the_application_did_passes(kt):
    kt.allow_warnings(NO_GPU_TIMES)
    kt.record("misjudged: assert" if kt.on_gpu else "bad-index", "--all", status=1)
    (case,) = kt.json("test", "run", "--strict")["cases"]
    assert (case["status"], case["cause"], case["verdict"]) == ("passed", None, "fault")
    assert case["reason"].endswith("as in the application")
    assert kt.replay()["verdict"] == "fault"


@standin_only
def test_a_changed_signature_fails_and_a_missing_kernel_is_skipped(kt):
    kt.record("steps", "--all", "--launch", "1-3")
    assert causes(kt, "--with", edited(kt, "wider"), status=1) == {1: "signature"}
    assert causes(kt, "--with", edited(kt, "gone")) == {1: "not_in_build"}
    # The capture is of scale(float*, double, int), and the build has scale(float*, float, int).
    for path, name in zip(kt.captures(), ["_Z5scalePfdi", "_ZN3img4blurIfLi7EEEvPKT_PS1_i"]):
        with h5py.File(path, "r+") as capture:
            original = capture["names"][0]
            capture["names"][0] = name.encode()
            assert len(name) == len(original)
    # The recorded cubin has that other scale() too, so it is an overload, and no change.
    assert causes(kt, "--with", edited(kt, "none")) == {1: "not_in_build", 2: "not_in_build"}


@standin_only
def test_only_a_kernel_with_shared_memory_gets_the_hint_about_it(kt):
    kt.record("steps", "--launch", "1")
    for shared_bytes in (0, 64):
        with h5py.File(kt.captures()[0], "r+") as capture:
            capture["arguments"][12:16] = np.array([998], "i4").view("u1")
            capture.attrs.modify("shared_bytes", shared_bytes)
        report = kt.replay()
        assert report["verdict"] == "differs"
        assert ("shared memory that another kernel left" in report["reason"]) == bool(shared_bytes)


@gpu
def test_a_program_built_with_rdc_is_judged_by_its_linked_code(kt):
    nvcc = [os.environ.get("NVCC", "nvcc"), "-arch=sm_90", "-rdc=true", f"-I{TESTS.parent}"]
    builds = {"step": "-DSTEP=2", "count": "-DCOUNT=long"}
    source = TESTS / "apps/misjudged.cu"
    compilers = [kt.start(*nvcc, source, flag, "-o", name) for name, flag in builds.items()]
    kt.record("misjudged: shared", "--all")
    assert causes(kt, "--with", kt.build / "testing/misjudged") == {1: "varies"}
    for compiler in compilers:
        assert compiler.communicate() and compiler.returncode == 0
    assert causes(kt, "--with", "step", status=1) == {1: "varies", 2: "differs"}
    assert causes(kt, "--with", "count", status=1) == {1: "varies", 2: "signature", 3: "signature"}


@gpu
def test_a_program_with_a_static_cufft_is_tested_without_compiling_all_its_ptx(kt):
    nvcc = [os.environ.get("NVCC", "nvcc"), "-arch=sm_90", "-rdc=true", f"-I{TESTS.parent}"]
    kt.execute(*nvcc, TESTS / "apps/fft_callback.cu", "-lcufft_static", "-lculibos", "-o", "fft")
    kt.record(["./fft"], "--distinct")
    kt.env["CUDA_CACHE_PATH"] = str(kt.folder / "compiled")
    result = kt.json("test", "run", "--with", "./fft", status=None)
    print(result)
    assert result["cases"] and result["failed"] == 0
    assert len(list(kt.folder.glob("compiled/*/*/*"))) < 10


@gpu
@pytest.mark.alone  # it makes a context for each sample, which takes seconds on a busy GPU
def test_the_device_heap_is_empty_at_each_run(kt):
    kt.record("misjudged: leak", "--all")
    report = kt.assert_same("run", "--time")
    assert report["time"]["samples"] == 27


@gpu
@pytest.mark.alone
def test_stale_shared_memory_is_named_and_the_heap_of_other_kernels_is_not(kt):
    kt.record("misjudged: stale", "-k", "sum_tile", "-n", "2")
    report = kt.replay()
    assert report["verdict"] == "differs" and "heap" not in report["reason"], report
    assert "shared memory that another kernel left" in report["reason"]
