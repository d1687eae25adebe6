"""Triton's usual kernels at ragged sizes, and torch.compile's own. All are right."""

import torch
import triton
from torch.nn import functional
from triton_kernels import attention, layer_norm, matmul, softmax


def random(*shape):
    return torch.randn(*shape, dtype=torch.float16, device="cuda")


def check(found, wanted):
    torch.testing.assert_close(found, wanted, atol=0.05, rtol=0.02)


torch.manual_seed(1)
x, y = random(37, 1000).float(), random(37, 1000).float()
softmax[(37,)](x[:, :781], y[:, :781], 1000, 781, 1024)
check(y[:, :781], x[:, :781].softmax(1))

x, y, weight = random(37, 1001), random(37, 1001), random(1001)
layer_norm[(37,)](x, y, weight, 1001, 256)
check(y, functional.layer_norm(x, (1001,), weight))

for m, n, k in ((100, 77, 90), (256, 128, 512)):
    a, c = random(m, k), random(m, n)
    for b in (random(k, n), random(n, k).T):
        grid = lambda meta, m=m, n=n: (
            triton.cdiv(m, meta["tile"]),
            triton.cdiv(n, meta["tile"]),
        )
        matmul[grid](a, b, c, m, n, k, *b.stride())
        check(c, a @ b)

q, k, v = random(3, 2, 4, 200, 64)
out = torch.empty_like(q)
attention[(4, 8)](q, k, v, out, 200, 64, 64)
check(out, functional.scaled_dot_product_attention(q, k, v, is_causal=True))


def mixed(x, table):
    x = x.clone()
    x[1:, ::2] += 1
    looked_up = table[x.abs().long() % 7].sum(-1)
    return torch.cat([x.softmax(1), looked_up.cumsum(0)]).T.flip(0).mean(1)


for mode in ("default", "reduce-overhead"):
    compiled = torch.compile(mixed, mode=mode)
    for _ in range(3):
        x, table = random(33, 101).float(), random(7, 5).float()
        check(compiled(x, table).clone(), mixed(x, table))
print("right")
