// A PyTorch operator that launches through preflight. run.py builds and calls it.
#include <ATen/Dispatch.h>
#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

#include <preflight/preflight.cuh>

namespace pf = preflight;

namespace {

template <class T>
__global__ void scale_kernel(T* values, int count, T factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < static_cast<unsigned>(count)) values[i] = values[i] * factor;
}

template <class T>
void launch_scale(const at::Tensor& values, double factor) {
  // This launches on PyTorch's current stream. A refusal throws pf::error, a RuntimeError in Python.
  pf::kernel<scale_kernel<T>>{}.configure(pf::cover(values.numel()), pf::auto_block())(
      values.data_ptr<T>(), pf::narrow(values.numel()), pf::narrow(factor));
}

void scale(const at::Tensor& values, double factor) {
  TORCH_CHECK(values.is_cuda() && values.is_contiguous(), "scale takes a contiguous CUDA tensor");
  const c10::cuda::CUDAGuard on_its_device(values.device());
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, values.scalar_type(), "scale",
                                  [&] { launch_scale<scalar_t>(values, factor); });
}

}  // namespace

TORCH_LIBRARY(preflight_example, library) {
  library.def("scale(Tensor(a!) values, float factor) -> ()", scale);
}
