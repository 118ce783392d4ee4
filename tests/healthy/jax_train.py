"""Trains one masked attention layer with JAX, whose arrays all lie in one preallocated arena.

jax_train.py [deterministic]"""

import os
import sys

if "deterministic" in sys.argv:
    os.environ["XLA_FLAGS"] = "--xla_gpu_deterministic_ops=true --xla_gpu_autotune_level=0"

import jax
import numpy as np
from jax import numpy as jnp


def loss_of(weights, x):
    q, k, v = (x @ w for w in weights)
    scores = jnp.where(jnp.tri(len(x), dtype=bool), q @ k.T / 8, -jnp.inf)
    return jnp.mean((jax.nn.softmax(scores) @ v - x) ** 2)


@jax.jit
def step(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)], loss


assert jax.default_backend() == "gpu"
random = np.random.default_rng(0)
weights = [jnp.asarray(random.standard_normal((64, 64), np.float32) / 8) for _ in range(3)]
digits = 7 if "deterministic" in sys.argv else 2
for i in range(5):
    weights, loss = step(weights, random.standard_normal((128, 64), np.float32))
    print(f"step {i}: loss {float(loss):.{digits}f}")
