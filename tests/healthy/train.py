"""Trains a small transformer with a mask of -inf, ignored labels, dropout and clipping.

train.py fp32|bf16|fp16 [compiled] [deterministic]

With fp16, the loss scale starts so high that the first steps overflow and are skipped."""

import math
import sys

import torch
from model import LENGTH, VOCABULARY, Model, causal_mask, start
from torch.nn import functional

BATCH, STEPS = 8, 5
precision, *options = sys.argv[1:]
start("deterministic" in options)
model = Model(layers=1 if "compiled" in options else 2).cuda()
forward = torch.compile(model) if "compiled" in options else model
optimiser = torch.optim.AdamW(model.parameters(), 1e-3)
scaler = torch.amp.GradScaler(
    init_scale=2.0**31, backoff_factor=2.0**-8, enabled=precision == "fp16"
)
narrow = torch.float16 if precision == "fp16" else torch.bfloat16
positions = torch.arange(LENGTH, device="cuda")

for step in range(STEPS):
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1)).cuda()
    padding = positions >= torch.randint(LENGTH // 2, LENGTH, (BATCH, 1)).cuda()
    labels = tokens[:, 1:].masked_fill(padding, -100)
    mask = causal_mask().masked_fill(padding[:, None, None, :], -math.inf)
    with torch.autocast("cuda", narrow, enabled=precision != "fp32"):
        logits = forward(tokens[:, :-1], mask, positions)
        loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
    optimiser.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimiser)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimiser)
    scaler.update()
    digits = 7 if "deterministic" in options else 2
    print(f"step {step}: loss {loss.item():.{digits}f}, scale {scaler.get_scale():g}")
