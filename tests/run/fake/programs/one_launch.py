"""A Triton kernel that reads past a tensor. With an argument, no framework launches it."""

import sys

import fake_cuda
import torch
import triton


def copy(x):
    """extern "C" __global__ void copy(float* x) { x[threadIdx.x] += 1; }"""


x = torch.Tensor(100)
if sys.argv[1:]:
    if sys.argv[1] == "freed":
        x.free()
    fake_cuda.Kernel(fake_cuda.compiled(copy.__doc__, ("-lineinfo",)), "copy").launch(
        128, [x.data_ptr()]
    )
else:
    triton.jit(copy)(128, x)
print("done")
