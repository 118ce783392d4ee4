"""Finding, cutting and rebuilding a kernel's source. test_gpu_source.py runs the results."""

import json
import os
import re
import shutil

import pytest
from known_warnings import OTHER_CODE, SOURCE_CHANGED
from samples import EXAMPLE
from source_trees import capture_of
from styles import (
    ALL,
    LINES,
    NVCC,
    check_project,
    compile_in,
    forge,
    forged,
    generate,
    lay_out,
    write_files,
)

pytestmark = pytest.mark.standin_only
NO_PARSER = {"KTRACE_LIBCLANG": "absent.so"}


def test_the_cut_keeps_line_numbers_comments_and_line_ends(kt):
    tree, _ = forged(
        kt, "one_file", edit=lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
    )
    generate(kt)
    original = (tree / "app.cu").read_bytes().split(b"\r\n")
    cut = (kt.folder / "project/src/app.cu").read_bytes().split(b"\r\n")
    kept = [line for line, was in zip(cut, original) if line and line == was]
    assert [line for line in cut if line and line not in kept and b"is left out" not in line] == []
    assert kept[0].endswith(b"// Smooths a signal.") and b"#define RADIUS 2" in kept
    assert b"// Each output is the mean of its neighbours." in kept
    assert not [line for line in kept if b"other kernel" in line or b"pragma" in line]


def test_without_the_parser_the_whole_unit_is_used_and_that_is_said(kt):
    tree, _ = forged(kt, "extern_c")
    assert re.search("whole translation unit.*absent.so", generate(kt, env=NO_PARSER))
    assert (kt.folder / "project/src/app.cu").read_text() == (tree / "app.cu").read_text()
    assert (
        "widen<<<4, 256, 0, stream>>>(arg0, arg1, arg2);"
        in (kt.folder / "project/replay.cu").read_text()
    )


def test_a_cut_is_widened_by_a_name_that_is_nowhere_in_the_text(kt):
    pasted = b"#define PASTE(a, b) a##b\n#define CLAMP(i, n) PASTE(clamp, _index)((i), (n))"
    forged(kt, "one_file", edit=lambda text: re.sub(rb"#define CLAMP.*", pasted, text))
    check_project(kt, ALL["one_file"], generate(kt))


def test_a_cut_that_does_not_compile_gives_way_to_the_whole_unit(kt):
    source = "int first() { return __COUNTER__; }\n"
    source += "__global__ void count(int *v) { static_assert(__COUNTER__ == 1); }\n"
    capture_of(kt, {"app.cu": source}, "count")
    assert re.search("whole translation unit.*does not compile.*static assertion", generate(kt))


def test_a_changed_file_and_missing_flags_are_told(kt):
    kt.allow_warnings(SOURCE_CHANGED, OTHER_CODE)
    tree, _ = forged(kt, "defines")
    messages = generate(kt)
    assert re.search("recorded cubin.*TILE comes from the command line.*--nvcc-flags", messages)
    assert '"kernel.cubin"' in (kt.folder / "project/replay.cu").read_text()
    # An earlier project nearby, with the kernel as it was, is not taken for the source.
    write_files(
        tree / "old",
        {
            "replay.cu": '#include "src/app.cu"',
            "src/app.cu": (tree / "app.cu").read_text(),
            "ktrace/project.cuh": "",
        },
    )
    (tree / "app.cu").write_text(
        (tree / "app.cu").read_text().replace("x * WEIGHT", "x / 7 * WEIGHT")
    )
    messages = generate(kt, *ALL["defines"].generate)
    assert "app.cu' has changed since the build" in messages and "other instructions" in messages


def test_a_moved_tree_is_named_and_found_with_source(kt):
    tree, _ = forged(kt, "templates")
    tree.rename(kt.folder / "moved")
    assert re.search(r"reduce\.cuh:\d+, which is not here; --source", generate(kt))
    for source in ("moved", "moved/src/app.cu"):
        check_project(kt, ALL["templates"], generate(kt, "--source", source))


def test_links_are_followed_and_the_original_is_never_overwritten(kt):
    app = '#include "ext/e.h"\n#include <far.h>\n__global__ void linked(int *a) { *a = A + B + C; }'
    real = kt.folder / "disk/deep/tree/src"
    flags = ["-DA=1", f"-I{kt.folder}/a/b/c/include"]
    commands = [{"directory": str(real), "file": "app.cu", "arguments": ["nvcc", *flags]}]
    write_files(real, {"app.cu": app, "compile_commands.json": json.dumps(commands)})
    write_files(
        kt.folder,
        {
            "vendor/include/e.h": '#include "../version.h"',
            "vendor/version.h": "#define B 2",
            "a/b/c/include/far.h": "#define C 3",
        },
    )
    (real / "ext").symlink_to(kt.folder / "vendor/include")
    (kt.folder / "tree").symlink_to(real.parent)
    kt.execute(NVCC, *LINES, *flags, "-cubin", "-o", "k.cubin", kt.folder / "tree/src/app.cu")
    forge(kt, kt.folder / "k.cubin", "linked")
    assert "the instructions that the application ran" in generate(kt)

    kt.allow_warnings(SOURCE_CHANGED, OTHER_CODE)
    write_files(real, {"app.cu": (app := "__global__ void linked(int *a) {}\nint main() {}")})
    assert (
        "overwrite its own source"
        in kt("generate", "capture.h5", "-o", real.parent, "--force", status=2).stderr
    )
    assert (real / "app.cu").read_text() == app


def test_a_kernel_that_is_not_c_plus_plus_is_named_by_file_and_line(kt):
    forged(kt, "one_file", edit=lambda text: b'#line 100 "/models/attention.py"\n' + text)
    assert re.search(
        r"recorded cubin: .* /models/attention\.py:1\d\d, which is not C\+\+", generate(kt)
    )


def test_a_kernel_with_no_line_table_says_how_to_do_better(kt):
    assert "-lineinfo, or give --source" in kt("generate", EXAMPLE, "-o", "project").stderr


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--source", "absent"], "there is no file or folder 'absent'"),
        (["--compile-commands", EXAMPLE], "is not a JSON array"),
        (["--nvcc-flags", "-I"], "-I needs a value"),
        (["--nvcc-flags", "'-DA=$(touch x)'"], "would hand"),
        (["--nvcc-flags", "'-Ia\\'"], "whose name holds a quote, a backslash"),
        (["--data", "xml"], "neither 'raw' nor 'json'"),
        (["--as", "pixels=f32"], "there are arg0, arg1"),
    ],
)
def test_bad_hints_are_refused_and_leave_nothing(kt, flags, message):
    assert message in kt("generate", EXAMPLE, "-o", "project", *flags, status=2).stderr
    assert not (kt.folder / "project").exists()


def test_what_an_application_gave_nvrtc_is_kept_and_found(kt):
    (kt.folder / "needs.cu").write_text("#include <nvrtc.h>\ncudaLibrary_t library;\n")
    if kt.execute(NVCC, "-ptx", "needs.cu", status=None).returncode:
        pytest.skip("the application needs NVRTC's header, and CUDA 12.8 or later")
    style = ALL["nvrtc"]
    tree = lay_out(kt, style)
    compile_in(kt, tree, style, "-o", "app")
    env = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    kt.record([tree / "app", "k.cubin"], "-k", "jitted", env=env)
    assert len(list(kt.folder.glob("run/nvrtc-sources/*/source/parts/twice.h"))) == 2
    path = kt.folder / "run/process/captures/1-jitted.h5"
    path.parent.mkdir(parents=True)
    forge(kt, kt.folder / "k.cubin", "jitted", path=shutil.copyfile(EXAMPLE, path))
    check_project(kt, style, kt("generate", path, "-o", "project").stderr)
    assert r"STEP=max(7\,3)" in (kt.folder / "project/Makefile").read_text()

    for options in kt.folder.glob("run/nvrtc-sources/*/options*"):
        options.write_text(options.read_text() + f"-Xptxas\n-I;touch {kt.folder}/touched;\n")
    assert "to a shell" in kt("generate", path, "-o", "project", "--force").stderr
    assert not (kt.folder / "touched").exists()
