"""The planted bugs, the healthy programs that resemble them, and what --check must say of each.

A program is a function in one of the sources, and has no other bug than its planted one. With the
argument `fixed` it has none. In that function, the comments "side 1" and "side 2" mark the host
lines of a finding's sides. In a kernel, "stray access" marks the line that goes out of bounds."""

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

HERE = Path(__file__).resolve().parent
CUDA, TORCH, TRITON, CUPY = "cuda_bugs.cu", "torch_bugs.py", "triton_bugs.py", "cupy_bugs.py"
KINDS = RACE, OVERRUN, FREED, UNINITIALISED = "race", "overrun", "use-after-free", "uninitialised"


@dataclass(frozen=True)
class Side:
    """What one side of a finding must have. None accepts anything."""

    operation: str
    access: str | None = None
    label: str | None = None  # a shell pattern
    has_host_line: bool = True
    has_kernel_line: bool = False


def launch(access=None, label=None):
    return Side("launch", access, label)


def stray(access, kernel):
    return Side("launch", access, kernel, has_kernel_line=True)


def node(side):
    """A graph's node has no host line of its own."""
    return replace(side, has_host_line=False)


@dataclass(frozen=True)
class Program:
    source: str
    function: str
    kind: str | None = None  # None for a healthy program
    sides: tuple[Side, ...] = ()
    report: str | None = None  # the public report on which the bug is modelled
    is_unchecked: bool = False  # `why` must list something as unchecked
    is_fixed: bool = False

    @property
    def name(self):
        return f"{self.source.split('_')[0]}-{self.function}" + (" fixed" if self.is_fixed else "")

    def twin(self):
        return Program(self.source, self.function, is_fixed=True)

    def command(self, cuda_program):
        start = [cuda_program] if self.source == CUDA else [sys.executable, HERE / self.source]
        return [*start, self.function, *(["fixed"] if self.is_fixed else [])]


def bug(source, function, kind, *sides, report=None):
    return Program(source, function, kind, sides, report)


ALLOC, FREE = Side("alloc"), Side("free")
UPLOAD, DOWNLOAD, COPY = Side("upload"), Side("download"), Side("copy")
READ, WRITE = launch("read"), launch("write")
FILL, TWICE, TALLY = launch("write", "fill"), launch("read", "twice"), launch("atomic", "tally")

# The slowest come first, so that a parallel run ends sooner.
# fmt: off
BUGS = [
    bug(TRITON, "unmasked_store", OVERRUN, stray("write", "scale_bias"),
        report="https://github.com/Dao-AILab/flash-attention/pull/2822"),
    bug(TRITON, "long_mask", OVERRUN, stray("read", "gather_strided"),
        report="https://github.com/triton-lang/triton/issues/10336"),
    bug(TRITON, "padded_slot", OVERRUN, node(stray("write", "store_keys")),
        report="https://github.com/NVIDIA/TensorRT-LLM/pull/18673"),
    bug(TRITON, "full_cache", OVERRUN, stray("write", "store_keys")),
    bug(TRITON, "grown_workspace", FREED, FREE, node(stray("write", "staged_double")),
        report="https://github.com/flashinfer-ai/flashinfer/issues/4398"),
    bug(TRITON, "temporary_pointers", FREED, FREE, stray("read", "gather_parts"),
        report="https://github.com/pyg-team/pyg-lib/pull/290"),
    bug(TRITON, "shared_scratch", RACE, launch("read", "scale_bias"), COPY,
        report="https://github.com/flashinfer-ai/flashinfer/pull/4476"),
    bug(TORCH, "missing_wait", RACE, WRITE, READ),
    bug(TORCH, "missing_record", RACE, READ, WRITE),
    bug(TORCH, "offload", RACE, DOWNLOAD, WRITE,
        report="https://github.com/meta-pytorch/torchrec/pull/4231"),
    bug(TORCH, "prefetch", RACE, READ, UPLOAD,
        report="https://github.com/huggingface/pytorch-image-models/pull/2784"),
    bug(TORCH, "graph_input", RACE, COPY, node(READ),
        report="https://github.com/vllm-project/vllm/issues/29608"),
    bug(TORCH, "rebound_input", FREED, FREE, node(READ),
        report="https://github.com/jcelerier/librediffusion/pull/14"),
    bug(TORCH, "dropped_input", FREED, FREE, node(READ)),
    bug(TORCH, "empty_accumulator", UNINITIALISED, ALLOC, launch()),
    bug(TORCH, "masked_cache", UNINITIALISED, ALLOC, READ,
        report="https://github.com/vllm-project/vllm/issues/940"),
    bug(CUPY, "non_blocking", RACE, WRITE, READ,
        report="https://github.com/cupy/cupy/issues/8599"),
    bug(CUPY, "reused_block", RACE, READ, WRITE,
        report="https://github.com/cupy/cupy/issues/8068"),
    bug(CUPY, "wrong_dtype", OVERRUN, launch("write", "ramp")),
    bug(CUPY, "kept_address", FREED, FREE, TWICE),
    bug(CUPY, "empty_border", UNINITIALISED, ALLOC, READ),
    bug(CUDA, "pdl", RACE, launch("write", "make_bounds"), launch("read", "use_bounds*")),
    bug(CUDA, "wrong_stream", RACE, FILL, launch("read", "copy_late"),
        report="https://github.com/openvdb/fvdb-core/pull/587"),
    bug(CUDA, "async_free", RACE, launch("read", "copy_late"), FREE,
        report="https://github.com/NVlabs/cuda-oxide/issues/619"),
    bug(CUDA, "early_event", RACE, FILL, TWICE),
    bug(CUDA, "reused_event", RACE, FILL, TWICE,
        report="https://github.com/torch/cutorch/pull/222"),
    bug(CUDA, "legacy_memset", RACE, Side("memset"), TALLY,
        report="https://github.com/NVIDIA/cutlass/pull/214"),
    bug(CUDA, "early_download", RACE, FILL, DOWNLOAD,
        report="https://github.com/alpaka-group/alpaka/issues/850"),
    bug(CUDA, "shared_arguments", RACE, TWICE, UPLOAD,
        report="https://github.com/Genesis-Embodied-AI/quadrants/pull/649"),
    bug(CUDA, "atomic_read", RACE, TALLY, TWICE),
    bug(CUDA, "missing_edge", RACE, node(FILL), node(TWICE)),
    bug(CUDA, "missing_join", RACE, node(FILL), node(TWICE)),
    bug(CUDA, "tail_store", OVERRUN, stray("write", "ramp")),
    bug(CUDA, "halo_load", OVERRUN, stray("read", "shift")),
    bug(CUDA, "wrong_pitch", OVERRUN, stray("write", "number_rows")),
    bug(CUDA, "early_free", FREED, FREE, TWICE),
    bug(CUDA, "no_memset", UNINITIALISED, ALLOC, launch(label="tally"),
        report="https://github.com/hustvl/HAIS/pull/32"),
]
# fmt: on
HEALTHY = [
    Program(TORCH, "slices"),
    Program(CUDA, "both_atomic"),
    Program(CUDA, "flag", is_unchecked=True),
    Program(CUDA, "legacy_order"),
    Program(CUDA, "per_thread"),
    Program(CUDA, "pointer_table"),
    Program(CUDA, "padding"),
    Program(CUDA, "pool_reuse"),
]


def build(folder):
    """Compiles the CUDA programs into `folder`, and returns the executable."""
    program = Path(folder) / "cuda_bugs"
    command = ["nvcc", "-arch=native", "-g", "-lineinfo", HERE / CUDA, "-o", program]
    subprocess.run(command, check=True)
    return program


def execute(*command):
    """Runs under timeout(1), which ends the command's children too."""
    words = ["timeout", "--kill-after=5", "120", *command]
    return subprocess.run(
        words, input="", capture_output=True, text=True, errors="replace", check=False
    )


def marked_place(source, function, marker):
    """Returns the file and line of the first such comment after the function's start."""
    text = (HERE / source).read_text()
    found = re.search(rf"(def|void) {function}\(.*?(#|//) {marker}$", text, re.S | re.M)
    return f"{source}:{len(text[: found.end()].splitlines())}"


def place(side, prefix=""):
    known = side if prefix else side["where"]
    return f"{Path(known[prefix + 'file'] or '').name}:{known[prefix + 'line']}"


def is_side(program, number, side):
    wanted = program.sides[number - 1]
    marks = [("", program.function, f"side {number}")] if wanted.has_host_line else []
    if wanted.has_kernel_line:
        marks.append(("source_", wanted.label, "stray access"))
    return (
        side["operation"] == wanted.operation
        and wanted.access in (None, side.get("access"))
        and fnmatch(side.get("label") or "", wanted.label or "*")
        and all(place(side, key) == marked_place(program.source, *mark) for key, *mark in marks)
    )


def is_planted(program, finding):
    sides = finding["sides"]
    if finding["kind"] != program.kind or len(sides) != len(program.sides):
        return False
    # One call launches all the nodes of a graph, so two of them may come in either order.
    is_one_call = not any(side.has_host_line for side in program.sides)
    orders = [sides, sides[::-1]] if is_one_call else [sides]
    return any(all(is_side(program, *pair) for pair in enumerate(order, 1)) for order in orders)


def fault_of(program, answer):
    """Returns what is wrong with the JSON of `why`, or None."""
    kinds = {finding["kind"] for finding in answer["findings"]}
    if program.is_unchecked and not kinds and not answer["check"]["unchecked"]:
        return "nothing is listed as unchecked"
    if not program.kind:
        return "a finding in a healthy program" if kinds else None
    if program.kind not in kinds:
        return "wrong kind" if kinds else "missed"
    if not any(is_planted(program, finding) for finding in answer["findings"]):
        return "wrong side"
    return "a finding of another kind" if len(kinds) > 1 else None


def describe(finding):
    def words(side):
        kernel_line = side.get("source_line") and f"({place(side, 'source_')})"
        parts = side["operation"], side.get("label"), side.get("access"), place(side), kernel_line
        return " ".join(filter(None, parts))

    return f"{finding['kind']}: {' / '.join(map(words, finding['sides']))}"


@dataclass
class Result:
    fault: str | None
    details: str = ""  # the findings, and the end of stderr
    is_proven: bool = False
    text: str = ""  # what `why` prints for people, if it was asked for


def check(program, ktrace, cuda_program, wants_text=False):
    """Runs a program once under --check, and judges the answer of `why`."""
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        ran = execute(ktrace, "run", "-o", run, "--check", "--", *program.command(cuda_program))
        why = execute(ktrace, "why", run, "--json")
        text = execute(ktrace, "why", run).stdout if wants_text else ""
    stderr = (ran.stderr + why.stderr).strip()
    if ran.returncode:
        return Result(f"run exits with {ran.returncode}", stderr[-600:], text=text)
    try:
        answer = json.loads(why.stdout)
        findings, fault = answer["findings"], fault_of(program, answer)
    except (ValueError, KeyError) as error:
        fault = f"why exits with {why.returncode}, and its JSON gives {error!r}"
        return Result(fault, stderr[-600:], text=text)
    if why.returncode != (1 if findings else 0):
        fault = f"why exits with {why.returncode}"
    lines = [*map(describe, findings), *(answer.get("check") or {}).get("unchecked", [])]
    details = "\n".join(lines)[:400]
    is_proven = any(f["certainty"] == "proven" and is_planted(program, f) for f in findings)
    return Result(fault, f"{details}\n{stderr[len(details) - 600 :]}".strip(), is_proven, text)
