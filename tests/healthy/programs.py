"""The healthy set: small, correct programs on which no detector may find anything.

Each prints the same output in every run. With the argument `deterministic`, most also write
the same bits to GPU memory in every run, once their compile caches are warm."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Program:
    source: str
    arguments: tuple[str, ...] = ()
    # XLA's kernels have no types, so the NaN watch may take them for suspects.
    has_untyped_kernels: bool = False
    compiles: bool = False  # it builds and tunes kernels, unless its cache has them
    # All of its launches are on one stream, so watching can hide no race between streams.
    has_one_stream: bool = False
    can_be_deterministic: bool = True

    def command(self, folder, deterministic=False):
        """Returns the command line. `folder` is where build() has left the CUDA programs."""
        source = HERE / self.source
        start = [sys.executable, source] if source.suffix == ".py" else [Path(folder) / source.stem]
        words = [*start, *self.arguments, *(["deterministic"] if deterministic else [])]
        return [str(word) for word in words]


# The slowest come first, so that a parallel run ends sooner.
PROGRAMS = {
    "compiled-fp32": Program("train.py", ("fp32", "compiled"), compiles=True),
    "compiled-bf16": Program("train.py", ("bf16", "compiled"), compiles=True),
    "compiled-fp16": Program("train.py", ("fp16", "compiled"), compiles=True),
    "jax": Program("jax_train.py", has_untyped_kernels=True, compiles=True),
    "cupy": Program("cupy_clusters.py", compiles=True, has_one_stream=True),
    "eager-fp32": Program("train.py", ("fp32",), has_one_stream=True),
    "eager-bf16": Program("train.py", ("bf16",), has_one_stream=True),
    "eager-fp16": Program("train.py", ("fp16",), has_one_stream=True),
    "decode-cache": Program("decode.py", has_one_stream=True),
    "decode-graphs": Program("decode.py", ("graphs",)),
    "speech": Program("speech.py", can_be_deterministic=False),
    "cuda-heat": Program("plain.cu", ("heat",)),
    "cuda-paths": Program("plain.cu", ("paths",)),
    "cuda-blas": Program("plain.cu", ("blas",)),
}


def build(folder):
    """Compiles the CUDA programs into `folder`."""
    command = ["nvcc", "-arch=native", HERE / "plain.cu", "-lcublas", "-o", Path(folder) / "plain"]
    subprocess.run(command, check=True)
