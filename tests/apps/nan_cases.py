"""Programs with one planted NaN or overflow among deliberate values: nan_cases.py CASE."""

import sys


def in_gemm():
    """A bf16 GEMM multiplies an infinity by zero, and a typed kernel passes the NaNs on."""
    import torch

    x = torch.ones(256, 256, device="cuda", dtype=torch.bfloat16)
    x[3, 4] = torch.inf
    print(torch.nn.functional.layer_norm(x @ torch.zeros_like(x), (256,)).isnan().sum().item())


def in_empty():
    """This one is healthy: deterministic mode fills new tensors with NaNs."""
    import torch

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    print(torch.randn(1000, device="cuda").sum().item())


def in_softmax(ballast_gibibytes="0"):
    """In the seventh step of training, one row is masked out entirely."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    torch.set_default_device("cuda")
    _ballast = [torch.zeros(1 << 28) for _ in range(int(ballast_gibibytes))]
    embed, mix, head = nn.Embedding(50, 64), nn.Linear(64, 64), nn.Linear(64, 50)
    optimiser = torch.optim.AdamW([*embed.parameters(), *mix.parameters(), *head.parameters()])
    for step in range(8):
        tokens = torch.randint(50, (512, 32))
        labels = tokens.masked_fill(tokens < 10, -100)
        hidden = torch.zeros(512, 32, 32, dtype=torch.bool)
        hidden[:, :, 24:] = True
        hidden[1, 3] |= step == 6
        with torch.autocast("cuda", torch.bfloat16):
            h = nn.functional.dropout(mix(embed(tokens)), 0.1)
            p = (h @ h.mT).masked_fill(hidden, -torch.inf).softmax(-1)
            loss = nn.functional.cross_entropy(head(p @ h).flatten(0, 1), labels.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    print(loss.item())


def overflow():
    """In the third step, an f16 GEMM after a masked attention overflows."""
    import torch

    torch.manual_seed(0)
    x, weights = (torch.randn(256, 256, device="cuda").half() for _ in range(2))
    for step in range(3):
        mask = torch.full((256, 256), -torch.inf, device="cuda").triu(1).half()
        y = (x @ x.T / 16 + mask).softmax(-1) @ x
        print((y @ (weights * (10000 if step == 2 else 1))).isinf().any().item())


def in_jax():
    """The third logarithm is that of a negative number."""
    import jax

    step = jax.jit(lambda x: jax.numpy.log(x) - 0.1)
    x = jax.numpy.full((1024,), 2.0)
    for _ in range(5):
        x = step(x)
    print(float(x[0]))


globals()[sys.argv[1]](*sys.argv[2:])
