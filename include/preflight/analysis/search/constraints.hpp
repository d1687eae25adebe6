// Interval constraint propagation. A box is a set of threads and iterations, as an interval for each node.
#pragma once

#include <preflight/analysis/symbolic/graph.hpp>

#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct box_entry {
  interval range;
  bool is_constrained;  // its interval is narrower than its operands' imply
  bool has_changed;     // since the nodes that use it were last evaluated
};

using box = std::vector<box_entry>;

// The nodes that some values depend on, renumbered. All values that it takes or returns use that numbering.
class constraint_system {
 public:
  struct part {
    node_kind kind;
    function applies;
    std::uint32_t first_operand;
    std::uint32_t operand_count;
  };

  std::vector<part> parts;
  box initial_box;
  long long work = 0;

  // Renumbers `roots`. `places` is all zeros before and after, and only saves an allocation.
  constraint_system(const graph& g, std::vector<value>& roots, std::vector<node_id>& places) {
    places.resize(g.size());
    std::vector<node_id> used{0};
    const auto use = [&](node_id id) {
      if (id != 0 && std::exchange(places[id], 1) == 0) used.push_back(id);
    };
    for (const value& root : roots) use(root.node);
    for (std::size_t i = 1; i < used.size(); ++i) {
      for (std::uint32_t j = 0; j < g[used[i]].operand_count; ++j) use(g.operand(used[i], j).node);
    }
    std::sort(used.begin(), used.end());
    parts.reserve(used.size());
    initial_box.reserve(used.size());
    for (const node_id id : used) {
      places[id] = static_cast<node_id>(parts.size());
      parts.push_back(
          {g[id].kind, g[id].applies, static_cast<std::uint32_t>(operands_.size()), g[id].operand_count});
      initial_box.push_back({g[id].range, false, false});
      for (std::uint32_t j = 0; j < g[id].operand_count; ++j) {
        operands_.push_back(g.operand(id, j));
        operands_.back().node = places[operands_.back().node];
      }
    }
    for (value& root : roots) root.node = places[root.node];
    for (const node_id id : used) places[id] = 0;
    work += 2 * static_cast<long long>(operands_.size());
  }

  const value& operand(std::size_t id, std::uint32_t index) const {
    return operands_[parts[id].first_operand + index];
  }
  static interval range(const box& b, const value& v) {
    return v.is_constant() ? interval{v.offset, v.offset} : scaled(b[v.node].range, v.scale, v.offset);
  }

  // False if nothing is left.
  bool narrow(box& b, const value& v, const interval& to) {
    const interval now = range(b, v);
    if (now.is_within(to)) return true;
    if (v.is_constant() || intersection(now, to).is_empty()) return false;
    box_entry& entry = b[v.node];
    entry = {intersection(entry.range, unscaled(intersection(now, to), v.scale, v.offset)), true, true};
    has_narrowed_ = true;
    return !entry.range.is_empty();
  }

  // Propagates intervals forwards and backwards. False if the box becomes empty.
  bool propagate(box& b) {
    constexpr int max_rounds = 8;
    for (int round = 0; evaluate_forward(b); ++round) {
      has_narrowed_ = false;
      for (std::size_t id = parts.size(); id-- > 1 && round < max_rounds;) {
        if (b[id].is_constrained && parts[id].operand_count != 0 && !narrow_operands(b, id)) return false;
      }
      if (!has_narrowed_) return true;
    }
    return false;
  }

  // Evaluates every node from the variables of `b` alone, with no constraint. This is what confirms a
  // witness.
  box evaluated(const box& b) {
    box fresh = initial_box;
    for (std::size_t id = 1; id < parts.size(); ++id) {
      if (parts[id].kind == node_kind::variable) fresh[id].range = b[id].range;
      if (parts[id].operand_count != 0) fresh[id].range = from_operands(fresh, id);
    }
    return fresh;
  }

 private:
  interval from_operands(const box& b, std::size_t id) {
    const part& p = parts[id];
    work += p.kind == node_kind::applied ? (p.applies.name == function_name::first_below ? 60 : 8)
                                         : p.operand_count;
    return bounds_of(p.kind, p.applies, static_cast<int>(p.operand_count),
                     [&](int i) { return range(b, operand(id, i)); });
  }

  bool evaluate_forward(box& b) {
    work += 1 + static_cast<long long>(parts.size()) / 4;
    for (std::size_t id = 1; id < parts.size(); ++id) {
      bool is_stale = false;
      for (std::uint32_t i = 0; i < parts[id].operand_count; ++i)
        is_stale = is_stale || b[operand(id, i).node].has_changed;
      if (!is_stale) continue;
      const interval possible = from_operands(b, id);
      box_entry& entry = b[id];
      entry = {intersection(entry.range, possible), !possible.is_within(entry.range),
               entry.has_changed || !entry.range.is_within(possible)};
      if (entry.range.is_empty()) return false;
    }
    for (box_entry& entry : b) entry.has_changed = false;
    return true;
  }

  bool narrow_sum(box& b, std::size_t id) {
    const interval result = b[id].range;
    const interval all = from_operands(b, id);
    for (std::uint32_t i = 0; i < parts[id].operand_count; ++i) {
      const interval own = range(b, operand(id, i));
      if (!narrow(b, operand(id, i), {result.low - (all.high - own.high), result.high - (all.low - own.low)}))
        return false;
    }
    return true;
  }

  // Moves each end of the operand in to the nearest number that has one of the residues.
  bool narrow_residue(box& b, const value& x, wide modulus, const interval& residues) {
    const interval own = b[x.node].range;
    const interval wanted = intersection(residues, {0, modulus - 1});
    const wide up = first_hit(own.low * x.scale + x.offset, x.scale, modulus, wanted);
    const wide down = first_hit(own.high * x.scale + x.offset, -wide{x.scale}, modulus, wanted);
    work += 6;
    return up >= 0 && narrow(b, value_of(x.node), {own.low + up, own.high - down});
  }

  bool narrow_factor(box& b, const value& factor, const interval& other, const interval& product) {
    if (other.low <= 0) return true;
    return narrow(b, factor,
                  {ceiling_divide(product.low, product.low < 0 ? other.low : other.high),
                   floor_divide(product.high, product.high < 0 ? other.high : other.low)});
  }

  bool narrow_operands(box& b, std::size_t id) {
    const interval result = b[id].range;
    const value& x = operand(id, 0);
    const value& y = operand(id, parts[id].operand_count > 1 ? 1 : 0);
    const interval now = range(b, x);
    work += 2;
    switch (parts[id].kind) {
      case node_kind::sum:
        return narrow_sum(b, id);
      case node_kind::quotient:
        return narrow(b, x, {result.low * y.offset, (result.high + 1) * y.offset - 1});
      case node_kind::residue:
        return narrow_residue(b, x, y.offset, result);
      case node_kind::product:
        return narrow_factor(b, x, range(b, y), result) && narrow_factor(b, y, range(b, x), result);
      case node_kind::minimum:
        return narrow(b, x, {result.low, range(b, y).low > result.high ? result.high : unbounded}) &&
               narrow(b, y, {result.low, now.low > result.high ? result.high : unbounded});
      case node_kind::choice:
      case node_kind::decision: {
        const bool may_hold = now.high == 1 && !intersection(range(b, y), result).is_empty();
        const bool may_fail = now.low == 0 && !intersection(range(b, operand(id, 2)), result).is_empty();
        if (may_hold == may_fail) return may_hold;
        return narrow(b, x, {may_hold ? 1 : 0, may_hold ? 1 : 0}) &&
               narrow(b, operand(id, may_hold ? 1 : 2), result);
      }
      case node_kind::at_least_zero:
        return !result.is_point() ||
               narrow(b, x, result.low == 1 ? interval{0, unbounded} : interval{-unbounded, -1});
      case node_kind::is_zero:
        if (!result.is_point()) return true;
        return narrow(b, x,
                      result.low == 1
                          ? interval{0, 0}
                          : interval{now.low + (now.low == 0 ? 1 : 0), now.high - (now.high == 0 ? 1 : 0)});
      case node_kind::variable:
      case node_kind::unknown:
      case node_kind::symbol:
      case node_kind::base:
      case node_kind::applied:
        break;
    }
    return true;
  }

  std::vector<value> operands_;
  bool has_narrowed_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
