// Branch and bound for the thread and the iterations that maximise a formula.
#pragma once

#include <preflight/analysis/search/constraints.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct objective {
  value formula;
  std::vector<value> needed;  // conditions that must hold
  wide above = 0;             // values up to this are ignored
  wide enough = unbounded;
  bool must_hold_for_all_data = true;  // else the data may take whichever values maximise it
  long long max_work = 0;
};

class maximiser {
 public:
  wide best;   // stays `above` if nothing was found
  wide bound;  // an upper bound. It exceeds `best` if the search was cut short, or a float is approximate
  box found;   // the box of `best`, evaluated

  maximiser(constraint_system& f, const objective& goal)
      : best(goal.above), bound(goal.above), f_(f), goal_(goal) {
    box start = f.initial_box;
    const bool is_possible = std::all_of(goal.needed.begin(), goal.needed.end(),
                                         [&](const value& truth) { return f.narrow(start, truth, {1, 1}); });
    if (is_possible) explore(std::move(start), 0);
    bound = std::max(bound, best);
  }

 private:
  struct split {
    std::size_t variable = 0;  // 0 if all are fixed
    bool prefers_high = false;
  };

  wide upper_bound_in(const box& b) const { return constraint_system::range(b, goal_.formula).high; }
  bool keep_above(box& b, wide floor) {
    return f_.narrow(b, goal_.formula, {floor + 1, unbounded}) && f_.propagate(b);
  }

  static double size_of(wide x) {
    return fits_word(x) ? static_cast<double>(static_cast<std::int64_t>(x)) : static_cast<double>(x);
  }

  // Propagates sensitivity from a node to its operands, to choose the variable to split.
  void propagate_sensitivity(const box& b, std::size_t id) {
    const constraint_system::part& p = f_.parts[id];
    const bool chooses = p.kind == node_kind::choice || p.kind == node_kind::decision;
    const interval test = chooses ? constraint_system::range(b, f_.operand(id, 0)) : interval{0, 1};
    for (std::uint32_t i = 0; i < p.operand_count; ++i) {
      const value& x = f_.operand(id, i);
      if (x.is_constant() || (i > 0 && !test.has(i == 1 ? 1 : 0))) continue;
      double rate = 1;
      if (p.kind == node_kind::quotient) rate = 1 / size_of(f_.operand(id, 1).offset);
      if (p.kind == node_kind::product)
        rate = size_of(constraint_system::range(b, f_.operand(id, 1 - i)).high) + 0.5;
      const bool spreads_evenly =
          p.kind == node_kind::applied || p.kind >= node_kind::at_least_zero || (chooses && i == 0);
      if (spreads_evenly)
        rate = size_of(b[id].range.width()) / (size_of(constraint_system::range(b, x).width()) + 1e-9);
      rate *= static_cast<double>(x.scale);
      sensitivity_[x.node] += sensitivity_[id] * std::abs(rate);
      slope_[x.node] += slope_[id] * rate;
    }
  }

  // The variable that contributes most to the formula's width, and with `by_relations` to the constraints'
  // too.
  split pick(const box& b, bool by_relations) {
    sensitivity_.assign(b.size(), 0);
    slope_.assign(b.size(), 0);
    f_.work += static_cast<long long>(b.size());
    sensitivity_[goal_.formula.node] = 1 / (size_of(b[goal_.formula.node].range.width()) + 1);
    slope_[goal_.formula.node] = static_cast<double>(goal_.formula.scale);
    split chosen;
    double strongest = -1;
    for (std::size_t id = b.size(); id-- > 1;) {
      const double width = size_of(b[id].range.width());
      if (f_.parts[id].kind == node_kind::variable && width > 0 && sensitivity_[id] * width > strongest) {
        strongest = sensitivity_[id] * width;
        chosen = {id, slope_[id] > 0};
      }
      if (f_.parts[id].operand_count == 0) continue;
      if (b[id].is_constrained) sensitivity_[id] += (by_relations ? 1 : 1e-9) / (spread_of(b, id) + 1);
      if (sensitivity_[id] > 0) propagate_sensitivity(b, id);
    }
    return chosen;
  }

  double spread_of(const box& b, std::size_t id) const {
    double spread = size_of(b[id].range.width());
    for (std::uint32_t i = 0; i < f_.parts[id].operand_count && f_.parts[id].kind == node_kind::sum; ++i)
      spread = std::max(spread, size_of(constraint_system::range(b, f_.operand(id, i)).width()));
    return spread;
  }

  // Evaluates a box that has one thread and iteration left.
  void accept(const box& b) {
    box exact = f_.evaluated(b);
    const bool is_sure = std::all_of(goal_.needed.begin(), goal_.needed.end(), [&](const value& truth) {
      return constraint_system::range(exact, truth).low == 1;
    });
    const wide formula =
        goal_.must_hold_for_all_data ? constraint_system::range(exact, goal_.formula).low : upper_bound_in(b);
    bound = std::max(bound, upper_bound_in(b));
    if (formula <= best || (goal_.must_hold_for_all_data && !is_sure)) return;
    best = formula;
    found = std::move(exact);
  }

  // Fixes one variable after another at its better end.
  void descend_greedily(box b) {
    constexpr int max_misses = 4;
    for (int misses = 0; misses < max_misses;) {
      const split next = pick(b, false);
      if (next.variable == 0) return accept(b);
      const value variable = value_of(static_cast<node_id>(next.variable));
      const interval range = b[next.variable].range;
      const wide end = next.prefers_high ? range.high : range.low;
      box fixed = b;
      if (f_.narrow(fixed, variable, {end, end}) && f_.propagate(fixed)) {
        b = std::move(fixed);
        continue;
      }
      ++misses;
      if (!f_.narrow(b, variable,
                     next.prefers_high ? interval{range.low, end - 1} : interval{end + 1, range.high}) ||
          !f_.propagate(b))
        return;
    }
  }

  void explore(box b, int depth) {
    constexpr int descend_every = 5;
    constexpr int max_depth = 400;
    if (best >= goal_.enough || !keep_above(b, best)) return;
    if (f_.work > goal_.max_work || depth > max_depth) {
      bound = std::max(bound, upper_bound_in(b));
      return;
    }
    if (depth % descend_every == 0) {
      if (box top = b; keep_above(top, upper_bound_in(b) - 1)) descend_greedily(std::move(top));
      if (best < upper_bound_in(b) && best < goal_.enough) descend_greedily(b);
      if (best >= goal_.enough || !keep_above(b, best)) return;
    }
    const split next = pick(b, true);
    if (next.variable == 0) return accept(b);
    const value variable = value_of(static_cast<node_id>(next.variable));
    const interval range = b[next.variable].range;
    const wide middle = range.low + range.width() / 2;
    box halves[2] = {b, std::move(b)};
    const bool has[2] = {f_.narrow(halves[0], variable, {range.low, middle}) && f_.propagate(halves[0]),
                         f_.narrow(halves[1], variable, {middle + 1, range.high}) && f_.propagate(halves[1])};
    const wide lead = upper_bound_in(halves[1]) - upper_bound_in(halves[0]);
    const int first = has[0] && has[1] && (lead > 0 || (lead == 0 && next.prefers_high)) ? 1 : 0;
    for (const int i : {first, 1 - first}) {
      if (has[i]) explore(std::move(halves[i]), depth + 1);
    }
  }

  constraint_system& f_;
  const objective& goal_;
  std::vector<double> sensitivity_;
  std::vector<double> slope_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
