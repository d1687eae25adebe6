"""Triton kernels for preflight-run to watch. The argument is how many of 100,001 floats they take."""

# Triton evaluates a kernel's annotations, and takes only its own.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def add(x, y, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + at, tl.load(x + at, mask=at < count) + 1, mask=at < count)


@triton.jit
def multiply(a, c, size: tl.constexpr):
    at = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    tile = tl.load(a + at)
    tl.store(c + at, tl.dot(tile, tile))


@triton.jit
def softmax(x, y, columns, block: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, block)
    is_inside = tl.arange(0, block) < columns
    powers = tl.exp(tl.load(x + at, mask=is_inside, other=-float("inf")))
    tl.store(y + at, powers / tl.sum(powers, axis=0), mask=is_inside)


ones = torch.ones(100001, device="cuda")
results = torch.empty_like(ones)
taken = int(sys.argv[1])
add[(triton.cdiv(taken, 1024),)](ones, results, taken, 1024)
multiply[(1,)](ones.half(), results, 64)
softmax[(100,)](ones, results, 1000, 1024)
compiled = torch.compile(lambda v: (v.sin() + 1).view(11, -1).softmax(1).sum(0))
print(float(results[-1]), float(compiled(ones).sum()))
