// Integer intervals, and the 128-bit arithmetic that they need.
#pragma once

#include <preflight/support/compiler.hpp>

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

using unsigned_wide = __uint128_t;

constexpr wide pow2(int bits) { return wide{1} << bits; }
constexpr bool is_power_of_two(wide x) { return x > 0 && (x & (x - 1)) == 0; }
constexpr wide magnitude(wide x) { return x < 0 ? -x : x; }
constexpr bool fits_word(wide x) { return x == static_cast<std::int64_t>(x); }

// The bits in the magnitude of x.
constexpr int bit_length(wide x) {
  const auto high = static_cast<std::uint64_t>(magnitude(x) >> 64);
  const auto low = static_cast<std::uint64_t>(magnitude(x));
  return high != 0 ? 128 - __builtin_clzll(high) : low != 0 ? 64 - __builtin_clzll(low) : 0;
}

// `divisor` is positive in the next three. Dividing 128 bits is slow, so it is the last resort.
constexpr wide floor_divide(wide x, wide divisor) {
  if (is_power_of_two(divisor)) return x >> (bit_length(divisor) - 1);
  const wide quotient = fits_word(x) && fits_word(divisor)
                            ? wide{static_cast<std::int64_t>(x) / static_cast<std::int64_t>(divisor)}
                            : x / divisor;
  return quotient - (quotient * divisor > x ? 1 : 0);
}
constexpr wide ceiling_divide(wide x, wide divisor) { return -floor_divide(-x, divisor); }
constexpr wide floor_modulo(wide x, wide divisor) { return x - floor_divide(x, divisor) * divisor; }

// The residue that is nearest to 0.
constexpr wide centred_modulo(wide x, wide divisor) {
  return floor_modulo(x + divisor / 2, divisor) - divisor / 2;
}

constexpr wide gcd_of(wide a, wide b) {
  a = magnitude(a);
  b = magnitude(b);
  while (b > 1) {
    const wide rest = floor_modulo(a, b);
    a = b;
    b = rest;
  }
  return b == 1 ? 1 : a;
}

// A closed interval.
struct interval {
  wide low;
  wide high;

  constexpr bool is_empty() const { return low > high; }
  constexpr bool is_point() const { return low == high; }
  constexpr bool has(wide x) const { return low <= x && x <= high; }
  constexpr bool is_within(const interval& other) const { return other.low <= low && high <= other.high; }
  constexpr wide width() const { return high - low; }
  constexpr int bits() const { return bit_length(std::max(magnitude(low), magnitude(high))); }
};

constexpr interval hull(const interval& a, const interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}
constexpr interval intersection(const interval& a, const interval& b) {
  return {std::max(a.low, b.low), std::min(a.high, b.high)};
}
constexpr interval scaled(const interval& x, std::int64_t scale, wide offset) {
  if (scale == 1) return {x.low + offset, x.high + offset};
  return scale < 0 ? interval{x.high * scale + offset, x.low * scale + offset}
                   : interval{x.low * scale + offset, x.high * scale + offset};
}

// The x for which x * scale + offset lies in `result`. `scale` is not 0.
constexpr interval unscaled(const interval& result, std::int64_t scale, wide offset) {
  return scale > 0
             ? interval{ceiling_divide(result.low - offset, scale), floor_divide(result.high - offset, scale)}
             : interval{ceiling_divide(offset - result.high, -scale),
                        floor_divide(offset - result.low, -scale)};
}

constexpr interval integers_of(int bits, bool is_signed) {
  return is_signed ? interval{-pow2(bits - 1), pow2(bits - 1) - 1} : interval{0, pow2(bits) - 1};
}

// Larger than any value, and small enough to add to without overflow.
inline constexpr wide unbounded = pow2(110);

// A loop with this trip count runs for hours in each thread, and counts as endless.
inline constexpr wide endless_trip_count = pow2(44);

// The least k for which k * step, modulo `modulus`, lies from `low` to `high`; -1 if there is none. All are
// below the modulus, which is at most 2^64. Each level swaps step and modulus, as Euclid's algorithm does.
inline wide first_multiple_in(wide step, wide modulus, wide low, wide high) {
  if (low == 0) return 0;
  if (step == 0) return -1;
  const wide before_wrapping = ceiling_divide(low, step);
  if (before_wrapping * step <= high) return before_wrapping;
  const wide wraps = first_multiple_in(modulus % step, step, step - high % step, step - low % step);
  if (wraps < 0) return -1;
  const unsigned_wide target = static_cast<unsigned_wide>(modulus) * static_cast<unsigned_wide>(wraps) + low;
  return static_cast<wide>((target - 1) / static_cast<unsigned_wide>(step) + 1);
}

// The least k for which start + k * step, modulo `modulus`, lies in `wanted`; -1 if there is none.
inline wide first_hit(wide start, wide step, wide modulus, const interval& wanted) {
  start = floor_modulo(start, modulus);
  if (wanted.has(start)) return 0;
  if (wanted.is_empty()) return -1;
  const wide low = floor_modulo(wanted.low - start, modulus);
  return first_multiple_in(floor_modulo(step, modulus), modulus, low, low + wanted.width());
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
