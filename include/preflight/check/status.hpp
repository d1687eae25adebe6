// pf::status: the outcome of a check or a launch.
#pragma once

#include <preflight/support/compiler.hpp>
#include <preflight/support/counted.hpp>

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>

namespace preflight {

enum class errc {
  ok,
  grid,
  block,
  registers,
  shared_memory,
  local_memory,
  occupancy,
  cooperative,
  cluster,
  argument,
  pointer,
  descriptor,
  signature,
  image,
  no_device,
  unsupported,
  kernel_fault,
  cuda,
};

// Copies share one message, which lives as long as any of them. Success allocates nothing.
class status {
 public:
  PREFLIGHT_INLINE status() = default;

  // Copies the message.
  PREFLIGHT_COLD status(errc code, const char* message, cudaError_t cuda_error = cudaSuccess) noexcept
      : code_(code), cuda_error_(cuda_error), message_(copy_of(message ? message : "")) {}

  PREFLIGHT_INLINE bool ok() const noexcept { return code_ == errc::ok; }
  explicit operator bool() const noexcept { return ok(); }
  errc code() const noexcept { return code_; }

  // Empty on success.
  const char* message() const noexcept {
    if (message_.get()) return reinterpret_cast<const char*>(message_.get() + 1);
    return ok() ? "" : "preflight has no message for this error: it was moved away, or memory ran out.";
  }

  // What CUDA itself answered; cudaSuccess when preflight refused without asking it.
  cudaError_t cuda_error() const noexcept { return cuda_error_; }

 private:
  // The characters follow the count in one allocation.
  PREFLIGHT_INLINE static detail::counted* copy_of(const char* message) noexcept {
    const std::size_t bytes = std::strlen(message) + 1;
    auto* const block = static_cast<detail::counted*>(std::malloc(sizeof(detail::counted) + bytes));
    if (!block) return nullptr;
    // The C library's own function, so that a status can outlive the shared library that made it.
    *block = {1, std::free};
    std::memcpy(block + 1, message, bytes);
    return block;
  }

  errc code_ = errc::ok;
  cudaError_t cuda_error_ = cudaSuccess;
  detail::counted_ref<detail::counted> message_;
};

}  // namespace preflight
