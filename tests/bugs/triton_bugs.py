"""The planted bugs in Triton: triton_bugs.py NAME [fixed].

bugs.py reads the comments "side 1", "side 2" and "stray access"."""

import sys

import torch
import triton
import triton.language as tl
from torch_bugs import FIXED, N, captured, print_sum


@triton.jit
def scale_bias(x, out, n, MASKED: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    scaled = tl.load(x + i, mask=i < n, other=0.0) * 2 + 1
    tl.store(out + i, scaled, mask=i < n if MASKED else None)  # stray access


def unmasked_store():
    """The last block's store has no mask, so it runs into the next tensor."""
    x, out = torch.ones(2500, device="cuda"), torch.empty(2500, device="cuda")
    victim = torch.full((1000,), 7.0, device="cuda")
    for _ in range(3):
        x.add_(1)
        scale_bias[(3,)](x, out, 2500, FIXED)  # side 1
    print_sum(out, victim)


@triton.jit
def gather_strided(x, out, n, stride):
    i = tl.arange(0, 512)
    values = tl.load(x + i * stride, mask=i < n, other=0.0)  # stray access
    tl.store(out + i, values)


def long_mask():
    """A load from a strided view is masked by the length of the output, which is longer."""
    view, out = torch.ones(1001, device="cuda")[::2], torch.empty(512, device="cuda")
    gather_strided[(1,)](view, out, len(view if FIXED else out), view.stride(0))  # side 1
    print_sum(out)


@triton.jit
def store_keys(keys, slots, cache, GUARDED: tl.constexpr):
    row, i = tl.program_id(0), tl.arange(0, 32)
    slot, key = tl.load(slots + row), tl.load(keys + row * 32 + i)
    tl.store(cache + slot * 32 + i, key, mask=slot >= 0 if GUARDED else None)  # stray access


def padded_slot():
    """A graph's batch is padded with the slot -1, so a key is stored before the cache."""
    victim, cache = torch.full((1000,), 7.0, device="cuda"), torch.zeros(64, 32, device="cuda")
    keys, slots = torch.ones(4, 32, device="cuda"), torch.arange(4, device="cuda")
    graph = captured(lambda: store_keys[(4,)](keys, slots, cache, FIXED))
    slots[3:].fill_(-1)
    graph.replay()
    print_sum(cache, victim)


def full_cache():
    """The one slot of a launch is past the cache's end, so that all of it lands in a neighbour."""
    cache, victim = torch.zeros(64, 32, device="cuda"), torch.full((1024,), 7.0, device="cuda")
    keys, slots = torch.ones(1, 32, device="cuda"), torch.tensor([63 if FIXED else 70]).cuda()
    store_keys[(1,)](keys, slots, cache, True)  # side 1
    print_sum(cache, victim)


@triton.jit
def staged_double(x, scratch, out):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    doubled = tl.load(x + i) * 2
    tl.store(scratch + i, doubled)  # stray access
    tl.store(out + i, doubled)


def grown_workspace():
    """A workspace is replaced after a graph has recorded its address."""
    x, out = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda")
    scratch = torch.zeros(N, device="cuda")
    address = scratch.data_ptr()

    def body():
        x.add_(1)
        staged_double[(N // 1024,)](x, scratch, out)
        out.mul_(3)

    graph = captured(body)
    graph.replay()
    _retired = scratch if FIXED else None
    scratch = torch.empty(2 * N, device="cuda")  # side 1
    weights = torch.ones(N, device="cuda")
    assert FIXED or weights.data_ptr() == address
    graph.replay()
    print_sum(out, weights)


@triton.jit
def gather_parts(table, out):
    part, i = tl.program_id(0), tl.arange(0, 1024)
    start = tl.load(table + part).to(tl.pointer_type(tl.float32))
    values = tl.load(start + i)  # stray access
    tl.store(out + part * 1024 + i, values)


def temporary_pointers():
    """A table keeps the data_ptr() of contiguous copies, but nothing keeps the copies."""
    matrices = [torch.full((32, 32), value, device="cuda") for value in (1.0, 2.0)]
    out = torch.zeros(2, 1024, device="cuda")
    copies = [matrix.T.contiguous() for matrix in matrices]
    table = torch.tensor([copy.data_ptr() for copy in copies], device="cuda")
    if not FIXED:
        del copies  # side 1
    gather_parts[(2,)](table, out)  # side 2
    print_sum(out)


def shared_scratch():
    """Calls on two streams stage their inputs in one buffer."""
    inputs = [torch.full((N,), value, device="cuda") for value in (1.0, 2.0)]
    buffers, outs = torch.zeros(2, N, device="cuda"), torch.zeros(2, N, device="cuda")
    torch.cuda.synchronize()
    for i, x in enumerate(inputs):
        with torch.cuda.stream(torch.cuda.Stream()):
            staged = buffers[i if FIXED else 0]
            staged.copy_(x)  # side 2
            scale_bias[(N // 1024,)](staged, outs[i], N, True)  # side 1
    print_sum(outs)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
