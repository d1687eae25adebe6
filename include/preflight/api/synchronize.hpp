// pf::synchronize and pf::diagnose: waiting for the GPU, and explaining its errors.
#pragma once

#include <preflight/api/error.hpp>
#include <preflight/launch/host_code.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Turns the result of any driver call into a status with a cause and a fix. Never throws or waits for the
/// GPU. For a fault in checked mode, it takes short locks to list the launches that were running.
[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(CUresult code) noexcept {
  return code == CUDA_SUCCESS ? status() : detail::cuda_failure(code, nullptr, nullptr);
}

/// Does the same for the result of any cudart call. Never throws or waits for the GPU.
///
///   pf::diagnose(cudaMemcpy(host, device, bytes, cudaMemcpyDefault)).throw_if_failed();
[[nodiscard]] PREFLIGHT_LOCAL inline status diagnose(cudaError_t code) noexcept {
  return diagnose(detail::to_driver(code));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A fault may follow from an access that a guard has stopped, so its message has that too.
PREFLIGHT_LOCAL inline status after_wait(cudaError_t code) noexcept {
  const status fault = diagnose(code);
  if (fault.ok()) return guard_failure("");
  const status earlier = guard_failure(" Then: ");
  text both;
  both.add("%s%s", earlier.message(), fault.message());
  return {fault.code(), both.c_str(), fault.cuda_error()};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// `PerThread` gives a separate instantiation to each function that cudaStreamSynchronize can expand to.

/// Waits for the stream's work to finish. Throws pf::error if that work or the wait failed, or if in checked
/// mode a guard has stopped an access of any launch.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS,
          bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
PREFLIGHT_LOCAL void synchronize(cudaStream_t stream) {
  const detail::last_error_guard guard;
  detail::poll_until_complete(detail::resolve_stream<PerThread>(stream), false);
  detail::after_wait(cudaStreamSynchronize(stream)).template throw_if_failed<HasExceptions>();
}

/// Waits and throws likewise, for a wrapper such as cuda::stream_ref, whose get() returns a cudaStream_t.
template <class Stream,
          std::enable_if_t<detail::wraps_stream<Stream>, bool> HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS,
          bool PerThread = PREFLIGHT_FILE_HAS_PER_THREAD_STREAM>
PREFLIGHT_INLINE inline void synchronize(const Stream& stream) {
  synchronize<HasExceptions, PerThread>(stream.get());
}

/// Waits for all work on the current device to finish, and throws likewise.
template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
PREFLIGHT_LOCAL void synchronize() {
  const detail::last_error_guard guard;
  detail::poll_until_complete(nullptr, true);
  detail::after_wait(cudaDeviceSynchronize()).template throw_if_failed<HasExceptions>();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
