// Queries the device that a product is made for.
#pragma once

#include <cuda_runtime_api.h>

#include <preflight/matvec/call_checker.hpp>
#include <preflight/matvec/gpu.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

inline int current_device(const call_checker& checker) {
  const last_error_guard guard;
  int device = 0;
  checker.require_success(cudaGetDevice(&device), "find a GPU");
  return device;
}

// `kernel` is any of the product's kernels, and tells what architecture they were compiled for.
inline gpu_facts current_gpu(const call_checker& checker, const void* kernel) {
  gpu_facts gpu;
  gpu.device = current_device(checker);
  const last_error_guard guard;
  const auto ask = [&](cudaDeviceAttr attribute) {
    int value = 0;
    checker.require_success(cudaDeviceGetAttribute(&value, attribute, gpu.device),
                            "ask the GPU for its limits");
    return value;
  };
  gpu.sm = 10 * ask(cudaDevAttrComputeCapabilityMajor) + ask(cudaDevAttrComputeCapabilityMinor);
  gpu.sms = ask(cudaDevAttrMultiProcessorCount);
  gpu.shared_per_block = ask(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  gpu.shared_per_sm = ask(cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  gpu.has_fast_doubles = ask(cudaDevAttrSingleToDoublePrecisionPerfRatio) <= 2;
  cudaFuncAttributes compiled{};
  checker.require_success(cudaFuncGetAttributes(&compiled, kernel), "load its kernels");
  gpu.compiled = compiled.ptxVersion;
  return gpu;
}

inline void require_device(const call_checker& checker, const gpu_facts& gpu) {
  const int current = current_device(checker);
  if (current == gpu.device) return;
  checker.refuse(errc::argument,
                 "made for device %d, but device %d is current. Make one object for each device.", gpu.device,
                 current);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
