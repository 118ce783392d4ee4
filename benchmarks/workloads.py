"""Running testing/workload and the GPT-2 script under each tool."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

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
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        super().__init__(
            command,
            env={**os.environ, **(variables or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        self.bandwidth = float(self.expect("ready")[0])

    def __exit__(self, *error: object) -> None:
        self.last_words = self.communicate("quit")[0]
        self.log.close()

    def expect(self, word: str) -> list[str]:
        assert self.stdout
        for line in self.stdout:
            if line.startswith(word):
                return line.split()[1:]
        self.log.seek(0)
        sys.exit(f"{self.args!r} failed:\n{self.log.read()[-2000:]}")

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


def output(*command: object, **options: Any) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, input="", capture_output=True, text=True, check=False, **options)
    if result.returncode:
        sys.exit(f"{words} gave {result.returncode}:\n{(result.stdout + result.stderr)[-2000:]}")
    return str(result.stdout)


def disk_use(run: Path) -> int:
    total = 0
    for path in run.rglob("*"):
        with suppress(OSError):  # the recorder has removed it
            total += path.stat().st_blocks * 512
    return total
