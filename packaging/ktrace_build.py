"""pip's way in: scikit-build-core, with NVIDIA's compiler from PyPI where there is no toolkit."""

from __future__ import annotations

import os
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist

__all__ = [
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
]

Settings = dict[str, Any]
# PyPI has no nvcc for CUDA 12. The parts are named because nvcc does not pin its own.
TOOLKIT = [
    f"nvidia-{part}==13.0.*"
    for part in ("cuda-nvcc", "cuda-crt", "nvvm", "cuda-cccl", "cuda-runtime", "cuda-cupti", "nvtx")
]


def has_toolkit(settings: Settings | None) -> bool:
    """Whether the nvcc that the build would find works. A wrapper can outlive its toolkit."""
    if "cmake.define.KT_NVCC" in (settings or {}):
        return True
    places = (f"{os.environ.get('CUDA_HOME', '')}/bin/nvcc", "nvcc", "/usr/local/cuda/bin/nvcc")
    nvcc = next(filter(None, map(shutil.which, places)), None)
    return nvcc is not None and not subprocess.run([nvcc, "-V"], capture_output=True).returncode


def get_requires_for_build_wheel(config_settings: Settings | None = None) -> list[str]:
    borrowed = [] if has_toolkit(config_settings) else TOOLKIT
    return [*build.get_requires_for_build_wheel(config_settings), *borrowed]


def build_wheel(
    wheel_directory: str,
    config_settings: Settings | None = None,
    metadata_directory: str | None = None,
) -> str:
    settings = dict(config_settings or {})
    if not has_toolkit(settings):
        packages = Path(str(distribution("nvidia-cuda-nvcc").locate_file("")))
        settings["cmake.define.KT_NVCC"] = str(packages / "nvidia/cu13/bin/nvcc")
        settings["cmake.define.KT_TEMPORARY_TOOLKIT"] = "ON"
    return str(build.build_wheel(wheel_directory, settings, metadata_directory))
