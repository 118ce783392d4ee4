"""What tracing costs. Each function is one round, and yields (name, value) samples."""

import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import h5py
from workloads import TORCH_CASES, Workload, injected, nsys, output

LAUNCHES = 50_000
TURNS = int(os.environ.get("TURNS", "10"))
STEPS = 5  # in a turn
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
                ("callbacks alone", [], counter(build) | {"COUNT_ONLY": "callbacks"}),
                ("records alone", [], counter(build) | {"COUNT_ONLY": "records"}),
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


def unpinned(build: Path, scratch: Path) -> Samples:
    """As a user would measure it: a new process each time, on whichever cores it gets."""
    command = [str(build / "testing/workload"), "launches", str(2 * LAUNCHES)]

    def microseconds(prefix: list[str], variables: dict[str, str]) -> float:
        with Workload([*prefix, *command], variables | {"UNPINNED": "1"}) as workload:
            return workload.seconds() / (2 * LAUNCHES) * 1e6

    for turn in range(TURNS // 2):
        run = scratch / str(turn)
        light = microseconds([], injected(build, run, no_timing=1))
        base = microseconds([], {})
        peer = microseconds(nsys(scratch / f"nsys{turn}"), {})
        launches_in(run)
        yield "unpinned, added by ktrace --no-timing (us)", light - base
        yield "unpinned, added by Nsight Systems (us)", peer - base


def step(build: Path, scratch: Path) -> Samples:
    """In turns too: the step is bound by the host, and so drifts as a launch does."""
    script = [sys.executable, str(TORCH_CASES)]
    case = ["gpt2", str(STEPS)]
    run = [str(build / "bin/ktrace"), "run", "-o"]
    ktrace = [*run, str(scratch / "run"), "--"]
    untimed = [*run, str(scratch / "light"), "--no-timing", "--"]
    without_stacks = [*run, str(scratch / "plain"), "--no-context", "--"]
    fuller = counter(build) | {"COUNT_TRANSFERS": "1"}
    commands = {
        "bare": ([*script, *case], {}),
        "ktrace": ([*ktrace, *script, *case], {}),
        "ktrace --no-context": ([*without_stacks, *script, *case], {}),
        "Nsight Systems": ([*nsys(scratch / "nsys"), *script, *case], {}),
        "torch.profiler": ([*script, "profiled", str(scratch / "torch.json"), *case], {}),
        "torch.profiler with stacks": ([*script, "profiled_with_stacks", *case], {}),
        "the counter": ([*script, *case], counter(build)),
        "the counter with transfers": ([*script, *case], fuller),
        "records alone": ([*script, *case], counter(build) | {"COUNT_ONLY": "records"}),
        "callbacks alone": ([*script, *case], counter(build) | {"COUNT_ONLY": "callbacks"}),
        "ktrace --no-timing": ([*untimed, *script, *case], {}),
        "callbacks with transfers": ([*script, *case], fuller | {"COUNT_ONLY": "callbacks"}),
    }
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        starting = {
            name: pool.submit(Workload, command, variables | {"TAKE_TURNS": "1"})
            for name, (command, variables) in commands.items()
        }
        tools = {name: stack.enter_context(start.result()) for name, start in starting.items()}
        bare = tools.pop("bare")
        for _ in range(TURNS):
            base = bare.seconds()
            yield "step, bare (ms)", 1e3 * base / STEPS
            for name, workload in tools.items():
                yield f"step, {name} (times bare)", workload.seconds() / base
        for workload in tools.values():  # so that the profilers write their files at once
            print("quit", file=workload.stdin, flush=True)
    launches_in(scratch / "light")  # which exits if any were dropped
    size = next(scratch.glob("run/*/trace.h5")).stat().st_size
    yield "trace (bytes a launch)", size / launches_in(scratch / "run")


def lifetime(build: Path, launches: int, variables: dict[str, str]) -> float:
    start = time.monotonic()
    output(build / "testing/workload", "launches", launches, env=os.environ | variables)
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
