"""The mistakes of a PyTorch extension, and their right twins. harness.py reads the comments."""

import os
from pathlib import Path

import torch
from torch.utils import cpp_extension

SOURCE = """
#include <ATen/ATen.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/library.h>

__global__ void add_one(const float* in, float* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i] + 1;
}
void add_into(const at::Tensor& x, const at::Tensor& y) {
  add_one<<<(y.numel() + 255) / 256, 256>>>((float*)x.data_ptr(), (float*)y.data_ptr());
}
at::Tensor added(const at::Tensor& x, int64_t length) {
  at::Tensor y = at::empty({length}, x.options());
  add_into(x, y);
  return y;
}
TORCH_LIBRARY(unported, library) { library.def("add_into(Tensor x, Tensor(a!) y) -> ()", add_into); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("add_into", add_into);
  module.def("added", added);
}
"""
file = Path(os.environ["TORCH_EXTENSIONS_DIR"], "unported.cu")
if not file.exists():
    file.write_text(SOURCE)
unported = cpp_extension.load("unported", [str(file)])
short, whole, rows = (torch.ones(n, device="cuda") for n in (1000, 1024, (4, 1000)))

unported.add_into(whole, whole)
# finding: write .* argument out \(float32, shape \(1000,\)\), which has 4000 B .* See unported.cu:8
unported.add_into(whole, short)
# finding: write .* argument out \(float32, shape \(1000,\)\)
unported.add_into(whole, rows[1])
# finding: argument in .* array of float64, and the kernel takes float\*
unported.add_into(whole.double(), whole)
unported.added(whole, 1024)
# finding: write .* argument out, which has 4000 B \(1000 float\)
unported.added(whole, 1000)
torch.ops.unported.add_into(whole, whole)
# finding: write .* argument out \(float32, shape \(1000,\)\)
torch.ops.unported.add_into(whole, rows[2])


class Holder:
    added = unported.added


@torch.compile(backend="eager")
def compiled(x, y):
    # finding: argument out \(float32, shape \(1000,\)\)
    unported.add_into(x + 1, y)
    return y * 2


compiled(whole, rows[0])
if hasattr(torch.cuda, "_compile_kernel"):
    fill = torch.cuda._compile_kernel(
        "__global__ void fill(float* y) { y[threadIdx.x] = 1; }", "fill"
    )
    # finding: which has 4000 B
    fill((1, 1, 1), (1024, 1, 1), [short])
print(float(Holder().added(whole, 1024).sum()))
