"""What `./bootstrap package` promises. WHEEL=FILE names its wheel, for either CPU."""

import os
import re
import zipfile
from pathlib import Path

import fatbins
import pytest

pytestmark = pytest.mark.standin_only

NVRTC = """
int nvrtcCreateProgram(void **program) { *program = program; return 0; }
int nvrtcCompileProgram(void) { return 0; }
"""
NVRTC_USER = """
#include <dlfcn.h>
typedef int Create(void **, const char *, const char *, int, void *, void *);
typedef int Compile(void *, int, void *);
Create nvrtcCreateProgram;
Compile nvrtcCompileProgram;
#define LINKED(type, name) name
#define LOADED(type, name) ((type *)dlsym(dlopen("libnvrtc.so.12", RTLD_NOW), #name))
int main(void) {
    void *program;
    return FIND(Create, nvrtcCreateProgram)(&program, "the source", "k.cu", 0, 0, 0) ||
           FIND(Compile, nvrtcCompileProgram)(program, 0, 0);
}
"""


def required(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set; .ci/packages sets it")
    return os.environ[variable]


def in_wheel(name):
    with zipfile.ZipFile(required("WHEEL")) as wheel:
        (path,) = (path for path in wheel.namelist() if path.endswith(f"/{name}"))
        return wheel.read(path)


def ptx_of_fatbins(program):
    """For each fatbin, its PTX's headers by their (architecture, major, minor version)."""
    for entries in fatbins.find(program):
        found = {(e.architecture, *e.version): e.header for e in entries if e.kind == fatbins.PTX}
        if found:
            yield found


def test_auditwheel_finds_it_fit_for_its_tag(kt):
    wheel = Path(required("WHEEL")).resolve()
    (cpu,) = re.findall(r"-py3-none-manylinux_2_28_(\w+)\.whl", wheel.name)
    report = " ".join(kt.execute(required("AUDITWHEEL"), "show", wheel).stdout.split())
    fit = re.search(
        rf'consistent with the following platform tag: "manylinux_2_(\d+)_{cpu}"', report
    )
    assert fit and int(fit[1]) <= 28, report


@pytest.mark.parametrize(
    "name, kernels", [("libktrace.so", 4), ("ktrace-worker", 3), ("ktrace-trial", 1)]
)
def test_its_kernels_have_ptx_for_sm_70_that_a_driver_for_cuda_12_4_compiles(name, kernels):
    found = list(ptx_of_fatbins(in_wheel(name)))
    assert sum((70, 8, 4) in ptx for ptx in found) >= kernels, found
    assert {(major, minor) for ptx in found for _, major, minor in ptx} == {(8, 4)}


def test_the_driver_is_told_to_compile_the_patches_of_check_as_patches():
    told = [
        {sm for (sm, _, _), header in ptx.items() if b"--compile-as-tools-patch" in header}
        for ptx in ptx_of_fatbins(in_wheel("ktrace-worker"))
    ]
    assert [architectures for architectures in told if architectures] == [{70, 90}]


def test_the_traced_application_has_the_glibc_that_the_tests_are_meant_for(kt):
    version = required("KT_GLIBC")
    command = ["sh", "-c", "getconf GNU_LIBC_VERSION && cat /proc/self/maps"]
    output = kt.record(command, env={"LD_PRELOAD": kt.library}).stdout
    assert output.startswith(f"glibc {version}\n") and "/libktrace.so" in output
    assert set(re.findall(r"/(libc[-.].*)", output)) == {f"libc-{version}.so"}


@pytest.mark.parametrize("way", ["LINKED", "LOADED"])
def test_this_loader_shows_nvrtc_to_the_auditor(kt, way):
    (kt.folder / "nvrtc.c").write_text(NVRTC)
    (kt.folder / "app.c").write_text(NVRTC_USER)
    kt.execute("cc", "-shared", "-fPIC", "nvrtc.c", "-o", "libnvrtc.so.12")
    libraries = ["-ldl", *(["libnvrtc.so.12"] if way == "LINKED" else [])]
    kt.execute(
        "cc", f"-DFIND={way}", "app.c", *libraries, "-Wl,-z,lazy,-rpath,$ORIGIN", "-o", "app"
    )
    kt.record(["./app"], "--nvrtc")
    (saved,) = kt.folder.glob("run/nvrtc-sources/[0-9]*/source/k.cu")
    assert saved.read_text() == "the source"
