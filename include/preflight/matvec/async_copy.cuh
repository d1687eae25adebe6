// Copies from global to shared memory that need no registers. Before sm_80 they are ordinary copies.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime.h>

#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// A byte address in shared memory. A loop that steps one saves converting a pointer at every copy.
using shared_address = unsigned;

__device__ inline shared_address address_in_shared(const void* pointer) {
  return static_cast<shared_address>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy Bytes (4, 8 or 16, aligned as such). Unless `present`, writes zeros and reads nothing.
template <int Bytes>
__device__ void start_copy(shared_address target, const void* global, bool present = true) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const int read = present ? Bytes : 0;
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(global), "r"(read)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(target), "l"(global), "n"(Bytes),
                 "r"(read)
                 : "memory");
  }
#else
  using piece = std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, unsigned>>;
  *static_cast<piece*>(__cvta_shared_to_generic(target)) =
      present ? *static_cast<const piece*>(global) : piece{};
#endif
}

/// A barrier, after which the whole block sees every copy that was started before it.
__device__ inline void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
