// Waiting for the GPU, and explaining what went wrong on it.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/host_code.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// Explains the result of any CUDA call.
[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(CUresult code) noexcept {
  return code == CUDA_SUCCESS ? status() : detail::cuda_failure(code, nullptr, nullptr);
}

[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(cudaError_t code) noexcept {
  return diagnose(detail::to_driver(code));
}

// Waits for the stream. `PerThread` keeps apart the two functions that cudaStreamSynchronize can stand for.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS,
          bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
PREFLIGHT_LOCAL void synchronize(cudaStream_t stream) {
  const detail::last_error_guard guard;
  detail::throw_if_failed<HasExceptions>(diagnose(cudaStreamSynchronize(stream)));
}

// Waits for the current device.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
PREFLIGHT_LOCAL void synchronize() {
  const detail::last_error_guard guard;
  detail::throw_if_failed<HasExceptions>(diagnose(cudaDeviceSynchronize()));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
