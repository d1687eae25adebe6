// Sixteen bytes of elements, and the ways to load them without reading outside an array.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cstring>
#include <preflight/matvec/arithmetic.hpp>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// The type that products of T are summed in.
template <class T>
using sum_type = std::conditional_t<sizeof(T) == sizeof(double), double, float>;

// Named conversions, because many projects switch off the half types' implicit ones.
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

/// Element `index` of a pack. The index must be a constant after unrolling, or the pack leaves its registers.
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

/// How many elements `address` lies past a 16-byte boundary.
template <class T>
__host__ __device__ int misalignment(const T* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % pack_bytes / sizeof(T));
}

/// Loads an aligned pack that will be read again.
__device__ inline uint4 load_cached(const void* first, unsigned index = 0) {
  return __ldg(static_cast<const uint4*>(first) + index);
}

/// Loads an aligned pack that is read once, so that it does not push the vector out of L1.
__device__ inline uint4 load_once(const void* first, unsigned index = 0) {
#ifdef __CUDA_ARCH__
  uint4 pack;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(pack.x), "=r"(pack.y), "=r"(pack.z), "=r"(pack.w)
               : "l"(static_cast<const uint4*>(first) + index));
  return pack;
#else
  return load_cached(first, index);
#endif
}

/// Loads a pack of the matrix. Ragged lines share memory sectors with their neighbours, so those stay in L1.
template <bool Ragged>
__device__ uint4 load_entries(const void* first, unsigned index = 0) {
  return Ragged ? load_cached(first, index) : load_once(first, index);
}

/// The pack that starts `shift` elements into `low` and runs on into `high`.
template <class T>
__device__ uint4 splice(const uint4& low, const uint4& high, int shift) {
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
