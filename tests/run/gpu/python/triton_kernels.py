"""Triton's usual kernels."""

import triton
import triton.language as tl


@triton.jit
def softmax(x, y, stride, columns, block: tl.constexpr):
    at = tl.program_id(0) * stride + tl.arange(0, block)
    inside = tl.arange(0, block) < columns
    row = tl.load(x + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + at, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def layer_norm(x, y, weight, columns, block: tl.constexpr):
    x += tl.program_id(0) * columns
    y += tl.program_id(0) * columns
    sums, squares = tl.zeros([block], tl.float32), tl.zeros([block], tl.float32)
    for start in range(0, columns, block):
        at = start + tl.arange(0, block)
        part = tl.load(x + at, mask=at < columns, other=0.0).to(tl.float32)
        sums, squares = sums + part, squares + part * part
    mean = tl.sum(sums, axis=0) / columns
    scale = tl.rsqrt(tl.sum(squares, axis=0) / columns - mean * mean + 1e-5)
    for start in range(0, columns, block):
        at = start + tl.arange(0, block)
        part = (tl.load(x + at, mask=at < columns) - mean) * scale
        tl.store(y + at, part * tl.load(weight + at, mask=at < columns), at < columns)


@triton.autotune(
    [triton.Config({"tile": t}, num_stages=s) for t, s in ((32, 2), (64, 4))], ["m"]
)
@triton.jit
def matmul(a, b, c, m, n, k, b_row, b_column, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    depth = tl.arange(0, 32)
    a += (rows % m)[:, None] * k + depth[None, :]
    b += depth[:, None] * b_row + (columns % n)[None, :] * b_column
    total = tl.zeros((tile, tile), tl.float32)
    for done in range(0, k, 32):
        left = tl.load(a, mask=depth[None, :] < k - done, other=0.0)
        right = tl.load(b, mask=depth[:, None] < k - done, other=0.0)
        total = tl.dot(left, right, total)
        a, b = a + 32, b + 32 * b_row
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * n + columns[None, :], total, mask=inside)


@triton.jit
def attention(q, k, v, out, length, width: tl.constexpr, tile: tl.constexpr):
    rows = tl.program_id(0) * tile + tl.arange(0, tile)
    lanes = tl.program_id(1) * length * width + tl.arange(0, width)[None, :]
    own = rows[:, None] * width + lanes
    query = tl.load(q + own, mask=rows[:, None] < length, other=0.0)
    peak, norm = tl.full([tile], -1e30, tl.float32), tl.zeros([tile], tl.float32)
    total = tl.zeros([tile, width], tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * tile, tile):
        keys = start + tl.arange(0, tile)
        at, inside = keys[:, None] * width + lanes, keys[:, None] < length
        scores = tl.dot(query, tl.trans(tl.load(k + at, mask=inside, other=0.0))) / 8
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        value = tl.load(v + at, mask=inside, other=0.0)
        total = tl.dot(weights.to(tl.float16), value, total * fade[:, None])
        peak, norm = higher, norm * fade + tl.sum(weights, 1)
    tl.store(out + own, total / norm[:, None], mask=rows[:, None] < length)
