"""Finding and measuring the processes of a recording."""

import sys
from contextlib import suppress
from pathlib import Path


def peak_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def recorder_of(run: Path) -> int:
    journal = next(run.glob("*/journal"))
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if descriptor.readlink() == journal:
                return int(descriptor.parts[2])
    sys.exit("the recorder is not running")
