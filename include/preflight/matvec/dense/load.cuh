// How the dense kernels read the matrix and x, and write y.
#pragma once

#include <cstdint>
#include <cstring>
#include <preflight/matvec/pack.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The matrix is read once, so it is marked to leave L2 before x and y. Its loads are not .nc, since ptxas
// moves those after griddepcontrol.wait, where they no longer overlap the previous kernel.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
__device__ inline std::uint64_t evict_first_policy() {
  std::uint64_t policy = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}
#endif

// Loads an aligned pack of the matrix. IntoL1 is for ragged lines, which share memory sectors with their
// neighbours. L1::no_allocate was seen to act on L2 as evict_first does.
template <bool IntoL1>
__device__ uint4 load_matrix_pack(const void* first, unsigned index = 0) {
  const uint4* const from = static_cast<const uint4*>(first) + index;
  uint4 pack{};
  if constexpr (IntoL1) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm volatile("ld.global.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                 : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
                 : "l"(from), "l"(evict_first_policy()));
#else
    pack = *from;
#endif
  } else {
#ifdef __CUDA_ARCH__
    asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
                 : "l"(from));
#endif
  }
  return pack;
}

template <class T>
__device__ T load_matrix_element(const T* from) {
  return __ldcs(from);
}

// Loads an aligned pack of x. __ldg would be wrong, since an overlapping kernel may write x.
__device__ inline uint4 load_x_pack(const void* first, unsigned index = 0) {
  return static_cast<const uint4*>(first)[index];
}

// Stores an element of y, which has `size` elements. A small y is marked to stay in L2, because writing it
// back between the matrix's reads costs a tall product up to a tenth of its time.
template <class T>
__device__ void store_y(T* to, T value, [[maybe_unused]] std::int64_t size) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  constexpr std::int64_t max_resident = (8 << 20) / sizeof(T);
  if (size <= max_resident) {
    std::uint64_t policy = 0;
    std::uint64_t bits = 0;
    memcpy(&bits, &value, sizeof(value));
    asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
    asm volatile("st.global.L2::cache_hint.b%3 [%0], %1, %2;" ::"l"(to), "l"(bits), "l"(policy),
                 "n"(8 * sizeof(T))
                 : "memory");
    return;
  }
#endif
  *to = value;
}

// A funnel shift: returns the pack that starts `shift` elements into `low` and continues into `high`.
template <class T>
__device__ uint4 funnel_shift(const uint4& low, const uint4& high, int shift) {
  const unsigned bytes = shift * sizeof(T);
  unsigned words[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int i = 0; i < 6; ++i) words[i] = (bytes & 8) != 0 ? words[i + 2] : words[i];
  if constexpr (sizeof(T) <= 4) {
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = (bytes & 4) != 0 ? words[i + 1] : words[i];
  }
  if constexpr (sizeof(T) <= 2) {
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], (bytes & 2) * 8);
  }
  return {words[0], words[1], words[2], words[3]};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
