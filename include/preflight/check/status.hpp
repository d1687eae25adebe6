// pf::status: the outcome of a check or a launch.
#pragma once

#include <preflight/support/compiler.hpp>
#include <preflight/support/counted.hpp>

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The kind of a failure.
enum class errc {
  ok,             ///< No failure.
  grid,           ///< The grid is out of range, or too small for the contract.
  block,          ///< The block is out of range for the device, the kernel or the descriptor.
  registers,      ///< The block needs more registers than it can have.
  shared_memory,  ///< The block's shared memory is over the limit, or too small for the kernel.
  local_memory,   ///< The kernel's stack frame is too large.
  occupancy,      ///< min_occupancy is not met.
  cooperative,    ///< A cooperative grid cannot all be resident at once.
  cluster,        ///< The cluster does not fit the kernel, the grid or the device.
  argument,       ///< A value does not fit its parameter or its kernel, or a handle or setting is invalid.
  pointer,        ///< A buffer is too short, or a pointer is invalid.
  descriptor,     ///< The descriptor does not match its kernel, or a plan or a reference is empty.
  signature,      ///< A loaded kernel's parameters differ from the stated ones.
  image,          ///< There is no code for this GPU, an image or source is invalid, or no such kernel.
  no_device,      ///< There is no driver or no GPU, or CUDA has shut down.
  unsupported,    ///< The GPU, the driver or the compiled code lacks a feature.
  kernel_fault,   ///< Earlier work on the GPU failed, and the context is lost.
  cuda,           ///< Any other CUDA error.
  race,           ///< Two threads touch the same bytes, one writes, and nothing orders them.
  barrier,        ///< Threads disagree on a barrier, or use a lane that is not there.
  uninitialised,  ///< A value from unwritten shared memory is used.
};

/// Returns the enumerator's name, such as "shared_memory". Never throws or waits.
template <class = void>  // so that a program's own to_string(errc) is preferred, and not ambiguous
constexpr const char* to_string(errc code) noexcept {
  switch (code) {
    case errc::ok:
      return "ok";
    case errc::grid:
      return "grid";
    case errc::block:
      return "block";
    case errc::registers:
      return "registers";
    case errc::shared_memory:
      return "shared_memory";
    case errc::local_memory:
      return "local_memory";
    case errc::occupancy:
      return "occupancy";
    case errc::cooperative:
      return "cooperative";
    case errc::cluster:
      return "cluster";
    case errc::argument:
      return "argument";
    case errc::pointer:
      return "pointer";
    case errc::descriptor:
      return "descriptor";
    case errc::signature:
      return "signature";
    case errc::image:
      return "image";
    case errc::no_device:
      return "no_device";
    case errc::unsupported:
      return "unsupported";
    case errc::kernel_fault:
      return "kernel_fault";
    case errc::cuda:
      return "cuda";
    case errc::race:
      return "race";
    case errc::barrier:
      return "barrier";
    case errc::uninitialised:
      return "uninitialised";
  }
  return "unknown";
}

/// Success, or a failure with its message. Copies share the message, which lives as long as any of them.
/// Members never wait, and only throw_if_failed throws.
class status {
 public:
  /// Makes a success, without allocating.
  PREFLIGHT_INLINE status() = default;

  /// Makes a status with a copy of `message`.
  PREFLIGHT_COLD status(errc code, const char* message, cudaError_t cuda_error = cudaSuccess) noexcept
      : code_(code), cuda_error_(cuda_error), message_(copy_of(message ? message : "")) {}

  /// Returns true on success.
  PREFLIGHT_INLINE bool ok() const noexcept { return code_ == errc::ok; }
  /// Returns ok().
  explicit operator bool() const noexcept { return ok(); }
  /// Returns the kind of failure, or errc::ok.
  errc code() const noexcept { return code_; }

  /// Returns the cause and the fix, or "" on success.
  const char* message() const noexcept {
    if (message_.get()) return reinterpret_cast<const char*>(message_.get() + 1);
    return ok() ? "" : "preflight has no message for this error: it was moved away, or memory ran out.";
  }

  /// Returns CUDA's own error, or cudaSuccess if preflight refused without calling CUDA.
  cudaError_t cuda_error() const noexcept { return cuda_error_; }

  /// Throws pf::error unless ok(). It does not compile without exceptions.
  template <bool HasExceptions = PREFLIGHT_FILE_HAS_EXCEPTIONS>
  void throw_if_failed() const;  // defined in api/error.hpp

 private:
  // The message follows its reference count in one allocation.
  PREFLIGHT_INLINE static detail::counted* copy_of(const char* message) noexcept {
    const std::size_t bytes = std::strlen(message) + 1;
    auto* const block = static_cast<detail::counted*>(std::malloc(sizeof(detail::counted) + bytes));
    if (!block) return nullptr;
    // The deleter is libc's, so that a status can outlive the shared library that made it.
    *block = {1, std::free};
    std::memcpy(block + 1, message, bytes);
    return block;
  }

  errc code_ = errc::ok;
  cudaError_t cuda_error_ = cudaSuccess;
  detail::counted_ref<detail::counted> message_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
