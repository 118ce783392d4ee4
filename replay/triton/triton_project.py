"""What a generated project's replay.py is written with."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from triton_build import Refusal, Settings, build, explain, unwrap

PROJECT = Path(__file__).resolve().parent.parent
CUBIN, LAUNCH = "built.cubin", "launch.h"


def _build(function: Any, settings: Settings, grid: tuple[int, int, int], capability: int) -> None:
    built = build(unwrap(function), settings, capability)
    x, y, z = grid
    launch = (
        "// Written by replay.py: the grid, the block, and the dynamic shared memory.\n"
        f"#define TRITON_LAUNCH dim3({x * built.blocks_per_program}, {y}, {z}), "
        f"{built.threads}, {built.shared_bytes}\n"
    )
    # Unless the launch has changed, the program need not be built again.
    if not (PROJECT / LAUNCH).exists() or (PROJECT / LAUNCH).read_text() != launch:
        (PROJECT / LAUNCH).write_text(launch)
    (PROJECT / CUBIN).write_bytes(built.cubin)


def main(function: Any, grid: tuple[int, int, int], **settings: Any) -> None:
    """Replays the launch through `make run`, which calls this again to compile the kernel."""
    parser = argparse.ArgumentParser(allow_abbrev=False, epilog="Other options go to ./replay.")
    parser.add_argument("--build", metavar="sm_NN", help=f"only write {CUBIN} and {LAUNCH}")
    known, others = parser.parse_known_args()
    if known.build is None:
        words = f"PYTHON={sys.executable}", f"ARGS={shlex.join(others)}"
        escaped = (word.replace("$", "$$") for word in words)
        os.execvp("make", ["make", "-s", "-C", str(PROJECT), "run", *escaped])
    capability = known.build.removeprefix("sm_").rstrip("a")
    if not capability.isdigit():
        parser.error(f"'{known.build}' is no architecture such as sm_90")
    try:
        _build(function, Settings(**settings), grid, int(capability))
    except Refusal as refusal:
        sys.exit(f"replay.py: {refusal}")
    except Exception as error:
        sys.exit(explain(error, "kernel.py"))
