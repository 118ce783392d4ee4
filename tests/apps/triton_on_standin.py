"""Compiles Triton kernels for the stand-in driver, which runs each as x * alpha, and launches them
through ctypes: triton_on_standin.py KERNEL... It needs neither PyTorch nor a GPU."""

import ctypes
import sys
from collections import namedtuple
from ctypes import byref, c_float, c_int, c_uint64, c_void_p
from types import SimpleNamespace

import triton
import triton.language as tl
import triton_helpers as helpers
from python_launches import check, cuda
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import MockTensor
from triton_helpers import soft as softened

COUNT = 1000
Limits = namedtuple("Limits", "low high")

named = triton.jit(repr=lambda _: "scaled")


@triton.jit
def scaled(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n, other=0.0)
    tl.store(out_ptr + i, x * alpha, mask=i < n)


@triton.jit
def _larger(a, b):
    """Größer: the helpers' module has another function of this name."""
    return tl.where(a > b, a, b)


@triton.constexpr_function
def doubled(n):
    return 2 * n


@named
def with_helpers(x_ptr, out_ptr, n, alpha, stride, BLOCK: tl.constexpr, ACT: tl.constexpr,
                 KIND: tl.constexpr, MODE: tl.constexpr, bias=None):  # fmt: skip
    i = tl.arange(0, doubled(BLOCK)) * stride
    x = tl.load(x_ptr + i, mask=i < n, other=helpers.LOWEST).to(KIND)
    largest = helpers.largest(x)
    if MODE == "a\t'b'":
        x = _larger(softened(x.to(tl.float32) - largest), Limits(-2.5, 1e30).low)
    tl.store(out_ptr + i, ACT(x) * alpha, mask=i < n)


@triton.jit
def negated(x):
    return -x


@named
def asserting(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.device_assert(n > 0, "no elements")
    tl.store(out_ptr + i, negated(tl.load(x_ptr + i)) * alpha)


GAIN = tl.constexpr(3.0)


@named
def shadowing(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr, ACT: tl.constexpr = negated):
    i = tl.arange(0, BLOCK)
    assert n > 0
    x = tl.load(x_ptr + i) * GAIN
    parts = [x * GAIN for GAIN in (1.0, 2.0)]
    tl.store(out_ptr + i, ACT(parts[0] + parts[1]))


def make_closure(OFFSET):
    @named
    def closure(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
        i = tl.arange(0, helpers.rounded_up(BLOCK - 1)) + OFFSET
        tl.store(out_ptr + i, tl.load(x_ptr + i) * alpha, mask=i < n)

    return closure


@named
def unwritable(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr, THING: tl.constexpr):
    tl.store(out_ptr + tl.arange(0, BLOCK), alpha)


ARGUMENTS = MockTensor(tl.float32), MockTensor(tl.float32), COUNT, 2.0
KERNELS = {
    "scaled": (scaled, {"BLOCK": 256}),
    "wider": (scaled, {"BLOCK": 512, "num_warps": 8, "num_stages": 2}),
    "with_helpers": (
        with_helpers,
        {"stride": 1, "BLOCK": 512, "ACT": negated, "KIND": tl.float16, "MODE": "a\t'b'"},
    ),
    "asserting": (asserting, {"BLOCK": 128, "debug": True, "enable_fp_fusion": False}),
    "closure": (make_closure(tl.constexpr(7)), {"BLOCK": 128, "maxnreg": 32}),
    "shadowing": (shadowing, {"BLOCK": 128}),
    "unwritable": (unwritable, {"BLOCK": 128, "THING": range(3)}),
}


def start():
    context = c_void_p()
    check(cuda.cuInit(0))
    check(cuda.cuDevicePrimaryCtxRetain(byref(context), 0))
    check(cuda.cuCtxSetCurrent(context))
    driver = SimpleNamespace(
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
    )
    triton.runtime.driver.set_active(driver)


def launch(cubin, warps, shared):
    module, function, x, out = c_void_p(), c_void_p(), c_uint64(), c_uint64()
    check(cuda.cuModuleLoadData(byref(module), cubin))
    check(cuda.cuModuleGetFunction(byref(function), module, b"scaled"))
    for buffer in (x, out):
        check(cuda.cuMemAlloc_v2(byref(buffer), c_uint64(4 * COUNT)))
    check(cuda.cuMemcpyHtoD_v2(x, (c_float * COUNT)(*range(COUNT)), c_uint64(4 * COUNT)))
    values = x, out, c_int(COUNT), c_float(2), c_uint64(), c_uint64()
    arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
    check(cuda.cuLaunchKernel(function, 4, 1, 1, 32 * warps, 1, 1, shared, None, arguments, None))
    check(cuda.cuCtxSynchronize())


if __name__ == "__main__":
    start()
    for name in sys.argv[1:]:
        kernel, settings = KERNELS[name]
        compiled = kernel.warmup(*ARGUMENTS, grid=(4,), **settings)
        launch(compiled.asm["cubin"], compiled.metadata.num_warps, compiled.metadata.shared)
