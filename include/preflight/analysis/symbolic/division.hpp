// Division and remainder by constants. The wraparound of a register is a remainder too.
#pragma once

#include <preflight/analysis/symbolic/linear.hpp>

#include <optional>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// `f(x)` as a linear formula, for an x whose node has only two values.
template <class Function>
std::optional<value> interpolate_two_values(graph& g, const value& x, const Function& f) {
  const interval own = g[x.node].range;
  if (own.width() != 1 || own.bits() > 30) return {};
  const wide first = f(own.low * x.scale + x.offset);
  const wide step = f(own.high * x.scale + x.offset) - first;
  if (bit_length(step) > 60) return {};
  return times(g, value_of(x.node) - own.low, step) + first;
}

inline value divide(graph& g, value x, wide divisor);

// Compilers divide by multiplying and shifting. This finds the small fraction that (scale * node + offset) /
// divisor stands for, among the convergents of scale / divisor, and proves that both round alike.
inline std::optional<value> as_small_fraction(graph& g, node_id node, wide scale, wide offset, wide divisor) {
  const interval range = g.range_on_path(value_of(node));
  const wide whole = floor_divide(offset, divisor);
  offset -= whole * divisor;
  if (range.bits() > 58 || bit_length(divisor) > 72 || bit_length(scale) > 90) return {};
  wide numerators[2] = {0, 1};
  wide denominators[2] = {1, 0};
  for (wide above = scale, below = divisor; below != 0;) {
    const wide step = floor_divide(above, below);
    above = std::exchange(below, above - step * below);
    if (bit_length(step) > 31) break;
    const wide n = numerators[0] + step * numerators[1];
    const wide d = denominators[0] + step * denominators[1];
    numerators[0] = std::exchange(numerators[1], n);
    denominators[0] = std::exchange(denominators[1], d);
    if (bit_length(d) > 31 || bit_length(n) > 31 || 8 * d * d > divisor) break;
    // Both sides times d * divisor differ by error * node + d * offset - shift * divisor.
    const wide error = scale * d - n * divisor;
    if (bit_length(error) + std::max(range.bits(), bit_length(d)) > 100 || magnitude(error) * 8 * d > divisor)
      continue;
    const wide shift = floor_divide(error * range.low + d * offset, divisor);
    if (shift == floor_divide(error * range.high + d * offset, divisor) && n != 0)
      return divide(g, times(g, value_of(node), n) + shift, d) + whole;
  }
  return {};
}

// Merges nested quotients where that is simpler, since a compiler's division by a constant has several steps.
inline std::optional<value> as_one_quotient(graph& g, value x, wide divisor) {
  const bool is_only_quotient = g[x.node].kind == node_kind::quotient && x.scale == 1;
  for (int level = 0; level < 2; ++level) {
    node_id inner = 0;
    for (const term& t : linear_form(g, x)) {
      if (g[t.node].kind == node_kind::quotient && t.scale == 1) inner = t.node;
    }
    const wide by = inner != 0 ? g.operand(inner, 1).offset : 0;
    if (inner == 0 || bit_length(by) + std::max(bit_length(divisor), g.range(x).bits()) > 72) break;
    x = linear_form(g, g.operand(inner, 0)).add(x, by).add_term(inner, -by).finish();
    divisor *= by;
    if (g.range(x).bits() > 100) break;
    if (is_only_quotient || gcd_of(x.scale, divisor) > 1) return divide(g, x, divisor);
    if (auto small = as_small_fraction(g, x.node, x.scale, x.offset, divisor)) return small;
  }
  return {};
}

// Rounds down. `divisor` is positive.
inline value divide(graph& g, value x, wide divisor) {
  const graph::recursion_guard inside(g);
  if (divisor == 1 || g.is_out_of_budget()) return x;
  x = without_pointers(g, x);
  const interval range = g.range_on_path(x);
  const wide least = floor_divide(range.low, divisor);
  if (least == floor_divide(range.high, divisor)) return least;
  if (auto line = interpolate_two_values(g, x, [&](wide n) { return floor_divide(n, divisor); }))
    return *line;
  if (const wide common = gcd_of(x.scale, divisor); common > 1)
    return divide(g, exactly_divided(x, common), divisor / common);
  if (auto one = as_one_quotient(g, x, divisor)) return *one;
  if (magnitude(x.scale) > 16) {
    if (auto small = as_small_fraction(g, x.node, x.scale, x.offset, divisor)) return *small;
  }
  const value multiples = terms_of(g, x, [&](const term& t) { return floor_modulo(t.scale, divisor) == 0; });
  if (!multiples.is_constant())
    return add(g, exactly_divided(multiples, divisor), divide(g, subtract(g, x, multiples), divisor));
  const wide whole = floor_divide(x.offset, divisor);
  return g.make(node_kind::quotient, {x - whole * divisor, divisor}) + whole;
}

// Replaces each base whose residue modulo `modulus` is known by that residue.
inline value with_base_residues(graph& g, const value& x, wide modulus) {
  if (modulus == pow2(64)) return x;
  linear_form known(
      g, without_pointers(g, x, is_power_of_two(modulus) ? static_cast<std::uint64_t>(modulus - 1) : ~0ULL));
  for (const term& t : linear_form(known)) {
    if (g[t.node].kind != node_kind::base || floor_modulo(g.base_at(t.node).modulus * t.scale, modulus) != 0)
      continue;
    known.offset += g.base_at(t.node).residue * t.scale;
    known.add_term(t.node, -t.scale);
  }
  return known.finish();
}

// From 0 up to below `modulus`, which is positive and at most 2^64.
inline value modulo(graph& g, value x, wide modulus) {
  if (x.is_constant()) return floor_modulo(x.offset, modulus);
  const graph::recursion_guard inside(g);
  if (g.is_out_of_budget()) return {};
  const auto within_one_period = [&](const interval& range) -> std::optional<value> {
    const wide start = floor_divide(range.low, modulus) * modulus;
    return range.high - start < modulus ? std::optional<value>(x - start) : std::nullopt;
  };
  if (g.has(x).has_base()) {
    // A span's tag must survive the unpacking of its two fields.
    const value marks = terms_of(g, x, [&](const term& t) {
      return modulus >= pow2(31) && g[t.node].kind == node_kind::base &&
             g.base_at(t.node).kind == base_kind::span;
    });
    if (!marks.is_constant()) return add(g, modulo(g, subtract(g, x, marks), modulus), marks);
    x = with_base_residues(g, x, modulus);
  }
  if (auto shifted = within_one_period(g.range(x))) return *shifted;
  if (auto shifted = within_one_period(g.range_on_path(x))) return *shifted;
  x = congruent(g, x, modulus);
  if (g.has(x).has_base()) x = with_base_residues(g, x, modulus);
  if (auto shifted = within_one_period(g.range_on_path(x))) return *shifted;
  if (auto line = interpolate_two_values(g, x, [&](wide n) { return floor_modulo(n, modulus); }))
    return *line;
  if (const wide common = gcd_of(x.scale, modulus); common > 1)
    return times(g, modulo(g, exactly_divided(x, common), modulus / common), common) +
           floor_modulo(x.offset, common);
  return g.make(node_kind::residue, {{x.node, x.scale, floor_modulo(x.offset, modulus)}, modulus});
}

// The integer that a register of this many bits represents.
inline value as_integer(graph& g, const value& x, int bits, bool is_signed) {
  const interval all = integers_of(bits, is_signed);
  const bool is_wide_enough = bits == 64 || !g.has(x).pointer;
  if (is_wide_enough && g.range(x).is_within(all)) return x;
  return modulo(g, x - all.low, pow2(bits)) + all.low;
}

inline value as_unsigned(graph& g, const value& x, int bits) { return as_integer(g, x, bits, false); }

// Rewrites the term d * (x / d) as x - x % d, for a d that is no constant. Any other term stays.
inline value fold_quotient_product(graph& g, const value& v, const term& t) {
  for (const std::uint32_t side : {0, 1}) {
    const value quotient = g.operand(t.node, side);
    const node& n = g[quotient.node];
    if (quotient != value_of(quotient.node) || n.kind != node_kind::applied ||
        n.applies.name != function_name::quotient)
      continue;
    const value x = g.operand(quotient.node, 0);
    const value divisor = g.operand(quotient.node, 1);
    const wide factor = gcd_of(divisor.scale, divisor.offset);
    if (factor == 0 || exactly_divided(divisor, factor) != g.operand(t.node, 1 - side) ||
        t.scale % factor != 0)
      continue;
    const value rest = g.make(node_kind::applied, {x, divisor}, {function_name::remainder, 64});
    return linear_form(g, v)
        .add_term(t.node, -t.scale)
        .add(x, t.scale / factor)
        .add(rest, -t.scale / factor)
        .finish();
  }
  return v;
}

// Rewrites the term n * (x >= 0) as x + n - x % n, which is how a ring buffer's index wraps.
inline value fold_ring_step(graph& g, const value& v, const term& t) {
  const value x = g.operand(t.node, 0);
  const wide ring = magnitude(t.scale);
  if (ring < 2 || ring >= pow2(31) || g.has(x).has_base() || !g.range(x).is_within({-ring, ring - 1}))
    return v;
  const wide sign = t.scale / ring;
  return linear_form(g, v)
      .add_term(t.node, -t.scale)
      .add(x + ring, sign)
      .add(modulo(g, x, ring), -sign)
      .finish();
}

// Applies x == d * (x / d) + x % d in either direction, and keeps the form with the narrower range.
inline value simplify_division(graph& g, value v) {
  if (g[v.node].kind != node_kind::sum) return v;
  const linear_form terms(g, v);
  for (const term& t : terms) {
    if (const node_kind kind = g[t.node].kind;
        kind == node_kind::product || kind == node_kind::at_least_zero) {
      const value other =
          kind == node_kind::product ? fold_quotient_product(g, v, t) : fold_ring_step(g, v, t);
      if (g.range(other).width() < g.range(v).width()) return other;
    }
    const bool is_quotient = g[t.node].kind == node_kind::quotient;
    if (!is_quotient && g[t.node].kind != node_kind::residue) continue;
    value x = g.operand(t.node, 0);
    wide divisor = g.operand(t.node, 1).offset;
    if (divisor >= pow2(31) || (is_quotient && magnitude(t.scale) == 1)) continue;
    if (is_quotient && floor_modulo(t.scale, divisor) != 0) {
      // Splits two divisions that were merged.
      if (floor_modulo(divisor, magnitude(t.scale)) != 0) continue;
      x = divide(g, x, divisor / magnitude(t.scale));
      divisor = magnitude(t.scale);
    }
    const wide factor = is_quotient ? t.scale / divisor : t.scale;
    const value other = linear_form(g, v)
                            .add(divide(g, x, divisor), -factor * divisor)
                            .add(modulo(g, x, divisor), -factor)
                            .add(x, factor)
                            .finish();
    if (g.range(other).width() < g.range(v).width()) return other;
  }
  return v;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
