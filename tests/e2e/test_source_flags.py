"""Finding the flags of a kernel's file: in its code, and in what its build left on the disk."""

import os
import shutil
import struct

import pytest
from known_warnings import OTHER_CODE
from source_trees import DECAY, capture_of, faithful_cut, kernel_flags
from styles import NVCC, forge, generate, write_files

pytestmark = pytest.mark.standin_only
slow = pytest.mark.compiler_bound

COPY = "__global__ void copy(const int *a, int *b) { b[0] = a[0] + 1; b[1] = a[0] + 2; }\n"
CHECKED = """#include <cassert>
__global__ void checked(const float *a, float *b) { assert(a); b[0] = a[0] * a[1] + a[2]; }
"""
FILL = "__global__ void fill(int *v) { v[threadIdx.x] = WIDTH; }\n"


@pytest.mark.parametrize(
    "source, kernel, flags",
    [
        pytest.param(DECAY, "decay", ["--use_fast_math"], marks=slow, id="beside an atomic"),
        pytest.param(DECAY, "decay", ["-ftz=true", "-Xptxas=-O1"], marks=slow, id="ftz"),
        pytest.param(CHECKED, "checked", ["-DNDEBUG", "--restrict"], id="two unrecorded"),
    ],
)
def test_flags_are_read_back_from_the_code_and_named(kt, source, kernel, flags):
    capture_of(kt, {"app.cu": source}, kernel, *flags)
    assert f"these flags are guessed: {' '.join(flags)}\n" in faithful_cut(kt)
    assert kernel_flags(kt) == set(flags)


@slow
def test_common_flags_are_tried_when_the_cubin_has_no_ptx(kt):
    capture_of(kt, {"app.cu": COPY}, "copy", "-restrict", lines=["-arch=sm_90"])
    faithful_cut(kt, "--source", "tree")
    assert kernel_flags(kt) == {"--restrict"}


@slow
def test_a_flag_that_the_user_gives_is_not_taken_back(kt):
    kt.allow_warnings(OTHER_CODE)
    capture_of(kt, {"app.cu": DECAY}, "decay")
    assert "other instructions" in generate(kt, "--nvcc-flags=--use_fast_math")
    assert kernel_flags(kt) == {"--use_fast_math"}


@slow
@pytest.mark.parametrize("limit", [[], ["-maxrregcount=48"]])
def test_a_kernel_that_launches_kernels_does_not_get_the_device_runtimes_limit(kt, limit):
    source = "__global__ void child(int *p) { *p = 1; }\n"
    source += "__global__ void parent(int *p) { child<<<1, 1>>>(p); }\n"
    capture_of(kt, {"app.cu": source}, "parent", "-rdc=true", "-dlink", *limit)
    faithful_cut(kt)
    assert kernel_flags(kt) == {"-rdc=true", *limit}


@slow
def test_a_cubin_of_cuda_12_gives_its_architecture_and_options_without_a_note(kt):
    flags = ["-maxrregcount=40", "-fmad=false"]
    capture_of(kt, {"app.cu": CHECKED}, "checked", *flags, lines=["-lineinfo", "-arch=sm_80"])
    # CUDA 12 wrote no such note, and version 7 of the ABI, with the architectures in the flags.
    code = bytearray((kt.folder / "k.cubin").read_bytes().replace(b".nv.tkinfo", b".nv.absent"))
    code[8], code[48:52] = 7, struct.pack("<I", 0x500550)
    (kt.folder / "k.cubin").write_bytes(code)
    forge(kt, kt.folder / "k.cubin", "checked")
    faithful_cut(kt)
    assert kernel_flags(kt) == set(flags)
    assert ",sm_80,sm_" in (kt.folder / "project/Makefile").read_text()


def test_a_missing_macro_is_named_after_one_build_or_taken_from_a_makefile(kt):
    tree = capture_of(kt, {"app.cu": FILL}, "fill", "-DWIDTH=32")
    messages = generate(kt)
    assert "give --nvcc-flags=-DWIDTH=VALUE" in messages and messages.count("trial build") == 1

    makefile = f"""
NVCC := $(shell touch {kt.folder}/touched)
WIDTH ?= 32
FLAGS = -O3 -DWIDTH=$(WIDTH)
%.o: %.cu
\t$(NVCC) $(FLAGS) -c $< -o $@
"""
    write_files(tree, {"Makefile": makefile})
    messages = faithful_cut(kt)
    assert "trial build 1: a cut of app.cu, with the flags from Makefile\n" in messages
    assert f"its flags are from '{tree}/Makefile'" in messages
    assert kernel_flags(kt) == {"-DWIDTH=32"} and not (kt.folder / "touched").exists()


@slow
def test_a_makefile_that_did_not_build_the_application_is_passed_over(kt):
    source = "#ifndef WIDTH\n#define WIDTH 32\n#endif\n" + FILL
    capture_of(kt, {"app.cu": source, "Makefile": "all:\n\tnvcc -DWIDTH=8 app.cu"}, "fill")
    assert "its flags are from" not in faithful_cut(kt)
    assert kernel_flags(kt) == set()


@slow
def test_the_ninja_file_of_a_pytorch_extension_is_found_in_its_cache(kt):
    files = {
        "my ops/app.cu": "#include <ops.h>\n" + FILL,
        "x/y/z/ops.h": "#define WIDTH (2 * HALF)",
    }
    tree = capture_of(kt, files, "fill", "-DHALF=16", "-Ix/y/z", unit="my ops/app.cu")
    ninja = f"""ninja_required_version = 1.3
nvcc = /usr/local/cuda/bin/nvcc

cuda_cflags = -DHALF=16 -isystem {tree}/x/y/z --compiler-options '-fPIC' -std=c++17
cuda_post_cflags = \n
rule cuda_compile
  depfile = $out.d
  command = $nvcc --dependency-output $out.d $cuda_cflags -c $in -o $out $cuda_post_cflags

build app.cuda.o: cuda_compile {tree}/my$ ops/app.cu
"""
    write_files(kt.folder, {"cache/torch_extensions/py311_cu130/ops/build.ninja": ninja})
    assert "ops/build.ninja'" in faithful_cut(kt)
    assert kernel_flags(kt) == {"-DHALF=16", "-Isrc/x/y/z", "-std=c++17"}

    (kt.folder / "cache").rename(kt.folder / "away")
    faithful_cut(kt, "--compile-commands", "away/torch_extensions/py311_cu130/ops/build.ninja")


@slow
@pytest.mark.parametrize(
    "generator, record", [("Unix Makefiles", "build.make"), ("Ninja", "build.ninja")]
)
def test_a_cmake_build_gives_its_flags_without_compile_commands(kt, generator, record):
    if generator == "Ninja" and not shutil.which("ninja"):
        pytest.skip("needs ninja")
    files = {
        "CMakeLists.txt": "cmake_minimum_required(VERSION 3.18)\n"
        "set(CMAKE_CUDA_COMPILER_WORKS ON)\nproject(p CUDA)\nadd_subdirectory(lib)\n",
        "lib/CMakeLists.txt": "add_library(k app.cu)\ntarget_include_directories(k PRIVATE ../h)\n"
        'target_compile_definitions(k PRIVATE "HALF=(8 + 8)")\n',
        "lib/app.cu": "#include <half.h>\n" + FILL,
        "h/half.h": "#define WIDTH (2 * HALF)",
    }
    tree = capture_of(kt, files, "fill", "-DHALF=16", "-Ih", unit="lib/app.cu")
    nvcc = {"CUDACXX": os.environ.get("NVCC", NVCC)}
    kt.execute("cmake", "-G", generator, "-S", tree, "-B", tree / "out", env=nvcc)
    messages = faithful_cut(kt)
    assert f"/{record}'" in messages and "guessed" not in messages


@slow
def test_the_same_instructions_with_another_initial_value_get_a_warning(kt):
    kt.allow_warnings("another initial value")
    source = "#ifndef GAIN\n#define GAIN 1\n#endif\n__constant__ int gain = GAIN;\n"
    source += "__global__ void scale(int *v) { *v *= gain; }\n"
    capture_of(kt, {"app.cu": source}, "scale", "-DGAIN=3")
    assert "warning: it gives gain another initial value" in generate(kt)
