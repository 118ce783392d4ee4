"""Kernels from Inductor and kernels written in Triton: triton_cases.py CASE. The launches that
matter are in the NVTX range `checked`.

many     some twenty of Inductor's kernels from its workers, and six direct ones, partly in a graph
few      two of Inductor's kernels, which a second run takes from its cache
stray    a kernel whose store has no mask
"""

import sys

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor
from triton_helpers import largest, soft


@triton.jit
def scale_bias(x_ptr, out_ptr, n, alpha, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + i, mask=i < n, other=0.0)
    tl.store(out_ptr + i, x * alpha + 1.0)


@triton.autotune([triton.Config({"BLOCK": 128 << i}, num_warps=2 << i) for i in (0, 1)], key=["n"])
@triton.jit
def tuned_add(x_ptr, y_ptr, out_ptr, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out_ptr + i, tl.load(x_ptr + i, i < n) + tl.load(y_ptr + i, i < n), i < n)


@triton.jit
def row_weights(x_ptr, out_ptr, stride, WIDTH: tl.constexpr):
    i = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH) * stride
    x = tl.load(x_ptr + i)
    tl.store(out_ptr + i, soft(x - largest(x)))


@triton.jit
def applied(x_ptr, out_ptr, bias_ptr, ACT: tl.constexpr, KIND: tl.constexpr):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    x = ACT(tl.load(x_ptr + i)).to(KIND)
    if bias_ptr is not None:
        x += tl.load(bias_ptr)
    tl.store(out_ptr + i, x)


@triton.jit
def matmul(a_ptr, b_ptr, c_ptr, N, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, N, 64):
        k = start + tl.arange(0, 64)
        a = tl.load(a_ptr + rows[:, None] * N + k[None, :])
        total = tl.dot(a, tl.load(b_ptr + k[:, None] * N + columns[None, :]), total)
    tl.store(c_ptr + rows[:, None] * N + columns[None, :], total)


@triton.jit
def described(tiles, out_ptr):
    tile = tiles.load([tl.program_id(0) * 32, 0])
    tl.store(out_ptr + tl.program_id(0) * 32 + tl.arange(0, 32), tl.sum(tile, 1))


def random(*shape):
    return torch.randn(shape, device="cuda")


# Each has a shape of its own, so that Inductor fuses no two.
OPERATIONS = [
    (lambda x: F.gelu(x) * 2, (1000,)),
    (lambda x: torch.relu(x) + 1, (1100,)),
    (lambda x: x.softmax(-1), (12, 300)),
    (lambda x: x.log_softmax(-1), (300, 3000)),
    (lambda x: F.layer_norm(x, (5000,)), (310, 5000)),
    (lambda x: x.argmax(1), (15, 700)),
    (lambda x: x.cumsum(1), (160, 200)),
    (lambda x: x[(x[:, 0].abs() * 100).long() % 170] * 2, (170, 64)),
    (lambda x: x.sort(1)[0], (18, 128)),
    (lambda x: x.t() + x, (192, 192)),
    (lambda x: (x > 2).any(1), (200, 50)),
    (lambda x: (x / 100 + 1).prod(1), (21, 90)),
    (lambda x: torch.div((x * 99).long(), 3, rounding_mode="floor") % 5, (2200,)),
    (lambda x: x.tanh().to(torch.bfloat16), (2300,)),
    (lambda x: x.var(1), (24, 400)),
    (lambda x: x.amin(1), (25, 500)),
    (lambda x: F.max_pool2d(x, 2), (1, 2, 26, 26)),
    (lambda x: F.pad(x, (1, 2)).erf(), (27, 33)),
    (lambda x: x.flip(0).sin().half(), (2800,)),
    (lambda x: x * x.square().mean(1, keepdim=True).rsqrt(), (29, 256)),
    (lambda x: x.sum(0), (30, 3100)),
    (lambda x: torch.where(x > 0, x.log1p(), x.expm1()), (3200,)),
]


def compiled(operations):
    inputs = [random(*shape) for _, shape in operations]
    function = torch.compile(lambda xs: [f(x) for (f, _), x in zip(operations, xs)], dynamic=False)
    return inputs, lambda: function(inputs)


def checked(inputs, work):
    """The inputs are new, so that no output holds its answer already."""
    for x in inputs:
        x.normal_()
    with torch.cuda.nvtx.range("checked"):
        work()
    torch.cuda.synchronize()


def many():
    from torch._inductor.async_compile import AsyncCompile

    x, y, halves = random(4096), random(4096), random(256, 256).half()
    outs = [random(256, 256) for _ in range(6)]
    tiles = TensorDescriptor.from_tensor(x.view(128, 32), [32, 32])

    def direct():
        scale_bias[(4,)](x, outs[0], 4096, 2.0, BLOCK=1024)
        tuned_add[lambda meta: (4096 // meta["BLOCK"],)](x, y, outs[1], 4096)
        matmul[(2, 2)](halves, halves, outs[2], 256, TILE=128, num_warps=8)
        described[(4,)](tiles, outs[3])

    # The first kernels are compiled in this process, and the others by the workers.
    later_inputs, later = compiled(OPERATIONS[:4])

    def in_graph():
        row_weights[(16,)](x, outs[4], 1, WIDTH=256)
        applied[(16,)](y, outs[5], None, ACT=soft, KIND=tl.float16)
        return later()

    direct(), in_graph()
    AsyncCompile.wait_pool_ready()
    inputs, first = compiled(OPERATIONS[4:])
    first()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = in_graph()
    checked([x, y, halves, *inputs, *later_inputs], lambda: (direct(), first(), graph.replay()))
    return results


def few():
    inputs, work = compiled(OPERATIONS[1:3])
    work()
    checked(inputs, work)
    print("cache hits:", torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"])


def stray():
    x, out, victim = random(2500), torch.empty(2500, device="cuda"), random(1000)
    checked([x], lambda: scale_bias[(3,)](x, out, 2500, 2.0, BLOCK=1024))
    return victim


def product():
    halves, out = random(1024, 1024).half(), random(1024, 1024)
    checked([halves], lambda: matmul[(64, 64)](halves, halves, out, 1024, TILE=16))


if __name__ == "__main__":
    torch.manual_seed(0)
    globals()[sys.argv[1]]()
