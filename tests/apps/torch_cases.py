"""Small PyTorch programs: torch_cases.py CASE [ARGUMENT...]. Each prints its results."""

import itertools
import os
import signal
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional


def graph():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Dropout(), nn.Linear(512, 64)).cuda()
    x = torch.randn(32, 256, device="cuda")
    recorded = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(x)
        with torch.cuda.graph(recorded):
            y = model(torch.sin(x)).cumsum(1)
    for _ in range(4):
        x.add_(1)
        recorded.replay()
        print(y.double().sum().item())


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width)
        )
        self.drop = nn.Dropout(0.1)

    def forward(self, x):
        q, k, v = self.qkv(self.norms[0](x)).view(*x.shape[:2], 3, -1, 64).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, dropout_p=0.1, is_causal=True)
        x = x + self.drop(self.out(attended.transpose(1, 2).flatten(2)))
        return x + self.drop(self.mlp(self.norms[1](x)))


def pin_threads():
    """Pins this thread and autograd's to one fixed core, as cores differ more than tools do."""
    core = {max(os.sched_getaffinity(0))}
    doubled = torch.ones((), device="cuda", requires_grad=True) * 2
    doubled.register_hook(lambda _: os.sched_setaffinity(0, core))
    doubled.backward()
    os.sched_setaffinity(0, core)


def in_turns(steps):
    """Yields that many step numbers for each line on stdin, timed as in testing/workload."""
    numbers = itertools.count(1)
    yield from itertools.islice(numbers, 2)
    pin_threads()
    torch.cuda.synchronize()
    print("ready 0", flush=True)
    while sys.stdin.readline() == "\n":
        start = time.time()
        yield from itertools.islice(numbers, steps)
        torch.cuda.synchronize()
        print("times", start, time.time(), flush=True)


def gpt2(steps="1", trap="", before_step=None):
    """Training steps of GPT-2 small: 124 million random weights, bf16, 4 x 256 tokens.

    GPT2_SHAPE=LAYERS,WIDTH,BATCH,LENGTH gives another size. With `trap`, it stops for a debugger
    before the last step.
    """
    shape = os.environ.get("GPT2_SHAPE", "12,768,4,256")
    layers, width, batch, length = map(int, shape.split(","))
    torch.manual_seed(0)
    with torch.device("cuda"):
        words, places = nn.Embedding(50257, width), nn.Embedding(1024, width)
        body = nn.Sequential(*(Block(width) for _ in range(layers)), nn.LayerNorm(width))
        tokens = torch.randint(50257, (batch, length + 1))
        parameters = [p for part in (words, places, body) for p in part.parameters()]
        optimiser = torch.optim.AdamW(parameters)
        numbers = in_turns(int(steps)) if os.environ.get("TAKE_TURNS") else range(1, int(steps) + 1)
        for step in numbers:
            if trap and step == int(steps):
                signal.raise_signal(signal.SIGTRAP)
            if before_step:
                before_step(step, body, tokens)
            whole_step = torch.cuda.nvtx.range_start(f"step {step}")
            optimiser.zero_grad()
            with torch.cuda.nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
                logits = body(words(tokens[:, :-1]) + places(torch.arange(length))) @ words.weight.T
                loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 1)
            optimiser.step()
            torch.cuda.nvtx.range_end(whole_step)
            if os.environ.get("TIME_STEPS"):
                torch.cuda.synchronize()
                print("step ended", time.monotonic(), flush=True)
    print(loss.item())


def repeatable_gpt2(steps, before_step=None):
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    gpt2(steps, before_step=before_step)


def damped_gpt2(steps, divisor):
    """Runs damp.cu after each block. A divisor of 0 makes a NaN in the last step."""
    import cupy
    import numpy as np

    damp = cupy.RawKernel(Path(__file__).with_name("damp.cu").read_text(), "_Z4dampPfif")
    hooks = []

    def before_step(step, body, _tokens):
        def hook(block, _inputs, x):
            layer, now = list(body).index(block), divisor if step == int(steps) else 1
            arguments = np.uint64(x.data_ptr()), np.int32(layer), np.float32(now)
            damp((x.numel() // 256,), (256,), arguments)

        for earlier in hooks:
            earlier.remove()
        hooks[:] = [block.register_forward_hook(hook) for block in body[:-1]]

    repeatable_gpt2(steps, before_step)


def gpt2_with_bad_token(steps):
    def before_step(step, _body, tokens):
        if step == int(steps):
            tokens[2, 17] = 60000

    gpt2(steps, before_step=before_step)


def bad_index():
    table = torch.randn(100, 64, device="cuda")
    for step in range(20):
        rows = torch.arange(8, device="cuda") + 5 * step  # past the end in the last step
        total = table[rows].relu().sum()
    print(total.item())


def nan_in_model():
    """The logarithm of one negative element, in the third of five steps."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512)).cuda().bfloat16()
    for step in range(5):
        y = model(torch.randn(64, 256, device="cuda", dtype=torch.bfloat16)).abs() + 1
        y[3, 6] = -1 if step == 2 else 1
        y.log().mean().backward()
    print("done")


def nan_in_triton():
    from triton_kernels import roots

    x = torch.arange(4096.0, device="cuda")
    for step in range(5):
        x[1234] = -1 if step == 3 else 1
        roots[(4,)](x, torch.empty_like(x), 1024)
    print("done")


def deterministic():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = nn.Sequential(
            nn.Linear(256, 1024), nn.GELU(), nn.Dropout(), nn.LayerNorm(1024), nn.Linear(1024, 10)
        )
        optimiser = torch.optim.AdamW(model.parameters())
        for _ in range(20):
            optimiser.zero_grad()
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(torch.randn(512, 256)).square().mean()
            loss.backward()
            optimiser.step()
    print(loss.item())


def ranks():
    torch.distributed.init_process_group("gloo")
    x = torch.full((1000,), float(os.environ["RANK"]), device="cuda")
    with torch.cuda.nvtx.range("step"):
        x = torch.cos(x)
    total = torch.sin(x).cpu()
    torch.distributed.all_reduce(total)
    if torch.distributed.get_rank() == 0:
        print(total[0].item())
    torch.distributed.destroy_process_group()


def libraries():
    """A kernel from NVRTC, beside the application's own HDF5."""
    import h5py
    from torch.cuda.jiterator import _create_jit_fn

    cube = _create_jit_fn("template <typename T> T cube(T x) { return x * x * x; }")
    with h5py.File(f"own-{os.getpid()}.h5", "w") as file:
        file["before"] = [1]
        file["cubes"] = cube(torch.arange(5.0, device="cuda")).cpu().numpy()
        print(file["cubes"][:], list(file))


def profiler_after():
    x = torch.ones(1000, device="cuda")
    with torch.profiler.profile():
        x = torch.sin(x)
    print(torch.cos(x)[0].item())


def profiler_before():
    with torch.profiler.profile():
        x = torch.sin(torch.ones(1000, device="cuda"))
    print(torch.cos(x)[0].item())


def profiled(path, case, *arguments):
    """Another case under torch.profiler, whose trace goes to `path`."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        globals()[case](*arguments)
        torch.cuda.synchronize()
    profile.export_chrome_trace(path)


def profiled_with_stacks(case, *arguments):
    """The same with operators and Python stacks. Nothing is saved, because that takes minutes."""
    with torch.profiler.profile(with_stack=True):
        globals()[case](*arguments)
        sys.stdout.flush()
        os._exit(0)


globals()[sys.argv[1]](*sys.argv[2:])
