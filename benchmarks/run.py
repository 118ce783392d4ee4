#!/usr/bin/env python3
"""Measures ktrace beside its peers, as medians of alternating runs. Needs a GPU and PyTorch.

Exits with 1 when a target is missed.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import h5py
import torch
from processes import peak_mib, recorder_of

LAUNCHES = 50_000
TURNS = 5  # in each round, for each tool
CAPTURE_MIB = 1024  # in place, so as much again comes out
MIB = 1 << 20

Samples = dict[str, list[float]]


def find_nsys() -> str:
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/**/target-linux-*/nsys"))
    found = shutil.which("nsys") or (bundled and str(bundled[-1]))
    if not found:
        sys.exit("the benchmark needs Nsight Systems: put nsys on the PATH")
    return found


class Workload(subprocess.Popen[str]):
    """Waits, warmed up, to be measured. It ends when its `with` block does."""

    def __init__(self, command: list[str], variables: dict[str, str] | None = None) -> None:
        super().__init__(
            command,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.expect("ready")

    def __exit__(self, *error: object) -> None:
        self.communicate("quit")

    def expect(self, word: str) -> list[str]:
        assert self.stdout
        for line in self.stdout:
            if line.startswith(word):
                return line.split()[1:]
        sys.exit(f"{self.args!r} failed")

    def measure(self) -> tuple[float, float]:
        print(file=self.stdin, flush=True)
        start, end = self.expect("times")
        return float(start), float(end)


def await_capture(run: Path) -> float:
    """When the capture with its outputs, and so every file that it needs, was published."""
    deadline = time.time() + 60
    while time.time() < deadline:
        for path in run.glob("*/captures/*.h5"):
            with h5py.File(path) as capture:
                if capture.attrs["outcome"] == 1 and "gaps" not in capture:
                    return path.stat().st_ctime
        time.sleep(0.02)
    sys.exit("no complete capture appeared")


def measure_launches(build: Path, scratch: Path, samples: Samples) -> None:
    command = [str(build / "testing/workload"), "launches", str(LAUNCHES)]
    ktrace = [str(build / "bin/ktrace"), "run", "-o"]
    nsys = [find_nsys(), "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none", "-o"]
    prefixes = {
        "launch, bare (us)": [],
        "launch, ktrace (us)": [*ktrace, str(scratch / "timed"), "--"],
        "launch, Nsight Systems (us)": [*nsys, str(scratch / "nsys")],
        "launch, ktrace --no-timing (us)": [*ktrace, str(scratch / "light"), "--no-timing", "--"],
    }
    # Short turns, because a machine's speed drifts within seconds by more than the tools differ.
    with ExitStack() as stack:
        running = {n: stack.enter_context(Workload(p + command)) for n, p in prefixes.items()}
        for name, workload in list(running.items()) * TURNS:
            start, end = workload.measure()
            samples[name].append((end - start) / LAUNCHES * 1e6)
    with h5py.File(next(scratch.glob("timed/*/trace.h5"))) as trace:
        if len(trace["launches"]) != LAUNCHES * (TURNS + 1) or trace.attrs["untimed"]:
            sys.exit("the trace is incomplete, so its cost means nothing")


def measure_capture(build: Path, scratch: Path, samples: Samples) -> None:
    command = [str(build / "testing/workload"), "capture", str(CAPTURE_MIB)]
    run = scratch / "capture"
    with Workload(command) as workload:
        workload.measure()
        bare = peak_mib(workload.pid)
    variables = {
        "CUDA_INJECTION64_PATH": str(build / "lib/libktrace.so"),
        "KTRACE_OUT": str(run),
        "KTRACE_LAUNCH": "2",
    }
    with Workload(command, variables) as workload:
        start, end = workload.measure()
        samples["capture, application's pause (s)"].append(end - start)
        samples["capture, to closed files (s)"].append(await_capture(run) - start)
        # The pool is shared, and so counted twice.
        samples["capture, added memory (MiB)"].append(
            peak_mib(workload.pid) - bare + peak_mib(recorder_of(run))
        )
    shutil.rmtree(run)
    tensor = torch.randn(2 * CAPTURE_MIB * MIB // 4, device="cuda")
    torch.cuda.synchronize()
    start = time.time()
    torch.save(tensor, scratch / "tensor.pt")
    samples["torch.save (s)"].append(time.time() - start)


def report(samples: Samples) -> bool:
    # Each turn against the bare turn beside it.
    for tool in ("ktrace", "Nsight Systems", "ktrace --no-timing"):
        pairs = zip(samples[f"launch, {tool} (us)"], samples["launch, bare (us)"])
        samples[f"added by {tool} (us)"] = [traced - bare for traced, bare in pairs]
    median = {name: statistics.median(values) for name, values in samples.items()}
    print(f"{'':34}{'median':>9}{'least':>9}{'most':>9}")
    for name, values in samples.items():
        print(f"{name:34}{median[name]:9.3f}{min(values):9.3f}{max(values):9.3f}")
    cost = median["added by ktrace (us)"] / median["added by Nsight Systems (us)"]
    speed = median["torch.save (s)"] / median["capture, to closed files (s)"]
    memory = median["capture, added memory (MiB)"]
    targets = [
        (cost < 1, f"cost added to a launch: {cost:.2f}x that of Nsight Systems (target: under 1)"),
        (speed >= 3, f"a 2 GiB capture: {speed:.1f}x as fast as torch.save (target: 3 or more)"),
        (memory < 512, f"host memory added: {memory:.0f} MiB (target: under 512)"),
    ]
    print()
    for met, text in targets:
        print(f"{'met' if met else 'MISSED':7}{text}")
    return all(met for met, _ in targets)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    samples: Samples = defaultdict(list)
    print(f"{torch.cuda.get_device_name()}, {options.rounds} rounds\n", flush=True)
    for measure in (measure_launches, measure_capture):
        for _ in range(options.rounds):
            with tempfile.TemporaryDirectory() as scratch:
                measure(options.build.resolve(), Path(scratch).resolve(), samples)
            print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return 0 if report(samples) else 1


if __name__ == "__main__":
    sys.exit(main())
