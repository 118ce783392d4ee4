import triton
import triton.language as tl


@triton.jit
def roots(x, y, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + places, tl.sqrt(tl.load(x + places)))
