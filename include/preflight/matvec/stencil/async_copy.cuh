// Asynchronous copies from global to shared memory. Before sm_80 they are ordinary loads and stores.
#pragma once

#include <cuda_runtime.h>

#include <preflight/matvec/barriers.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Bytes is 4, 8 or 16, and aligns both addresses. Data that all SMs read at once arrives sooner through L1.
template <int Bytes, bool ThroughL1 = true>
__device__ void start_copy(shared_address target, const void* global) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (!ThroughL1) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target), "l"(global) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(target), "l"(global), "n"(Bytes)
                 : "memory");
  }
#else
  using piece = std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, unsigned>>;
  *static_cast<piece*>(__cvta_shared_to_generic(target)) = *static_cast<const piece*>(global);
#endif
}

// Waits for the copies that this thread began with start_copy.
__device__ inline void wait_for_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Copies whole packs with the TMA of sm_90. No tile uses it on an older GPU.
__device__ inline void start_bulk_copy([[maybe_unused]] shared_address target,
                                       [[maybe_unused]] const void* global, [[maybe_unused]] unsigned bytes,
                                       [[maybe_unused]] mbarrier* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(target),
      "l"(global), "r"(bytes), "r"(address_in_shared(barrier))
      : "memory");
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
