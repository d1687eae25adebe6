// Copies from global to shared memory that need no registers. Before sm_80 they are ordinary copies.
#pragma once

#include <cuda_runtime.h>

#include <preflight/matvec/arrival.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Bytes is 4, 8 or 16, and both places are aligned to it. What every SM reads at once comes far sooner
/// through L1.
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

/// Waits for the copies that this thread began with start_copy.
__device__ inline void await_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// Has the copy engine of sm_90 fetch whole packs. No tile asks for it on an older GPU.
__device__ inline void start_bulk_copy([[maybe_unused]] shared_address target,
                                       [[maybe_unused]] const void* global, [[maybe_unused]] unsigned bytes,
                                       [[maybe_unused]] arrival* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(target),
      "l"(global), "r"(bytes), "r"(address_in_shared(barrier))
      : "memory");
#endif
}

/// The barriers of a stencil's thread block, whose warps come to them from different places in the code.
enum class checkpoint { staged = 1, chunk_used, ready_for_first, ready_for_second, ready_for_rest };

template <checkpoint Name>
__device__ void wait_at([[maybe_unused]] unsigned threads) {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.sync %0, %1;" ::"n"(static_cast<int>(Name)), "r"(threads) : "memory");
#endif
}

template <checkpoint Name>
__device__ void pass_by([[maybe_unused]] unsigned threads) {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.arrive %0, %1;" ::"n"(static_cast<int>(Name)), "r"(threads) : "memory");
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
