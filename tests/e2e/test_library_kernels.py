"""Launches of CUkernel handles, from libraries that load lazily, as the CUDA runtime makes them."""

import h5py
import pytest
from recordings import recording_file

FIRST_USES = ["launch", "function", "variable", "attribute", "module"]
LAUNCHES = [("scale", 1), ("chase", 1), ("scale", 2)]
MAX_DYNAMIC_SHARED_SIZE = 8  # a CUfunction_attribute


def test_a_trace_has_their_names_arguments_and_times(kt):
    assert kt.record_harmlessly("library").stdout.startswith("42\n")
    assert [(row["kernel"], row["nth"]) for row in kt.json("ls", "run")] == LAUNCHES
    process = kt.process()
    scale, chase, _ = process["launches"]
    assert [argument["value"] for argument in scale["arguments"][1:]] == [2, 100]
    assert len(chase["arguments"]) == 2
    assert (process["untimed"], process["unmatched"], process["dropped"]) == (0, 0, 0)


@pytest.mark.parametrize(
    "first_use, loading", [*((use, "LAZY") for use in FIRST_USES), ("launch", "EAGER")]
)
def test_the_cubin_and_its_variables_are_found_whatever_loads_them(kt, first_use, loading):
    app = f"library {FIRST_USES.index(first_use)}"
    result = kt.record_harmlessly(app, "-n", "all", env={"CUDA_MODULE_LOADING": loading})
    assert result.stdout.startswith("42\n")
    captures = kt.captures()
    shown = [kt.json("show", capture) for capture in captures]
    assert [(s["kernel"], s["nth"], s["gaps"]) for s in shown] == [(*x, []) for x in LAUNCHES]
    # The list is reached only through the variable `root`.
    (index,) = [
        i for i, b in enumerate(shown[1]["buffers"]) if (b["memory"], b["size"]) == ("device", 16)
    ]
    with h5py.File(captures[1]) as file:
        assert list(file[f"before/{index}"][:].view("i8")) == [0, 42]
    for capture in captures:
        kt.assert_same(capture)


def test_each_capture_has_the_attributes_that_its_launch_had(kt):
    kt.record_harmlessly("attributes", "-n", "all")
    limits = []
    for capture in kt.captures():
        with h5py.File(capture) as file:
            limits.append(dict(file["function_attributes"][:].tolist())[MAX_DYNAMIC_SHARED_SIZE])
    default = limits[0]
    assert default not in (50000, 60000)
    assert limits == [default, 60000, 60000, 50000, default]


def test_each_recorded_launch_has_the_attributes_that_it_had(kt):
    kt.record_harmlessly("attributes", "--record")
    with h5py.File(recording_file(kt)) as file:
        attributes, operations = file["function_attributes"][:], file["operations"][:]
    limits = [
        dict(attributes[first : first + count].tolist())[MAX_DYNAMIC_SHARED_SIZE]
        for first, count in operations["function_attributes"].tolist()
        if count
    ]
    default = limits[0]
    assert default not in (50000, 60000)
    assert limits == [default, 60000, 60000, 50000, default]
