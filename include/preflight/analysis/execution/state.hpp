// The symbolic state of the threads on one path, and the merging of two paths.
#pragma once

#include <preflight/analysis/ir/program.hpp>
#include <preflight/analysis/symbolic/choice.hpp>

#include <tuple>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Up to 8 bytes of a variable in local memory, or of a call's parameter. Bytes in no cell are unknown.
struct cell {
  int variable;
  int offset;
  int bytes;
  value holds;

  bool operator<(const cell& other) const {
    return std::tie(variable, offset) < std::tie(other.variable, other.offset);
  }
  bool is_at(const cell& other) const {
    return variable == other.variable && offset == other.offset && bytes == other.bytes;
  }
  bool operator==(const cell& other) const { return is_at(other) && holds == other.holds; }
};

using cell_list = std::vector<cell>;  // sorted and disjoint

inline const cell* find_cell(const cell_list& cells, const cell& place) {
  const auto found = std::lower_bound(cells.begin(), cells.end(), place);
  return found != cells.end() && found->is_at(place) ? &*found : nullptr;
}

struct state {
  condition path = never;
  std::vector<value> registers;  // those that are live in the block that it enters
  cell_list cells;
};

// A simple condition that holds on all of `a` and on none of `b`.
inline condition separating_condition(graph& g, condition a, condition b) {
  if (a == never || b == never) return a == never ? never : always;
  const graph::recursion_guard inside(g);
  const node_id test = std::max(g.top_test(a), g.top_test(b));
  if (test == 0 || g.is_out_of_budget()) return a;
  const condition sides[2][2] = {{g.cofactor(a, test, true), g.cofactor(b, test, true)},
                                 {g.cofactor(a, test, false), g.cofactor(b, test, false)}};
  for (int i = 0; i < 2; ++i) {
    if (sides[i][0] == never && sides[i][1] == never)
      return separating_condition(g, sides[1 - i][0], sides[1 - i][1]);
  }
  const condition yes = separating_condition(g, sides[0][0], sides[0][1]);
  return g.if_then_else({test << 1}, yes, separating_condition(g, sides[1][0], sides[1][1]));
}

// The paths of `into` and `other` are disjoint within `outer`.
inline void merge(graph& g, const program& code, const basic_block& at, condition outer, state& into,
                  state other) {
  if (into.path == never || other.path == never) {
    if (into.path == never) into = std::move(other);
    return;
  }
  const condition own_path = into.path;
  into.path = g.either(own_path, other.path);
  g.assume(outer, into.path);
  std::optional<condition> is_other;
  const auto join = [&](value& own, const value& others, bool is_predicate) {
    if (own == others) return;
    if (!is_other) is_other = separating_condition(g, other.path, own_path);
    own = is_predicate ? value_of(g.if_then_else(*is_other, is_set(g, others), is_set(g, own)))
                       : choose(g, *is_other, others, own);
  };
  for (std::size_t i = 0; i < at.live.size(); ++i)
    join(into.registers[i], other.registers[i], code.slots[at.live[i]].bits == 1);
  cell_list kept;
  for (cell each : into.cells) {
    const cell* const twin = find_cell(other.cells, each);
    if (twin) join(each.holds, twin->holds, false);
    if (twin) kept.push_back(each);
  }
  into.cells = std::move(kept);
  g.work += static_cast<long long>(at.live.size() + other.cells.size()) / 4;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
