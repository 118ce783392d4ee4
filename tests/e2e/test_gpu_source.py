"""Projects that are built from the kernel's own source."""

import json
import os
import re
import shutil

import h5py
import pytest
from styles import ALL, check_project, record

pytestmark = pytest.mark.gpu


def generate(kt, name, *flags, capture=None):
    """Without libclang the whole unit is used, which must give the same results."""
    style = ALL[name]
    tree = record(kt, style)
    if capture:
        capture(*kt.captures())
    messages = kt("generate", "run", "-o", "project", *style.generate, *flags).stderr
    print(messages)
    if re.search("^ok +parser", kt("doctor").stdout, re.M):
        check_project(kt, style, messages)
    assert "the kernel is in src/" in messages
    shutil.rmtree(tree)
    return kt.folder / "project"


def make(kt, *arguments, status=0):
    return kt.execute("make", "-s", "-j4", "-C", "project", *arguments, status=status).stdout


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    "name", sorted(set(ALL) - {"one_file", "constants", "own_lambda", "structs"})
)
def test_an_application_in_any_style_gives_a_project_that_is_same(kt, name):
    generate(kt, name)
    assert make(kt, "run").startswith("same: all ")


def test_an_edit_to_the_kernel_is_reported_and_can_be_timed(kt):
    project = generate(kt, "one_file")
    assert make(kt, "run").startswith("same: all ")
    edit(project / "src/app.cu", "gain * sum", "(i == 7) + gain * sum")
    assert re.match(
        r"differs: .*\n  buffer 1 \(out\).*\(f32 element 7\)", make(kt, "run", status=2)
    )
    assert make(kt, "run", "ARGS=--recorded").startswith("same: ")
    assert "x the recorded launch's" in make(kt, "bench", "ARGS=--atol 1")


def test_an_edit_to_a_constants_initialiser_is_reported(kt):
    project = generate(kt, "constants")
    assert "3 runs gave 1 distinct output" in make(kt, "run", "ARGS=--repeat 3")
    assert make(kt, "run", "ARGS=--move").startswith("same: all ")
    edit(project / "src/app.cu", "0.25f, 0.5f,", "0.25f, 1.5f,")
    report = make(kt, "run", status=2)
    assert (
        report.startswith("differs: ") and "the application wrote 16.0, the replay 17.0" in report
    )


def test_a_kernel_with_a_lambda_is_rebuilt_after_an_edit(kt):
    project = generate(kt, "own_lambda")
    assert make(kt, "run").startswith("same: all ")
    edit(project / "src/app.cu", "values[i] *= i", "values[i] += i")
    assert make(kt, "run", status=2).startswith("differs: ")


def test_an_edit_to_a_json_input_changes_the_output(kt):
    project = generate(kt, "constants", "--data", "json")
    assert make(kt, "run").startswith("same: all ")
    inputs = json.loads((project / "inputs.json").read_text())
    signal, result = ("in", "out") if "in" in inputs else ("arg0", "arg1")
    inputs[signal]["values"][0] = 100
    (project / "inputs.json").write_text(json.dumps(inputs))
    assert make(kt, "run", status=2).startswith("differs: ")
    outputs = json.loads((project / "outputs.json").read_text())
    assert outputs[result]["values"][:2] == [16 + 0.25 * 100, 27]


def test_a_capture_from_another_architecture_is_rebuilt_for_this_one(kt):
    def as_if_from_ampere(path):
        with h5py.File(path, "r+") as file:
            file.attrs.modify("compute_capability", 80)

    project = generate(kt, "default_arch", capture=as_if_from_ampere)
    edit(project / "Makefile", "compute_75 -code=sm_90", "compute_80 -code=sm_80")
    (project / "kernel.cubin").write_bytes(b"no GPU here could load it")
    assert make(kt, "run").startswith("same: all ")


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_cmake_runs_a_project(kt):
    generate(kt, "structs", "--data", "json")
    kt.execute(
        "cmake", "-S", "project", "-B", "out", env={"CUDACXX": os.environ.get("NVCC", "nvcc")}
    )
    assert "\nsame: all " in kt.execute("cmake", "--build", "out", "-j4", "--target", "run").stdout
