"""PyTorch programs with one real difference between runs: diff_cases.py CASE [VARIANT]."""

import sys
from pathlib import Path

import torch
import triton
import triton.language as tl

sys.path.append(str(Path(__file__).resolve().parents[1] / "healthy"))

from model import LENGTH, VOCABULARY, WIDTH, Model, causal_mask, start


def pool_with_atomics(block, inputs, x):
    """Adds each token to one of eight buckets, in an order that varies, as a router does."""
    rows = x.flatten(0, 1)
    buckets = torch.arange(len(rows), device="cuda") % 8
    torch.use_deterministic_algorithms(False)
    pooled = torch.zeros(8, WIDTH, device="cuda").index_add_(0, buckets, rows)
    torch.use_deterministic_algorithms(True)
    return x + 0.01 * pooled[buckets].view_as(x)


def index_add():
    """Deterministic training, apart from one index_add_ in each step from the third on."""
    start(deterministic=True)
    model = Model(layers=2).cuda()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
    positions = torch.arange(LENGTH, device="cuda")
    for step in range(5):
        if step == 2:
            model.blocks[0].register_forward_hook(pool_with_atomics)
        tokens = torch.randint(VOCABULARY, (16, LENGTH)).cuda()
        optimiser.zero_grad()
        model(tokens, causal_mask(), positions).square().mean().backward()
        optimiser.step()


@triton.jit
def staged_double(x, scratch, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    doubled = tl.load(x + i) * 2
    tl.store(scratch + i, doubled)
    tl.store(out + i, doubled)


def grown_workspace(variant):
    """Replaces a workspace whose address a graph has recorded. Unless the variant is `fixed`, the
    weights take the old workspace's memory, and the graph then overwrites some of them."""
    torch.manual_seed(0)  # recording a graph writes the seed to GPU memory
    x, out = torch.ones(4096, device="cuda"), torch.zeros(4096, device="cuda")
    workspaces = [torch.zeros(8 << 20, device="cuda")]

    def body():
        x.add_(1)
        staged_double[(4,)](x, workspaces[0], out, 1024)
        out.mul_(3)

    body()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        body()
    graph.replay()
    workspaces.append(torch.empty(16 << 20, device="cuda"))
    if variant != "fixed":
        del workspaces[0]
    weights = torch.ones(8 << 20, device="cuda")
    graph.replay()
    print("largest weight", weights.max().item())


globals()[sys.argv[1]](*sys.argv[2:])
