// The products' synchronisation: mbarriers and programmatic dependent launch (sm_90 on), and named barriers.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime.h>

#include <cstdint>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// A byte address in shared memory. Stepping one in a loop saves converting a pointer at every use.
using shared_address = unsigned;

__device__ inline shared_address address_in_shared(const void* pointer) {
  return static_cast<shared_address>(__cvta_generic_to_shared(pointer));
}

// Each mbarrier here is used for one phase only.
using mbarrier = std::uint64_t;

__device__ inline void init_mbarrier([[maybe_unused]] mbarrier* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address_in_shared(barrier)) : "memory");
#else
  __trap();  // no tile uses an mbarrier in older code
#endif
}

// Makes the barrier also wait for this thread's earlier cp.async copies. Call it before expect_bytes.
__device__ inline void expect_copies([[maybe_unused]] mbarrier* barrier) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("cp.async.mbarrier.arrive.shared::cta.b64 [%0];" ::"r"(address_in_shared(barrier)) : "memory");
#endif
}

// Arrives, and sets the transaction count. Call it exactly once, before any other thread uses the barrier.
__device__ inline void expect_bytes([[maybe_unused]] mbarrier* barrier, [[maybe_unused]] unsigned bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;\n\t"
      "fence.mbarrier_init.release.cluster;" ::"r"(address_in_shared(barrier)),
      "r"(bytes)
      : "memory");
#endif
}

__device__ inline void wait_mbarrier([[maybe_unused]] const mbarrier* barrier) {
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

// Waits for the previous kernel, and must precede any use of x or y. It returns at once unless the launch
// has overlap_previous. Dependents launch only now: any sooner, they could read a matrix that the previous
// kernel is still writing.
__device__ inline void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// The stencil kernel's barriers are named, since its warps reach them from different places in the code.
enum class named_barrier { staged = 1, chunk_used, ready_for_first, ready_for_second, ready_for_rest };

template <named_barrier Name>
__device__ void barrier_sync([[maybe_unused]] unsigned threads) {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.sync %0, %1;" ::"n"(static_cast<int>(Name)), "r"(threads) : "memory");
#endif
}

template <named_barrier Name>
__device__ void barrier_arrive([[maybe_unused]] unsigned threads) {
#ifdef __CUDA_ARCH__
  asm volatile("barrier.arrive %0, %1;" ::"n"(static_cast<int>(Name)), "r"(threads) : "memory");
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
