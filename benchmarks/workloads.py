"""Running testing/workload and the GPT-2 script under each tool."""

import os
import shutil
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

import h5py

TORCH_CASES = Path(__file__).resolve().parent.parent / "tests/apps/torch_cases.py"
MIB = 1 << 20


def nsys(out: Path) -> list[str]:
    bundled = sorted(Path("/opt/nvidia").glob("nsight-*/*/**/target-linux-*/nsys"))
    found = shutil.which("nsys") or (bundled and str(bundled[-1]))
    if not found:
        sys.exit("the benchmark needs Nsight Systems: put nsys on the PATH")
    return [found, "profile", "--trace=cuda", "--sample=none", "--cpuctxsw=none", "-o", str(out)]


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
        self.bandwidth = float(self.expect("ready")[0])

    def __exit__(self, *error: object) -> None:
        self.last_words = self.communicate("quit")[0]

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

    def seconds(self) -> float:
        start, end = self.measure()
        return end - start


def await_capture(run: Path) -> float:
    """When the capture with its outputs, and so every file that it needs, was published."""
    deadline = time.time() + 120
    while time.time() < deadline:
        for path in run.glob("*/captures/*.h5"):
            with h5py.File(path) as capture:
                if capture.attrs["outcome"] == 1 and "gaps" not in capture:
                    return path.stat().st_ctime
        time.sleep(0.02)
    sys.exit("no complete capture appeared")


def injected(build: Path, run: Path, **options: object) -> dict[str, str]:
    variables = {f"KTRACE_{name.upper()}": str(value) for name, value in options.items()}
    library = build / "lib/libktrace.so"
    return variables | {"CUDA_INJECTION64_PATH": str(library), "KTRACE_OUT": str(run)}


def step_seconds(scratch: Path, steps: int, *prefix: str, wrapper: tuple[str, ...] = ()) -> float:
    """The median of GPT-2's steps after the first. `wrapper` is a case that runs another."""
    output = subprocess.run(
        [*prefix, sys.executable, str(TORCH_CASES), *wrapper, "gpt2", str(steps)],
        cwd=scratch,
        env=os.environ | {"TIME_STEPS": "1"},
        text=True,
        capture_output=True,
        check=True,
    )
    ends = [float(line.split()[2]) for line in output.stdout.splitlines() if "step ended" in line]
    return median(end - start for start, end in pairwise(ends))
