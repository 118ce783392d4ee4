"""What tracing costs. Each function is one round, and yields (name, value) samples."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import h5py
from workloads import Workload, injected, nsys, step_seconds

LAUNCHES = 50_000
TURNS = 5
STEPS = 12
Samples = Iterator[tuple[str, float]]


def counter(build: Path) -> dict[str, str]:
    return {"CUDA_INJECTION64_PATH": str(build / "testing/libcounter.so")}


def launches_in(run: Path) -> int:
    with h5py.File(next(run.glob("*/trace.h5"))) as trace:
        if trace.attrs["dropped"] or trace.attrs["untimed"]:
            sys.exit("the trace is incomplete, so its cost means nothing")
        return len(trace["launches"])


def launch(build: Path, scratch: Path) -> Samples:
    """Short turns: a machine's speed drifts within seconds by more than the tools differ."""
    command = [str(build / "testing/workload"), "launches", str(LAUNCHES)]
    with ExitStack() as stack:
        bare = stack.enter_context(Workload(command))
        tools = {
            name: stack.enter_context(Workload([*prefix, *command], variables))
            for name, prefix, variables in (
                ("ktrace", [], injected(build, scratch / "timed")),
                ("Nsight Systems", nsys(scratch / "nsys"), {}),
                ("the counter", [], counter(build)),
                ("ktrace --no-timing", [], injected(build, scratch / "light", no_timing=1)),
            )
        }
        for _ in range(TURNS):
            base = bare.seconds() / LAUNCHES * 1e6
            yield "launch, bare (us)", base
            for name, workload in tools.items():
                yield f"launch, added by {name} (us)", workload.seconds() / LAUNCHES * 1e6 - base
    total = LAUNCHES * (TURNS + 1)
    counted = tools["the counter"].last_words.split()
    if launches_in(scratch / "timed") != total or counted != ["counted", str(total), str(total)]:
        sys.exit("a tool missed launches, so its cost means nothing")


def step(build: Path, scratch: Path) -> Samples:
    ktrace = [str(build / "bin/ktrace"), "run", "-o", "run", "--"]
    for name, prefix, wrapper in (
        ("bare", [], ()),
        ("ktrace", ktrace, ()),
        ("Nsight Systems", nsys(scratch / "nsys"), ()),
        ("torch.profiler", [], ("profiled", "torch.json")),
    ):
        yield f"step, {name} (ms)", 1e3 * step_seconds(scratch, STEPS, *prefix, wrapper=wrapper)
    size = next(scratch.glob("run/*/trace.h5")).stat().st_size
    yield "trace (bytes a launch)", size / launches_in(scratch / "run")


def lifetime(build: Path, launches: int, variables: dict[str, str]) -> float:
    start = time.monotonic()
    subprocess.run(
        [build / "testing/workload", "launches", str(launches)],
        env=os.environ | variables,
        input="",
        capture_output=True,
        check=True,
    )
    return time.monotonic() - start


def start(build: Path, scratch: Path) -> Samples:
    for turn in range(TURNS):
        run = scratch / str(turn)
        for name, variables in (
            ("bare", {}),
            ("the counter", counter(build)),
            ("ktrace", injected(build, run)),
        ):
            yield f"start and exit, {name} (ms)", 1e3 * lifetime(build, 1, variables)
        launches_in(run)


def counts(build: Path, scratch: Path) -> Samples:
    for count in (10**power for power in range(2, 7)):
        run = scratch / str(count)
        for name, variables in (
            ("bare", {}),
            ("the counter", counter(build)),
            ("ktrace", injected(build, run)),
        ):
            yield f"{count} launches, {name} (s)", lifetime(build, count, variables)
        launches_in(run)
