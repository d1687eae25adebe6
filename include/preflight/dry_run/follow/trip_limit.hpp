// Works out how many trips a loop takes, from the condition under which a trip is followed by another.
#pragma once

#include <preflight/dry_run/follow/arithmetic.hpp>
#include <preflight/dry_run/symbolic/substitution.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// start + step * trip
struct line {
  value start;
  value step;

  value at(graph& g, const value& trip) const { return add(g, start, multiply(g, step, trip)); }
};

using line_table = std::unordered_map<node_id, line>;  // by symbol

// A line that a register holds modulo something. It starts within its first period.
struct counter : line {
  wide modulus;
};

// Reads a formula in a loop's symbols as a line, for as long as none of its counters wraps.
class line_reader {
 public:
  std::vector<counter> counters;
  bool has_bare_symbol = false;  // outside any counter

  line_reader(graph& g, node_id first_symbol, const line_table& lines)
      : g_(g), first_symbol_(first_symbol), lines_(lines) {}

  std::optional<line> read(const value& v, int depth = 0) {
    line all{v.offset, {}};
    for (const term& t : linear_form(g_, v)) {
      const std::optional<line> own = depth < 6 ? read_node(t.node, depth) : std::nullopt;
      if (!own) return {};
      all = {add(g_, all.start, times(g_, own->start, t.scale)),
             add(g_, all.step, times(g_, own->step, t.scale))};
    }
    return all;
  }

 private:
  std::optional<line> read_node(node_id id, int depth) {
    const node_kind kind = g_[id].kind;
    if (g_[id].newest_leaf < first_symbol_) return line{value_of(id), {}};
    if (const auto known = lines_.find(id); known != lines_.end()) {
      has_bare_symbol = has_bare_symbol || depth == 0;
      return known->second;
    }
    const bool has_line = kind == node_kind::residue || kind == node_kind::product ||
                          kind == node_kind::quotient || kind == node_kind::sum;
    if (!has_line || g_.is_spent()) return {};
    if (kind == node_kind::sum) return read(value_of(id), depth + 1);
    const std::optional<line> a = read(g_.operand(id, 0), depth + 1);
    const std::optional<line> b = read(g_.operand(id, 1), depth + 1);
    if (!a || !b) return {};
    if (kind == node_kind::product) {
      if (a->step != value() && b->step != value()) return {};
      has_bare_symbol = true;
      return line{multiply(g_, a->start, b->start),
                  add(g_, multiply(g_, a->start, b->step), multiply(g_, a->step, b->start))};
    }
    const wide modulus = b->start.offset;
    if (kind == node_kind::quotient) {
      has_bare_symbol = true;
      if (modulo(g_, a->step, modulus) != value()) return {};
      return line{divide(g_, a->start, modulus), divide(g_, a->step, modulus)};
    }
    const value step = modulo(g_, without_pointers(g_, a->step) + modulus / 2, modulus) - modulus / 2;
    counters.push_back({{modulo(g_, a->start, modulus), step}, modulus});
    return counters.back();
  }

  graph& g_;
  node_id first_symbol_;
  const line_table& lines_;
};

// Trips count from 0. One after the first runs only where the `invariant` holds, and each `room` has some
// left.
struct trip_limit {
  value last = forever;
  condition invariant = always;
  std::vector<line> rooms;      // their steps are negative
  bool is_whole = true;         // nothing else ends the loop
  bool has_other_test = false;  // which is neither a counter's nor on data

  condition allows(graph& g, const value& trip) const {
    const condition is_first = test(g, trip, true);
    condition always_needed = always;
    condition later = is_whole ? invariant : g.both(invariant, is_set(g, g.unknown({0, 1})));
    for (const line& room : rooms) {
      // A guard ahead of the loop often shows that the first trip has room too.
      condition& part = test(g, room.start, false) == always ? always_needed : later;
      part = g.both(part, test(g, without_quotient(g, room.at(g, trip)), false));
    }
    return g.both(always_needed, g.either(is_first, later));
  }
};

class trip_counter {
 public:
  trip_counter(graph& g, node_id first_symbol, const line_table& lines)
      : g_(g), first_symbol_(first_symbol), lines_(lines) {}

  trip_limit count(condition goes_on) && {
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
    while (!settle()) {
    }
    limit_.last = choose(g_, limit_.invariant, limit_.last, {});
    return std::move(limit_);
  }

 private:
  // A trip is followed by another while `margin` is at least 0, or with `is_distance` while it is not 0.
  struct exit_test {
    node_id test;
    line margin;
    bool is_distance;
    std::vector<counter> counters;
    bool is_one_counter;
    std::optional<line> room;
    bool may_wrap = false;
  };

  void give_up_on(node_id test) {
    limit_.is_whole = false;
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
    line_reader reader(g_, first_symbol_, lines_);
    const std::optional<line> margin = reader.read(x);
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
    const interval steps = g_.range_here(margin->step);
    if (is_distance) {
      added.room = room_to_zero(added, is_residue && is_one);
    } else if (steps.high < 0) {
      added.room = line{subtract(g_, margin->start, margin->step), margin->step};
    } else {
      // A margin that grows can still end the loop in its first trip.
      limit_.invariant = g_.both(limit_.invariant, test(g_, margin->start, false));
    }
    if (!added.room && (is_distance || steps.low < 0) && !follow_wrapping(added)) return false;
    tests_.push_back(std::move(added));
    return true;
  }

  // For a margin that is sure to land on zero.
  std::optional<line> room_to_zero(exit_test& t, bool wraps_with_counter) {
    if (!t.margin.step.is_constant() || t.margin.step == value()) return {};
    const wide pace = magnitude(t.margin.step.offset);
    value distance = t.margin.step.offset < 0 ? t.margin.start : -t.margin.start;
    if (wraps_with_counter) distance = modulo(g_, distance, t.counters[0].modulus);
    if (modulo(g_, distance, pace) != value() || g_.range_here(distance).low < 0) return {};
    t.may_wrap = wraps_with_counter;
    return line{divide(g_, distance, pace), -1};
  }

  // The exact trip, by a function that the search can see through only thread by thread.
  bool follow_wrapping(exit_test& t) {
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
    // A counter that moves by one cannot step over its end, and that trip has a plain formula.
    const bool meets_end =
        c.step.is_constant() && magnitude(c.step.offset) == 1 && g_.range_here(count).low >= 1;
    const value trips = !meets_end          ? apply(g_, f, {start, modulo(g_, c.step, c.modulus), count})
                        : c.step.offset < 0 ? maximum(g_, subtract(g_, start, count) + 1, {})
                                            : choose(g_, at_least(g_, start, count), -start + c.modulus, {});
    t.room = line{trips, -1};
    return t.may_wrap = true;
  }

  bool stays_in_period(const exit_test& t, const counter& c) {
    const interval steps = g_.range_here(c.step);
    const bool ends_loop = t.room && !t.is_distance && (t.room->step == c.step || t.room->step == -c.step);
    const interval ends = g_.range_here(without_pointers(g_, c.at(g_, limit_.last), 0));
    interval reached = ends;
    if (ends_loop)
      reached = g_.range_here(
          without_pointers(g_, add(g_, c.start, steps.low > 0 ? t.room->start : -t.room->start), 0));
    return (steps.low >= 0 || std::max(ends.low, reached.low) >= 0) &&
           (steps.high <= 0 || std::min(ends.high, reached.high) < c.modulus);
  }

  // False if a counter turned out to wrap before the last trip, which then has to be found again.
  bool settle() {
    limit_.last = forever;
    limit_.rooms.clear();
    for (const exit_test& t : tests_) {
      if (!t.room) continue;
      limit_.rooms.push_back(*t.room);
      const value trips =
          apply(g_, {function_name::quotient, 64}, {maximum(g_, t.room->start, {}), -t.room->step});
      limit_.last = minimum(g_, limit_.last, trips);
    }
    for (auto t = tests_.begin(); t != tests_.end() && !g_.is_spent(); ++t) {
      if (t->may_wrap || std::all_of(t->counters.begin(), t->counters.end(),
                                     [&](const counter& c) { return stays_in_period(*t, c); }))
        continue;
      if (!follow_wrapping(*t)) {
        give_up_on(t->test);
        tests_.erase(t);
      }
      return false;
    }
    return true;
  }

  graph& g_;
  node_id first_symbol_;
  const line_table& lines_;
  std::vector<exit_test> tests_;
  trip_limit limit_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
