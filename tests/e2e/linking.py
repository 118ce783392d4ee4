"""Builds programs against the public library as a user would, outside the checkout."""

import re
import shlex
import shutil

from harness import TESTS

CLIENT = TESTS / "library/reader_client.c"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
CONTROL = (TESTS.parent / "include/ktrace/control.h").read_text()
INJECTED_EXPORTS = {"InitializeInjection", "InitializeInjectionNvtx2"}
INJECTED_EXPORTS |= set(re.findall(r"^\w+ (ktrace_\w+)\(", CONTROL, re.MULTILINE))


def sanitizer_flags(kt):
    """A program must be sanitized itself to load a sanitized library."""
    needed = kt.execute("readelf", "--dynamic", kt.program).stdout
    return ["-fsanitize=address,undefined"] if "libasan" in needed else []


def build_with_cmake(kt, top, source=CLIENT, target="ktrace::api"):
    """`top` is the folder that holds ktrace's include and share folders."""
    project = kt.folder / "cmake-client"
    project.mkdir()
    shutil.copy(source, project / "client.c")
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(client C)\n"
        "find_package(ktrace 0.1 REQUIRED)\nfind_package(ktrace REQUIRED)\n"
        f"add_executable(client client.c)\ntarget_link_libraries(client PRIVATE {target})\n"
    )
    flags = " ".join(["-std=c11", *WARNINGS, *sanitizer_flags(kt)])
    options = [f"-DCMAKE_PREFIX_PATH={top}", f"-DCMAKE_C_FLAGS={flags}"]
    kt.execute("cmake", "-S", project, "-B", project / "out", *options)
    kt.execute("cmake", "--build", project / "out")
    return project / "out/client"


def build_with_pkg_config(kt, top, source=CLIENT, compiler=("cc", "-std=c11")):
    search = {"PKG_CONFIG_PATH": top / "share/pkgconfig"}
    # pkgconf puts a backslash before each byte outside ASCII, so decode only after splitting.
    printed = kt.execute(
        "pkg-config", "--cflags", "--libs", "ktrace", env=search, encoding="latin-1"
    ).stdout
    flags = [word.encode("latin-1").decode() for word in shlex.split(printed)]
    program = kt.folder / "pkg-config-client"
    kt.execute(*compiler, *WARNINGS, *sanitizer_flags(kt), source, "-o", program, *flags)
    return program


def check_library(kt, top):
    """Both ways of finding the library give a program that runs with no further settings."""
    for build in (build_with_cmake, build_with_pkg_config):
        result = kt.execute(build(kt, top), "list", TESTS.parent / "docs/example/blur.h5")
        assert "\noperation\t" in result.stdout and "\nbuffer\t" in result.stdout
        assert result.stderr == ""
