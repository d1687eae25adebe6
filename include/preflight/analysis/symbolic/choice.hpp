// Comparisons, selects, minima and products of symbolic values.
#pragma once

#include <preflight/analysis/symbolic/division.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Tests `x >= 0`, or with `is_equality` `x == 0`.
inline condition test(graph& g, value x, bool is_equality) {
  const graph::recursion_guard inside(g);
  if (g.is_out_of_budget()) return never;
  if (g.has(x).pointer) {
    // A null test has the same outcome for any real address, so it stays out of the cache's key.
    const value bases = terms_of(g, x, [&](const term& t) { return g[t.node].kind == node_kind::base; });
    const bool tests_null = g[bases.node].kind == node_kind::base &&
                            g[bases.node].range.is_within(likely_addresses) &&
                            g.range(subtract(g, x, bases)).bits() < 31;
    if (!tests_null) x = without_pointers(g, x);
  }
  const node_kind kind = is_equality ? node_kind::is_zero : node_kind::at_least_zero;
  const auto outcome_within = [&](const interval& range) {
    return bounds_of(kind, {}, 1, [&](int) { return range; });
  };
  interval outcome = outcome_within(g.range(x));
  if (!outcome.is_point()) outcome = outcome_within(g.range_on_path(x));
  if (outcome.is_point()) return outcome.low != 0 ? always : never;

  if (x.scale < 0) return is_equality ? test(g, -x, true) : !test(g, -x - 1, false);
  if (is_equality && floor_modulo(x.offset, x.scale) != 0) return never;
  x = {x.node, 1, floor_divide(x.offset, x.scale)};
  const node n = g[x.node];
  if (is_equality && x.offset == -n.range.low) return !test(g, x - 1, false);
  if (is_equality && x.offset == -n.range.high) return test(g, x, false);
  if (n.is_condition()) return {x.node << 1};

  const auto test_in_place = [&](const value& other) { return test(g, other + x.offset, is_equality); };
  if (n.kind == node_kind::choice &&
      (n.range.width() == 1 || g.operand(x.node, 1).is_constant() || g.operand(x.node, 2).is_constant())) {
    const condition yes = test_in_place(g.operand(x.node, 1));
    return g.if_then_else(condition_in(g.operand(x.node, 0)), yes, test_in_place(g.operand(x.node, 2)));
  }
  if (n.kind == node_kind::residue && g.operand(x.node, 1).offset >= pow2(16)) {
    // (unsigned)i < n tests both ends of i.
    const value inner = g.operand(x.node, 0);
    const wide modulus = g.operand(x.node, 1).offset;
    const wide edge = floor_divide(g.range(inner).high, modulus) * modulus;
    if (g.range(inner).low >= edge - modulus && g.range(inner).width() < modulus / 2) {
      const value above = inner - edge;
      const condition has_wrapped = test(g, above, false);
      const interval below = {g.range(above).low + modulus + x.offset, modulus - 1 + x.offset};
      const interval rest = {x.offset, g.range(above).high + x.offset};
      const auto side = [&](const interval& range, const value& same) {
        const interval known = outcome_within(range);
        return known.is_point() ? (known.low != 0 ? always : never) : test_in_place(same);
      };
      const condition yes = side(rest, above);
      return g.if_then_else(has_wrapped, yes, side(below, above + modulus));
    }
  }
  return condition_in(g.make(kind, {x}));
}

inline condition at_least(graph& g, const value& a, const value& b) {
  return test(g, subtract(g, a, b), false);
}

// Whether two registers of this many bits are equal.
inline condition same_bits(graph& g, const value& a, const value& b, int bits) {
  const value difference = subtract(g, a, b);
  const bool cannot_wrap = (bits == 64 || !g.has(difference).pointer) && g.range(difference).bits() <= bits;
  return test(g, cannot_wrap ? difference : modulo(g, difference, pow2(bits)), true);
}

// Whether a predicate holds.
inline condition is_set(graph& g, const value& predicate) {
  const bool is_truth = predicate.is_constant() || g[predicate.node].is_condition();
  if (is_truth && value_of(condition_in(predicate)) == predicate) return condition_in(predicate);
  return !same_bits(g, predicate, {}, 1);
}

// Multiplies out the one quotient in `x`. The result is at least 0 exactly where `x` is.
inline value without_quotient(graph& g, const value& x) {
  const value found = terms_of(g, x, [&](const term& t) { return g[t.node].kind == node_kind::quotient; });
  if (g[found.node].kind != node_kind::quotient || magnitude(found.scale) != 1) return x;
  const wide divisor = g.operand(found.node, 1).offset;
  if (bit_length(divisor) + g.range(x).bits() > 96 || bit_length(divisor) > 40) return x;
  return linear_form(g, found.scale > 0 ? 0 : divisor - 1)
      .add(subtract(g, x, found), divisor)
      .add(g.operand(found.node, 0), found.scale)
      .finish();
}

// Factors out what two values share: `a` becomes shared + factor * a, and `b` likewise. That keeps a base
// outside a select or a minimum, and exposes alignment.
struct shared_part {
  value shared;
  wide factor;

  shared_part(graph& g, value& a, value& b) {
    if (!a.is_constant() && !b.is_constant()) {
      const linear_form in_b(g, b);
      shared = terms_of(g, a, [&](const term& t) { return in_b.scale_of(t.node) == t.scale; });
    }
    shared.offset = b.offset;
    a = subtract(g, a, shared);
    b = subtract(g, b, shared);
    factor = std::max<wide>(gcd_of(gcd_of(a.scale, b.scale), a.offset), 1);
    a = exactly_divided(a, factor);
    b = exactly_divided(b, factor);
  }

  value around(graph& g, const value& inner) const { return add(g, shared, times(g, inner, factor)); }
};

inline value choose(graph& g, condition c, value yes, value no) {
  if (c == always || yes == no) return yes;
  if (c == never) return no;
  if (c.is_negated()) return choose(g, !c, no, yes);
  // Different bases stay inside the select, so that an access can be split between the two arrays.
  const auto bases_of = [&](const value& v) {
    return g.has(v).has_base() ? terms_of(g, v, [&](const term& t) { return g[t.node].has.has_base(); })
                               : value();
  };
  const bool is_far_apart = bit_length(yes.offset - no.offset) > 60;
  if (is_far_apart || bases_of(yes) != bases_of(no)) return g.make(node_kind::choice, {value_of(c), yes, no});
  const shared_part outside(g, yes, no);
  if (yes.is_constant() && no.is_constant())
    return simplify_division(g, outside.around(g, times(g, value_of(c), yes.offset)));
  return outside.around(g, g.make(node_kind::choice, {value_of(c), yes, no}));
}

inline value minimum(graph& g, value a, value b) {
  const interval difference = g.range_on_path(without_pointers(g, subtract(g, a, b)));
  if (difference.high <= 0) return a;
  if (difference.low >= 0) return b;
  if (a.node < b.node) std::swap(a, b);
  if (bit_length(a.offset - b.offset) > 60) return g.make(node_kind::minimum, {a, b});
  const shared_part outside(g, a, b);
  return outside.around(g, g.make(node_kind::minimum, {a, b}));
}

inline value maximum(graph& g, const value& a, const value& b) { return -minimum(g, -a, -b); }

inline value multiply(graph& g, value a, value b) {
  if (!a.is_constant() && !b.is_constant()) {
    a = without_pointers(g, a);
    b = without_pointers(g, b);
  }
  if (a.is_constant() || b.is_constant())
    return b.is_constant() ? times(g, a, b.offset) : times(g, b, a.offset);
  if (g.range(a).bits() + g.range(b).bits() > 98) return too_large(g);
  if (a.node < b.node) std::swap(a, b);
  const wide factors[] = {gcd_of(a.scale, a.offset), gcd_of(b.scale, b.offset)};
  return times(g,
               g.make(node_kind::product, {exactly_divided(a, factors[0]), exactly_divided(b, factors[1])}),
               factors[0] * factors[1]);
}

inline value apply(graph& g, const function& f, const value* operands, std::uint32_t count) {
  value plain[3];
  for (std::uint32_t i = 0; i < count; ++i) plain[i] = without_pointers(g, operands[i]);
  if (f.name == function_name::float_order) {
    const node& inner = g[plain[0].node];
    const bool is_undone = inner.kind == node_kind::applied && inner.applies.name == f.name &&
                           inner.applies.bits == f.bits && plain[0] == value_of(plain[0].node);
    if (is_undone) return g.operand(plain[0].node, 0);
    if (g.range(plain[0]).low >= 0) return plain[0];
  }
  if (f.name == function_name::either && plain[0] == plain[1]) return plain[0];
  const bool divides = f.name == function_name::quotient || f.name == function_name::remainder;
  if (divides && plain[1].is_constant() && plain[1].offset > 0 && plain[1].offset <= pow2(64)) {
    return f.name == function_name::quotient ? divide(g, plain[0], plain[1].offset)
                                             : modulo(g, plain[0], plain[1].offset);
  }
  return g.make(node_kind::applied, plain, count, f);
}

inline value apply(graph& g, const function& f, std::initializer_list<value> operands) {
  return apply(g, f, operands.begin(), static_cast<std::uint32_t>(operands.size()));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
