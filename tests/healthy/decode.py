"""Decodes with a KV cache, a mask of -inf and top-k sampling, which bans tokens with -inf too.

decode.py [graphs] [deterministic]"""

import math
import sys

import torch
from model import HEADS, LENGTH, VOCABULARY, WIDTH, Model, causal_mask, start

BATCH, LAYERS, PROMPT, STEPS = 4, 2, 8, 8
start("deterministic" in sys.argv)
torch.set_grad_enabled(False)
model = Model(LAYERS).to("cuda", torch.bfloat16).eval()
caches = torch.zeros(
    LAYERS, 2, BATCH, HEADS, LENGTH, WIDTH // HEADS, device="cuda", dtype=torch.bfloat16
)
mask = causal_mask()


def choose(tokens, positions):
    logits = model(tokens, mask[positions], positions, caches)[:, -1].float()
    logits = logits.masked_fill(logits < logits.topk(20).values[:, -1:], -math.inf)
    return torch.multinomial(logits.softmax(-1), 1)


def step():
    token.copy_(choose(token, position))
    position.add_(1)


token = choose(torch.randint(VOCABULARY, (BATCH, PROMPT)).cuda(), torch.arange(PROMPT).cuda())
position = torch.tensor([PROMPT]).cuda()
step()
advance = step
if "graphs" in sys.argv:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    advance = graph.replay
for _ in range(STEPS):
    advance()
    print(token.flatten().tolist())
