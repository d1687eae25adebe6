// Sends partial sums to a cluster's first block through distributed shared memory, from sm_90 on.
#pragma once

#include <preflight/matvec/barriers.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Every thread calls this as its block starts. `bytes` is the total that the first block will receive.
__device__ inline void cluster_arrive([[maybe_unused]] mbarrier* barrier, [[maybe_unused]] unsigned bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (blockIdx.y == 0 && threadIdx.x == 0) {
    init_mbarrier(barrier);
    expect_bytes(barrier, bytes);
  }
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#else
  __trap();
#endif
}

// Every thread calls this before any send. It returns once the first block has initialised its mbarrier.
__device__ inline void cluster_wait() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait;" ::: "memory");
#endif
}

// `target` and `barrier` are in this block's shared memory, and are mapped to the first block's.
template <class Sum>
__device__ void send_to_first([[maybe_unused]] Sum* target, [[maybe_unused]] Sum sum,
                              [[maybe_unused]] mbarrier* barrier) {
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
