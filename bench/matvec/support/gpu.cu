#include <cuda_bf16.h>

#include <cstdint>
#include <preflight/preflight.cuh>
#include <stdexcept>

#include "matvec/support/gpu.hpp"

namespace pf = preflight;

namespace bench {
namespace {

template <class T>
__global__ void write_random(T* data, std::size_t size, unsigned seed) {
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += gridDim.x * blockDim.x) {
    std::uint64_t bits = (i + 1 + (std::uint64_t{seed} << 40)) * 0x9e3779b97f4a7c15U;  // SplitMix64
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    data[i] = static_cast<T>(static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-52 - 1);
  }
}

}  // namespace

void check(cudaError_t result, const char* what) {
  if (result != cudaSuccess) throw std::runtime_error(std::string(what) + ": " + cudaGetErrorString(result));
}

std::optional<std::string> why_no_gpu() {
  int devices = 0;
  const cudaError_t result = cudaGetDeviceCount(&devices);
  if (result == cudaSuccess && devices > 0) return std::nullopt;
  return cudaGetErrorString(result == cudaSuccess ? cudaErrorNoDevice : result);
}

std::string gpu_name() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties");
  return properties.name;
}

bool can_overlap() {
  const pf::kernel<write_random<float>> any_kernel;
  return static_cast<bool>(any_kernel.configure(pf::grid(1), pf::block(1), pf::overlap_previous()));
}

cudaStream_t stream() {
  static cudaStream_t shared = nullptr;
  if (shared == nullptr) check(cudaStreamCreate(&shared), "cudaStreamCreate");
  return shared;
}

template <class T>
void fill_random(T* data, std::size_t size, unsigned seed) {
  pf::kernel<write_random<T>>{}.configure(pf::fill_device(), pf::block<256>(), stream())(data, size, seed);
}

template void fill_random(float*, std::size_t, unsigned);
template void fill_random(double*, std::size_t, unsigned);
template void fill_random(__nv_bfloat16*, std::size_t, unsigned);

}  // namespace bench
