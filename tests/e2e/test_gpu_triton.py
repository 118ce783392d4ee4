"""Kernels from Inductor and from Triton become projects and take edits, with every cache gone."""

import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import TESTS

pytestmark = pytest.mark.gpu
SCRIPT = TESTS / "apps/triton_cases.py"
SAME_CODE = "it compiles to the instructions that the application ran"
WRONG_STORE = """

@triton.jit
def wrong_store(pointer, value, mask=None):
    tl.store(pointer, tl.where(value == 0, 1, 0), mask)
"""


def record(kt, case, *flags, is_warm=False):
    """Gives the application's output."""
    kt.env["PYTHON"] = sys.executable
    caches = kt.folder / "compiled"
    env = {"TORCHINDUCTOR_CACHE_DIR": caches / "inductor", "TRITON_CACHE_DIR": caches / "triton"}
    env["TORCHINDUCTOR_COMPILE_THREADS"] = 8 if case == "many" else 1
    command = [sys.executable, "-B", SCRIPT, case]
    if is_warm:
        kt.execute(*command, env=env)
        shutil.rmtree(caches / "triton")
    result = kt.record(command, "--nvtx", "checked", "--all", *flags, env=env)
    print(result.stderr)
    shutil.rmtree(caches)
    return result.stdout


def test_inductors_and_direct_kernels_become_projects_in_which_an_edit_shows(kt):
    record(kt, "many")
    rows = [row for row in kt.json("ls", "run", "--captured") if "at::" not in row["signature"]]
    (kt.folder / "blocked").mkdir()
    (kt.folder / "blocked/torch.py").write_text("raise ImportError('a project needs no PyTorch')")
    kt.allow_warnings("")  # those of `generate` are among the problems below

    def make(project, *words):
        env = {"PYTHONPATH": kt.folder / "blocked", "NVCC": "false"}
        result = kt.execute("make", "-s", "-C", project, *words, status=None, env=env)
        return result.stdout + result.stderr

    def find_problem(row):
        project = kt.folder / f"project-{row['id']}"
        generated = kt("generate", row["capture"], "-o", project, status=None).stderr
        if not (kernel := project / "kernel.py").exists():
            return generated
        for built in kt.folder.glob("support/ktrace/*.o"):
            shutil.copy(built, project / "ktrace")
        first, text = make(project, "run"), kernel.read_text()
        kernel.write_text(text.replace("tl.store(", "wrong_store(") + WRONG_STORE)
        second = make(project, "run")
        if SAME_CODE in generated and "same: " in first and "differs: " in second:
            return None
        return f"{generated}{first[-1500:]}after the edit: {second[-1500:]}{text[-2500:]}"

    kt("generate", rows[0]["capture"], "-o", "support")
    make("support", "-j16")
    with ThreadPoolExecutor(16) as pool:
        problems = list(pool.map(find_problem, rows))
    for row, problem in zip(rows, problems):
        print(row["id"], row["kernel"], f"node {row['graph_node']}", problem or "is right")
    generated = sum(row["kernel"].startswith("triton_") for row in rows)
    assert generated >= 20 and len(rows) - generated == 6
    assert sum(bool(row["graph_node"]) for row in rows) >= 6
    assert not any(problems)


def test_kernels_from_inductors_cache_have_their_source_in_a_recording(kt):
    assert "cache hits: 1" in record(kt, "few", "--record", is_warm=True)
    launches = kt.json("ls", "run", "--nvtx", "checked")
    assert len(launches) == 2, launches
    for launch in launches:
        target, project = f"run:{launch['id']}", f"project-{launch['id']}"
        messages = kt("generate", target, "-o", project).stderr
        assert SAME_CODE in messages, messages + kt("show", target, "--all").stdout
        kt.assert_same(target, "--with", f"{project}/kernel.py")


def test_a_script_with_the_fix_differs_only_where_the_stray_store_was(kt):
    record(kt, "stray")
    assert "it is in the capture, from" in kt("show", "run").stdout
    shutil.copy(TESTS / "apps/triton_helpers.py", kt.folder)
    fixed = SCRIPT.read_text().replace("x * alpha + 1.0)", "x * alpha + 1.0, mask=i < n)")
    (kt.folder / "fixed.py").write_text(fixed + "\nraise SystemExit('its own work ran')\n")
    kt.assert_same("run", "--with", SCRIPT)
    text = kt("replay", "run", "--with", "fixed.py", status=1).stdout
    print(text)
    assert re.search(r"the bytes that differ: \d+ outside all of its tensors\n", text)

    # A reduction needs shared memory, which the recorded launch had none of.
    summed = SCRIPT.read_text().replace("x * alpha + 1.0)", "x * alpha + 1.0 + 0 * tl.sum(x))")
    (kt.folder / "summed.py").write_text(summed)
    assert "1 passed" in kt("test", "run", "--with", "summed.py").stdout


def test_one_command_tunes_a_matmul(kt):
    record(kt, "product")
    space = "--param", "TILE=64,128", "--param", "num_warps=4,8", "--param", "num_stages=3,9"
    grid = "--grid", "N / TILE, N / TILE"
    answer = kt.json(
        "tune", "run", "--with", SCRIPT, *space, *grid, "--rtol", "1e-3", "--atol", "1e-3"
    )
    print(answer)
    # Nine stages of the larger tile need more shared memory than a block can have.
    refused = [r["parameters"] for r in answer["results"] if r["outcome"] not in ("same", "close")]
    assert refused == [{"TILE": 128, "num_warps": warps, "num_stages": 9} for warps in (4, 8)]
    assert answer["best"] and answer["notes"] == []
