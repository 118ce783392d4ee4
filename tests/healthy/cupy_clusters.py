"""Clusters points with CuPy, starting from distances of +inf and labels of -1. It is always
deterministic."""

import cupy
import numpy as np

points = cupy.asarray(np.random.default_rng(0).standard_normal((4096, 16), np.float32))
centres = points[:4].copy()
for step in range(3):
    best = cupy.full(len(points), cupy.inf, cupy.float32)
    labels = cupy.full(len(points), -1, cupy.int32)
    for i, centre in enumerate(centres):
        distances = ((points - centre) ** 2).sum(axis=1)
        labels = cupy.where(distances < best, i, labels)
        best = cupy.minimum(best, distances)
    members = (labels == cupy.arange(len(centres))[:, None]).astype(cupy.float32)
    centres = members @ points / members.sum(axis=1, keepdims=True)
    print(f"step {step}: {float(best.mean()):.6f}")
print(f"spectrum: {float(cupy.abs(cupy.fft.rfft(best)).max()):.3f}")
