"""The small transformer that the PyTorch programs of the healthy set train and decode with."""

import math
import os

import torch
from torch import nn
from torch.nn import functional

VOCABULARY, WIDTH, HEADS, LENGTH = 1000, 128, 4, 48


def start(deterministic):
    """Seeds PyTorch. Its deterministic mode also fills every new tensor with NaNs."""
    if deterministic:
        os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
        torch.use_deterministic_algorithms(True)
    torch.set_num_threads(1)
    torch.manual_seed(0)


def causal_mask():
    return torch.full((LENGTH, LENGTH), -math.inf, device="cuda").triu(1)


class Block(nn.Module):
    def __init__(self, fused):
        super().__init__()
        self.fused = fused
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.qkv, self.projection = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def attend(self, q, k, v, mask):
        if self.fused:
            return functional.scaled_dot_product_attention(q, k, v, attn_mask=mask.to(q.dtype))
        scores = q @ k.mT / math.sqrt(WIDTH // HEADS) + mask.to(q.dtype)
        return scores.softmax(-1).to(v.dtype) @ v

    def forward(self, x, mask, positions, cache):
        q, k, v = self.qkv(self.first_norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            k = cache[0].index_copy_(2, positions, k)
            v = cache[1].index_copy_(2, positions, v)
        y = self.attend(q, k, v, mask).transpose(1, 2).flatten(2)
        x = x + functional.dropout(self.projection(y), 0.1, self.training)
        return x + self.down(functional.gelu(self.up(self.second_norm(x))))


class Model(nn.Module):
    """Odd layers use PyTorch's fused attention, and even layers spell it out."""

    def __init__(self, layers):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.ModuleList(Block(fused=i % 2 == 1) for i in range(layers))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY)

    def forward(self, tokens, mask, positions, caches=None):
        x = self.tokens(tokens) + self.positions(positions)
        for i, block in enumerate(self.blocks):
            x = block(x, mask, positions, None if caches is None else caches[i])
        return self.head(self.norm(x))
