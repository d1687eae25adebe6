// Sums in canonical form, so that an index and the guard on it share a node.
#pragma once

#include <preflight/analysis/symbolic/graph.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct term {
  node_id node;
  std::int64_t scale;
};

// Replaces a number that would overflow the 128-bit arithmetic.
inline value too_large(graph& g) { return g.unknown({-pow2(101), pow2(101)}); }

// A sum as a list of terms, for building or inspecting it.
class linear_form {
 public:
  wide offset = 0;

  explicit linear_form(graph& g, const value& start = {}) : g_(g) { add(start); }

  const term* begin() const { return terms_; }
  const term* end() const { return terms_ + count_; }
  int size() const { return count_; }

  std::int64_t scale_of(node_id node) const {
    for (const term& t : *this) {
      if (t.node == node) return t.scale;
    }
    return 0;
  }

  linear_form& add(const value& v, wide factor = 1) {
    if (factor != 1 && factor != -1 &&
        std::max(bit_length(v.offset), bit_length(v.scale)) + bit_length(factor) > max_bits) {
      has_overflowed_ = true;
      return *this;
    }
    offset += v.offset * factor;
    if (v.is_constant()) return *this;
    const wide scale = v.scale * factor;
    const node& n = g_[v.node];
    // A sum whose terms would overflow stays one term, so that a form that is only taken apart loses none.
    bool opens = n.kind == node_kind::sum && fits_word(scale) && count_ + n.operand_count <= capacity / 2;
    for (std::uint32_t i = 0; opens && i < n.operand_count; ++i)
      opens = magnitude(scale * g_.operand(v.node, i).scale) <= largest_scale;
    if (!opens) return add_term(v.node, scale);
    for (std::uint32_t i = 0; i < n.operand_count; ++i) {
      const value part = g_.operand(v.node, i);
      add_term(part.node, scale * part.scale);
    }
    return *this;
  }

  linear_form& add_term(node_id node, wide scale) {
    int at = count_;
    while (at > 0 && terms_[at - 1].node >= node) --at;
    const bool is_new = at == count_ || terms_[at].node != node;
    if (!is_new) scale += terms_[at].scale;
    if (magnitude(scale) > largest_scale || count_ == capacity) {
      has_overflowed_ = true;
    } else if (!is_new && scale == 0) {
      std::copy(terms_ + at + 1, terms_ + count_--, terms_ + at);
    } else if (scale != 0) {
      if (is_new) std::copy_backward(terms_ + at, terms_ + count_, terms_ + count_ + 1);
      count_ += is_new ? 1 : 0;
      terms_[at] = {node, static_cast<std::int64_t>(scale)};
    }
    return *this;
  }

  value finish() const {
    bool fits = !has_overflowed_ && bit_length(offset) <= max_bits;
    std::int64_t factor = 0;
    for (const term& t : *this) {
      fits = fits && g_[t.node].range.bits() + bit_length(t.scale) <= max_bits;
      if (factor != 1) factor = std::gcd(factor, t.scale);
    }
    if (!fits) return too_large(g_);
    if (count_ <= 1) return count_ == 0 ? value(offset) : value(terms_[0].node, terms_[0].scale, offset);
    if (terms_[0].scale < 0) factor = -factor;
    std::vector<value>& parts = g_.scratch;
    parts.clear();
    for (const term& t : *this) parts.emplace_back(t.node, factor == 1 ? t.scale : t.scale / factor, 0);
    return {g_.make(node_kind::sum, parts.data(), count_).node, factor, offset};
  }

 private:
  static constexpr int capacity = 48;
  static constexpr int max_bits = 100;
  static constexpr wide largest_scale = pow2(62);

  graph& g_;
  term terms_[capacity];  // by node
  int count_ = 0;
  bool has_overflowed_ = false;
};

inline value add(graph& g, const value& a, const value& b) {
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? b + a.offset : a + b.offset;
  return linear_form(g, a).add(b).finish();
}

inline value subtract(graph& g, const value& a, const value& b) { return add(g, a, -b); }

inline value times(graph& g, const value& v, wide factor) {
  const int bits = bit_length(factor);
  if (factor == 0) return {};
  if (bits + bit_length(v.scale) > 62 || bits + std::max(g.range(v).bits(), bit_length(v.offset)) > 96)
    return linear_form(g).add(v, factor).finish();
  return {v.node, static_cast<std::int64_t>(v.scale * factor), v.offset * factor};
}

// `factor` divides both the scale and the offset.
inline value exactly_divided(const value& v, wide factor) {
  if (factor == 1) return v;
  return {v.node, static_cast<std::int64_t>(v.scale / factor), floor_divide(v.offset, factor)};
}

// The terms of `v` that `wanted(term)` picks.
template <class Wanted>
value terms_of(graph& g, const value& v, const Wanted& wanted) {
  linear_form picked(g);
  for (const term& t : linear_form(g, v)) {
    if (wanted(t)) picked.add_term(t.node, t.scale);
  }
  return picked.finish();
}

// Replaces each pointer base by its address, and records that the result depends on `bits` of that address.
inline value without_pointers(graph& g, const value& v, std::uint64_t bits = ~0ULL) {
  if (!g.has(v).pointer) return v;
  linear_form plain(g, v.offset);
  for (const term& t : linear_form(g, v)) {
    const node& n = g[t.node];
    if (n.kind == node_kind::base && n.has.pointer) {
      g.base_at(t.node).bits_used |= bits;
      plain.offset += n.range.low * t.scale;
      continue;
    }
    plain.add_term(t.node, t.scale);
    // An address nested inside a term affects its range too. A term with a symbol is rebuilt later.
    if (n.has.pointer && !n.has.symbol) {
      for (base_info& each : g.bases) each.bits_used = ~0ULL;
    }
  }
  return plain.finish();
}

// The simplest number that equals `v` modulo `modulus`.
inline value congruent(graph& g, const value& v, wide modulus) {
  const graph::recursion_guard inside(g);
  if (v.is_constant() || g.is_out_of_budget()) return {v.node, v.scale, centred_modulo(v.offset, modulus)};
  linear_form simple(g, v.offset);
  for (const term& t : linear_form(g, v)) {
    const wide scale = magnitude(t.scale) < modulus ? t.scale : centred_modulo(t.scale, modulus);
    const bool only_wraps = g[t.node].kind == node_kind::residue && scale != 0 &&
                            floor_modulo(g.operand(t.node, 1).offset * scale, modulus) == 0;
    if (only_wraps) {
      simple.add(congruent(g, times(g, g.operand(t.node, 0), scale), modulus));
    } else {
      simple.add_term(t.node, scale);
    }
  }
  simple.offset = centred_modulo(simple.offset, modulus);
  return simple.finish();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
