"""Trains a small GPT with a mask of -inf: nan_training.py fp32|bf16|half [BUG] [compile].

Each BUG strikes in step 6. `maskrow` masks a whole row of one block's attention, `log0` takes the
logarithm of a probability that has underflowed, and `overflow` blows up one block's weights."""

import math
import sys

import torch
from torch import nn
from torch.nn import functional

VOCABULARY, WIDTH, HEADS, LENGTH, BATCH, BLOCKS, BAD_STEP = 1000, 128, 4, 64, 8, 4, 6
options = sys.argv[1:]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.projection = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x, mask):
        normed = self.first_norm(x)  # the first norm
        q, k, v = self.qkv(normed).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        scores = q @ k.mT / math.sqrt(WIDTH // HEADS) + mask.to(q.dtype)
        y = scores.softmax(-1).to(v.dtype) @ v  # the softmax
        x = x + self.projection(y.transpose(1, 2).flatten(2))
        return x + self.down(functional.gelu(self.up(self.second_norm(x))))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(BLOCKS))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens, masks):
        x = self.tokens(tokens) + self.positions(torch.arange(LENGTH, device="cuda"))
        for block, mask in zip(self.blocks, masks):
            x = block(x, mask)
        return self.head(self.norm(x))


torch.manual_seed(0)
model = Model().to("cuda", torch.float16 if "half" in options else torch.float32)
forward = torch.compile(model) if "compile" in options else model
optimiser = torch.optim.SGD(model.parameters(), 1e-2)
for step in range(1, 9):
    bug = options if step == BAD_STEP else []
    tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1)).cuda()
    labels = tokens[:, 1:].clone()
    labels[:, -5:] = -100
    mask = torch.full((BATCH, 1, LENGTH, LENGTH), -math.inf, device="cuda").triu(1)
    masks = [mask.clone() for _ in range(BLOCKS)]
    if "maskrow" in bug:
        masks[2][5, 0, 17] = -math.inf
    if "overflow" in bug:
        for layer in (model.blocks[2].up, model.blocks[2].down):
            layer.weight.data.mul_(1500)
    with torch.autocast("cuda", torch.bfloat16, enabled="bf16" in options):
        logits = forward(tokens[:, :-1], masks).float()
    loss = functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
    p = (logits / (0.001 if "log0" in bug else 1)).softmax(-1)
    loss = loss + 0.01 * (p * p.log()).sum(-1).mean()  # the entropy
    optimiser.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    print(f"step {step}: loss {loss.item():.2f}")
