"""Runs tests/apps/python_launches.py under ktrace."""

import json
import subprocess
import sys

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
