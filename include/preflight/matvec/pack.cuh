// The element types, and 16-byte vectors (packs) of them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The accumulator type for T. It is a struct, because an expression would appear in the kernels' symbols,
// where nvcc and the host compiler mangle it differently.
template <class T>
struct sum_of {
  using type = std::conditional_t<std::is_same_v<T, double>, double, float>;
};

template <class T>
using sum_type = typename sum_of<T>::type;

// These call the intrinsics, because many projects disable the half types' implicit conversions.
template <class T>
__device__ sum_type<T> widen(T value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __bfloat162float(value);
  } else {
    return value;
  }
}

template <class T>
__device__ T round_to(sum_type<T> value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __float2half_rn(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __float2bfloat16_rn(value);
  } else {
    return value;
  }
}

template <class T>
inline constexpr int pack_size = pack_bytes / static_cast<int>(sizeof(T));

// Element `index` of a pack. The index must be constant after unrolling, or the pack goes to local memory.
template <class T>
__device__ sum_type<T> element(const uint4& pack, int index) {
  const unsigned words[] = {pack.x, pack.y, pack.z, pack.w};
  if constexpr (std::is_same_v<T, double>) {
    return __hiloint2double(static_cast<int>(words[2 * index + 1]), static_cast<int>(words[2 * index]));
  } else if constexpr (std::is_same_v<T, float>) {
    return __uint_as_float(words[index]);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __uint_as_float(index % 2 == 0 ? words[index / 2] << 16 : words[index / 2] & 0xffff0000U);
  } else {
    return __half2float(__ushort_as_half(static_cast<unsigned short>(words[index / 2] >> index % 2 * 16)));
  }
}

// How many elements `address` lies past a 16-byte boundary.
template <class T>
__host__ __device__ int misalignment(const T* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % pack_bytes / sizeof(T));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
