"""The planted bugs in PyTorch, and a healthy program: torch_bugs.py NAME [fixed].

bugs.py reads the comments "side 1" and "side 2"."""

import gc
import sys

import torch

FIXED = sys.argv[2:] == ["fixed"]
N = 4096


def print_sum(*tensors):
    """Adds on the CPU, so that the GPU runs nothing but the program's own operations."""
    torch.cuda.synchronize()
    print(*(tensor.cpu().double().sum().item() for tensor in tensors))


def pause():
    """Delays the current stream by about 2 ms, enough for most races to give a wrong result."""
    torch.cuda._sleep(4_000_000)


def captured(body):
    body()
    gc.collect()  # garbage from compiling a kernel could keep its arguments alive
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        body()
    torch.cuda.synchronize()  # PyTorch has filled its random seed on the capturing stream
    return graph


def missing_wait():
    """The main stream uses a batch that a side stream is still preparing."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for step in range(1, 4):
        batch = torch.zeros(N, device="cuda")
        side.wait_stream(main)
        with torch.cuda.stream(side):
            pause()
            batch.add_(step)  # side 1
        if FIXED:
            main.wait_stream(side)
        doubled = batch * 2  # side 2
        print_sum(doubled)


def missing_record():
    """The allocator reuses a batch's block while a side stream still reads it."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    for step in range(1, 4):
        batch = torch.full((N,), float(step), device="cuda")
        address = batch.data_ptr()
        side.wait_stream(main)
        with torch.cuda.stream(side):
            pause()
            doubled = batch * 2  # side 1
        if FIXED:
            batch.record_stream(side)
        del batch
        other = torch.full((N,), -1.0, device="cuda")  # side 2
        assert FIXED or other.data_ptr() == address
        print_sum(doubled)
        del other


def offload():
    """A tensor's storage is released while a side stream still copies it to the host."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    host = torch.zeros(N, pin_memory=True)
    activations = torch.full((N,), 3.0, device="cuda")
    address = activations.data_ptr()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        pause()
        host.copy_(activations, non_blocking=True)  # side 1
    if FIXED:
        activations.record_stream(side)
    activations.untyped_storage().resize_(0)
    other = torch.full((N,), -1.0, device="cuda")  # side 2
    assert FIXED or other.data_ptr() == address
    print_sum(host, other)


def prefetch():
    """A loader uploads the next batch into the block of one that is still being read."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    batches = [torch.full((N,), value).pin_memory() for value in (1.0, 2.0, 4.0)]
    total = torch.zeros(N, device="cuda")
    for host in batches:
        if FIXED:
            side.wait_stream(main)
        with torch.cuda.stream(side):
            batch = host.to("cuda", non_blocking=True)  # side 2
        main.wait_stream(side)
        pause()
        total.add_(batch)  # side 1
        del batch
    print_sum(total)


def graph_input():
    """A graph is replayed without a wait for the stream that copies its input."""
    main, side = torch.cuda.current_stream(), torch.cuda.Stream()
    x, fresh, out = (torch.full((N,), value, device="cuda") for value in (1.0, 5.0, 0.0))
    graph = captured(lambda: torch.mul(x, 2, out=out))
    with torch.cuda.stream(side):
        pause()
        x.copy_(fresh)  # side 1
    if FIXED:
        main.wait_stream(side)
    graph.replay()
    print_sum(out)


def rebound_input():
    """A graph's input is replaced instead of overwritten, so the graph reads a free block."""
    x, out = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda")
    graph = captured(lambda: torch.mul(x, 2, out=out))
    if FIXED:
        x.fill_(5)
    else:
        x = torch.full((N,), 5.0, device="cuda")  # side 1
    graph.replay()
    print_sum(out)


def dropped_input():
    """Nothing keeps a graph's constant alive, and its block goes to another tensor."""
    x, out = torch.ones(N, device="cuda"), torch.zeros(N, device="cuda")
    scale = torch.full((N,), 2.0, device="cuda")
    address = scale.data_ptr()
    graph = captured(lambda: torch.mul(x, scale, out=out))
    if not FIXED:
        scale = None  # side 1
    other = torch.full((N,), 9.0, device="cuda")
    assert FIXED or other.data_ptr() == address
    graph.replay()
    print_sum(out, other)


def empty_accumulator():
    """A sum starts from torch.empty."""
    total = (torch.zeros if FIXED else torch.empty)(N, device="cuda")  # side 1
    x = torch.ones(N, device="cuda")
    for _ in range(3):
        total.add_(x)  # side 2
    print_sum(total)


def masked_cache():
    """The unwritten rows of a cache get a weight of zero, which does not cancel a NaN."""
    cache = (torch.zeros if FIXED else torch.empty)(64, 32, device="cuda")  # side 1
    weights = torch.zeros(64, 1, device="cuda")
    cache[:40].fill_(2)
    weights[:40].fill_(0.5)
    weighted = weights * cache  # side 2
    print_sum(weighted.sum(0))


def slices():
    """Healthy: two streams write the halves of one tensor, and alternate bytes of another."""
    halves, mixed = (torch.zeros(N, dtype=torch.uint8, device="cuda") for _ in range(2))
    torch.cuda.synchronize()
    for i, half in enumerate([halves[:2001], halves[2001:]]):
        with torch.cuda.stream(torch.cuda.Stream()):
            half.add_(i + 1)
            mixed[i::2].add_(i + 1)
    print_sum(halves, mixed)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
