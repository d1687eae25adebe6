// Symbolic values: formulas in the thread's indices and its loops' iteration numbers, as nodes of a DAG.
#pragma once

#include <preflight/analysis/symbolic/function.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// A node's operands all have lower ids than it. Node 0 is the number 0.
using node_id = std::uint32_t;

// scale * node + offset, as an unbounded integer. A register holds that integer's low bits.
struct value {
  node_id node = 0;
  std::int64_t scale = 0;
  wide offset = 0;

  constexpr value() = default;
  constexpr value(wide constant) : offset(constant) {}
  constexpr value(node_id its_node, std::int64_t its_scale, wide its_offset)
      : node(its_node), scale(its_scale), offset(its_offset) {}

  constexpr bool is_constant() const { return node == 0; }
  constexpr bool operator==(const value& other) const {
    return node == other.node && scale == other.scale && offset == other.offset;
  }
  constexpr bool operator!=(const value& other) const { return !(*this == other); }
  constexpr value operator-() const { return {node, -scale, -offset}; }
  constexpr value operator+(wide more) const { return {node, scale, offset + more}; }
  constexpr value operator-(wide less) const { return {node, scale, offset - less}; }
};

constexpr value value_of(node_id node) { return {node, 1, 0}; }

// An edge of a binary decision diagram, which may be negated. Equal conditions on the same tests are
// identical.
struct condition {
  std::uint32_t code = 0;

  constexpr node_id node() const { return code >> 1; }
  constexpr bool is_negated() const { return (code & 1) != 0; }
  constexpr condition operator!() const { return {code ^ 1}; }
  constexpr bool operator==(condition other) const { return code == other.code; }
  constexpr bool operator!=(condition other) const { return code != other.code; }
};

inline constexpr condition never{0};
inline constexpr condition always{1};

// A condition as a value: 1 where it holds, else 0.
constexpr value value_of(condition c) {
  const std::int64_t scale = c.node() == 0 ? 0 : c.is_negated() ? -1 : 1;
  return {c.node(), scale, c.is_negated() ? 1 : 0};
}

// The inverse of value_of(condition).
constexpr condition condition_in(const value& truth) {
  return {truth.node << 1 | (truth.offset != 0 ? 1U : 0U)};
}

enum class node_kind : std::uint8_t {
  variable,  // a thread index, a block index or an iteration number: every value in its range occurs
  unknown,   // loaded data, or any other value that is not modelled
  symbol,    // a register at the start of an iteration, while its loop is being analysed
  base,      // the address of a pointer argument, a variable or a window

  sum,       // of terms with no common factor, the first one positive
  quotient,  // by a constant, rounded down
  residue,   // the remainder of that division
  product,
  minimum,
  choice,   // a condition, the value where it holds, and the value elsewhere
  applied,  // a function

  at_least_zero,
  is_zero,
  decision,  // a node of a decision diagram: a test, and two conditions on older tests
};

// Which kinds of leaf a formula contains, at any depth.
struct leaf_kinds {
  bool unknown : 1;
  bool symbol : 1;
  bool pointer : 1;  // a base whose address is known
  bool unknown_base : 1;

  constexpr bool is_uncertain() const { return unknown || symbol || unknown_base; }
  constexpr bool has_base() const { return pointer || unknown_base; }
  constexpr void add(leaf_kinds other) {
    unknown = unknown || other.unknown;
    symbol = symbol || other.symbol;
    pointer = pointer || other.pointer;
    unknown_base = unknown_base || other.unknown_base;
  }
};

struct node {
  interval range{0, 0};
  node_kind kind = node_kind::unknown;
  leaf_kinds has{};
  function applies{};
  std::uint32_t first_operand = 0;  // for a base, its index among the bases
  std::uint32_t operand_count = 0;
  node_id newest_leaf = 0;
  condition rest[2];  // for a decision and its negation, the nearest descendant that it implies

  bool is_leaf() const { return kind < node_kind::sum; }
  bool is_condition() const { return kind >= node_kind::at_least_zero; }
};

// The range of any node but a leaf. `operand(i)` gives that of an operand.
template <class Operand>
interval bounds_of(node_kind kind, const function& applies, int count, const Operand& operand) {
  const interval a = operand(0);
  switch (kind) {
    case node_kind::variable:
    case node_kind::unknown:
    case node_kind::symbol:
    case node_kind::base:
    case node_kind::sum: {
      interval all = a;
      for (int i = 1; i < count; ++i) {
        const interval term = operand(i);
        all = {all.low + term.low, all.high + term.high};
      }
      return all;
    }
    case node_kind::quotient: {
      const wide divisor = operand(1).low;
      return {floor_divide(a.low, divisor), floor_divide(a.high, divisor)};
    }
    case node_kind::residue: {
      const wide modulus = operand(1).low;
      const wide low = floor_modulo(a.low, modulus);
      return low + a.width() < modulus ? interval{low, low + a.width()} : interval{0, modulus - 1};
    }
    case node_kind::product:
      return product_bounds(a, operand(1));
    case node_kind::minimum: {
      const interval b = operand(1);
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    }
    case node_kind::choice:
    case node_kind::decision:
      return a.is_point() ? operand(a.low != 0 ? 1 : 2) : hull(operand(1), operand(2));
    case node_kind::at_least_zero:
      return {a.low >= 0 ? 1 : 0, a.high >= 0 ? 1 : 0};
    case node_kind::is_zero:
      return {a.is_point() && a.low == 0 ? 1 : 0, a.has(0) ? 1 : 0};
    case node_kind::applied:
      break;
  }
  const interval domain = domain_of(applies);
  interval in[3] = {};
  for (int i = 0; i < count; ++i) {
    const interval given = operand(i);
    in[i] = {std::clamp(given.low, domain.low, domain.high), std::clamp(given.high, domain.low, domain.high)};
  }
  return bounds_of(applies, in, count);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
