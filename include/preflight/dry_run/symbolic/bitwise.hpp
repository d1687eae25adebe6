// And, or and exclusive or, as arithmetic wherever that is possible: compilers use them to add and to divide.
#pragma once

#include <preflight/dry_run/symbolic/choice.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// The largest power of two that `v` is sure to be a multiple of, as far as its form shows.
inline wide alignment_of(const value& v) {
  const wide both = wide{v.scale} | v.offset;
  return both == 0 ? two_to(64) : std::min(both & -both, two_to(64));
}

// Keeps a base in the result.
inline value round_down(graph& g, const value& x, wide step) {
  if (!g.has(x).has_base()) return times(g, divide(g, x, step), step);
  return with_division_undone(g, subtract(g, x, modulo(g, x, step)));
}

// `mask` is unsigned. Each run of ones in it is a field of `x`.
inline value masked(graph& g, const value& x, wide mask, int bits) {
  linear_form fields(g);
  while (mask != 0) {
    const wide start = mask & -mask;
    const wide end = (mask + start) & -(mask + start);
    const bool reaches_top = end == two_to(bits) && start <= two_to(30);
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
  // a | b is a + b - (a & b), and a ^ b takes that away twice.
  const auto from_and = [&](const value& shared) {
    if (name == function_name::bit_and) return shared;
    return with_division_undone(
        g, linear_form(g, a).add(b).add(shared, name == function_name::bit_or ? -1 : -2).finish());
  };
  if (b.is_constant()) {
    const wide mask = floor_modulo(b.offset, two_to(bits));
    if (mask == two_to(bits) - 1) return from_and(a);
    constexpr int most_edges = 4;
    if (name == function_name::bit_and && ones_in(mask ^ mask << 1) <= most_edges &&
        (bits < 64 || (mask & -mask) < two_to(31)))
      return masked(g, a, mask, bits);
    b = mask;
  }
  for (const auto& [high, low] : {std::pair(a, b), std::pair(b, a)}) {
    if (g.range_here(without_pointers(g, low, 0)).is_within({0, alignment_of(high) - 1}) &&
        !g.has(low).pointer)
      return from_and({});
  }
  if (!b.is_constant()) b = as_unsigned(g, b, bits);

  // Only the bits that b can have take part, so that the rest of a stays a sum.
  const wide start = std::min(alignment_of(b), two_to(30));
  const wide end = two_to(std::min(g.range_here(without_pointers(g, b)).bits(), bits));
  const value low = modulo(g, a, end);
  const value field = divide(g, low, start);
  const value other = exactly_divided(without_pointers(g, b), start);
  const bool is_b_whole_field = other.is_constant() && other.offset == end / start - 1;
  const value combined = !is_b_whole_field                ? apply(g, f, {field, other})
                         : name == function_name::bit_and ? field
                         : name == function_name::bit_or  ? other
                                                          : -field + other.offset;
  if (name == function_name::bit_and) return times(g, combined, start);
  linear_form whole(g, end < two_to(bits) && end <= two_to(60) ? round_down(g, a, end) : value());
  if (end < two_to(bits) && end > two_to(60)) whole.add(a).add(low, -1);
  return whole.add(combined, start).add(modulo(g, low, std::min(start, end))).finish();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
