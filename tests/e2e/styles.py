"""Applications written in many styles, and what `generate` should make of each."""

import os
import re
import shutil
import struct
from dataclasses import dataclass, field

import h5py
import numpy as np
import xxhash
from harness import TESTS
from samples import example

STYLES = TESTS / "apps/styles"
NVCC = os.environ.get("NVCC", "nvcc")
LINES = ["-lineinfo", "-arch=sm_90"]
DEFINES = ["-DTILE=16", "-DELEMENT=unsigned long", "-DWEIGHT=(1+2)"]
CMAKE_TREE = ["-Iinclude", "-DDAMPING=0.75f", '-DTITLE="a b"', "--use_fast_math"]


@dataclass
class Style:
    folder: str
    kernel: str
    launch: str  # a part of replay.cu
    flags: list = field(default_factory=lambda: LINES)
    units: tuple = ("app.cu",)
    generate: tuple = ()
    place: str = "tree"
    mangled: str = ""  # a pattern, where the name alone is not enough
    host_code: str = ""  # what must stay of it


ALL = {
    "one_file": Style("one_file", "smooth", "smooth<<<4, 256, 0, stream>>>(in, out, n, gain);"),
    "default_arch": Style("one_file", "smooth", "smooth<<<", ["-lineinfo"]),
    "debug": Style("structs", "paint", "paint<<<", ["-G", "-arch=sm_90"]),
    "odd_path": Style(
        "templates",
        "reduce<float>",
        "reduce<float, 2, Blend<float> ><<<",
        [*LINES, "-Iinclude"],
        ("src/app.cu",),
        place="my trée #1 (it's 日本)",
        mangled="reduceIf",
    ),
    "no_lines": Style(
        "overloads",
        "scale(double*, double, unsigned long)",
        "img::scale<<<",
        ["-arch=sm_90"],
        generate=("--source", "tree"),
        mangled="scaleEPd",
    ),
    "cmake_tree": Style(
        "cmake_tree",
        "step",
        "(places, speeds, count, time);",
        LINES + CMAKE_TREE,
        ("source/physics/step.cu",),
    ),
    "defines": Style(
        "defines",
        "transpose",
        "unsigned long *matrix = kt::buffer(0);",
        LINES + DEFINES,
        generate=("--nvcc-flags", "-DTILE=16 -D 'ELEMENT=unsigned long' '-DWEIGHT=(1+2)'"),
    ),
    "templates": Style(
        "templates",
        "reduce<double>",
        "lib::detail::reduce<double, 4, Blend<double> ><<<",
        [*LINES, "-Iinclude"],
        ("src/app.cu",),
        mangled="reduceId",
    ),
    "structs": Style("structs", "paint", "(image, guarded, tint, half, mode, limit, stream_);"),
    "constants": Style("constants", "filter", "(in, out, extra);"),
    "thrust_lambda": Style(
        "thrust_lambda",
        "regex:for_each",
        '"kernel.fatbin"',
        [*LINES, "--extended-lambda"],
        mangled="for_each",
        host_code="void apply(",
    ),
    "own_lambda": Style(
        "own_lambda", "each", "int count =", [*LINES, "--extended-lambda"], host_code="int main("
    ),
    "overloads": Style(
        "overloads",
        "scale(double*, double, unsigned long)",
        "(values, by, count);",
        mangled="scaleEPd",
    ),
    "extern_c": Style("extern_c", "widen", "const short *x = kt::buffer(0);"),
    "separate": Style(
        "separate", "curve", "curve<<<", [*LINES, "-rdc=true"], ("app.cu", "shape.cu")
    ),
    "cluster": Style(
        "cluster", "exchange", "replay.run(argv, exchange, ", [*LINES, "--use_fast_math"]
    ),
    "idioms": Style("idioms", "gather", "gather<(Mode)1, &twice, int><<<", [*LINES, "-std=c++14"]),
    "nvrtc": Style("nvrtc", "jitted", "jitted<int><<<", ["-arch=sm_90", "-lnvrtc"]),
}


def lay_out(kt, style):
    """Copies the application's tree, with the header that they all share."""
    tree = shutil.copytree(STYLES / style.folder, kt.folder / style.place)
    (tree / "common").mkdir()
    shutil.copy(STYLES / "host.h", tree / "common")
    if (tree / "CMakeLists.txt").exists():
        kt.execute(
            "cmake",
            "-S",
            tree,
            "-B",
            tree / "build",
            f"-DHOST={tree}/common",
            f"-DCMAKE_CUDA_COMPILER={shutil.which(NVCC)}",
        )
    return tree


def compile_in(kt, tree, style, *flags):
    kt.execute(NVCC, "-Icommon", *style.flags, *style.units, *flags, cwd=tree)


def record(kt, style):
    """On a GPU: builds the application and captures its kernel."""
    tree = lay_out(kt, style)
    if (tree / "build").exists():
        kt.execute("cmake", "--build", tree / "build", "-j2")
    else:
        (tree / "build").mkdir()
        compile_in(kt, tree, style, "-o", "build/app")
    assert kt.record([tree / "build/app"], "-k", style.kernel).stdout == "cudaSuccess\n"
    return tree


def parameters_of(kt, cubin, pattern):
    """A kernel's mangled name and its parameters' places, from the cubin's own description."""
    sections = kt.execute("readelf", "-SW", cubin).stdout
    ((name, start, size),) = re.findall(
        rf"\.nv\.info\.(\S*{pattern}\S*) +\S+ +\w+ (\w+) (\w+)", sections
    )
    info = cubin.read_bytes()[int(start, 16) :][: int(size, 16)]
    rows = [
        struct.unpack("<4xHHI", row) for row in re.findall(rb"\x04\x17\x0c\x00(.{12})", info, re.S)
    ]
    return name, [(offset, bits >> 18) for _, offset, bits in sorted(rows)]


def forge(kt, cubin, pattern, values=(), path=None):
    """Without a GPU: the shipped capture with another kernel. Its first two pointers lead to that
    capture's two buffers, unless `values` has each argument's bytes."""
    path = path or example(kt)
    name, parameters = parameters_of(kt, cubin, pattern)
    code = cubin.read_bytes()
    chunks = [code[at : at + (1 << 18)] for at in range(0, len(code), 1 << 18)]
    digests = [xxhash.xxh3_128_intdigest(c + bytes(-len(c) % 1024)) for c in chunks]
    with h5py.File(path, "r+") as file:
        buffers = file["buffers"][:2]
        words = [struct.pack("<Q", address) for address in buffers["address"]]
        arguments = bytearray(max((o + s for o, s in parameters), default=0))
        for index, (offset, size) in enumerate(parameters):
            value = values[index] if values else words.pop(0) if size == 8 and words else b""
            arguments[offset : offset + len(value)] = value
        buffers["before"] += len(chunks) - 1
        buffers["after"] += len(chunks) - 1
        buffers["from"] = 0
        rows = [(digest % 2**64, digest >> 64) for digest in digests]
        tables = {
            "cubin": np.frombuffer(code, "u1"),
            "names": np.array([name.encode()]),
            "arguments": np.frombuffer(arguments, "u1"),
            "parameters": np.array(parameters, file["parameters"].dtype),
            "buffers": buffers,
            "digests": np.array(rows + file["digests"][1:].tolist(), file["digests"].dtype),
        }
        for table, data in tables.items():
            del file[table]
            file[table] = data
        file.attrs.modify("cubin_size", len(code))
    return path


def forged(kt, name, values=(), edit=None):
    style = ALL[name]
    tree = lay_out(kt, style)
    if edit:
        (tree / "app.cu").write_bytes(edit((tree / "app.cu").read_bytes()))
    linking = ["-dlink"] if "-rdc=true" in style.flags else []
    compile_in(kt, tree, style, "-cubin", *linking, "-o", "k.cubin")
    return tree, forge(kt, tree / "k.cubin", style.mangled or style.kernel, values)


def generate(kt, *flags, **options):
    return kt("generate", "capture.h5", "-o", "project", "--force", *flags, **options).stderr


def write_files(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def check_project(kt, style, messages):
    project = kt.folder / "project"
    assert "cut out of" in messages and "warning" not in messages, messages
    assert style.launch in (project / "replay.cu").read_text()
    code = "".join(path.read_text() for path in (project / "src").rglob("*.cu*"))
    assert not re.findall(r"unneeded_(?!count|print)\w+", code), code
    assert style.host_code in code and ("main(" in code) == ("main(" in style.host_code)
