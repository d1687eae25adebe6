// Computes a loop's trip count from the condition of its back edge.
#pragma once

#include <preflight/analysis/execution/arithmetic.hpp>
#include <preflight/analysis/symbolic/substitution.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// start + step * iteration
struct affine {
  value start;
  value step;

  value at(graph& g, const value& iteration) const { return add(g, start, multiply(g, step, iteration)); }
};

using affine_table = std::unordered_map<node_id, affine>;  // by symbol

// An induction variable that wraps at `modulus`. Its start is below that.
struct counter : affine {
  wide modulus;
};

// Matches a formula in a loop's symbols as affine in the iteration, provided that none of its counters wraps.
class affine_matcher {
 public:
  std::vector<counter> counters;
  bool has_bare_symbol = false;  // outside any counter

  affine_matcher(graph& g, node_id first_symbol, const affine_table& affine_symbols)
      : g_(g), first_symbol_(first_symbol), affine_(affine_symbols) {}

  std::optional<affine> read(const value& v, int depth = 0) {
    affine all{v.offset, {}};
    for (const term& t : linear_form(g_, v)) {
      const std::optional<affine> own = depth < 6 ? read_node(t.node, depth) : std::nullopt;
      if (!own) return {};
      all = {add(g_, all.start, times(g_, own->start, t.scale)),
             add(g_, all.step, times(g_, own->step, t.scale))};
    }
    return all;
  }

 private:
  std::optional<affine> read_node(node_id id, int depth) {
    const node_kind kind = g_[id].kind;
    if (g_[id].newest_leaf < first_symbol_) return affine{value_of(id), {}};
    if (const auto known = affine_.find(id); known != affine_.end()) {
      has_bare_symbol = has_bare_symbol || depth == 0;
      return known->second;
    }
    const bool has_line = kind == node_kind::residue || kind == node_kind::product ||
                          kind == node_kind::quotient || kind == node_kind::sum;
    if (!has_line || g_.is_out_of_budget()) return {};
    if (kind == node_kind::sum) return read(value_of(id), depth + 1);
    const std::optional<affine> a = read(g_.operand(id, 0), depth + 1);
    const std::optional<affine> b = read(g_.operand(id, 1), depth + 1);
    if (!a || !b) return {};
    if (kind == node_kind::product) {
      if (a->step != value() && b->step != value()) return {};
      has_bare_symbol = true;
      return affine{multiply(g_, a->start, b->start),
                    add(g_, multiply(g_, a->start, b->step), multiply(g_, a->step, b->start))};
    }
    const wide modulus = b->start.offset;
    if (kind == node_kind::quotient) {
      has_bare_symbol = true;
      if (modulo(g_, a->step, modulus) != value()) return {};
      return affine{divide(g_, a->start, modulus), divide(g_, a->step, modulus)};
    }
    const value step = modulo(g_, without_pointers(g_, a->step) + modulus / 2, modulus) - modulus / 2;
    counters.push_back({{modulo(g_, a->start, modulus), step}, modulus});
    return counters.back();
  }

  graph& g_;
  node_id first_symbol_;
  const affine_table& affine_;
};

// Iterations count from 0. One after the first runs only if `invariant` holds and no slack is negative.
struct trip_count {
  value last = endless_trip_count;
  condition invariant = always;
  std::vector<affine> slacks;   // their steps are negative
  bool is_exact = true;         // nothing else ends the loop
  bool has_other_test = false;  // an exit test that is neither on a counter nor on data

  condition allows(graph& g, const value& iteration) const {
    const condition is_first = test(g, iteration, true);
    condition always_needed = always;
    condition later = is_exact ? invariant : g.both(invariant, is_set(g, g.unknown({0, 1})));
    for (const affine& slack : slacks) {
      // A guard ahead of the loop often shows that the first iteration has slack too.
      condition& part = test(g, slack.start, false) == always ? always_needed : later;
      part = g.both(part, test(g, without_quotient(g, slack.at(g, iteration)), false));
    }
    return g.both(always_needed, g.either(is_first, later));
  }
};

class trip_count_solver {
 public:
  trip_count_solver(graph& g, node_id first_symbol, const affine_table& affine_symbols)
      : g_(g), first_symbol_(first_symbol), affine_(affine_symbols) {}

  trip_count count(condition goes_on) && {
    std::vector<std::pair<node_id, bool>> tests;
    g_.for_each_implied(goes_on, [&](node_id test, bool holds) { tests.emplace_back(test, holds); });
    substitution rest(g_, first_symbol_);
    for (const auto& [test, holds] : tests) {
      if (g_[test].newest_leaf < first_symbol_) {
        limit_.invariant = g_.both(limit_.invariant, holds ? condition{test << 1} : !condition{test << 1});
        continue;
      }
      rest.replace(value_of(test), holds ? 1 : 0);
      if (!add_test(test, holds)) give_up_on(test);
    }
    if (const condition left = rest(goes_on); g_[left.node()].newest_leaf < first_symbol_) {
      limit_.invariant = g_.both(limit_.invariant, left);
    } else {
      give_up_on(left.node());
    }
    while (!solve_last_iteration()) {
    }
    limit_.last = choose(g_, limit_.invariant, limit_.last, {});
    return std::move(limit_);
  }

 private:
  // The loop continues while `margin` is at least 0, or with `is_distance` while it is not 0.
  struct exit_test {
    node_id test;
    affine margin;
    bool is_distance;
    std::vector<counter> counters;
    bool is_one_counter;
    std::optional<affine> slack;
    bool may_wrap = false;
  };

  void give_up_on(node_id test) {
    limit_.is_exact = false;
    limit_.has_other_test = limit_.has_other_test || !g_[test].has.unknown;
  }

  bool add_test(node_id id, bool holds) {
    value x = g_.operand(id, 0);
    bool is_distance = g_[id].kind == node_kind::is_zero;
    if (is_distance && holds) return false;
    // An equality with an end of a register's range has become an inequality.
    const bool is_residue = g_[x.node].kind == node_kind::residue;
    if (!is_distance && is_residue && -x.offset == (holds ? 1 : g_.operand(x.node, 1).offset - 1)) {
      is_distance = true;
      x = x + (holds ? 1 : 0);
    }
    if (!is_distance) x = without_quotient(g_, holds ? x : -x - 1);
    affine_matcher reader(g_, first_symbol_, affine_);
    const std::optional<affine> margin = reader.read(x);
    if (!margin) return false;
    const bool is_one = reader.counters.size() == 1 && !reader.has_bare_symbol &&
                        (margin->step == reader.counters[0].step || margin->step == -reader.counters[0].step);
    if (margin->step == value() && std::all_of(reader.counters.begin(), reader.counters.end(),
                                               [](const counter& c) { return c.step == value(); })) {
      limit_.invariant = g_.both(
          limit_.invariant, is_distance ? !test(g_, margin->start, true) : test(g_, margin->start, false));
      return true;
    }
    exit_test added{id, *margin, is_distance, std::move(reader.counters), is_one, {}};
    const interval steps = g_.range_on_path(margin->step);
    if (is_distance) {
      added.slack = slack_to_zero(added, is_residue && is_one);
    } else if (steps.high < 0) {
      added.slack = affine{subtract(g_, margin->start, margin->step), margin->step};
    } else {
      // A margin that grows can still end the loop in its first iteration.
      limit_.invariant = g_.both(limit_.invariant, test(g_, margin->start, false));
    }
    if (!added.slack && (is_distance || steps.low < 0) && !solve_wrapping(added)) return false;
    tests_.push_back(std::move(added));
    return true;
  }

  // The iterations that are left, for a margin that is sure to reach exactly zero.
  std::optional<affine> slack_to_zero(exit_test& t, bool wraps_with_counter) {
    if (!t.margin.step.is_constant() || t.margin.step == value()) return {};
    const wide step_size = magnitude(t.margin.step.offset);
    value distance = t.margin.step.offset < 0 ? t.margin.start : -t.margin.start;
    if (wraps_with_counter) distance = modulo(g_, distance, t.counters[0].modulus);
    if (modulo(g_, distance, step_size) != value() || g_.range_on_path(distance).low < 0) return {};
    t.may_wrap = wraps_with_counter;
    return affine{divide(g_, distance, step_size), -1};
  }

  // The exact trip count of a counter that wraps. The search can evaluate it only for one thread at a time.
  bool solve_wrapping(exit_test& t) {
    if (!t.is_one_counter || !is_power_of_two(t.counters[0].modulus)) return false;
    const counter& c = t.counters[0];
    const bool rises_with_counter = t.margin.step == c.step;
    const value zero_at =
        rises_with_counter ? subtract(g_, c.start, t.margin.start) : add(g_, c.start, t.margin.start);
    const auto clamped = [&](const value& v) { return minimum(g_, maximum(g_, v, {}), c.modulus); };
    const value first = t.is_distance ? zero_at : rises_with_counter ? value() : clamped(zero_at + 1);
    const value count = t.is_distance        ? subtract(g_, clamped(zero_at + 1), clamped(zero_at))
                        : rises_with_counter ? clamped(zero_at)
                                             : -first + c.modulus;
    const function f{function_name::first_below, static_cast<std::uint8_t>(bit_length(c.modulus) - 1)};
    const value start = modulo(g_, subtract(g_, c.start, first), c.modulus);
    // A counter with a step of one cannot skip its exit value, so its trip count has a closed form.
    const bool meets_end =
        c.step.is_constant() && magnitude(c.step.offset) == 1 && g_.range_on_path(count).low >= 1;
    const value iterations = !meets_end ? apply(g_, f, {start, modulo(g_, c.step, c.modulus), count})
                             : c.step.offset < 0
                                 ? maximum(g_, subtract(g_, start, count) + 1, {})
                                 : choose(g_, at_least(g_, start, count), -start + c.modulus, {});
    t.slack = affine{iterations, -1};
    return t.may_wrap = true;
  }

  bool stays_in_period(const exit_test& t, const counter& c) {
    const interval steps = g_.range_on_path(c.step);
    const bool ends_loop = t.slack && !t.is_distance && (t.slack->step == c.step || t.slack->step == -c.step);
    const interval ends = g_.range_on_path(without_pointers(g_, c.at(g_, limit_.last), 0));
    interval reached = ends;
    if (ends_loop)
      reached = g_.range_on_path(
          without_pointers(g_, add(g_, c.start, steps.low > 0 ? t.slack->start : -t.slack->start), 0));
    return (steps.low >= 0 || std::max(ends.low, reached.low) >= 0) &&
           (steps.high <= 0 || std::min(ends.high, reached.high) < c.modulus);
  }

  // False if a counter turns out to wrap before the last iteration, which must then be computed again.
  bool solve_last_iteration() {
    limit_.last = endless_trip_count;
    limit_.slacks.clear();
    for (const exit_test& t : tests_) {
      if (!t.slack) continue;
      limit_.slacks.push_back(*t.slack);
      const value iterations =
          apply(g_, {function_name::quotient, 64}, {maximum(g_, t.slack->start, {}), -t.slack->step});
      limit_.last = minimum(g_, limit_.last, iterations);
    }
    for (auto t = tests_.begin(); t != tests_.end() && !g_.is_out_of_budget(); ++t) {
      if (t->may_wrap || std::all_of(t->counters.begin(), t->counters.end(),
                                     [&](const counter& c) { return stays_in_period(*t, c); }))
        continue;
      if (!solve_wrapping(*t)) {
        give_up_on(t->test);
        tests_.erase(t);
      }
      return false;
    }
    return true;
  }

  graph& g_;
  node_id first_symbol_;
  const affine_table& affine_;
  std::vector<exit_test> tests_;
  trip_count limit_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
