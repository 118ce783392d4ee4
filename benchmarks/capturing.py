"""What capturing and replaying cost. Each function is a round, and yields named samples."""

import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import peak_mib, recorder_of
from tracing import Samples
from workloads import MIB, Workload, await_capture, injected, output

LARGE_MIB = 8192
HUGE_MIB = 32768
SIZES_MIB = [1, 8, 64, 512, 4096, HUGE_MIB]
SAVE = """
import sys, time, torch
tensor = torch.randn(int(sys.argv[1]) // 4, device="cuda")
torch.cuda.synchronize()
start = time.time()
torch.save(tensor, sys.argv[2])
print(time.time() - start)
"""


def workload(build: Path, *arguments: object) -> list[str]:
    return [str(build / "testing/workload"), *map(str, arguments)]


def small(build: Path, scratch: Path) -> Samples:
    """The kernel rewrites its 1 MiB, so each capture has new bytes."""
    command = workload(build, "capture", 1)
    with (
        Workload(command) as bare,
        Workload(command, injected(build, scratch / "run", launch="1-21")) as traced,
    ):
        for _ in range(20):
            yield "1 MiB, pause (ms)", 1e3 * (traced.seconds() - bare.seconds())
            time.sleep(0.01)
    if len(list(scratch.glob("run/*/captures/*.h5"))) != 21:
        sys.exit("captures are missing, so their cost means nothing")


def capture_once(
    build: Path, run: Path, mib: int, kind: str = "peek"
) -> tuple[float, float, float]:
    """The pause, the time to closed files, and the peak memory of application and recorder."""
    variables = injected(build, run, kernel="peek" if kind == "peek" else "scramble", nth=2)
    with Workload(workload(build, kind, mib), variables) as app:
        start, end = app.measure()
        closed = await_capture(run)
        return end - start, closed - start, peak_mib(app.pid) + peak_mib(recorder_of(run))


def bare_mib(build: Path, kind: str, mib: int) -> float:
    with Workload(workload(build, kind, mib)) as bare:
        return peak_mib(bare.pid)


def save_seconds(scratch: Path, mib: int) -> float:
    return float(output(sys.executable, "-c", SAVE, mib * MIB, scratch / "tensor.pt"))


def page_cache_rates(scratch: Path, mib: int) -> Samples:
    """The ceilings of a capture and of its replay: as many bytes, in eight files at once."""
    block = os.urandom(4 * MIB)
    files, share = 8, mib * MIB // 8

    def write(path: Path) -> None:
        with path.open("wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, share)
            for _ in range(share // len(block)):
                file.write(block)

    def read(path: Path) -> None:
        room = bytearray(len(block))
        with path.open("rb", buffering=0) as file:
            while file.readinto(room):
                pass

    with TemporaryDirectory(dir=scratch) as folder, ThreadPoolExecutor(files) as pool:
        for work in (write, read):
            start = time.monotonic()
            list(pool.map(work, (Path(folder, str(i)) for i in range(files))))
            rate = files * share / (time.monotonic() - start) / 1e9
            yield f"{mib // 1024} GiB, the page cache's {work.__name__} (GB/s)", rate


def rewrite(build: Path, scratch: Path) -> Samples:
    """The kernel rewrites 1 GiB in place, so as much again comes out."""
    pause, closed, memory = capture_once(build, scratch / "run", 1024, "capture")
    shutil.rmtree(scratch / "run")
    yield "2 GiB, pause (s)", pause
    yield "2 GiB, to closed files (s)", closed
    yield "2 GiB, added host memory (MiB)", memory - bare_mib(build, "capture", 1024)
    yield "2 GiB, torch.save (s)", save_seconds(scratch, 2048)


def replay_seconds(build: Path, run: Path) -> float:
    start = time.monotonic()
    report = json.loads(output(build / "bin/ktrace", "replay", run, "--json"))
    if report["verdict"] != "same":
        sys.exit(f"the replay gave {report}")
    return time.monotonic() - start


def large(build: Path, scratch: Path) -> Samples:
    size = LARGE_MIB * MIB
    pause, closed, memory = capture_once(build, scratch / "large", LARGE_MIB)
    yield "8 GiB, pause (GB/s)", size / pause / 1e9
    yield "8 GiB, to closed files (s)", closed
    yield "8 GiB, added host memory (MiB)", memory - bare_mib(build, "peek", LARGE_MIB)
    capture_once(build, scratch / "tiny", 1)
    start_up = replay_seconds(build, scratch / "tiny")
    yield "8 GiB, replay (GB/s)", size / (replay_seconds(build, scratch / "large") - start_up) / 1e9
    shutil.rmtree(scratch / "large")
    yield "8 GiB, torch.save (s)", save_seconds(scratch, LARGE_MIB)


def beside_plain_writes(build: Path, scratch: Path, mib: int) -> Samples:
    pause, _, _ = capture_once(build, scratch / "run", mib)
    yield f"{mib // 1024} GiB, captured (GB/s)", mib * MIB / pause / 1e9
    shutil.rmtree(scratch / "run")
    yield from page_cache_rates(scratch, mib)


def rate(build: Path, scratch: Path) -> Samples:
    return beside_plain_writes(build, scratch, LARGE_MIB)


def huge(build: Path, scratch: Path) -> Samples:
    """More than Linux lets wait in the page cache, so the disk's speed counts too."""
    return beside_plain_writes(build, scratch, HUGE_MIB)


def sift(build: Path, scratch: Path) -> Samples:
    """Capturing unchanged memory again is two passes over it, and moves nothing."""
    for allocations in (0, 100_000):
        run = scratch / str(allocations)
        variables = injected(build, run, kernel="peek", all=1)
        with Workload(workload(build, "peek", LARGE_MIB, allocations), variables) as app:
            yield "device memory (GB/s)", app.bandwidth / 1e9
            for _ in range(5):
                rate = 2 * LARGE_MIB * MIB / app.seconds() / 1e9
                yield f"digest and reach, {allocations} more allocations (GB/s)", rate
        if len(list(run.glob("*/captures/*.h5"))) != 6:
            sys.exit("captures are missing, so their cost means nothing")
        shutil.rmtree(run)


def sizes(build: Path, scratch: Path) -> Samples:
    for mib in SIZES_MIB:
        pause, closed, _ = capture_once(build, scratch / "run", mib)
        yield f"{mib} MiB, the application's pause (s)", pause
        yield f"{mib} MiB, until the files are closed (s)", closed
        shutil.rmtree(scratch / "run")
