"""Triton's mistakes and their right twins. harness.py reads the comments."""

import torch
import triton
import triton.language as tl


@triton.jit
def fill(y, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + at, 1.0)  # line: store


@triton.jit
def add_one(x, y, count, block: tl.constexpr, masks_load: tl.constexpr = True):
    at = tl.program_id(0) * block + tl.arange(0, block)
    if masks_load:
        value = tl.load(x + at, mask=at < count)
    else:
        value = tl.load(x + at)  # line: load
    tl.store(y + at, value + 1, mask=at < count)


@triton.jit
def pad(image, padded, side, masks: tl.constexpr):
    row, column = tl.program_id(0) - 1, tl.arange(0, 128) - 1
    inside = (row >= 0) & (row < side) & (column >= 0) & (column < side)
    if masks:
        pixel = tl.load(image + row * side + column, mask=inside, other=0.0)
    else:
        pixel = tl.where(inside, tl.load(image + row * side + column), 0.0)
    at = (row + 1) * (side + 2) + column + 1
    tl.store(padded + at, pixel, mask=column <= side)


@triton.jit
def copy_lengths(lengths, out):
    tl.store(out + tl.program_id(0), tl.load(lengths + tl.program_id(0)))


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(*shape, dtype=dtype, device="cuda")


first, short, whole, rows = zeros(4096), zeros(1000), zeros(1024), zeros(4, 1000)
# finding: write bytes .* to 4095 of argument y \(float32, shape \(1000,\)\), which has 4000 B .* 1024 float32. See <store>
fill[(4,)](short, 256)
# finding: argument y
fill[(4,)](short, 256)
fill[(4,)](whole, 256)
# finding: write .* argument y \(float32, shape \(1000,\)\), which has 4000 B .*<store>
fill[(4,)](rows[1], 256)
fill[(15,)](rows, 256)

add_one[(4,)](short, short, 1000, 256)
add_one[(4,)](rows[1], rows[2], 1000, 256)
# remark: read .* argument x \(float32, shape \(1000,\)\), outside that view.*<load>
add_one[(4,)](rows[1], short, 1000, 256, False)
# finding: read .* argument x .*<load>
add_one[(4,)](rows[3], short, 1000, 256, False)
# finding: write .* argument y \(float32, shape \(1000,\)\)
add_one[(16,)](rows, rows[0], 4000, 256)

# finding: argument x .*through argument y .*The two arguments overlap
add_one[(4,)](whole, whole[1:], 1000, 256)
# finding: elements 768 to 999 of argument y are never written before they are copied
add_one[(3,)](whole, short, 1000, 256)
short.cpu()
result = zeros(1000)
# finding: elements 512 to 999 of argument y are never written before they are freed
add_one[(2,)](whole, result, 1000, 256)
(result + 1).sum(), result.sum()
del result
add_one[(3,)](whole, short, 1000, 256)
short[768:] = 1

image, padded = zeros(112, 112), zeros(114, 114)
# finding: read bytes -452 .* argument image \(float32, shape \(112, 112\)\), before its start. It has 50176 B
pad[(114,)](image, padded, 112, False)
pad[(114,)](image, padded, 112, True)

requests = zeros(256, dtype=torch.int32)
# finding: argument lengths \(int32, shape \(8,\)\).* needs at least 256 int32
copy_lengths[(256,)](zeros(8, dtype=torch.int32), requests)
kernel = copy_lengths[(256,)](requests.clone(), requests)
# finding: argument lengths .* is an array of int64, and the kernel was compiled for int32
kernel[(256, 1, 1)](requests.long(), requests)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    # finding: argument y \(float32, shape \(1000,\)\).*<store>
    fill[(4,)](torch.empty(1000, device="cuda"), 256)
    fill[(4,)](torch.empty(1024, device="cuda"), 256)
graph.replay()


def filled(x, y):
    right, wrong = torch.empty_like(y), torch.empty_like(x)
    fill[(4,)](right, 256)
    # finding: argument y \(float32, shape \(1000,\)\).*<store>
    fill[(4,)](wrong, 256)
    return right[:1000] + wrong * x


for mode in ("default", "reduce-overhead"):
    compiled = torch.compile(filled, mode=mode)
    for _ in range(3):
        total = float(compiled(short, whole).sum())
print(total)
