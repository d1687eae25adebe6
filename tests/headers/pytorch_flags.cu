// Compiles, with no warning, under the flags that PyTorch gives every extension.
#include <preflight/matvec.cuh>
#include <preflight/nvrtc.hpp>
#include <preflight/preflight.cuh>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace pf = preflight;

__global__ void take_numbers(__half /*a*/, __nv_bfloat16 /*b*/, float /*c*/, int /*d*/, std::size_t /*e*/,
                             pf::shared_span<float> /*staged*/) {}

void run(double real, __half small, long whole, int count) {
  pf::kernel<take_numbers, pf::max_threads<256>>{}.configure(
      pf::options(pf::cover(whole), pf::auto_block()), pf::shared<float>(count), pf::min_occupancy(0.1))(
      pf::narrow(real), pf::narrow(small), pf::narrow(small), pf::narrow(whole), count);
}

void multiply(const pf::matvec<__half>& product, const __half* a, const __half* x, __half* y) {
  product(1, a, x, 0, y);
}
