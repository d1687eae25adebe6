// And, or and exclusive or, as arithmetic wherever that is possible: compilers use them to add and to divide.
#pragma once

#include <preflight/analysis/symbolic/choice.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The largest power of two that `v` is sure to be a multiple of, as far as its form shows.
inline wide alignment_of(const value& v) {
  const wide both = wide{v.scale} | v.offset;
  return both == 0 ? pow2(64) : std::min(both & -both, pow2(64));
}

// Rounds down to a multiple of `step`, and keeps any base as a term.
inline value round_down(graph& g, const value& x, wide step) {
  if (!g.has(x).has_base()) return times(g, divide(g, x, step), step);
  return simplify_division(g, subtract(g, x, modulo(g, x, step)));
}

// `mask` is unsigned. Each run of ones in it is a field of `x`.
inline value masked(graph& g, const value& x, wide mask, int bits) {
  linear_form fields(g);
  while (mask != 0) {
    const wide start = mask & -mask;
    const wide end = (mask + start) & -(mask + start);
    const bool reaches_top = end == pow2(bits) && start <= pow2(30);
    const value field =
        reaches_top ? round_down(g, x, start) : times(g, divide(g, modulo(g, x, end), start), start);
    fields.add(field);
    mask -= end - start;
  }
  return fields.finish();
}

// `name` is bit_and, bit_or or bit_xor.
inline value bitwise(graph& g, function_name name, value a, value b, int bits) {
  const function f{name, static_cast<std::uint8_t>(bits)};
  if (a.is_constant() && b.is_constant())
    return apply(g, f, {as_unsigned(g, a, bits), as_unsigned(g, b, bits)});
  if (a.is_constant() || (!b.is_constant() && g.range(a).bits() < g.range(b).bits())) std::swap(a, b);
  // a | b is a + b - (a & b), and a ^ b is a + b - 2 * (a & b).
  const auto from_and = [&](const value& shared) {
    if (name == function_name::bit_and) return shared;
    return simplify_division(
        g, linear_form(g, a).add(b).add(shared, name == function_name::bit_or ? -1 : -2).finish());
  };
  if (b.is_constant()) {
    const wide mask = floor_modulo(b.offset, pow2(bits));
    if (mask == pow2(bits) - 1) return from_and(a);
    constexpr int max_edges = 4;
    if (name == function_name::bit_and && ones_in(mask ^ mask << 1) <= max_edges &&
        (bits < 64 || (mask & -mask) < pow2(31)))
      return masked(g, a, mask, bits);
    b = mask;
  }
  for (const auto& [high, low] : {std::pair(a, b), std::pair(b, a)}) {
    if (g.range_on_path(without_pointers(g, low, 0)).is_within({0, alignment_of(high) - 1}) &&
        !g.has(low).pointer)
      return from_and({});
  }
  if (!b.is_constant()) b = as_unsigned(g, b, bits);

  // Only the bits that b can have take part, so that the rest of a stays a sum.
  const wide start = std::min(alignment_of(b), pow2(30));
  const wide end = pow2(std::min(g.range_on_path(without_pointers(g, b)).bits(), bits));
  const value low = modulo(g, a, end);
  const value field = divide(g, low, start);
  const value other = exactly_divided(without_pointers(g, b), start);
  const bool is_b_whole_field = other.is_constant() && other.offset == end / start - 1;
  const value combined = !is_b_whole_field                ? apply(g, f, {field, other})
                         : name == function_name::bit_and ? field
                         : name == function_name::bit_or  ? other
                                                          : -field + other.offset;
  if (name == function_name::bit_and) return times(g, combined, start);
  linear_form whole(g, end < pow2(bits) && end <= pow2(60) ? round_down(g, a, end) : value());
  if (end < pow2(bits) && end > pow2(60)) whole.add(a).add(low, -1);
  return whole.add(combined, start).add(modulo(g, low, std::min(start, end))).finish();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
