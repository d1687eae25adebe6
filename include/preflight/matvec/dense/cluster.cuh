// Passes sums to the first block of a cluster through its shared memory. Before sm_90 no tile has a cluster.
#pragma once

#include <preflight/matvec/arrival.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// For every thread, as its block starts. `bytes` is all that the first block will be sent.
__device__ inline void join_cluster([[maybe_unused]] arrival* barrier, [[maybe_unused]] unsigned bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (blockIdx.y == 0 && threadIdx.x == 0) {
    set_up(barrier);
    expect_bytes(barrier, bytes);
  }
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#else
  __trap();
#endif
}

/// For every thread, before any sends: the first block has then started, and set up its barrier.
__device__ inline void await_cluster() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

/// `target` and `barrier` are this block's own, and stand for the same places in the first block.
template <class Sum>
__device__ void send_to_first([[maybe_unused]] Sum* target, [[maybe_unused]] Sum sum,
                              [[maybe_unused]] arrival* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  const auto in_first = [](const void* own) {
    shared_address mapped = 0;
    asm("mapa.shared::cluster.u32 %0, %1, 0;" : "=r"(mapped) : "r"(address_in_shared(own)));
    return mapped;
  };
  if constexpr (sizeof(Sum) == sizeof(float)) {
    asm volatile(
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(in_first(target)),
        "f"(sum), "r"(in_first(barrier))
        : "memory");
  } else {
    asm volatile(
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(in_first(target)),
        "d"(sum), "r"(in_first(barrier))
        : "memory");
  }
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
