// Waiting for the GPU, and explaining what went wrong on it.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/host_code.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Explains the result of any call to the driver.
[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(CUresult code) noexcept {
  return code == CUDA_SUCCESS ? status() : detail::cuda_failure(code, nullptr, nullptr);
}

/// Explains the result of any call to cudart.
[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(cudaError_t code) noexcept {
  return diagnose(detail::to_driver(code));
}

// `PerThread` keeps apart the two functions that the macro cudaStreamSynchronize can stand for.

/// Waits for the stream, and throws pf::error if its work failed.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS,
          bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
PREFLIGHT_LOCAL void synchronize(cudaStream_t stream) {
  const detail::last_error_guard guard;
  detail::watch_until_ended(detail::resolve_stream<PerThread>(stream), false);
  diagnose(cudaStreamSynchronize(stream)).template throw_if_failed<HasExceptions>();
}

/// The same for a stream such as cuda::stream_ref, whose get() gives a cudaStream_t.
template <class Stream,
          std::enable_if_t<detail::wraps_stream<Stream>, bool> HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS,
          bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
PREFLIGHT_INLINE inline void synchronize(const Stream& stream) {
  synchronize<HasExceptions, PerThread>(stream.get());
}

/// Waits for the current device, and throws pf::error if its work failed.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
PREFLIGHT_LOCAL void synchronize() {
  const detail::last_error_guard guard;
  detail::watch_until_ended(nullptr, true);
  diagnose(cudaDeviceSynchronize()).template throw_if_failed<HasExceptions>();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
