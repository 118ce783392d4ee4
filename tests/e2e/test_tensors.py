"""What the commands make of the tensors that a framework described."""

import numpy as np
import pytest
from described import describe, tensor
from numpy.lib.stride_tricks import as_strided
from samples import example, strict_json
from test_json_data import Project
from test_python_package import answers
from test_suite import edited

pytestmark = pytest.mark.standin_only


def ramp(kt, *tensors):
    """A capture in which 1,000 floats, 0 to 999, each become 2x + 1."""
    kt.record("steps", "-n", "1", "-k", "scale")
    return describe(kt.captures()[0], *tensors)


def arena(kt, *tensors):
    """A capture in which 1,000 floats in the middle of 3 MiB of zeros go from 1 to 3."""
    kt.record("arena 3", "-n", "2")
    return describe(kt.captures()[0], *tensors)


def test_show_lists_tensors_in_the_place_of_bytes(kt):
    ramp(
        kt,
        tensor("self", "f32", [40, 25], [1, 40], role="in"),
        tensor("result", "f32", [40, 25], [1, 40], role="out"),
        tensor("bias", "f32", [3, 2], [0, 1], at=8),
        tensor("gone", "f32", [], at=1 << 30),
    )
    text = kt("show", "run").stdout
    for part in [
        "  self    in   f32[40, 25], strides [1, 40], at buffer 0 + 0\n"
        "       before: from 0.0 to 999.0, 0 NaN\n"
        "       after: from 1.0 to 1999.0, 0 NaN\n"
        "       1000 of 1000 elements changed\n"
        "         self[0, 0]: 0.0 -> 1.0\n"
        "         self[1, 0]: 1.0 -> 3.0\n",
        "  result  out  f32[40, 25], strides [1, 40], the same memory as self\n",
        "6 of 6 elements changed",
        "f32[], whose memory the capture does not hold",
        "tensor self\n",
    ]:
        assert part in text
    assert "outside" not in text and "f32[0]" not in text
    assert "f32[0]: 0.0 -> 1.0" in kt("show", "run", "--all").stdout
    shown = kt.json("show", "run")
    keys = ("name", "dtype", "shape", "strides", "buffer", "offset", "role", "changed_elements")
    assert [[each[key] for key in keys] for each in shown["tensors"][1:]] == [
        ["result", "f32", [40, 25], [1, 40], 0, 0, "out", 1000],
        ["bias", "f32", [3, 2], [0, 1], 0, 8, None, 6],
        ["gone", "f32", [], [], None, None, None, None],
    ]
    assert shown["outside_tensors"] == {"changed_bytes": 0, "count": 0, "stretches": []}
    assert shown["arguments"][0]["tensor"] == "self"


def test_a_capture_with_no_tensors_claims_nothing_about_them(kt):
    shown = kt.json("show", example(kt))
    assert (shown["tensors"], shown["outside_tensors"]) == ([], None)


@pytest.mark.parametrize(
    "described, place, size, overrun",
    [
        (tensor("out", "f32", [428]), "just past the end of out", 2288, True),
        (tensor("out", "f32", [500], [2]), "between the elements of out", 3988, True),
        # The argument points to the changed memory, and to no tensor.
        (tensor("out", "f32", [501], [2], at=-4), "between the elements of out", 3996, False),
        (tensor("out", "f32", [8], at=4000), "just before the start of out", 4000, False),
        (tensor("out", "f32", [8], at=-1056), "at 1024 bytes past the end of out", 3998, False),
    ],
)
def test_changes_outside_every_tensor_are_placed(kt, described, place, size, overrun):
    arena(kt, described)
    stretch = kt.json("show", "run")["outside_tensors"]["stretches"][0]
    assert (stretch["place"], stretch["size"], stretch["may_be_overrun"]) == (place, size, overrun)
    text = kt("show", "run").stdout
    assert f"{size} bytes {place}" in text and ("out of bounds" in text) == overrun


def test_a_word_of_a_struct_is_a_pointer_only_if_it_leads_into_a_tensor(kt):
    kt.record("values", "-n", "1")
    (capture,) = kt.captures()
    assert "at byte 8: buffer 0 + 0" in kt("show", "run").stdout
    describe(capture, tensor("sums", "c64", [3], word=(7, 8)))
    assert "at byte 8: tensor sums" in kt("show", "run").stdout
    describe(capture, tensor("sums", "c64", [1], at=16, word=(7, 8)))
    assert "at byte 8" not in kt("show", "run").stdout
    assert kt.json("show", "run")["arguments"][7]["pointers"][0]["tensor"] is None


LAYOUTS = [
    tensor("plain", "f32", [10, 100]),
    tensor("turned", "f32", [5, 20, 10], [1, 50, 5]),
    tensor("sliced", "i32", [7, 9], [100, 3], at=44),
    tensor("expanded", "f32", [3, 4, 2], [0, 7, 0], at=400),
    tensor("windows", "f32", [6, 8], [2, 1]),
    tensor("scalar", "f32", [], at=28),
    tensor("halves", "bf16", [30], [2], at=2),
    tensor("mask", "bool", [2, 2], [4, 1]),
    tensor("narrow", "c32", [4], [3], at=8),
    tensor("pairs", "c64", [4, 5], [1, 4]),
    tensor("wide", "c128", [3], [2]),
    tensor("unknown", "odd", [5]),
]


def expected(memory, name, dtype, shape, strides, at, *_):
    stored = {"f32": "f4", "i32": "i4", "bf16": "u2", "bool": "?", "c64": "c8", "c128": "c16"}
    flat = np.frombuffer(memory[at:], stored.get(dtype, "u4"), 1)
    array = as_strided(flat, shape, [flat.itemsize * step for step in strides]).copy()
    if dtype == "bf16":
        return (array.astype("u4") << 16).view("f4")
    return array.view("f2").astype("f4").view("c8") if dtype == "c32" else array


def test_exports_and_python_give_each_tensor_its_own_type_shape_and_values(kt):
    ramp(kt, *LAYOUTS)
    kt("export", "run", "--format", "npy", "-o", "out")
    script = """
        arrays = lambda t: [[str(a.dtype), a.shape, a.tobytes().hex()] for a in (t.before, t.after)]
        answer(*([t.name, t.dtype, t.strides, arrays(t)]
                 for t in ktrace.open("run").captures[0].tensors))"""
    opened = answers(kt, script)
    as_json = {t["name"]: t for t in strict_json(kt("export", kt.captures()[0]).stdout)["tensors"]}
    for number, phase in enumerate(("before", "after")):
        memory = np.load(kt.folder / f"out/buffer0.{phase}.npy").tobytes()
        for layout, (name, dtype, strides, arrays) in zip(LAYOUTS, opened, strict=True):
            array, file = expected(memory, *layout), np.load(kt.folder / f"out/{name}.{phase}.npy")
            assert (name, dtype, strides) == (layout[0], layout[1], layout[3])
            assert [str(file.dtype), list(file.shape), file.tobytes().hex()] == arrays[number]
            assert (file.dtype, file.shape) == (array.dtype, array.shape), name
            assert file.tobytes() == array.tobytes(), name
        for name in ("turned", "mask", "pairs"):
            flat = np.load(kt.folder / f"out/{name}.{phase}.npy").ravel().tolist()
            assert as_json[name][phase] == [
                [x.real, x.imag] if name == "pairs" else x for x in flat
            ]


def test_a_transposed_tensor_is_gathered_from_many_chunks(kt):
    kt.record("large 2", "-n", "2")
    layout = tensor("turned", "i32", [700, 701], [1, 700], at=4)
    describe(kt.captures()[0], layout)
    kt("export", "run", "--format", "npy", "-o", "out")
    before, after = (
        expected(np.load(kt.folder / f"out/buffer0.{phase}.npy").tobytes(), *layout)
        for phase in ("before", "after")
    )
    assert np.array_equal(np.load(kt.folder / "out/turned.after.npy"), after)
    (shown,) = kt.json("show", "run")["tensors"]
    assert shown["changed_elements"] == (before != after).sum() > 0
    assert shown["statistics"]["after"]["least"] == after.min()


def test_endless_tensors_are_shown_at_once(kt):
    ramp(kt, tensor("a", "f32", [1 << 50, 2], [0, 1]), tensor("b", "f32", [100] * 8, [1] * 8))
    assert [t["changed_elements"] for t in kt.json("show", "run")["tensors"]] == [1 << 51, None]


def test_a_view_takes_a_tensors_name(kt):
    ramp(kt, tensor("weight", "f32", [4, 5], at=40))
    for view, shape in [("weight=i32", [4, 5]), ("Weight = bf16", [40]), ("weight=f32[2]", [2])]:
        (shown,) = kt.json("show", "run", "--as", view)["views"]
        assert (shown["name"], shown["shape"], shown["offset"]) == ("weight", shape, 40)
    assert "there are weight, arg0" in kt.refusal("show", "run", "--as", "bias=f32")


def test_replays_compare_by_the_tensors_types_and_name_the_element(kt):
    kt.record("steps", "-n", "3", "-k", "scale")
    (capture,) = kt.captures()
    wrong = ["--with", edited(kt, "wrong")]  # adds 0.001 to the eighth float
    describe(capture, tensor("out", "c64", [2, 250], [1, 2]))
    (difference,) = kt.replay("run", *wrong)["differences"]
    assert [difference[key] for key in ("tensor", "index", "type")] == ["out", [1, 1], "f32"]
    assert "first at out[1, 1] (f32 " in kt("replay", "run", *wrong, status=1).stdout
    assert ", at out[1, 1]: the application" in kt("replay", "run", *wrong, "--atol", "1").stdout
    script = """
        (d,) = ktrace.open("run").captures[0].replay(sys.argv[1]).differences
        answer(d.tensor, d.index)"""
    assert answers(kt, script, wrong[1]) == ["out", [1, 1]]

    describe(capture, tensor("counts", "i32", [1000]))
    assert kt.replay("run", *wrong, "--atol", "1e9")["verdict"] == "differs"
    assert kt.replay("run", *wrong, "--atol", "1", "--as", "counts=f32")["verdict"] == "close"
    (kt.folder / "loose.txt").write_text("scale atol=1 as=f32")
    text = kt("test", "run", *wrong, "--tolerances", "loose.txt", status=1).stdout
    assert "first at counts[7] (i32 " in text

    describe(capture, tensor("out", "f32", [7]))
    (difference,) = kt.replay("run", *wrong)["differences"]
    assert (difference["tensor"], difference["place"]) == (None, "just past the end of out")


def test_diff_names_the_element_in_which_two_captures_differ(kt):
    kt.record("steps", "-n", "1,2", "-k", "scale")
    captures = [describe(path, tensor("x", "f32", [10, 100])) for path in kt.captures()]
    text = kt("diff", *captures, status=1).stdout
    assert "before the launch, 1000 elements differ, first at x[0, 0], 0.0 against 1.0" in text


def test_a_project_has_the_tensors_as_inputs_and_gives_each_storage_its_bounds(kt):
    kt.record("values", "-n", "1", "-k", "copy_wide")  # copies argument 0 to 1, and 2 to 3
    describe(
        kt.captures()[0],
        tensor("tail", "i32", [2], at=24),  # the pointer itself leads into no tensor
        tensor("even", "i32", [3, 4], [0, 2], storage=(0, 32), word=(1, 0)),
        tensor("odd", "i32", [4], [2], at=4, storage=(0, 32), word=(1, 0)),
        tensor("turned", "f32", [2, 2], [1, 2], word=(2, 0)),
        tensor("again", "f32", [4], word=(2, 0)),
        tensor("pairs", "c64", [2], role="out", storage=(0, 1 << 20), word=(3, 0)),
    )
    project = Project(kt)
    shapes = {key: each["shape"] for key, each in project.inputs.items()}
    assert shapes == {"tail": [2], "even": [1, 4], "odd": [4], "turned": [2, 2], "pairs": [2, 2]}
    assert project.inputs["turned"]["values"][1:3] == [0, "-Infinity"]
    assert "--bounds" in kt.execute("make", "-n", "-C", "project", "sanitize").stdout

    result = kt.execute("project/replay", "--bounds")
    assert result.stdout.startswith("same: ") and project.outputs()["even"]["values"][1] == -1
    places = dict(line.split(" ", 2)[1:] for line in result.stderr.splitlines())
    assert places["even"] == places["odd"] != places["turned"] == places["again"]
    assert "of 32 bytes" in places["even"] and "of 8 bytes" in places["tail"]
    assert places["pairs"] == "has only the bounds of its buffer"

    assert "first at pairs[0]" in project.run(project.inputs | {"turned": [[1, 2], [3, 4]]}, 1)
    assert project.outputs()["pairs"]["values"] == [1, 3, 2, 4]
