"""What the kernels of triton_on_standin.py take from another module."""

import math

import triton
import triton.language as tl
from triton.language.extra import libdevice

LOG2_E = tl.constexpr(math.log2(math.e))
LOWEST = tl.constexpr(-math.inf)


@triton.jit
def _larger(a, b):
    return tl.maximum(a, b, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def largest(x):
    return tl.reduce(x, 0, _larger)


@triton.jit
def soft(x):
    return libdevice.exp2(x * LOG2_E)


def at_compile_time(function):
    """Marks a function in the way that Inductor marks some of its helpers."""

    def wrapper(*args, _semantic, **kwargs):
        return function(*args, _builder=_semantic, **kwargs)

    wrapper.__triton_builtin__ = True
    return wrapper


@at_compile_time
def rounded_up(n, *, _builder=None):
    return tl.constexpr(triton.next_power_of_2(n.value))
