"""Finding a kernel's file and headers in an application's tree, and what its cut must keep."""

import shutil
from pathlib import Path

import pytest
from samples import EXAMPLE
from source_trees import NESTED_LAMBDAS, SAME_CODE, capture_of, faithful_cut, kernel_flags
from styles import LINES, NVCC, forge, generate, write_files

pytestmark = pytest.mark.standin_only
slow = pytest.mark.compiler_bound

FILL = "__global__ void fill(int *v) { v[threadIdx.x] = LANES - threadIdx.x; }\n"
UNNEEDED = "__global__ void unneeded(int *v) { *v = 1; }\n"


def cut(kt, name="app.cu"):
    text = (kt.folder / "project/src" / name).read_text()
    assert "unneeded" not in text
    return text


def test_a_header_is_reached_through_other_headers(kt):
    files = {
        "src/app.cu": "#include <lib/all.cuh>\n",
        "src/other.cu": '// not "fill.cuh"\n#include "detail/fill.cuh"\n',
        "src/detail/fill.cuh": "",
        "include/lib/all.cuh": 'constexpr int LANES = 32;\n  #  include "detail/fill.cuh"\r\n',
        "include/lib/detail/fill.cuh": FILL + UNNEEDED,
        ".git/HEAD": "",
    }
    capture_of(kt, files, "fill", "-Iinclude", unit="src/app.cu")
    assert faithful_cut(kt).count("trial build") == 1
    assert FILL in cut(kt, "include/lib/detail/fill.cuh")


@slow
def test_a_header_far_above_the_file_is_found(kt):
    files = {"a/b/c/d/app.cu": "#include <lanes.h>\n" + FILL, "include/lanes.h": "#define LANES 32"}
    capture_of(kt, files, "fill", "-Iinclude", unit="a/b/c/d/app.cu")
    faithful_cut(kt)
    assert kernel_flags(kt) == {"-Isrc/include"}


@slow
@pytest.mark.parametrize("hides", [False, True])
def test_a_header_of_the_toolkit_is_hidden_only_if_it_was_in_the_build(kt, hides):
    source = "#include <cuComplex.h>\n"
    if not hides:
        source += '#include "lib/cuComplex.h"\n'
    element = "float2" if hides else "cuComplex"
    source += f"__global__ void tile({element} *v) {{ v->x = start(v->y); }}\n"
    header = "__device__ inline float start(float x)\n{\n    return 2 * x + 1;\n}\n"
    files = {"app.cu": source, "lib/cuComplex.h": header}
    capture_of(kt, files, "tile", *(["-Ilib"] if hides else []))
    faithful_cut(kt)
    assert kernel_flags(kt) == ({"-Isrc/lib"} if hides else set())


def test_a_cut_keeps_what_a_copied_header_needs(kt):
    files = {
        "app.cu": '#define LANES 32\n#include "kernels.cuh"\n#include "device.h"\n',
        "kernels.cuh": "__global__ void probe() {}\ntemplate <int N> __global__ void wide() {}\n"
        + FILL
        + UNNEEDED,
        "device.h": "inline void ask(cudaFuncAttributes *a) { cudaFuncGetAttributes(a, probe); }\n"
        "template __global__ void wide<2>();\n",
    }
    capture_of(kt, files, "fill")
    assert "trial build 2: a wider cut of app.cu" in faithful_cut(kt)
    assert "probe" in cut(kt, "kernels.cuh")


@slow
def test_explicit_instantiations_from_macros_go_with_their_templates(kt):
    source = """
template <class T> __global__ void twice(T *v) { *v *= 2; }
template <class T> void unneeded(T *v) { twice<<<1, 1>>>(v); }
#define FOR(T) template void PASTED<T>(T *);
#define FOR_BOTH(A, B) FOR(A) FOR(B)
FOR_BOTH(float,
         int)
FOR(double);
"""
    capture_of(kt, {"app.cu": source}, "twiceIf", "-DPASTED=unneeded")
    assert faithful_cut(kt, "--nvcc-flags=-DPASTED=unneeded").count("trial build") == 1
    assert "double" not in cut(kt)


@pytest.mark.parametrize(
    "use",
    [
        "void run(int *p) { outer<void>(p, p); }",
        pytest.param("template void outer<void>(int *, int *);", marks=slow),
        pytest.param("#define USE(T) template void outer<void>(T, T);\nUSE(int *)", marks=slow),
    ],
    ids=["call", "instantiation", "macro"],
)
def test_a_kernel_of_nested_lambdas_is_named_and_cut_with_what_instantiates_it(kt, use):
    source = f"{NESTED_LAMBDAS}{UNNEEDED}{use}\nvoid unneeded_too() {{}}\n"
    capture_of(kt, {"app.cu": source}, "each", "--extended-lambda")
    assert faithful_cut(kt).count("trial build") == 1
    assert use in cut(kt)


@slow
def test_a_lambda_in_a_member_function_is_cut_with_that_function(kt):
    source = """
template <class F> __global__ void each(F f) { f(); }
struct Solver { void step(int *p); void other(); };
void Solver::step(int *p) { each<<<1, 1>>>([=] __device__() { *p = 1; }); }
void Solver::other() { int unneeded = 0; }
"""
    capture_of(kt, {"app.cu": source}, "each", "--extended-lambda")
    faithful_cut(kt)
    assert "Solver::step" in cut(kt)


@slow
def test_a_cut_with_other_constants_gives_way_to_the_whole_unit(kt):
    source = "int first() { return __COUNTER__; }\n"
    source += "__global__ void count(int *v) { *v = 100 + __COUNTER__; }\n"
    capture_of(kt, {"app.cu": source}, "count")
    messages = generate(kt)
    assert "because the cut compiles to other code" in messages and SAME_CODE in messages


@slow
def test_a_librarys_kernel_is_cut_from_the_file_that_uses_it(kt):
    source = """#include <cub/device/device_reduce.cuh>
void sum(void *work, size_t size, int *v) { cub::DeviceReduce::Sum(work, size, v, v + 9, 9); }
"""
    tree = kt.folder / "tree"
    write_files(tree, {"my-sum.cu": source, "another.cu": source, ".git/HEAD": "", "build/app": ""})
    kt.execute(NVCC, *LINES, "-cubin", "-o", "k.cubin", tree / "my-sum.cu")
    forge(kt, kt.folder / "k.cubin", "DeviceReduceKernel")
    messages = kt("generate", kt.folder / "capture.h5", "-o", "p", cwd=tree / "build").stderr
    assert f"cut out of '{tree}/my-sum.cu'" in messages and SAME_CODE in messages


@slow
def test_a_header_that_nvrtc_read_from_the_disk_is_found(kt):
    source = '#include "step.h"\nextern "C" __global__ void bump(int *p) { *p += STEP; }\n'
    files = {"kernels/bump.cu": source, "kernels/step.h": "#define STEP 3"}
    tree = capture_of(kt, files, "bump", unit="kernels/bump.cu", lines=["-arch=sm_90"])
    (tree / "kernels/bump.cu").unlink()
    run = kt.folder / "far/from/the/tree/run"
    saved = {
        "source/bump.cu": source,
        "options": f"bump.cu\n{tree}\n-arch=sm_90\n",
        "kernels": "bump",
    }
    write_files(run / "nvrtc-sources/1-2", saved)
    path = run / "process/captures/1-bump.h5"
    path.parent.mkdir(parents=True)
    forge(kt, kt.folder / "k.cubin", "bump", path=shutil.copyfile(EXAMPLE, path))
    assert SAME_CODE in kt("generate", path, "-o", "project").stderr
    assert "STEP 3" in (kt.folder / "project/src/tree/kernels/step.h").read_text()


@slow
def test_the_file_that_a_makefile_compiles_goes_first_and_its_toolkit_is_not_copied(kt):
    (kt.folder / "cuda").symlink_to(Path(shutil.which(NVCC)).resolve().parents[1])
    files = {
        "app.cu": '#define LANES 32\n#include "fill.cu"\n'
        'int unneeded[] = {\n#include "table.txt"\n};\n',
        "fill.cu": FILL,
        "table.txt": "1, 2, 3\n",
        "Makefile": f"app: app.cu\n\tnvcc -I{kt.folder}/cuda/include $< -o $@\n",
    }
    capture_of(kt, files, "fill")
    assert faithful_cut(kt).count("trial build") == 1
    copied = {path.name for path in (kt.folder / "project/src").iterdir()}
    assert copied == {"app.cu", "fill.cu", "table.txt"}
