"""--as, NumPy export, tolerances and other launch shapes."""

import json

import h5py
import numpy as np
import pytest
from samples import EXAMPLE

pytestmark = pytest.mark.standin_only


def test_show_gives_ranges_and_nan_counts(kt):
    kt.record("values", "-n", "2")
    capture = kt.json("show", "run")
    wide, _, _, copies = (
        capture["buffers"][a["buffer"]]["statistics"] for a in capture["arguments"]
    )
    assert wide["before"] == {"nans": 0, "least": str(-(2**63)), "greatest": str(2**63 - 1)}
    assert copies["after"] == {"nans": 1, "least": "-Infinity", "greatest": 0.1}
    assert "f32 after: from -Infinity to 0.1, 1 NaN" in kt("show", "run").stdout


@pytest.mark.parametrize("view", ["0=f32[10,20]", " Arg0 = Float32 [10 x 20] ", "0=fp32[10, 20]\r"])
def test_a_view_is_the_tensor_inside_an_arena(kt, view):
    kt.record("arena 3", "-n", "2")
    (shown,) = kt.json("show", "run", "--as", view)["views"]
    assert (shown["shape"], shown["offset"], shown["changed_bytes"]) == ([10, 20], 3 << 19, 400)
    assert shown["statistics"]["after"] == {"nans": 0, "least": 3.0, "greatest": 3.0}
    assert "arg0  f32[10,20], at buffer 0 + 1572864" in kt("show", "run", "--as", view).stdout
    exported = json.loads(kt("export", "run", "--as", view).stdout)
    assert exported["views"][0]["before"] == [1.0] * 200 and "before" not in exported["buffers"][0]


@pytest.mark.parametrize(
    "view, message",
    [
        ("0", "write ARG=TYPE"),
        ("0=f32[4 250]", "write ARG=TYPE"),
        ("0=f32[0]", "write ARG=TYPE"),
        ("0=fp8", "e4m3 or e5m2"),
        ("0=real", "the type is not one of"),
        ("1=f32", "no pointer"),
        ("0+8=f32", "no pointer"),
        ("3=f32", "has 3 arguments"),
        ("0=f32[1001]", "only 1000 such elements"),
        ("0=f32[4294967296,4294967296]", "only 1000 such elements"),
        ("0=u8[1,1,1,1,1,1,1,1,1]", "at most 8 dimensions"),
    ],
)
def test_a_bad_view_names_its_fault(kt, view, message):
    kt.record("steps", "-n", "1")
    assert message in kt.refusal("show", "run", "--as", view)


def test_npy_holds_buffers_or_views(kt):
    kt.record("steps", "-n", "1")
    kt("export", "run", "--format", "npy", "-o", "all")
    assert (
        np.load(kt.folder / "all/buffer0.after.npy") == 2 * np.arange(1000, dtype="f4") + 1
    ).all()
    kt("export", "run", "--format", "npy", "-o", "some", "--as", "0=bf16[500,2]")
    assert {path.name for path in kt.folder.glob("some/*")} == {"arg0.before.npy", "arg0.after.npy"}
    halves = np.load(kt.folder / "some/arg0.before.npy")
    assert halves.shape == (500, 2) and (halves[:256, 1] == np.arange(256)).all()


def test_a_pointer_inside_a_struct_can_be_viewed(kt):
    kt.record("values", "-n", "1")
    kt("export", "run", "--format", "npy", "-o", "out", "--as", "7+8=f64[1]")
    assert np.load(kt.folder / "out/arg7+8.after.npy") == [305.1]


def test_fp8_values(kt):
    kt.record("values", "-n", "2")

    def read(view):
        return json.loads(kt("export", "run", "--as", view).stdout)["views"][0]["before"]

    # The bytes are 00 00 c0 7f, 00 00 80 ff, 00 00 00 80 and cd cc cc 3d.
    assert [read("2=e4m3")[i] for i in (2, 3, 12, 15)] == [-2.0, "NaN", -6.5, 1.625]
    assert [read("2=e5m2")[i] for i in (2, 3, 12, 15)] == [-2.0, "NaN", -20.0, 1.25]


@pytest.mark.parametrize(
    "flags, verdict",
    [
        ("--rtol 1e-3", "close"),
        ("--rtol 0.1%", "close"),
        ("--rtol 1e-4", "differs"),
        ("--atol 1", "close"),
        ("--atol 0.9", "differs"),
        ("--atol 1 --as 0=i32[10]", "differs"),
    ],
)
def test_tolerances(kt, flags, verdict):
    kt.record("steps", "-n", "1")
    with h5py.File(kt.captures()[0], "r+") as capture:
        capture["arguments"][8:12] = np.array([2 + 1 / 1024], "f4").view("u1")
    report = kt.replay("run", *flags.split())
    assert (report["verdict"], report["largest_error"]) == (verdict, 999 / 1024)
    assert (
        "in buffer 0 at f32 element 999" in kt("replay", "run", *flags.split(), status=None).stdout
    )


def test_a_tolerance_does_not_spread_over_an_arena(kt):
    kt.record("steps", "-n", "2")
    with h5py.File(kt.captures()[0], "r+") as capture:
        # The output now lies in the second half of the input's buffer.
        pointer = capture["arguments"][:8].view("u8") + np.uint64(2000)
        capture["arguments"][8:20] = np.append(pointer.view("u1"), np.array([400], "i4").view("u1"))
    views = ["--atol", "1e30", "--as", "0=f32", "--as"]
    assert kt.replay("run", *views, "1=f32")["differences"][0]["buffer"] != 0
    assert kt.replay("run", *views, "1=i32")["differences"][0]["buffer"] == 0
    with h5py.File(kt.captures()[0], "r+") as capture:
        capture["names"][0] = b"_Z4blurPKfPvi"
    assert kt.json("show", "run")["buffers"][0]["type"] == "u8"


def test_repeat_restores_the_inputs_each_time(kt):
    kt.record("variables", "-n", "1")
    report = kt.assert_same("run", "--repeat", "5", "--time")
    assert (report["runs"], report["distinct_outputs"], report["time"]["samples"]) == (5, 1, 27)
    kt.record("clock", "-n", "1", out="clock")
    assert kt.replay("clock", "--repeat", "1")["verdict"] == "unchecked"
    assert (
        "4 runs gave 4 distinct outputs" in kt("replay", "clock", "--repeat", "4", status=3).stdout
    )


def test_another_shape(kt):
    kt.record("steps", "-n", "1")
    assert "recorded_time" in kt.assert_same("run", "--grid", "8", "--block", "125x1", "--warm")
    assert kt.replay("run", "--grid", "3")["differences"][0]["offset"] // 4 == 768
    for flag, value in (
        ("--grid", "0"),
        ("--block", "1,2,3,4"),
        ("--rtol", "-1"),
        ("--atol", "1,5"),
    ):
        assert f"{flag}: '{value}' is not" in kt.refusal("replay", "run", flag, value)


def test_export_takes_the_names_that_source_gives(kt):
    flags = ["--source", EXAMPLE.with_suffix(".cu"), "--format"]
    kt("export", EXAMPLE, *flags, "npy", "--as", "in=f32[10]", "-o", "out")
    assert np.load(kt.folder / "out/in.before.npy").shape == (10,)
    assert "--source is for a capture" in kt.refusal("export", EXAMPLE, *flags, "perfetto")
    assert "no file or folder 'absent'" in kt.refusal("export", EXAMPLE, "--source", "absent")


def test_json_in_a_file_named_for_numpy_gets_a_warning(kt):
    kt.allow_warnings("'x.npy' gets JSON")
    assert "give --format npy" in kt("export", EXAMPLE, "-o", "x.npy").stderr
