"""Programs that know nothing of ktrace, whose launches should get their places and tensors:
context_cases.py CASE [ARGUMENT...]."""

import json
import sys
import threading
import time


def gpt2(mode, layers="2"):
    """Trains transformers' GPT-2 for five steps, in mode `eager`, `compiled` or `graph`."""
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(n_layer=int(layers), use_cache=False)).cuda()
    forward = torch.compile(model) if mode == "compiled" else model
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, capturable=True)
    tokens = torch.randint(50257, (4, 128)).cuda()
    mask = torch.ones(4, 1, 128, 128, dtype=torch.bool, device="cuda").tril()

    def step():
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            logits = forward(tokens, attention_mask=mask).logits  # the model's call
        loss = torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), tokens.flatten())
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        for _ in range(2 if mode == "graph" else 5):
            loss = step()
    torch.cuda.synchronize()
    if mode == "graph":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            loss = step()
        for _ in range(3):
            graph.replay()
    counters = torch._dynamo.utils.counters
    print(f"{loss.item():.1f}", dict(counters["stats"]), sum(counters["graph_break"].values()))


def generate(mode):
    """Generates 24 tokens with a small Llama, in mode `eager` or `reduce-overhead`."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=8000,
        hidden_size=1024,
        intermediate_size=2048,
        num_hidden_layers=3,
        num_attention_heads=8,
    )
    model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
    torch.backends.cuda.enable_cudnn_sdp(False)  # which builds a kernel for every length
    prompt = torch.randint(8000, (2, 8)).cuda()
    # With a static cache, transformers compiles the steps after the first, in that mode.
    cache = "static" if mode == "reduce-overhead" else None
    options = {"max_new_tokens": 24, "min_new_tokens": 24, "do_sample": False, "pad_token_id": 0}
    print(model.generate(prompt, cache_implementation=cache, **options)[0, -5:].tolist())


def stacks():
    """Prints Python's own stack for each of a thousand launches, from many depths and modules."""
    import torch

    class Layer(torch.nn.Module):
        def __init__(self, depth):
            super().__init__()
            self.inner = Layer(depth - 1) if depth else None

        def forward(self, x, depth):
            if depth:
                return self.inner(x, depth - 1)
            return note_stack() or x.add_(1)

    def note_stack():
        frame, stack = sys._getframe(1), []
        while frame:
            stack.append([frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name])
            frame = frame.f_back
        noted.append(stack[::-1])

    noted, model, x = [], Layer(20), torch.empty(4, device="cuda")
    for number in range(1000):
        model(x, number % 21)
    print(json.dumps(noted))


def large_process():
    """Adds two transposed MiB in a process that holds 10 GiB in the same segment."""
    import torch

    torch.empty(11 << 30, dtype=torch.uint8, device="cuda")  # whose segment the others share
    ballast = [torch.randn(1 << 28, device="cuda") for _ in range(10)]
    x = torch.randn(520, 520, device="cuda")
    for large in ballast:
        large[::2].add_(large[1::2])
    y = x.T + x  # the small operation
    print(y.sum().item())


def threads(seconds):
    """Eight threads train models of their own."""
    import torch

    def train():
        layers = torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 1)
        model, x = torch.nn.Sequential(*layers).cuda(), torch.ones(8, 64, device="cuda")
        while time.monotonic() < end:
            model(x).sum().backward()
        finished.append(x.sum().item())

    torch.ones(1, device="cuda")
    end, finished = time.monotonic() + float(seconds), []
    workers = [threading.Thread(target=train) for _ in range(8)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(len(finished))


def cupy_and_numba():
    import cupy
    import numpy

    numpy.row_stack = numpy.vstack  # numba-cuda still expects it
    from numba import cuda

    @cuda.jit
    def increment(x):
        x[cuda.grid(1)] += 1

    cupy.empty(1 << 28, cupy.float32)  # whose memory the pool cuts the next arrays from
    x = cupy.ones(1 << 16, cupy.float32)
    y = cupy.sqrt(x)  # CuPy's line
    increment[256, 256](y)  # numba's line
    print(float(y.sum()))


globals()[sys.argv[1]](*sys.argv[2:])
