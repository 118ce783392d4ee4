#!/usr/bin/env python3
"""Compares the costs of two builds of ktrace, which take turns on one GPU.

Needs a GPU with 8 GiB. The other build needs only its bin and lib folders. Exits with 1 when this
build is slower at something: its lower quartile is above the other's upper one, and its median is
more than 5% above the other's.
"""

import argparse
import shutil
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

from workloads import MIB, Workload, await_capture, injected, output

LAUNCHES = 20_000
PROCESSES = 3  # for each build, since one process can be faster than its twin all its life
LARGE_MIB = 4096
CASES = 1000
MARGIN = 1.05
# The name of a cost, the build that had it, and its value.
Samples = Iterator[tuple[str, Path, float]]


class Comparison:
    def __init__(self, this: Path, other: Path, scratch: Path) -> None:
        self.builds, self.scratch = [this, other], scratch
        self.workload = str(this / "testing/workload")

    def turns(self, count: int) -> Iterator[Path]:
        """Each build goes first as often as the other."""
        for turn in range(count):
            yield from self.builds[:: 1 if turn % 2 else -1]

    def added(self, name: str, arguments: str, per: int, turns: int, **options: object) -> Samples:
        """The microseconds that a build adds to each of `per` launches."""
        command = [self.workload, *arguments.split()]
        for _ in range(PROCESSES):
            with TemporaryDirectory(dir=self.scratch) as folder, ExitStack() as stack:
                bare = stack.enter_context(Workload(command))
                traced = {
                    build: stack.enter_context(
                        Workload(command, injected(build, Path(folder, str(i)), **options))
                    )
                    for i, build in enumerate(self.builds)
                }
                for build in self.turns(turns):
                    yield name, build, 1e6 * (traced[build].seconds() - bare.seconds()) / per
                    time.sleep(0.01)

    def replay_seconds(self, build: Path, command: str, run: Path) -> float:
        start = time.monotonic()
        output(build / "bin/ktrace", command, run)  # which exits unless the verdict is `same`
        return time.monotonic() - start

    def large(self) -> Samples:
        run, gigabytes = self.scratch / "large", LARGE_MIB * MIB / 1e9
        for build in self.turns(6):
            variables = injected(build, run, kernel="peek", nth=2)
            with Workload([self.workload, "peek", str(LARGE_MIB)], variables) as app:
                start, end = app.measure()
                await_capture(run)
            yield "a capture of 4 GiB, pause (ms a GB)", build, 1e3 * (end - start) / gigabytes
            yield "its replay (s)", build, self.replay_seconds(build, "replay", run)
            shutil.rmtree(run)

    def suite(self) -> Samples:
        run = self.scratch / "suite"
        other = self.builds[1] / "bin/ktrace"
        output(other, "run", "-o", run, "--all", "--", self.workload, "small", CASES)
        for build in self.turns(3):
            yield "a suite of 1,000 cases (s)", build, self.replay_seconds(build, "test", run)

    def samples(self) -> Samples:
        launches = f"launches {LAUNCHES}"
        yield from self.added("a launch, added (us)", launches, LAUNCHES, 10)
        yield from self.added("the same with --no-timing", launches, LAUNCHES, 10, no_timing=1)
        yield from self.added("a capture of 1 MiB, pause (us)", "capture 1", 1, 20, all=1)
        yield from self.large()
        yield from self.suite()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the build to compare with")
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    options = parser.parse_args()
    builds = options.build.resolve(), options.other.resolve()
    samples: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    with TemporaryDirectory() as scratch:
        for name, build, value in Comparison(*builds, Path(scratch).resolve()).samples():
            samples[name][build].append(value)
    print(f"{'median (quartiles)':40}{'this build':>30}{'the other':>30}{'ratio':>8}")
    failed = False
    for name, by_build in samples.items():
        this, other = (quantiles(by_build[build], method="inclusive") for build in builds)
        slower = this[0] > other[2] and this[1] > MARGIN * other[1]
        columns = "".join(f"{q[1]:.3f} ({q[0]:.3f} to {q[2]:.3f})".rjust(30) for q in (this, other))
        print(f"{name:40}{columns}{this[1] / other[1]:8.2f}{'  SLOWER' if slower else ''}")
        failed = failed or slower
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
