// Operations that are not simplified algebraically. Each has only an interval transfer function.
#pragma once

#include <preflight/analysis/symbolic/interval.hpp>

#include <cmath>
#include <cstring>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class function_name : std::uint8_t {
  bit_and,
  bit_or,
  bit_xor,
  power_of_two,
  quotient,   // rounded down, by a positive divisor
  remainder,  // of that
  low_product,
  high_product,
  count_ones,
  bit_length,
  reverse_bits,
  permute_bytes,
  first_below,  // the trip count of a counter that wraps, from its start, its step and the count of exit
                // values
  either,       // one of two values, and it is not known which
  float_order,  // between a float's bits and a number that sorts as the float does, either way

  // These take and return floats in float_order, so that a range of floats is an interval of integers.
  float_add,
  float_multiply,
  float_fused,
  float_divide,
  float_root,
  float_minimum,
  float_maximum,
  float_compare,
  float_round,
  float_resize,
  float_to_integer,
  integer_to_float,
};

enum class rounding : std::uint8_t { nearest, to_zero, down, up, approximate };

enum relation : std::uint8_t { is_less = 1, is_equal = 2, is_greater = 4 };

struct function {
  function_name name;
  std::uint8_t bits = 0;    // of the result; for real_compare, of the operands
  std::uint8_t detail = 0;  // the operand's bits for a conversion, the relations that hold for real_compare
  rounding round = rounding::nearest;
};

// The bits that all of a range's numbers have set, and those that any may have. It has no negative number.
struct known_bits {
  wide surely;
  wide maybe;

  explicit known_bits(const interval& x) {
    const wide varying = pow2(bit_length(x.low ^ x.high)) - 1;
    surely = x.low & ~varying;
    maybe = x.low | varying;
  }
};

inline wide reversed(wide x, int bits) {
  wide result = 0;
  for (int i = 0; i < bits; ++i) result |= (x >> i & 1) << (bits - 1 - i);
  return result;
}

inline int ones_in(wide x) { return __builtin_popcountll(static_cast<std::uint64_t>(x)); }

// As prmt in its default mode.
inline wide permuted(wide low, wide high, wide selectors) {
  wide result = 0;
  for (int i = 0; i < 4; ++i) {
    const auto selector = static_cast<int>(selectors >> 4 * i & 15);
    const wide byte = (low | high << 32) >> 8 * (selector & 7) & 255;
    result |= (selector < 8 ? byte : (byte >> 7) * 255) << 8 * i;
  }
  return result;
}

constexpr wide float_order(wide x, int bits) { return x >= 0 ? x : -pow2(bits - 1) - 1 - x; }

// A float that is volatile and built from its bits, so that a user's -ffast-math changes nothing.
struct float_value {
  volatile double value = 0;
  bool is_ordinary = false;  // zero, or far from both ends, so that no result is subnormal, infinite or NaN

  float_value(wide order, int bits) {
    const auto word = static_cast<std::uint64_t>(float_order(order, bits));
    const auto low = static_cast<std::uint32_t>(word);
    float single = 0;
    double twice = 0;
    std::memcpy(&single, &low, sizeof(single));
    std::memcpy(&twice, &word, sizeof(twice));
    const int exponent =
        bits == 32 ? static_cast<int>(low >> 23 & 255) - 127 : static_cast<int>(word >> 52 & 2047) - 1023;
    const int reach = bits == 32 ? 40 : 300;
    is_ordinary = order == 0 || order == -1 || (exponent > -reach && exponent < reach);
    if (is_ordinary) value = bits == 32 ? single : twice;
  }
};

// Rounds to the nearest float of that size.
template <class Number>
wide order_of(Number x, int bits) {
  const auto single = static_cast<float>(x);
  const auto twice = static_cast<double>(x);
  std::int32_t low = 0;
  std::int64_t word = 0;
  std::memcpy(&low, &single, sizeof(low));
  std::memcpy(&word, &twice, sizeof(word));
  return float_order(bits == 32 ? low : word, bits);
}

inline double rounded(double x, rounding way) {
  return way == rounding::nearest ? std::nearbyint(x)
         : way == rounding::down  ? std::floor(x)
         : way == rounding::up    ? std::ceil(x)
                                  : std::trunc(x);
}

// A double holds more than twice a float's digits, so rounding twice is harmless but for a fused product.
inline wide compute_float(const function& f, double a, double b, double c) {
  switch (f.name) {
    case function_name::float_add:
      return order_of(a + b, f.bits);
    case function_name::float_multiply:
      return order_of(a * b, f.bits);
    case function_name::float_fused:
      return order_of(f.bits == 32
                          ? std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c))
                          : std::fma(a, b, c),
                      f.bits);
    case function_name::float_divide:
      return order_of(a / b, f.bits);
    case function_name::float_root:
      return order_of(std::sqrt(a), f.bits);
    case function_name::float_minimum:
      return std::min(order_of(a, f.bits), order_of(b, f.bits));
    case function_name::float_maximum:
      return std::max(order_of(a, f.bits), order_of(b, f.bits));
    case function_name::float_round:
      return order_of(rounded(a, f.round), f.bits);
    case function_name::float_to_integer:
      return static_cast<wide>(std::clamp(rounded(a, f.round), -0x1p64, 0x1p64));
    default:
      return order_of(a, f.bits);
  }
}

// Each of these operations is monotonic in each operand, so its extremes lie at the corners.
inline interval float_bounds(const function& f, const interval* in, int count) {
  const bool gives_integer = f.name == function_name::float_to_integer;
  const bool converts = gives_integer || f.name == function_name::float_resize;
  const interval anything = gives_integer ? interval{-pow2(64), pow2(64)} : integers_of(f.bits, true);
  if (f.name == function_name::float_divide && in[1].low <= 0 && in[1].high >= -1) return anything;
  if (f.name == function_name::float_root && in[0].low < 0) return anything;
  interval result{unbounded, -unbounded};
  int points = 0;
  for (int i = 0; i < count; ++i) points |= in[i].is_point() ? 1 << i : 0;
  for (int corner = 0; corner < 1 << count; ++corner) {
    if ((corner & points) != 0) continue;
    double operands[3] = {};
    for (int i = 0; i < count; ++i) {
      const float_value operand((corner >> i & 1) != 0 ? in[i].high : in[i].low,
                                converts ? f.detail : f.bits);
      if (!operand.is_ordinary) return anything;
      operands[i] = operand.value;
    }
    const wide at_corner = compute_float(f, operands[0], operands[1], operands[2]);
    result = hull(result, {at_corner, at_corner});
  }
  if (gives_integer || f.name == function_name::float_round) return result;
  if (converts &&
      !(float_value(result.low, f.bits).is_ordinary && float_value(result.high, f.bits).is_ordinary))
    return anything;
  if (f.round == rounding::nearest) return result;
  // PTX allows an approximation 2 units in the last place for a float, and says less of a double.
  const wide slack = f.round != rounding::approximate ? 1 : f.bits == 32 ? 4 : pow2(34);
  return intersection({result.low - slack, result.high + slack}, anything);
}

inline interval comparison_bounds(const function& f, const interval* in) {
  const float_value ends[] = {
      {in[0].low, f.bits}, {in[0].high, f.bits}, {in[1].low, f.bits}, {in[1].high, f.bits}};
  for (const float_value& end : ends) {
    if (!end.is_ordinary) return {0, 1};
  }
  const int possible = (ends[0].value < ends[3].value ? is_less : 0) |
                       (ends[1].value > ends[2].value ? is_greater : 0) |
                       (ends[0].value <= ends[3].value && ends[1].value >= ends[2].value ? is_equal : 0);
  return {(possible & ~f.detail) == 0 ? 1 : 0, (possible & f.detail) != 0 ? 1 : 0};
}

inline interval integer_to_float_bounds(const function& f, const interval& x) {
  const auto convert = [&](wide n) {
    return n < 0 ? order_of(static_cast<std::int64_t>(n), f.bits)
                 : order_of(static_cast<std::uint64_t>(n), f.bits);
  };
  const wide slack = f.round == rounding::nearest || x.bits() <= (f.bits == 32 ? 24 : 53) ? 0 : 1;
  return {convert(x.low) - slack, convert(x.high) + slack};
}

inline interval product_bounds(const interval& a, const interval& b) {
  const auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

inline interval quotient_bounds(const interval& x, const interval& divisor) {
  return {floor_divide(x.low, x.low < 0 ? divisor.low : divisor.high),
          floor_divide(x.high, x.high < 0 ? divisor.high : divisor.low)};
}

inline interval remainder_bounds(const interval& x, const interval& divisor) {
  const interval quotient = quotient_bounds(x, divisor);
  const interval anything{0, divisor.high - 1};
  if (!quotient.is_point()) return x.low < 0 ? anything : intersection(anything, {0, x.high});
  const interval whole = product_bounds(quotient, divisor);
  return intersection(anything, {x.low - whole.high, x.high - whole.low});
}

// Exact for constant operands, unless the operation is approximate. Bit operations take unsigned operands.
inline interval bounds_of(const function& f, const interval* in, int count) {
  const interval& a = in[0];
  const interval& b = in[count > 1 ? 1 : 0];
  const interval& c = in[count - 1];
  const bool are_points = a.is_point() && b.is_point() && c.is_point();
  const auto point = [](wide x) { return interval{x, x}; };
  switch (f.name) {
    case function_name::bit_and:
      return {known_bits(a).surely & known_bits(b).surely,
              std::min({known_bits(a).maybe & known_bits(b).maybe, a.high, b.high})};
    case function_name::bit_or:
      return {std::max({known_bits(a).surely | known_bits(b).surely, a.low, b.low}),
              std::min(known_bits(a).maybe | known_bits(b).maybe, a.high + b.high)};
    case function_name::bit_xor: {
      const wide varying = pow2(bit_length((a.low ^ a.high) | (b.low ^ b.high))) - 1;
      return {(a.low ^ b.low) & ~varying, (a.low ^ b.low) | varying};
    }
    case function_name::power_of_two:
      return {pow2(static_cast<int>(std::clamp<wide>(a.low, 0, f.bits))),
              pow2(static_cast<int>(std::clamp<wide>(a.high, 0, f.bits)))};
    case function_name::quotient:
      return quotient_bounds(a, {std::max<wide>(b.low, 1), std::max<wide>(b.high, 1)});
    case function_name::remainder:
      return remainder_bounds(a, {std::max<wide>(b.low, 1), std::max<wide>(b.high, 1)});
    case function_name::low_product: {
      const std::uint64_t low = static_cast<std::uint64_t>(a.low) * static_cast<std::uint64_t>(b.low);
      return are_points ? point(low) : integers_of(64, false);
    }
    case function_name::high_product: {
      const auto high = [](wide x, wide y) {
        return static_cast<wide>(
            static_cast<unsigned_wide>(static_cast<std::uint64_t>(x)) * static_cast<std::uint64_t>(y) >> 64);
      };
      return {high(a.low, b.low), high(a.high, b.high)};
    }
    case function_name::count_ones:
      return {ones_in(known_bits(a).surely), ones_in(known_bits(a).maybe)};
    case function_name::bit_length:
      return {bit_length(a.low), bit_length(a.high)};
    case function_name::reverse_bits:
      return {reversed(known_bits(a).surely, f.bits), reversed(known_bits(a).maybe, f.bits)};
    case function_name::permute_bytes:
      return are_points ? point(permuted(a.low, b.low, c.low)) : integers_of(32, false);
    case function_name::first_below: {
      if (a.low >= 0 && a.high < std::min(c.low, pow2(f.bits))) return point(0);
      // Within one period, a counter visits each multiple of its step's lowest set bit.
      if (!are_points)
        return {0, b.is_point() && b.low > 0 && c.low >= (b.low & -b.low)
                       ? std::min(pow2(f.bits), endless_trip_count)
                       : endless_trip_count};
      const wide iteration = first_hit(a.low, b.low, pow2(f.bits), {0, std::min(c.low, pow2(f.bits)) - 1});
      return point(iteration < 0 ? endless_trip_count : std::min(iteration, endless_trip_count));
    }
    case function_name::either:
      return hull(a, b);
    case function_name::float_order:
      if (a.low >= 0) return a;
      return a.high < 0 ? interval{float_order(a.high, f.bits), float_order(a.low, f.bits)}
                        : interval{-pow2(f.bits - 1), a.high};
    case function_name::float_compare:
      return comparison_bounds(f, in);
    case function_name::integer_to_float:
      return integer_to_float_bounds(f, a);
    case function_name::float_add:
    case function_name::float_multiply:
    case function_name::float_fused:
    case function_name::float_divide:
    case function_name::float_root:
    case function_name::float_minimum:
    case function_name::float_maximum:
    case function_name::float_round:
    case function_name::float_resize:
    case function_name::float_to_integer:
      break;
  }
  return float_bounds(f, in, count);
}

// The domain of a function's operands. An operand was reduced to them only on the path that
// computes it, and a search also evaluates it elsewhere, where its result does not count.
inline interval domain_of(const function& f) {
  const bool takes_unsigned = f.name <= function_name::permute_bytes && f.name != function_name::quotient &&
                              f.name != function_name::remainder;
  if (takes_unsigned) return integers_of(64, false);
  if (f.name < function_name::float_order || f.name == function_name::integer_to_float)
    return {-pow2(64), pow2(64)};
  const bool converts = f.name == function_name::float_resize || f.name == function_name::float_to_integer;
  return integers_of(converts ? f.detail : f.bits, true);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
