"""seeds.py CORPUS: writes a few good inputs into CORPUS/HARNESS, for libFuzzer to start from."""

import json
import os
import subprocess
import sys
from pathlib import Path

APPS = Path(__file__).resolve().parent.parent / "apps"
NAMES = [
    "_Z4blurPKfPfi\nblur(float const*, float*, int)",
    "_ZN3img4blurIfLi4EEEvPKT_6float3P6__half\nimg::blur<float, 4>",
    "_ZN40_GLOBAL__N__1a2b3c4d_7_unit_cu_5e6f7a8b4stepEPi\n(anonymous namespace)::step",
    "__nv_static_28__1a2b3c4d_7_unit_cu_5e6f7a8b__Z4stepPi\n_Z4stepPi",
    "_ZN3cub17CUB_200800_SM_9006ReduceIJifEEEvDpT_\n_ZN3cub17CUB_200500_SM_8006ReduceIJifEEEvDpT_",
    "_Z5applyIZ4mainEUlfE_EvT_PFviERA3_d\napply<main::{lambda(float)#1}>",
]
FLAGS = "nvcc -DA='1 2' -I inc -isystem=/x --std c++17 -rdc=true -G -Xptxas -O1 -optf file -c a.cu"
DATA = [
    '{"a": 1, "b": [[2, 3], [true, "0x7f"]]}',
    '{"a": {"type": "f32", "value": "NaN"}, "b": {"shape": [4], "values": [-0.0, 1e-9, "7", 2]}}',
]


def each_command(samples, commands):
    """With one edit of each object, which changes nothing."""
    return [
        bytes([sample, command, 1, (sample + command * 5 + step) % 40, 0, 0, 0])
        for sample in range(samples)
        for command in range(commands)
        for step in (0, 1, 2)
    ]


def cubin(source, *flags):
    output = Path(sys.argv[1]) / "cubin.tmp"
    nvcc = os.environ.get("NVCC", "nvcc")
    subprocess.run([nvcc, "-cubin", "-arch=sm_90", "-o", output, APPS / source, *flags], check=True)
    return output.read_bytes()


def main():
    entry = {"directory": "/src", "file": "a.cu"}
    seeds = {
        "capture": each_command(6, 11),
        "suite": each_command(3, 11),
        "recording": each_command(7, 6),
        "trace": each_command(8, 12),
        "journal": each_command(4, 12),
        "compacted": each_command(1, 3),
        "check": each_command(4, 4),
        "order": [bytes([sample, 1, table, 0, 0, 0]) for sample in range(3) for table in range(24)],
        "cubin": [
            cubin("../../docs/example/blur.cu", "-lineinfo"),
            cubin("styles/structs/app.cu", "-G", "-I", APPS / "styles"),
            cubin("functions.cu", "-rdc=true", "-I", APPS.parent.parent),
        ],
        "name": NAMES,
        "option": ["3,7,10-20", "all", "1.5 GiB", "250ms", "regex:a|b", "0+8=bf16[8,768],1=f32"],
        "view": ["0=f32", "arg1+0=bf16[8,100]", "1 = float32[10x10]"],
        "element": ["0[7]", " arg1 [ 3, 4 ] ", "planes[2].pixels[7]", "0+8[0]"],
        "data": [bytes([kind]) + text.encode() for kind in range(14) for text in DATA],
        "tolerances": ["blur rtol=1e-5 atol=0 as=f32 # a note\nregex:^img as=0+8=f16[2,2]\n"],
        "suppressions": [
            (APPS.parent / "fuzz/samples/ktrace.suppress").read_bytes(),
            "\ufeffRACE\tfill ./a/../scenario.c:1-999,1200 # a note\r\nuninitialized [a-f]*\n",
        ],
        "database": [
            json.dumps([entry | {"command": FLAGS}]),
            json.dumps([entry | {"arguments": FLAGS.split()}]),
        ],
    }
    for harness, inputs in seeds.items():
        folder = Path(sys.argv[1]) / harness
        folder.mkdir(exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(
                seed.encode() if isinstance(seed, str) else seed
            )


main()
