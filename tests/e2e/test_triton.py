"""Triton's kernels as source. A real Triton compiles them, and the stand-in driver runs each as
x * alpha, so what an edit computes is left to test_gpu_triton.py."""

import os
import shutil
import textwrap

import h5py
import pytest
from harness import TESTS
from python_app import launcher, line_of

PYTHON = os.environ.get("KT_TRITON_PYTHON")
SCRIPT = TESTS / "apps/triton_on_standin.py"
SAME_CODE = "it compiles to the instructions that the application ran"
KERNEL = """
import triton
import triton.language as tl

@triton.jit
def scaled(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out_ptr + i, tl.load(x_ptr + i) * alpha, mask=i < n)
"""
pytestmark = [
    pytest.mark.standin_only,
    pytest.mark.skipif(not PYTHON, reason="KT_TRITON_PYTHON names no Python; .ci/pythons has one"),
]


def record(kt, kernels, *flags):
    """Triton's cache is gone afterwards, and later commands use the same Python."""
    kt.env["PYTHON"] = PYTHON
    cache = kt.folder / "triton-cache"
    command = [*launcher(kt), PYTHON, "-B", SCRIPT, *kernels.split()]
    messages = kt.record(command, *(flags or ["--all"]), env={"TRITON_CACHE_DIR": cache}).stderr
    shutil.rmtree(cache)
    assert "note:" not in messages, messages


def write(kt, text, name="kernel.py"):
    (kt.folder / name).write_bytes(textwrap.dedent(text).encode())
    return name


def wrap_python(kt, script):
    path = kt.folder / write(kt, f"#!/bin/sh\n{script}\n", "python")
    path.chmod(0o755)
    kt.env["PYTHON"] = str(path)


def shapes(result):
    return {line for line in result.stderr.splitlines() if line.startswith("launched: ")}


def replay_with(kt, file, *flags, **options):
    return kt("replay", "run:1", "--with", file, *flags, env={"STANDIN_SHAPES": 1}, **options)


def test_a_capture_has_the_source_and_the_settings_wherever_it_goes(kt):
    record(kt, "scaled wider")
    text = kt("show", "run:2").stdout
    line = line_of("def scaled(", SCRIPT)
    assert f"it is in the capture, from {SCRIPT}:{line}, for Triton 3." in text
    assert "constexprs: BLOCK=512\n  options: num_warps=8, num_ctas=1, num_stages=2" in text
    assert "2  n                i32             1000\n" in text and "def scaled" not in text
    assert "    def scaled(x_ptr, out_ptr, n, alpha," in kt("show", "run:2", "--all").stdout
    described = kt.json("show", "run:2")["triton"]
    assert described["constexprs"] == [{"name": "BLOCK", "value": "512"}]
    kt("pack", "run", "-o", "suite.h5")
    kt("pack", "run:2", "-o", "one.h5")
    assert kt.json("show", "suite.h5:2")["triton"] == described
    with h5py.File(kt.folder / "one.h5") as capture:
        rows = [row.split("\t", 2) for row in capture["triton"][:].tobytes().decode().splitlines()]
    assert "".join(row[2] + "\n" for row in rows if row[0] == "line") == described["source"]


def test_each_launch_of_a_recording_has_its_own_source(kt):
    record(kt, "scaled wider", "--record", "--all")
    blocks = [kt.json("show", f"run:{id}")["triton"]["constexprs"][0]["value"] for id in (1, 2)]
    assert blocks == ["256", "512"]
    refusal = kt.refusal("replay", "run", "--with", write(kt, KERNEL))
    assert "a .py file is for one launch; name one as RUN:ID" in refusal
    assert shapes(replay_with(kt, "kernel.py")) == {"launched: grid 4, block 128, shared 0"}


def test_another_kernel_has_no_source_and_no_py_file_fits_it(kt):
    kt.record("chain 1", "--all")
    assert kt.json("show", "run:1")["triton"] is None
    refusal = kt.refusal("replay", "run:1", "--with", write(kt, KERNEL))
    assert "the capture does not say that Triton compiled it" in refusal


def test_helpers_globals_closures_and_assertions_compile_to_the_same_instructions(kt):
    record(kt, "with_helpers asserting closure shadowing")
    for launch in (1, 2, 3, 4):
        assert SAME_CODE in kt("generate", f"run:{launch}", "-o", f"p{launch}").stderr
        assert "triton_helpers" not in (kt.folder / f"p{launch}/kernel.py").read_text()
    lines = [line_of("def asserting(", file) for file in (SCRIPT, kt.folder / "p2/kernel.py")]
    assert lines[0] == lines[1]
    for launch in (1, 2):
        kt.assert_same(f"run:{launch}", "--with", f"p{launch}/kernel.py")


def test_a_source_that_cannot_be_kept_leaves_the_recorded_cubin(kt):
    record(kt, "unwritable")
    why = "its source was not kept: ktrace cannot write down a constexpr, which is a range"
    assert why in kt("show", "run:1").stdout
    assert f"runs the recorded cubin, because {why}" in kt("generate", "run:1", "-o", "p").stderr
    assert not (kt.folder / "p/kernel.py").exists()
    kt.assert_same("run:1")


def test_a_project_needs_no_toolkit_and_follows_its_edits(kt):
    record(kt, "scaled")
    kt("generate", "run:1", "-o", "first")
    project = (kt.folder / "first").rename(kt.folder / "moved é $project")
    env = {"STANDIN_SHAPES": 1, "NVCC": "false"}
    result = kt.execute("make", "-j2", "-C", project, "run", env=env)
    assert "same: " in result.stdout
    assert shapes(result) == {"launched: grid 4, block 128, shared 0"}

    settings = project / "replay.py"
    edited = settings.read_text().replace('"num_warps": 4', '"num_warps": 2')
    settings.write_text(edited.replace("grid=(4,", "grid=(7,"))
    result = kt.execute(PYTHON, settings, "--repeat", "2", env=env)
    assert "same: " in result.stdout and "2 runs" in result.stdout, result.stdout
    assert shapes(result) == {"launched: grid 7, block 64, shared 0"}

    (project / "launch.h").unlink()
    assert "same: " in kt.execute("make", "-C", project, "run").stdout

    (project / "kernel.py").write_text(KERNEL.replace("* alpha", "* beta"))
    assert "beta is not defined" in kt.execute("make", "-C", project, "run", status=2).stderr

    kt("generate", "run:1", "-o", project, "--force", "--recorded")
    assert not list(project.glob("*.py")) and (project / "CMakeLists.txt").exists()


def test_without_triton_the_project_is_written_and_a_replay_says_what_is_missing(kt):
    record(kt, "scaled")
    wrap_python(kt, f'exec "{PYTHON}" -S "$@"')
    kt.allow_warnings("it was not compiled, because")
    assert "has no Triton; PYTHON names another" in kt("generate", "run:1", "-o", "p").stderr
    assert "has no Triton" in kt.execute("make", "-C", "p", status=2).stderr
    refusal = kt.refusal("replay", "run:1", "--with", "p/kernel.py", status=3)
    assert "cannot import Triton" in refusal and "set PYTHON" in refusal


def test_with_runs_none_of_the_scripts_work_and_takes_the_builds_shared_size(kt):
    record(kt, "scaled")
    write(kt, "import triton.language as tl\nSHIFT = tl.constexpr(1)\n", "settings.py")
    script = """\
        \ufeffimport sys, no_such_module, triton, triton.language as tl
        from settings import SHIFT
        open("ran", "w")
        x_ptr = n = i = no_such_module.work()
        try:
            STEP = tl.constexpr(len([n for n in range(2)]))
            open("ran", "w")
        except ImportError:
            sys.exit(1)

        if __name__ == "__main__":
            @triton.autotune(configs=no_such_module.configs(), key=["n"])
            @triton.jit
            def scaled(source, out_ptr, n, alpha, BLOCK: tl.constexpr, MORE: tl.constexpr = STEP):
                i = tl.arange(0, BLOCK) + SHIFT * MORE
                tl.store(out_ptr + i, tl.sum(tl.load(source + i)) * alpha, mask=i < n)
            for n in range(3):
                scaled[(1,)](open("ran", "w"))
        """
    file = write(kt, textwrap.dedent(script).replace("\n", "\r\n"), "my kernel.py")
    assert "launched: grid 4, block 128, shared 16" in shapes(replay_with(kt, file))
    assert not (kt.folder / "ran").exists()
    given = replay_with(kt, file, "--grid", "cdiv(n, BLOCK / 2)", "--block", "32")
    assert "launched: grid 8, block 32, shared 16" in shapes(given)


def test_a_build_is_cached_until_a_file_that_it_imports_changes(kt):
    record(kt, "scaled")
    wrap_python(kt, f'echo >>"{kt.folder}/starts"; exec "{PYTHON}" "$@"')
    file = write(kt, "from shift import SHIFT" + KERNEL.replace("(0, BLOCK)", "(0, BLOCK) + SHIFT"))
    starts = []
    for shift in (1, 1, 2):
        write(kt, f"import triton.language as tl\nSHIFT = tl.constexpr({shift})\n", "shift.py")
        replay_with(kt, file)
        starts.append((kt.folder / "starts").read_text().count("\n"))
    assert starts == [1, 1, 2]


def test_a_suite_compiles_each_case_with_its_own_settings(kt):
    record(kt, "scaled wider closure scaled")
    result = kt("test", "run", "--with", write(kt, KERNEL), env={"STANDIN_SHAPES": 1})
    assert shapes(result) == {f"launched: grid 4, block {size}, shared 0" for size in (128, 256)}
    cases = kt.json("test", "run", "--with", "kernel.py")["cases"]
    assert [case["cause"] for case in cases] == [None, None, "not_in_build", None]


def test_a_file_that_does_not_fit_is_refused_with_the_cause(kt):
    record(kt, "scaled")
    for old, new, cause in [
        ("x_ptr, out_ptr,", "out_ptr, x_ptr,", "takes (out_ptr, x_ptr, n, alpha), and the launch"),
        ("alpha, BLOCK", "alpha, beta, BLOCK", "the kernel's signature has changed"),
        (
            "constexpr)",
            "constexpr, MORE: tl.constexpr)",
            "no constexpr MORE, so it needs a default",
        ),
        ("def scaled", "def scaled_up", "'kernel.py' has no kernel scaled"),
        ("mask=i < n)", "mask=i < n", "SyntaxError: '(' was never closed (kernel.py, line 8)"),
        (
            "* alpha",
            "* beta",
            "kernel.py:8: error: NameError('beta is not defined')\n    tl.store(",
        ),
        ("(0, BLOCK)", "(0, 48)", "kernel.py:7: error: "),
    ]:
        assert cause in replay_with(kt, write(kt, KERNEL.replace(old, new)), status=2).stderr
    assert "cannot read 'none.py'" in kt.refusal("replay", "run:1", "--with", "none.py")


def test_parameters_override_constexprs_and_options_by_name(kt):
    record(kt, "with_helpers")
    kt("generate", "run:1", "-o", "p")
    kt("pack", "run:1", "-o", "one.h5")
    scripts = shutil.copytree(TESTS.parent / "replay/triton", kt.folder / "scripts")
    with h5py.File(kt.folder / "one.h5") as capture:
        (scripts / "recorded").write_bytes(capture["triton"][:].tobytes())

    def compiled(*parameters):
        command = PYTHON, "-B", scripts / "compile_file.py", "p/kernel.py", "", 90
        kt.execute(*command, *parameters)
        return (scripts / "result").read_text()

    assert compiled("num_warps=8", "MODE=other") == "compiled 256 0 1"
    assert compiled("BLOCK = 64", "KIND=float32", "ACT=soft", "maxnreg=0") == "compiled 128 16 1"
    assert compiled("TILE=4") == (
        "misnamed with_helpers has no parameter 'TILE'; it has BLOCK, ACT, KIND, MODE, num_warps, "
        "num_stages, num_ctas, maxnreg"
    )
    assert compiled("num_warps=many") == "refused num_warps needs a whole number, and not 'many'"
    assert compiled("BLOCK=open('ran', 'w')").startswith("refused 'open('ran', 'w')' is no value")


def test_replay_test_and_tune_take_the_same_parameters(kt):
    record(kt, "scaled")
    flags = "--param", "num_warps = 2", "--param", "BLOCK=128", "--grid", "cdiv(n, BLOCK)"
    assert "--param NAME=VALUE gives others" in replay_with(kt, write(kt, KERNEL)).stderr
    for command in ("replay", "test"):
        result = kt(command, "run:1", "--with", "kernel.py", *flags, env={"STANDIN_SHAPES": 1})
        assert "launched: grid 8, block 64, shared 0" in shapes(result)
    assert "is not NAME=VALUE" in kt.refusal("test", "run", "--with", "kernel.py", "--param", "B")
    assert "--param needs --with" in kt.refusal("replay", "run", "--param", "B=1")

    tune = "tune", "run", "--with", "kernel.py", "--param"
    report = kt.json(*tune, "BLOCK=48,128", "--param", "G=2", "--grid", "G * cdiv(n, BLOCK)")
    assert "kernel.py:7: error: " in report["results"][0]["reason"]
    assert "--with kernel.py --param BLOCK=128 --grid 16 " in report["best"]["command"]
    assert "has no parameter 'BLOK'" in kt(*tune, "BLOK=64,128", status=2).stderr


def test_a_kernel_in_a_package_imports_its_neighbours(kt):
    record(kt, "scaled")
    (kt.folder / "top/lib/ops").mkdir(parents=True)
    for name in ("lib/__init__.py", "lib/ops/__init__.py"):
        write(kt, "", f"top/{name}")
    write(kt, "import triton.language as tl\nA = B = tl.constexpr(0)\n", "top/lib/util.py")
    text = "from ..util import A\nfrom lib.util import B" + KERNEL.replace(
        "(0, BLOCK)", "(A + B, BLOCK)"
    )
    kt.assert_same("run:1", "--with", write(kt, text, "top/lib/ops/math.py"))


def test_a_constant_has_the_value_that_the_script_and_its_environment_give_it(kt):
    record(kt, "scaled")
    script = """\
        import argparse, os, triton, triton.language as tl
        parser = argparse.ArgumentParser()
        parser.add_argument("--gain", default=3)
        settings = {"gain": 2}
        settings["gain"] = parser.parse_args().gain
        settings.update(more=int(os.environ["MORE"]))
        GAIN = tl.constexpr(settings["gain"] + settings["more"])

        @triton.jit
        def scaled(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
            tl.static_assert(GAIN == 4, "another gain")
        scaled.warmup(open("ran", "w"))
        """
    kt("replay", "run:1", "--with", write(kt, script), env={"MORE": 1})
    result = kt("replay", "run:1", "--with", "kernel.py", env={"MORE": 2}, status=2)
    assert "another gain" in result.stderr and not (kt.folder / "ran").exists()


def test_an_argument_that_was_1_can_be_renamed_or_dropped_but_not_moved(kt):
    record(kt, "with_helpers")
    kt("generate", "run:1", "-o", "p")
    text = (kt.folder / "p/kernel.py").read_text()
    for fitting in (
        text.replace("stride", "step"),
        text.replace("stride,", "").replace("stride", "1"),
    ):
        kt.assert_same("run:1", "--with", write(kt, fitting))
    moved = write(kt, text.replace("n, alpha, stride", "stride, alpha, n"))
    assert "signature has changed" in replay_with(kt, moved, status=2).stderr
