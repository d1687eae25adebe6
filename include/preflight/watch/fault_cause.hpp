// Recognises sticky errors, after which the context is lost.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cuda_runtime_api.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Describes an error that driver_types.h lists as fatal to the context, or that the hardware raises by
// itself. Every later call returns such an error too. Returns null for any other error.
PREFLIGHT_COLD inline const char* cause_of_fault(cudaError_t code) noexcept {
  constexpr int contained = 226;           // named from CUDA 12.8 on
  constexpr int tensor_memory_leak = 721;  // likewise
  const int number = code;
  if (code == cudaErrorIllegalAddress || code == cudaErrorLaunchTimeout || code == cudaErrorAssert ||
      (code >= cudaErrorHardwareStackError && code <= cudaErrorLaunchFailure) ||
      number == tensor_memory_leak) {
    return "A kernel that was launched earlier has faulted";
  }
  if (number == contained)
    return "A kernel that was launched earlier has faulted on another GPU's memory, or the hardware has "
           "failed";
  if (code == cudaErrorECCUncorrectable || code == cudaErrorNvlinkUncorrectable)
    return "The GPU's memory or its NVLink failed under earlier work, which nvidia-smi -q shows";
  if (code == cudaErrorMpsClientTerminated) return "The MPS server has ended this process's earlier work";
  if (code == cudaErrorExternalDevice)
    return "A device outside CUDA, for which earlier work waited, has failed";
  return nullptr;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
