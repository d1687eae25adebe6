// An isfinite that still works under -ffast-math, which folds isinf and isnan to false.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_INLINE inline bool is_finite(double value) noexcept {
  const volatile double unknown_to_optimiser = value;
  const double copy = unknown_to_optimiser;
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &copy, sizeof(bits));
  constexpr unsigned long long exponent = 0x7FFULL << 52;
  return (bits & exponent) != exponent;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
