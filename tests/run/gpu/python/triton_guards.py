"""Triton kernels whose addresses depend on data, or on tensor maps."""

import torch
import triton
from triton import language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def embed(table, rows, out, width: tl.constexpr):
    columns = tl.arange(0, width)
    row = tl.load(rows + tl.program_id(0))
    values = tl.load(table + row * width + columns)  # line: lookup
    tl.store(out + tl.program_id(0) * width + columns, values)


@triton.jit
def scatter(out, places, count: tl.constexpr):
    tl.atomic_add(out + tl.load(places + tl.arange(0, count)), 1)


@triton.jit
def mapped_matmul(a, b, c, depth, tile: tl.constexpr):
    row, column = tl.program_id(0) * tile, tl.program_id(1) * tile
    total = tl.zeros((tile, tile), tl.float32)
    for k in range(0, depth, tile):
        total = tl.dot(a.load([row, k]), b.load([k, column]), total)
    c.store([row, column], total.to(tl.float16))


def on_gpu(*values):
    return torch.tensor(values, device="cuda")


table, out = torch.rand(300, 128, device="cuda"), torch.empty(2, 128, device="cuda")
embed[(2,)](table, on_gpu(0, 299), out, 128)
assert torch.equal(out[1], table[299])
# finding: tried to read bytes 153[0-9]+ .* of argument table \(float32, shape \(300, 128\)\).*<lookup>
embed[(2,)](table, on_gpu(0, 300), out, 128)

counts = torch.zeros(100, dtype=torch.int32, device="cuda")
scatter[(1,)](counts[:50], on_gpu(3, 49), 2)
# finding: tried to update bytes 200 to 203 of argument out
scatter[(1,)](counts[:50], on_gpu(3, 50), 2)
assert counts[50] == 0

if torch.cuda.get_device_capability() >= (9, 0):
    a, b, c = torch.randn(3, 256, 256, dtype=torch.float16, device="cuda")
    maps = [TensorDescriptor.from_tensor(each, [64, 64]) for each in (a, b, c)]
    mapped_matmul[(4, 4)](*maps, 256, 64)
    torch.testing.assert_close(c, a @ b, atol=0.05, rtol=0.02)
    maps[0] = TensorDescriptor(a[:250].clone(), [256, 256], [256, 1], [64, 64])
    # finding: a tensor map of 256 x 256 elements of 2 B, which needs 131072 B. Its buffer has 128000 B
    mapped_matmul[(4, 4)](*maps, 256, 64)
torch.cuda.synchronize()
print("done")
