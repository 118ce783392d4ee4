#!/usr/bin/env python3
"""How many of the planted bugs in tests/bugs each tool finds, and what --check adds to GPT-2 small
training, counting the time until `why` has its answer.

Exits with 1 when a target is missed.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from recording import ROOT, step_seconds
from workloads import TORCH_CASES

sys.path.insert(0, str(ROOT / "tests/bugs"))
import bugs

JOBS = 12
SHORT, LONG = 10, 100  # steps
SANITIZER_SHORT = 2
LEVEL = 1.25  # how much a figure may grow from the short run to the long one
MEMCHECK = ["--tool", "memcheck", "--track-stream-ordered-races", "all"]
INITCHECK = ["--tool", "initcheck"]
# Says whether a tool reports anything in a program.
Detector = Callable[[bugs.Program], bool]


def compute_sanitizer() -> list[str]:
    found = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not found:
        sys.exit("the benchmark needs compute-sanitizer on the PATH")
    # Frameworks probe the driver with calls that fail, which would count against every twin.
    return [found, "--report-api-errors", "no"]


def reports(prefix: list[str], pattern: str, cuda_program: Path, program: bugs.Program) -> bool:
    result = bugs.execute(*prefix, *program.command(cuda_program))
    printed = result.stdout + result.stderr
    has_report = re.search(pattern, printed) is not None
    if result.returncode and not has_report:
        problem = f"{program.name} gave {result.returncode} under {' '.join(prefix)}"
        print(f"warning: {problem}: {printed[-300:]}", file=sys.stderr)
    return has_report


def ktrace_reports(ktrace: Path, cuda_program: Path, program: bugs.Program) -> bool:
    """In a bug, only the right finding counts. In a twin, any failure counts as a report."""
    fault = bugs.check(program, ktrace, cuda_program).fault
    return fault is None if program.kind else fault is not None


def finds(detectors: list[Detector], bug: bugs.Program) -> bool:
    return any(detect(bug) and not detect(bug.twin()) for detect in detectors)


def compare_tools(ktrace: Path, scratch: Path) -> bool:
    sanitizer, cuda_program = compute_sanitizer(), bugs.build(scratch)
    in_pytorch = [bug for bug in bugs.BUGS if bug.source in (bugs.TORCH, bugs.TRITON)]
    streams = partial(reports, ["env", "TORCH_CUDA_SANITIZER=1"], "CSAN detected", cuda_program)
    memory: list[Detector] = [
        partial(reports, sanitizer + tool, "ERROR SUMMARY: [1-9]", cuda_program)
        for tool in (MEMCHECK, INITCHECK)
    ]
    tools: dict[str, tuple[list[Detector], list[bugs.Program]]] = {
        "PyTorch's stream sanitizer": ([streams], in_pytorch),
        "compute-sanitizer": (memory, bugs.BUGS),
        "ktrace": ([partial(ktrace_reports, ktrace, cuda_program)], bugs.BUGS),
    }
    with ThreadPoolExecutor(JOBS) as pool:
        runs = {
            tool: {bug: pool.submit(finds, detectors, bug) for bug in applicable}
            for tool, (detectors, applicable) in tools.items()
        }
    print(f"| kind | bugs | {' | '.join(tools)} |\n|---|---|{'---|' * len(tools)}")
    for kind in [*bugs.KINDS, "all"]:
        chosen = [bug for bug in bugs.BUGS if kind in (bug.kind, "all")]
        cells = [kind, str(len(chosen))]
        for tried in runs.values():
            results = [tried[bug].result() for bug in chosen if bug in tried]
            others = f" of {len(results)} applicable" if len(results) < len(chosen) else ""
            cells.append(f"{sum(results)}{others}")
        print(f"| {' | '.join(cells)} |")
    missed = [bug.name for bug, run in runs.pop("ktrace").items() if not run.result()]
    print()
    for tool, tried in runs.items():
        found = [bug.name for bug, run in tried.items() if run.result()]
        print(f"- {tool} finds: {', '.join(found) or 'none'}")
    print(f"- ktrace misses: {', '.join(missed) or 'none'}\n", flush=True)
    return not missed


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # the peak resident memory of the largest process
    stdout: str


def measure(*command: object, statuses: tuple[int, ...] = (0,)) -> Usage:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        log.seek(0)
        if process.returncode not in statuses:
            sys.exit(f"{words} gave {process.returncode}:\n{(out.read() + log.read())[-2000:]}")
        return Usage(seconds, usage.ru_maxrss * 1024 / 1e9, out.read())


def cost_figures(ktrace: Path, run: Path) -> Iterator[tuple[str, float, float | None]]:
    """Yields each figure with its target. The time of a further step is the difference between
    two lengths, which leaves out the time to start."""
    script, memcheck = [sys.executable, TORCH_CASES, "gpt2"], compute_sanitizer()
    bare_step = statistics.median(step_seconds(20))  # this warms the file cache too
    yield "a bare step (ms)", 1e3 * bare_step, None
    seconds, added, peak = {}, {}, {}
    for steps in SHORT, LONG:
        bare = measure(*script, steps)
        checked = measure(ktrace, "run", "-o", run, "--check", "--", *script, steps)
        why = measure(ktrace, "why", run, "--json", statuses=(0, 1))
        shutil.rmtree(run)
        answer = json.loads(why.stdout)
        seconds[steps] = checked.seconds + why.seconds
        added[steps] = (seconds[steps] - bare.seconds) / steps
        peak[steps] = max(checked.gigabytes, why.gigabytes)
        yield f"{steps} steps, bare (s)", bare.seconds, None
        yield f"{steps} steps, --check and why (s)", seconds[steps], None
        yield f"{steps} steps, times bare", seconds[steps] / bare.seconds, 10
        yield f"{steps} steps, bare, peak memory (GB)", bare.gigabytes, None
        yield f"{steps} steps, --check and why, peak memory (GB)", peak[steps], None
        yield f"{steps} steps, findings", len(answer["findings"]), 0
        yield f"{steps} steps, unchecked", len(answer["check"]["unchecked"]), None
    step = (seconds[LONG] - seconds[SHORT]) / (LONG - SHORT)
    yield "a further checked step (ms)", 1e3 * step, None
    yield "a further checked step, times bare", step / bare_step, 10
    yield f"time added to each step, {LONG} steps / {SHORT}", added[LONG] / added[SHORT], LEVEL
    yield f"peak memory, {LONG} steps / {SHORT}", peak[LONG] / peak[SHORT], LEVEL
    short, long = (measure(*memcheck, *script, n).seconds for n in (SANITIZER_SHORT, SHORT))
    sanitizer_step = (long - short) / (SHORT - SANITIZER_SHORT)
    yield f"{SHORT} steps, compute-sanitizer (s)", long, None
    yield "a further step under compute-sanitizer, times bare", sanitizer_step / bare_step, None
    yield f"{SHORT} steps, ktrace / compute-sanitizer", seconds[SHORT] / long, 1
    yield "a further step, ktrace / compute-sanitizer", step / sanitizer_step, 1


def measure_cost(ktrace: Path, scratch: Path) -> bool:
    met = True
    print("| figure | measured | at most |\n|---|---|---|")
    for name, figure, limit in cost_figures(ktrace, scratch / "run"):
        print(f"| {name} | {figure:.2f} | {'' if limit is None else limit} |", flush=True)
        met &= limit is None or figure <= limit
    return met


def main() -> int:
    parts = {"tools": compare_tools, "cost": measure_cost}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    ktrace, met = options.build.resolve() / "bin/ktrace", True
    for part in [options.only] if options.only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            met &= parts[part](ktrace, Path(scratch))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
