"""Trains a convolution, a batch norm and an LSTM with the CTC loss, whose tables hold -inf.

The loss has no deterministic backward pass on the GPU."""

import torch
from model import start
from torch import nn
from torch.nn import functional

BATCH, FRAMES, LETTERS = 4, 40, 12
start(deterministic=False)
front = nn.Sequential(nn.Conv1d(16, 32, 3, padding=1), nn.BatchNorm1d(32), nn.ReLU())
parts = nn.ModuleList([front, nn.LSTM(32, 32), nn.Linear(32, LETTERS)]).cuda()
optimiser = torch.optim.SGD(parts.parameters(), 0.01)

for step in range(3):
    features = front(torch.randn(BATCH, 16, FRAMES).cuda()).permute(2, 0, 1)
    scores = parts[2](parts[1](features)[0]).log_softmax(-1)
    words = torch.randint(1, LETTERS, (BATCH, 9)).cuda()
    loss = functional.ctc_loss(scores, words, [FRAMES, 35, 30, 25], [9, 7, 5, 3])
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    print(f"step {step}: loss {loss.item():.2f}")
