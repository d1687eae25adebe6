// The transfer functions of the instructions whose result depends on their operands alone.
#pragma once

#include <preflight/analysis/ir/program.hpp>
#include <preflight/analysis/symbolic/bitwise.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A fresh leaf for a result that is not modelled. It is a symbol if its operands have symbols and no
// unknowns.
inline value opaque(graph& g, leaf_kinds of_operands, const interval& range) {
  return g.leaf(of_operands.symbol && !of_operands.unknown ? node_kind::symbol : node_kind::unknown, range);
}

// Reduces a register's value before it overflows the 128-bit arithmetic. With `bits` 0 it does nothing.
inline value limit_width(graph& g, value v, int bits) {
  if (bits == 0) return v;
  if (v.is_constant()) return centred_modulo(v.offset, pow2(bits));
  if (g.range(v).bits() > bits + 8) v = congruent(g, v, pow2(bits));
  return g.range(v).bits() > 84 ? as_integer(g, v, bits, true) : v;
}

inline value wrapping_product(graph& g, value a, value b, int bits) {
  if (bits == 0) return multiply(g, a, b);
  for (value* const factor : {&a, &b}) {
    const bool is_long = g.range(*factor).bits() > bits;
    if (factor->is_constant() || (is_long && !a.is_constant() && !b.is_constant()))
      *factor = as_integer(g, *factor, bits, true);
  }
  if (a.is_constant()) std::swap(a, b);
  const auto fits = [&] {
    const int of_b = g.range(b).bits();
    return g.range(a).bits() + of_b <= 96 &&
           bit_length(a.scale) + (b.is_constant() ? of_b : bit_length(b.scale)) <= 60;
  };
  if (!fits()) a = as_integer(g, a, bits, true);
  if (fits()) return limit_width(g, multiply(g, a, b), bits);
  return apply(g, {function_name::low_product, 64}, {as_unsigned(g, a, bits), as_unsigned(g, b, bits)});
}

// The high 64 bits of a product of operands that are already reduced.
inline value high_product(graph& g, value a, value b) {
  a = without_pointers(g, a);
  b = without_pointers(g, b);
  if (a.is_constant()) std::swap(a, b);
  if (b.is_constant() && !a.is_constant() && bit_length(a.offset) < 58 && bit_length(a.scale) < 26) {
    if (const auto small = as_small_fraction(g, a.node, a.scale * b.offset, a.offset * b.offset, pow2(64)))
      return *small;
  }
  value high = apply(g, {function_name::high_product, 64}, {as_unsigned(g, a, 64), as_unsigned(g, b, 64)});
  for (const auto& [own, other] : {std::pair(a, b), std::pair(b, a)})
    high = subtract(g, high, choose(g, test(g, own, false), {}, as_unsigned(g, other, 64)));
  return high;
}

// Division and remainder as in C. PTX leaves the result of a division by zero unspecified.
inline value truncated_division(graph& g, const instruction& how, const value& a, const value& b) {
  const bool gives_quotient = how.op == operation::divide;
  const auto by_sign = [&](const value& x, bool flips, const auto& of_magnitude) {
    const condition is_positive = test(g, x, false);
    const value if_positive = is_positive != never ? of_magnitude(x) : value();
    if (is_positive == always) return if_positive;
    const value if_negative = of_magnitude(-x);
    return choose(g, is_positive, if_positive, flips ? -if_negative : if_negative);
  };
  const value result = by_sign(b, gives_quotient, [&](const value& divisor) {
    return by_sign(a, true, [&](const value& x) {
      return apply(g, {gives_quotient ? function_name::quotient : function_name::remainder, 64},
                   {x, divisor});
    });
  });
  const condition is_by_zero = test(g, b, true);
  if (is_by_zero == never) return result;
  return choose(g, is_by_zero, opaque(g, g.has(b), integers_of(how.bits, how.is_signed)), result);
}

inline value float_result(graph& g, const function& f, const value* in, int count) {
  const bool gives_integer =
      f.name == function_name::float_to_integer || f.name == function_name::float_compare;
  leaf_kinds all{};
  for (int i = 0; i < count; ++i) all.add(g.has(in[i]));
  if (all.is_uncertain()) {
    return opaque(g, all,
                  f.name == function_name::float_compare ? interval{0, 1}
                  : gives_integer                        ? interval{-pow2(64), pow2(64)}
                                                         : integers_of(f.bits, true));
  }
  const bool converts = f.name == function_name::float_resize || f.name == function_name::float_to_integer;
  const std::uint8_t bits = converts ? f.detail : f.bits;
  value sorted[3];
  for (int i = 0; i < count; ++i) {
    sorted[i] = f.name == function_name::integer_to_float
                    ? in[i]
                    : apply(g, {function_name::float_order, bits}, {as_integer(g, in[i], bits, true)});
  }
  const value result = apply(g, f, sorted, count);
  return gives_integer ? result : apply(g, {function_name::float_order, f.bits}, {result});
}

// Empty for an instruction that needs more than its operands.
inline std::optional<value> compute(graph& g, const instruction& how, const value* in) {
  switch (how.op) {
    case operation::copy:
      return in[0];
    case operation::reduce:
      return as_integer(g, in[0], how.bits, how.is_signed);
    case operation::add:
    case operation::subtract: {
      const value sum = add(g, in[0], how.op == operation::add ? in[1] : -in[1]);
      return limit_width(g, in[0].is_constant() || in[1].is_constant() ? sum : simplify_division(g, sum),
                         how.bits);
    }
    case operation::multiply:
      return wrapping_product(g, in[0], in[1], how.bits);
    case operation::high_product:
      return high_product(g, in[0], in[1]);
    case operation::divide:
    case operation::remainder:
      return truncated_division(g, how, in[0], in[1]);
    case operation::minimum:
      return minimum(g, in[0], in[1]);
    case operation::maximum:
      return maximum(g, in[0], in[1]);
    case operation::bitwise:
      return bitwise(g, how.applies.name, in[0], in[1], how.bits);
    case operation::at_least:
      return value_of(at_least(g, in[0], in[1]));
    case operation::same_bits:
      return value_of(same_bits(g, in[0], in[1], how.bits));
    case operation::if_then_else:
      return value_of(g.if_then_else(is_set(g, in[0]), is_set(g, in[1]), is_set(g, in[2])));
    case operation::select:
      return choose(g, is_set(g, in[0]), in[1], in[2]);
    case operation::apply:
      return apply(g, how.applies, in, how.count);
    case operation::real:
      return float_result(g, how.applies, in, how.count);
    case operation::unknown:
      return g.unknown(integers_of(how.bits, how.is_signed));
    case operation::special_register:
    case operation::address_of:
    case operation::window:
    case operation::remote_window:
    case operation::is_in_space:
    case operation::shuffle:
    case operation::load:
    case operation::store:
    case operation::clobber:
    case operation::consume:
    case operation::end_lifetime:
    case operation::access:
    case operation::fail:
    case operation::unmodelled:
    case operation::synchronise:
      break;
  }
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
