// Integer helpers shared by the tuning rules and the kernels.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime_api.h>

#include <cstdint>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int warp_lanes = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

// A pack is one 16-byte vector load, the widest that every GPU has.
inline constexpr int pack_bytes = 16;

template <class Int>
__host__ __device__ constexpr Int min_of(Int a, Int b) {
  return a < b ? a : b;
}

template <class Int>
__host__ __device__ constexpr Int max_of(Int a, Int b) {
  return a < b ? b : a;
}

template <class Int>
__host__ __device__ constexpr Int clamped(Int value, Int low, Int high) {
  return max_of(low, min_of(value, high));
}

template <class Int, class Other>
__host__ __device__ constexpr Int divide_up(Int count, Other step) {
  return (count + step - 1) / step;
}

template <class Int, class Other>
__host__ __device__ constexpr Int round_up(Int count, Other step) {
  return divide_up(count, step) * step;
}

constexpr int log2_up(std::int64_t count) {
  int bits = 0;
  while ((std::int64_t{1} << bits) < count) ++bits;
  return bits;
}

constexpr std::int64_t power_of_two_up(std::int64_t count) { return std::int64_t{1} << log2_up(count); }

// Divides with one multiplication, since a GPU has no divide instruction. Exact while n * value < 2^31.
struct divisor {
  int value = 1;
  std::uint32_t reciprocal = std::uint32_t{1} << 31;

  constexpr divisor() = default;
  constexpr explicit divisor(int by)
      : value(by), reciprocal(static_cast<std::uint32_t>(divide_up(std::int64_t{1} << 31, by))) {}

  __host__ __device__ constexpr int quotient(int n) const {
    return static_cast<int>(std::uint64_t{static_cast<std::uint32_t>(n) * 2} * reciprocal >> 32);
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
