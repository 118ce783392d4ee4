"""The names and types of arguments, from the source or from debug information."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from samples import EXAMPLE
from styles import (
    LINES,
    NVCC,
    forge,
    forged,
    generate,
    write_files,
)

pytestmark = pytest.mark.standin_only


def test_types_that_depend_on_missing_macros_are_not_made_up(kt):
    text = """
        #ifndef WIDE
        #define WIDE float
        #endif
        typedef REAL real;
        __global__ void mangled(WIDE *wide, real *reals) {}
        extern "C" __global__ void plain(REAL *named, real *aliased, int stream, int stream_) {}
    """
    write_files(kt.folder, {"app.cu": text.replace("{}", "{ __nanosleep(1); }")})
    kt.execute(NVCC, *LINES, "-DWIDE=double", "-DREAL=float", "-cubin", "-o", "k.cubin", "app.cu")
    for kernel, name, types in [
        ("mangled", "wide", ["f64", "f32"]),
        ("plain", "named", ["u8", "u8"]),
    ]:
        capture = kt.json("show", forge(kt, kt.folder / "k.cubin", kernel))
        assert capture["arguments"][0]["name"] == name
        assert [buffer["declared_type"] for buffer in capture["buffers"]] == types
    generate(kt, "--recorded")
    assert "replay(named, aliased, arg2, stream_);" in (kt.folder / "project/replay.cu").read_text()


def test_source_is_read_with_a_toolkit_that_is_laid_out_as_condas(kt):
    forged(kt, "structs")
    dependencies = kt.execute(NVCC, "-M", "-x", "cu", "/dev/null").stdout
    header = Path(re.search(r"\S*/cuda_runtime\.h", dependencies)[0]).resolve()
    target = kt.folder / "conda/targets/x86_64-linux"
    for folder in (target / "bin", target / "lib", kt.folder / "conda/bin"):
        folder.mkdir(parents=True)
    (target / "include").symlink_to(header.parent)
    nvcc = shutil.copy(shutil.which("false"), kt.folder / "conda/bin/nvcc")
    arguments = kt.json("show", "capture.h5", env={"NVCC": nvcc})["arguments"]
    assert [argument["name"] for argument in arguments][:3] == ["image", "guarded", "tint"]


class TestNames:
    @pytest.fixture(params=["structs", "debug"])
    def paint(self, kt, request):
        first, second = (int(b["address"], 16) for b in kt.json("show", EXAMPLE)["buffers"][:2])
        image = struct.pack("<Q2i3fh?c", first + 32, 6, 4, 0.25, 0.5, 1e-7, 2, True, b"x")
        values = [image, struct.pack("<Qd", second, 0.1), struct.pack("<3f", 1, 2, 3)]
        values += [struct.pack("<e", 1.5), b"\2\0", struct.pack("<f", float("inf")), b""]
        tree, _ = forged(kt, request.param, values)
        if request.param == "debug":
            shutil.rmtree(tree)
        return request.param

    def test_show_has_names_fields_and_the_buffers_types(self, kt, paint):
        text = kt("show", "capture.h5").stdout
        for line in (
            r"0 +image +Image\n +\.pixels = buffer 0 \+ 32\n +\.size\.width = 6",
            r"\.weights = 0\.25, 0\.5, 1e-07",
            r"\.bias = 0\.1\n",
            r"half +__half +1\.5\n",
            r"\(guarded\.secret\).*\n +i32 before",
        ):
            assert re.search(line, text), text
        capture = kt.json("show", "capture.h5")
        assert [a["name"] for a in capture["arguments"]][:3] == ["image", "guarded", "tint"]
        assert {"path": ".flip", "at": 30, "type": "u8", "value": 1} in capture["arguments"][0][
            "fields"
        ]
        assert [(b["type"], b["declared_type"]) for b in capture["buffers"]] == [
            ("u8", "f32"),
            ("u8", "i32"),
        ]
        kt(
            "export",
            "capture.h5",
            "--format",
            "npy",
            "--as",
            " Image.Pixels = f32[4, 6]",
            "-o",
            "out",
        )
        assert (kt.folder / "out/image.pixels.before.npy").exists()

    @pytest.mark.parametrize("paint", ["structs"], indirect=True)
    def test_replay_cu_and_the_json_use_them(self, kt, paint):
        generate(kt)
        text = (kt.folder / "project/replay.cu").read_text()
        for line in (
            "Image image = {};",
            "image.pixels = kt::buffer(0, 32);",
            "image.weights[2] = 1e-07f;",
            "image.flip = true;",
            "auto guarded = kt::recorded<Guarded>(1);",
            "tint.z = 3.0f;",
            "Mode mode = Mode(2);",
            "__half half = __half(1.5f);",
            "int *stream_ = nullptr;",
        ):
            assert f"\n    {line}\n" in text, text
        generate(kt, "--data", "JSON")
        inputs = json.loads((kt.folder / "project/inputs.json").read_text())
        assert inputs["limit"] == {"type": "f32", "value": "Infinity"}
        assert inputs["image.weights"]["values"] == [0.25, 0.5, 1e-7]
        assert (inputs["image.pixels"]["shape"], inputs["guarded.secret"]["type"]) == ([992], "i32")
