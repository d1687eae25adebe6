"""Tensors in PyTorch's pool, for Triton, an operator and a bare launch. harness.py reads the comments."""

import fake_cuda
import torch
import triton


@triton.jit
def copy(x, y):
    """extern "C" __global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }"""


SOURCE = 'extern "C" __global__ void bare(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }'
bare = fake_cuda.Kernel(fake_cuda.compiled(SOURCE, ("-lineinfo",)), "bare")
short, whole, rows = torch.Tensor(100), torch.Tensor(128), torch.Tensor(4, 25)

copy(100, short, short)
for _ in range(3):
    # finding 3: write bytes 508 to 511 of argument y \(float32, shape \(100,\)\), which has 400 B \(100 float32\). The launch needs at least 128 float32
    copy(128, whole, short)
# finding: argument y
copy(128, whole, short)
# finding: read .* argument x \(float32, shape \(100,\)\)
copy(101, short, whole)
# finding: write .* argument y \(float32, shape \(25,\)\), which has 100 B
copy(26, rows, rows[0])
# remark: read .* argument x \(float32, shape \(25,\)\), outside that view
copy(26, rows[1], whole)
# finding: read .* which has 100 B \(25 float32\), in storage that ends after 200 B. The launch needs at least 51 float32
copy(51, rows[2], whole)

operator = torch._ops.OpOverload(
    "own::copy", lambda n, x, y: bare.launch(n, [x.data_ptr(), y.data_ptr()])
)
operator(100, rows[0], rows)
# finding: write .* argument 2 \(float32, shape \(25,\)\)
operator(26, whole, rows[1])

bare.launch(100, [short.data_ptr(), whole.data_ptr()])
for _ in range(2):
    # finding 2: write .* argument 2, which has 400 B
    bare.launch(128, [whole.data_ptr(), short.data_ptr()])
    # finding 2: write .* argument 2, which has 400 B
    bare.launch(128, [whole.data_ptr(), short.data_ptr()])
# The same address, with another length.
for _ in range(5):
    torch.Tensor(1)
for length in (128, 64):
    again = torch.Tensor(length)
    # finding 1: which has 256 B
    bare.launch(128, [again.data_ptr(), again.data_ptr()])
    for _ in range(7):
        torch.Tensor(1)
torch.autograd.profiler.profile()._prepare_trace()
print("done")
