"""Programs whose tensors are checked. Each launch of interest is in the NVTX range "checked", and
in one of its own name.

operators FILE  runs eager operators, and pickles copies of their inputs and results
bounds          runs a Triton kernel whose store has no mask, and healthy launches
roles           runs a batch norm, and a Triton kernel that takes descriptors
"""

import pickle
import sys

import torch
import triton
import triton.language as tl
from torch.nn import functional
from triton.tools.tensor_descriptor import TensorDescriptor

DTYPES = {
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.uint8: "u8",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
    torch.complex64: "c64",
}


def checked(name, function, *arguments, **options):
    with torch.cuda.nvtx.range("checked"), torch.cuda.nvtx.range(name):
        return function(*arguments, **options)


def operator_cases():
    """Yields a name, a function, and the tensors to give it."""
    a, b = (torch.randn(24, 40, device="cuda") for _ in range(2))
    turned = torch.randn(40, 24, device="cuda").t()
    sliced = torch.randn(50, 90, device="cuda")[1:49:2, 5:85:2]
    row = torch.randn(40, device="cuda")
    mask, positive = a > 0, a.abs() + 0.5
    whole = torch.randint(1, 24, (24, 40), device="cuda")
    picks = torch.randint(0, 24, (7,), device="cuda")
    pairs = torch.complex(a, b)

    for name in ("neg", "abs", "exp", "sin", "cos", "tanh", "sigmoid", "erf", "floor", "sign"):
        yield name, getattr(torch, name), [turned if len(name) % 2 else sliced]
    for name in ("sqrt", "rsqrt", "log", "reciprocal"):
        yield name, getattr(torch, name), [positive.double()]
    for name in ("relu", "gelu", "silu", "softplus"):
        yield name, getattr(functional, name), [a.bfloat16()]
    for name in ("add", "sub", "maximum", "atan2", "lt", "ne"):
        yield name, getattr(torch, name), [turned, sliced]
    yield "mul", torch.mul, [a.half(), row.half().expand(24, 40)]
    yield "div", torch.div, [a, positive[3, 4]]
    yield "angle", torch.angle, [pairs.t()]
    yield "polar", torch.polar, [positive, b]
    yield "logical_xor", torch.logical_xor, [mask, b > 1]
    yield "bitwise_and", torch.bitwise_and, [whole.int(), whole.int().flip(0)]
    yield "remainder", torch.remainder, [whole, whole.flip(1)]
    yield "bitwise_not", torch.bitwise_not, [whole.byte()]
    yield "where", torch.where, [mask, turned, sliced]
    yield "addcmul", torch.addcmul, [a, turned, sliced]
    yield "lerp", torch.lerp, [a, b, positive]
    yield "clamp", lambda x: x.clamp(-0.5, 0.5), [sliced]
    yield "add_", torch.Tensor.add_, [b.clone()[:, ::2], turned[:, :20]]
    yield "to", lambda x: x.to(torch.float16), [turned]
    yield "contiguous", torch.Tensor.contiguous, [sliced]
    yield "sum", lambda x: x.sum(1), [sliced]
    yield "mean", torch.mean, [a]
    yield "argmax", lambda x: x.argmax(0), [turned]
    yield "max", lambda x: x.max(1), [a]
    yield "cumsum", lambda x: x.cumsum(1), [a]
    yield "softmax", lambda x: x.softmax(1), [a]
    yield "layer_norm", lambda x, w: functional.layer_norm(x, (40,), w), [a, row]
    yield "index_select", lambda x, i: x.index_select(0, i), [a, picks]
    yield "gather", lambda x, i: x.gather(0, i), [turned, whole]
    yield "flip", lambda x: x.flip(1), [sliced]
    yield "tril", torch.tril, [a]
    yield "cat", lambda x, y: torch.cat([x, y]), [a, b]
    yield "mm", torch.mm, [a, b.t()]


def copy_of(tensor):
    """NumPy lacks bf16, which ktrace exports as f32 too."""
    values = tensor.cpu()
    values = values.float() if values.dtype == torch.bfloat16 else values
    return DTYPES[tensor.dtype], list(tensor.stride()), values.numpy()


def operators(path):
    copies = {}
    for name, function, inputs in operator_cases():
        before = [copy_of(tensor) for tensor in inputs]
        result = checked(name, function, *inputs)
        results = result if isinstance(result, tuple) else [result]
        copies[name] = {"before": before, "after": [copy_of(tensor) for tensor in results]}
    with open(path, "wb") as file:
        pickle.dump(copies, file)


@triton.jit
def scale_bias(x_ptr, out_ptr, n, MASKED: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y = tl.load(x_ptr + i, mask=i < n, other=0.0) * 2 + 1
    if MASKED:
        tl.store(out_ptr + i, y, mask=i < n)
    else:
        tl.store(out_ptr + i, y)


def bounds():
    n = 2500
    x, out = torch.randn(n, device="cuda"), torch.empty(n, device="cuda")
    victim = torch.full((1000,), 7.0, device="cuda")
    for name in ("masked", "stray"):
        out.zero_()
        checked(name, scale_bias[(3,)], x, out, n, MASKED=name == "masked", BLOCK=1024)
    print("corrupted:", int((victim != 7).sum()))
    # The operands share a storage, and cuBLAS may split so long a sum over its workspace.
    both = torch.randn(2, 32, 4096, device="cuda")
    checked("matmul", torch.mm, both[0], both[1].t())
    torch.cuda.synchronize()


@triton.jit
def copy_tile(source, target):
    target.store([0, 0], source.load([0, 0]))


def roles():
    x, y = torch.randn(64, 32, device="cuda"), torch.zeros(32, 32, device="cuda")
    checked("batch_norm", torch.nn.BatchNorm1d(32).cuda(), x)
    descriptors = (TensorDescriptor.from_tensor(tensor, [32, 32]) for tensor in (x, y))
    checked("descriptors", copy_tile[(1,)], *descriptors)
    torch.cuda.synchronize()


torch.manual_seed(0)
{"operators": operators, "bounds": bounds, "roles": roles}[sys.argv[1]](*sys.argv[2:])
