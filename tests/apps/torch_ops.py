"""Common PyTorch operations and a Triton kernel. Prints a checksum of their results."""

import hashlib

import torch
import triton
import triton.language as tl
from torch.nn import functional


@triton.jit
def add_scaled(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + 2 * tl.load(y + i, i < n), i < n)


def results():
    a, b = torch.randn(2, 512, 512, device="cuda")
    yield a @ b
    yield a.bfloat16() @ b.bfloat16()
    yield functional.linear(a.half(), b.half(), b[0].half())
    yield torch.bmm(a.view(16, 128, 128), b.view(16, 128, 128))
    q = a.view(2, 8, 256, 64).bfloat16()
    yield functional.scaled_dot_product_attention(q, q, q, is_causal=True)
    yield functional.scaled_dot_product_attention(q.float(), q.float(), q.float())
    image, weight = a.view(4, 16, 64, 64), b[:9].reshape(32, 16, 3, 3)
    yield functional.conv2d(image, weight, padding=1)
    yield functional.conv2d(image.half(), weight.half(), stride=2)
    yield functional.max_pool2d(image, 2)
    yield from a.flatten().sort()
    yield from a.sort(dim=1)
    yield from a.topk(8)
    yield from a.flatten().topk(100)
    yield torch.fft.fft(a).abs()
    yield torch.fft.irfft2(torch.fft.rfft2(a[:100, :300]))
    yield torch.linalg.inv(a.view(-1, 16, 16)[:64] + 8 * torch.eye(16, device="cuda"))
    tensors = [a[i].clone() for i in range(8)]
    torch._foreach_add_(tensors, list(b[:8]))
    torch._foreach_mul_(tensors, 0.5)
    yield torch.stack(torch._foreach_norm(tensors))
    yield a.softmax(-1)
    yield functional.gelu(functional.layer_norm(a, (512,)))
    yield a.cumsum(1).sum(0)
    yield a[a > 2]
    out = torch.empty_like(a)
    add_scaled[(256,)](a, b, out, a.numel(), BLOCK=1024)
    yield out


torch.manual_seed(0)
checksum = hashlib.sha256()
for result in results():
    checksum.update(result.double().cpu().numpy().tobytes())
print(checksum.hexdigest())
