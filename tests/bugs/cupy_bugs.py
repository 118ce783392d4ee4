"""The planted bugs in CuPy: cupy_bugs.py NAME [fixed].

bugs.py reads the comments "side 1" and "side 2"."""

import sys

import cupy
import numpy as np

FIXED = sys.argv[2:] == ["fixed"]
N = 700
KERNELS = """
extern "C" __global__ void ramp(double *out) { out[threadIdx.x] = threadIdx.x; }
extern "C" __global__ void twice(const float *x, float *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
"""


def print_sum(*arrays):
    """Adds on the CPU, so that the GPU runs nothing but the program's own operations."""
    cupy.cuda.runtime.deviceSynchronize()
    print(*(array.get().sum(dtype=np.float64) for array in arrays))


def non_blocking():
    """A non-blocking stream does not wait for the legacy stream, which prepares its input."""
    side = cupy.cuda.Stream(non_blocking=True)
    x = cupy.zeros(N, np.float32)
    cupy.cuda.runtime.deviceSynchronize()
    x += 3  # side 1
    if FIXED:
        side.wait_event(cupy.cuda.Stream.null.record())
    with side:
        doubled = x * 2  # side 2
    print_sum(doubled)


def reused_block():
    """The pool reuses an array's block while another stream still reads it."""
    side = cupy.cuda.Stream(non_blocking=True)
    x = cupy.ones(N, np.float32)
    address = x.data.ptr
    cupy.cuda.runtime.deviceSynchronize()
    with side:
        doubled = x * 2  # side 1
    if FIXED:
        cupy.cuda.Stream.null.wait_event(side.record())
    del x
    other = cupy.empty(N, np.float32)
    assert other.data.ptr == address
    other.fill(-1)  # side 2
    print_sum(doubled, other)


def wrong_dtype():
    """A kernel writes doubles to an array of floats, and so into the next array."""
    cupy.empty(1 << 16, np.uint8)  # the pool splits this block, so the arrays are neighbours
    out = cupy.zeros(N, np.float64 if FIXED else np.float32)
    victim = cupy.ones(2 * N, np.float32)
    cupy.RawKernel(KERNELS, "ramp")((1,), (N,), (out,))  # side 1
    print_sum(out, victim)


def kept_address():
    """A kernel is given the address of an array that has been deleted."""
    x, out = cupy.ones(N, np.float32), cupy.zeros(N, np.float32)
    address = np.uint64(x.data.ptr)
    if not FIXED:
        del x  # side 1
    cupy.RawKernel(KERNELS, "twice")((1,), (N,), (address, out))  # side 2
    print_sum(out)


def empty_border():
    """Only the inside of a grid from cupy.empty is set, and a stencil reads its border too."""
    grid = (cupy.zeros if FIXED else cupy.empty)(N, np.float32)  # side 1
    grid[1:-1].fill(1)
    sums = grid[:-2] + grid[2:]  # side 2
    print_sum(sums)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
