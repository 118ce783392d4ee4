"""Runs tests/apps/python_launches.py under ktrace."""

import json
import os
import subprocess
import sys

import h5py
import numpy as np
from harness import TESTS

SCRIPT = TESTS / "apps/python_launches.py"


def line_of(comment, script=SCRIPT):
    (number,) = [n for n, text in enumerate(script.read_text().splitlines(), 1) if comment in text]
    return number


def launcher(kt, preload=()):
    """A Python that loads a sanitized library needs the sanitizer's own first, and leaks."""
    libraries = subprocess.run(["ldd", kt.library], capture_output=True, text=True).stdout.split()
    sanitizers = [word for word in libraries if "/libasan" in word or "/libstdc++" in word]
    variables = {"LD_PRELOAD": " ".join([*sanitizers, *preload]), **kt.without_leak_check()}
    return ["env", *(f"{name}={value}" for name, value in variables.items())]


def command(kt, scenario, python=sys.executable, preload=()):
    cubin = kt.build / "testing/kernels.cubin"
    return [*launcher(kt, preload), python, SCRIPT, cubin, *scenario.split()]


def record(kt, scenario, *flags, python=sys.executable, preload=(), **options):
    """Returns the stacks that Python gave for the launches, and ktrace's messages."""
    result = kt.record(command(kt, scenario, python, preload), "--force", *flags, **options)
    return json.loads(result.stdout or "null"), result.stderr


def stored_stacks(kt):
    """Reads them with plain h5py, as docs/format.md describes."""
    with h5py.File(next(kt.folder.glob("run/*/trace.h5"))) as trace:
        frames, changes = trace["python_frames"][:].tolist(), trace["python_stacks"][:]
        names, ids = trace["python_names"][:].tobytes(), trace["launches"]["id"]

    def name(offset):
        return os.fsdecode(names[offset : names.index(0, offset)])

    for frame in changes["frame"][np.searchsorted(changes["launch"], ids, "right") - 1]:
        stack = []
        while frame:
            frame, line, file, function = frames[frame - 1]
            stack.append([name(file), line, name(function)])
        yield stack[::-1]
