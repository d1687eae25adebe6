// Finds the thread and the trips at which a formula is highest, by branch and bound rather than by walking
// them.
#pragma once

#include <preflight/dry_run/search/box.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct climb {
  value height;
  std::vector<value> needed;  // truths
  wide above = 0;             // nothing at or below this is of interest
  wide enough = unbounded;
  bool must_be_sure = true;  // else data may be whatever climbs highest
  long long most_work = 0;
};

class climber {
 public:
  wide best;   // stays `above` if nothing was found
  wide bound;  // nothing is higher. It is past `best` where the search was cut short, or a float is in doubt
  box found;   // evaluated at the best

  climber(formulas& f, const climb& goal) : best(goal.above), bound(goal.above), f_(f), goal_(goal) {
    box start = f.whole;
    const bool is_possible = std::all_of(goal.needed.begin(), goal.needed.end(),
                                         [&](const value& truth) { return f.narrow(start, truth, {1, 1}); });
    if (is_possible) explore(std::move(start), 0);
    bound = std::max(bound, best);
  }

 private:
  struct split {
    std::size_t variable = 0;  // 0 if all are fixed
    bool climbs_upward = false;
  };

  wide top_of(const box& b) const { return formulas::range(b, goal_.height).high; }
  bool keep_above(box& b, wide floor) {
    return f_.narrow(b, goal_.height, {floor + 1, unbounded}) && f_.settle(b);
  }

  static double size_of(wide x) {
    return fits_word(x) ? static_cast<double>(static_cast<std::int64_t>(x)) : static_cast<double>(x);
  }

  // Hands a node's pull on to its operands, by how fast it changes with each.
  void pass_down(const box& b, std::size_t id) {
    const formulas::part& p = f_.parts[id];
    const bool chooses = p.kind == node_kind::choice || p.kind == node_kind::decision;
    const interval test = chooses ? formulas::range(b, f_.operand(id, 0)) : interval{0, 1};
    for (std::uint32_t i = 0; i < p.operand_count; ++i) {
      const value& x = f_.operand(id, i);
      if (x.is_constant() || (i > 0 && !test.has(i == 1 ? 1 : 0))) continue;
      double rate = 1;
      if (p.kind == node_kind::quotient) rate = 1 / size_of(f_.operand(id, 1).offset);
      if (p.kind == node_kind::product) rate = size_of(formulas::range(b, f_.operand(id, 1 - i)).high) + 0.5;
      const bool spreads_evenly =
          p.kind == node_kind::applied || p.kind >= node_kind::at_least_zero || (chooses && i == 0);
      if (spreads_evenly)
        rate = size_of(b[id].range.width()) / (size_of(formulas::range(b, x).width()) + 1e-9);
      rate *= static_cast<double>(x.scale);
      pull_[x.node] += pull_[id] * std::abs(rate);
      slope_[x.node] += slope_[id] * rate;
    }
  }

  // The variable with the largest share in the spread of the height, and with `by_relations` of all that
  // binds.
  split pick(const box& b, bool by_relations) {
    pull_.assign(b.size(), 0);
    slope_.assign(b.size(), 0);
    f_.work += static_cast<long long>(b.size());
    pull_[goal_.height.node] = 1 / (size_of(b[goal_.height.node].range.width()) + 1);
    slope_[goal_.height.node] = static_cast<double>(goal_.height.scale);
    split chosen;
    double strongest = -1;
    for (std::size_t id = b.size(); id-- > 1;) {
      const double width = size_of(b[id].range.width());
      if (f_.parts[id].kind == node_kind::variable && width > 0 && pull_[id] * width > strongest) {
        strongest = pull_[id] * width;
        chosen = {id, slope_[id] > 0};
      }
      if (f_.parts[id].operand_count == 0) continue;
      if (b[id].binds) pull_[id] += (by_relations ? 1 : 1e-9) / (spread_of(b, id) + 1);
      if (pull_[id] > 0) pass_down(b, id);
    }
    return chosen;
  }

  double spread_of(const box& b, std::size_t id) const {
    double spread = size_of(b[id].range.width());
    for (std::uint32_t i = 0; i < f_.parts[id].operand_count && f_.parts[id].kind == node_kind::sum; ++i)
      spread = std::max(spread, size_of(formulas::range(b, f_.operand(id, i)).width()));
    return spread;
  }

  // `b` has one thread and trip left.
  void accept(const box& b) {
    box exact = f_.evaluated(b);
    const bool is_sure = std::all_of(goal_.needed.begin(), goal_.needed.end(), [&](const value& truth) {
      return formulas::range(exact, truth).low == 1;
    });
    const wide height = goal_.must_be_sure ? formulas::range(exact, goal_.height).low : top_of(b);
    bound = std::max(bound, top_of(b));
    if (height <= best || (goal_.must_be_sure && !is_sure)) return;
    best = height;
    found = std::move(exact);
  }

  // Fixes one variable after another at its better end.
  void dive(box b) {
    constexpr int most_misses = 4;
    for (int misses = 0; misses < most_misses;) {
      const split next = pick(b, false);
      if (next.variable == 0) return accept(b);
      const value variable = value_of(static_cast<node_id>(next.variable));
      const interval range = b[next.variable].range;
      const wide end = next.climbs_upward ? range.high : range.low;
      box fixed = b;
      if (f_.narrow(fixed, variable, {end, end}) && f_.settle(fixed)) {
        b = std::move(fixed);
        continue;
      }
      ++misses;
      if (!f_.narrow(b, variable,
                     next.climbs_upward ? interval{range.low, end - 1} : interval{end + 1, range.high}) ||
          !f_.settle(b))
        return;
    }
  }

  void explore(box b, int depth) {
    constexpr int dive_every = 5;
    constexpr int most_depth = 400;
    if (best >= goal_.enough || !keep_above(b, best)) return;
    if (f_.work > goal_.most_work || depth > most_depth) {
      bound = std::max(bound, top_of(b));
      return;
    }
    if (depth % dive_every == 0) {
      if (box top = b; keep_above(top, top_of(b) - 1)) dive(std::move(top));
      if (best < top_of(b) && best < goal_.enough) dive(b);
      if (best >= goal_.enough || !keep_above(b, best)) return;
    }
    const split next = pick(b, true);
    if (next.variable == 0) return accept(b);
    const value variable = value_of(static_cast<node_id>(next.variable));
    const interval range = b[next.variable].range;
    const wide middle = range.low + range.width() / 2;
    box halves[2] = {b, std::move(b)};
    const bool has[2] = {f_.narrow(halves[0], variable, {range.low, middle}) && f_.settle(halves[0]),
                         f_.narrow(halves[1], variable, {middle + 1, range.high}) && f_.settle(halves[1])};
    const wide lead = top_of(halves[1]) - top_of(halves[0]);
    const int first = has[0] && has[1] && (lead > 0 || (lead == 0 && next.climbs_upward)) ? 1 : 0;
    for (const int i : {first, 1 - first}) {
      if (has[i]) explore(std::move(halves[i]), depth + 1);
    }
  }

  formulas& f_;
  const climb& goal_;
  std::vector<double> pull_;
  std::vector<double> slope_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
