// Waiting for bytes that other hardware puts into a block's shared memory, from sm_90 on.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime.h>

#include <cstdint>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// A byte address in shared memory. A loop that steps one saves converting a pointer at every use.
using shared_address = unsigned;

__device__ inline shared_address address_in_shared(const void* pointer) {
  return static_cast<shared_address>(__cvta_generic_to_shared(pointer));
}

/// An mbarrier that is used once.
using arrival = std::uint64_t;

__device__ inline void set_up([[maybe_unused]] arrival* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address_in_shared(barrier)) : "memory");
#else
  __trap();  // no tile for older code asks for this
#endif
}

/// Makes the barrier wait for this thread's cp.async copies so far, too. It must come before expect_bytes.
__device__ inline void expect_copies([[maybe_unused]] arrival* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address_in_shared(barrier)) : "memory");
#endif
}

/// Exactly once, and before anything else uses the barrier.
__device__ inline void expect_bytes([[maybe_unused]] arrival* barrier, [[maybe_unused]] unsigned bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n\t"
      "fence.mbarrier_init.release.cluster;" ::"r"(address_in_shared(barrier)),
      "r"(bytes)
      : "memory");
#endif
}

__device__ inline void await_bytes([[maybe_unused]] const arrival* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  for (unsigned arrived = 0; arrived == 0;) {
    asm volatile(
        "{\n\t.reg .pred arrived;\n\t"
        "mbarrier.try_wait.parity.shared::cta.b64 arrived, [%1], 0;\n\t"
        "selp.u32 %0, 1, 0, arrived;\n\t}"
        : "=r"(arrived)
        : "r"(address_in_shared(barrier))
        : "memory");
  }
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
