#!/usr/bin/env python3
"""How much sooner compute-sanitizer and cuda-gdb get to a kernel in its replay than in its script.

The kernel is the first layer norm of the last step of a GPT-2 small training script.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNEL = "vectorized_layer_norm_kernel"
TARGET = 10
SANITIZED = "ERROR SUMMARY"
STOPPED = "Switching focus to CUDA kernel"


def seconds_until(mark: str, command: list[str], limit: float) -> float:
    """From the command's start to its first line with the mark; `limit` if that never comes."""
    start, lines = time.monotonic(), []
    with subprocess.Popen(
        ["timeout", "--signal=KILL", str(limit), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        assert process.stdout
        for line in process.stdout:
            lines.append(line)
            if mark in line:
                took = time.monotonic() - start
                process.stdout.read()
                return took
        if process.wait() not in (-signal.SIGKILL, 128 + signal.SIGKILL):
            sys.exit(f"{command} ended with no '{mark}':\n{''.join(lines[-20:])}")
    return limit


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--steps", default="10")
    parser.add_argument("--limit", type=float, default=120, help="seconds to wait for a tool")
    options = parser.parse_args()
    ktrace = str(options.build.resolve() / "bin/ktrace")
    script = [sys.executable, str(ROOT / "tests/apps/torch_cases.py"), "gpt2", options.steps]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start = time.monotonic()
        selection = ["-k", KERNEL, "--nvtx", f"step {options.steps}", "-c", "1", "--kill"]
        subprocess.run([ktrace, "run", "-o", "run", *selection, "--", *script], check=True)
        subprocess.run([ktrace, "generate", "run", "-o", "project"], check=True)
        make = ["make", "-s", "-j8", "-C", "project"]
        subprocess.run(make, check=True)
        print(f"capturing, generating and building, once: {time.monotonic() - start:.1f} s")
        (row,) = json.loads(subprocess.check_output([ktrace, "ls", "run", "--captured", "--json"]))
        # The breakpoint is set only when the last step begins, so earlier launches cost nothing.
        steps = ["set breakpoint pending on", "run", f"break {row['mangled']}", "continue"]
        debugger = ["cuda-gdb", "-batch", *(word for step in steps for word in ("-ex", step))]
        cases = [
            ("compute-sanitizer's report", SANITIZED, ["compute-sanitizer", *script], ["sanitize"]),
            (
                "cuda-gdb's breakpoint",
                STOPPED,
                [*debugger, "--args", *script, "trap"],
                ["debug", "GDB_FLAGS=-batch"],
            ),
        ]
        print("| time to | script, s | replay, s | sooner |\n|---|---|---|---|")
        held = True
        for name, mark, on_script, target in cases:
            fast = seconds_until(mark, make + target, options.limit)
            slow = seconds_until(mark, on_script, options.limit)
            over = "over " if slow >= options.limit else ""
            print(
                f"| {name} | {over}{slow:.1f} | {fast:.2f} | {over}{slow / fast:.1f} times |",
                flush=True,
            )
            held &= slow >= TARGET * fast
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
