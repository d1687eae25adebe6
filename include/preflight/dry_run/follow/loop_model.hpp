// Gives what a loop carries from trip to trip as formulas in the trip's number, so that all trips are one.
#pragma once

#include <preflight/dry_run/follow/memory.hpp>
#include <preflight/dry_run/follow/trip_limit.hpp>

#include <set>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

enum class progress {
  steady,      // by the same step each trip
  quickening,  // by a step that is steady
  trailing,    // it follows from the steady ones of the trip before
  periodic,
  by_data,
  irregular,
};

// A register or a cell.
struct carried {
  int bits = 0;
  value start;
  value bases;  // of its start. At the start of a trip it holds these and `symbol`
  value symbol;
  value next;  // at the end of that trip

  progress kind = progress::irregular;
  line step;
  std::vector<value> period;
};

class loop_model {
 public:
  std::vector<carried> all;
  trip_limit limit;

  explicit loop_model(graph& g) : g_(g), first_symbol_(g.size()) {}

  // Gives what it holds in the trial trip.
  value add(const value& start, int bits) {
    const value symbol =
        g_.leaf(node_kind::symbol, bits == 1 ? interval{0, 1} : interval{-two_to(65), two_to(65)});
    const value bases =
        bits >= 32 ? terms_of(g_, bases_in(g_, start), [&](const term& t) { return !g_[t.node].has.symbol; })
                   : value();
    all.push_back({bits, start, bases, symbol, {}, progress::irregular, {}, {}});
    return dry::add(g_, bases, symbol);
  }

  // Each `next` is set.
  void solve(condition goes_on) {
    substitution unchanged(g_, first_symbol_);
    bool has_unchanged = false;
    for (const carried& c : all) {
      if (step_of(c) != value()) continue;
      unchanged.replace(c.symbol, symbol_for(c, c.start));
      has_unchanged = true;
    }
    if (has_unchanged) goes_on = unchanged(goes_on);
    for (carried& c : all) {
      if (has_unchanged && step_of(c) != value()) c.next = unchanged(c.next);
      const value step = step_of(c);
      if (g_[step.node].newest_leaf >= first_symbol_ || (c.bits == 1 && step != value())) continue;
      c.kind = progress::steady;
      c.step = {as_integer(g_, step, c.bits, true), {}};
      lines_[c.symbol.node] = {symbol_for(c, c.start), c.step.start};
    }
    classify_the_rest();
    limit = trip_counter(g_, first_symbol_, lines_).count(goes_on);
  }

  bool has(progress kind) const {
    return std::any_of(all.begin(), all.end(), [&](const carried& c) { return c.kind == kind; });
  }

  // Whether a pointer may turn to another variable, which the trial trip did not allow for.
  bool changes_variable() const {
    return std::any_of(all.begin(), all.end(), [&](const carried& c) {
      return g_.has(c.bases).hidden_base && bases_in(g_, c.next) != c.bases;
    });
  }

  value at(const carried& c, const value& trip) {
    switch (c.kind) {
      case progress::steady:
        return kept_small(g_, line{c.start, c.step.start}.at(g_, trip), c.bits);
      case progress::quickening: {
        const value pairs = divide(g_, multiply(g_, trip, trip - 1), 2);
        return kept_small(g_,
                          dry::add(g_, line{c.start, c.step.start}.at(g_, trip),
                                   wrapping_product(g_, pairs, c.step.step, c.bits)),
                          c.bits);
      }
      case progress::trailing:
        if (c.bits > 1 && congruent(g_, subtract(g_, after(c, -1), c.start), two_to(c.bits)) == value())
          return after(c, trip - 1);
        return choose(g_, test(g_, trip, true), c.start, after(c, trip - 1));
      case progress::periodic: {
        const value place = modulo(g_, trip, static_cast<wide>(c.period.size()));
        value any = c.period[0];
        for (std::size_t i = 1; i < c.period.size(); ++i)
          any = choose(g_, test(g_, place - static_cast<wide>(i), false), c.period[i], any);
        return any;
      }
      case progress::by_data:
      case progress::irregular:
        break;
    }
    const value kept = bases_in(g_, c.next) == c.bases ? c.bases : value();
    const interval range = hull(g_.range(subtract(g_, c.start, kept)), g_.range(subtract(g_, c.next, kept)));
    ingredients of_start = g_.has(c.start);
    of_start.unknown = of_start.unknown || c.kind == progress::by_data;
    const bool is_narrow =
        range.bits() <= c.bits && (kept != value() || !(of_start.has_base() || g_.has(c.next).has_base()));
    return dry::add(g_, kept, opaque(g_, of_start, is_narrow ? range : integers_of(c.bits, c.bits > 1)));
  }

 private:
  value symbol_for(const carried& c, const value& held) { return subtract(g_, held, c.bases); }
  value step_of(const carried& c) {
    return congruent(g_, subtract(g_, symbol_for(c, c.next), c.symbol), two_to(c.bits));
  }

  value after(const carried& c, const value& trip) {
    substitution in_trip(g_, first_symbol_);
    for (const node_id leaf : leaves_of(c.next)) in_trip.replace(value_of(leaf), lines_[leaf].at(g_, trip));
    return in_trip(c.next);
  }

  // Those that the loop has made.
  std::vector<node_id> leaves_of(const value& v) {
    std::vector<node_id> leaves;
    for (std::set<node_id> pending{v.node}; !pending.empty() && !g_.is_spent(); g_.work += 4) {
      const node_id id = *pending.rbegin();
      pending.erase(id);
      if (g_[id].newest_leaf < first_symbol_) continue;
      if (g_[id].is_leaf()) leaves.push_back(id);
      for (std::uint32_t i = 0; i < g_[id].operand_count; ++i) pending.insert(g_.operand(id, i).node);
    }
    return leaves;
  }

  void classify_the_rest() {
    std::map<node_id, std::pair<carried*, std::vector<node_id>>>
        closed;  // by symbol, with what each depends on
    for (carried& c : all) {
      if (c.kind == progress::steady) continue;
      std::vector<node_id> leaves = leaves_of(c.next);
      line_reader reader(g_, first_symbol_, lines_);
      if (std::all_of(leaves.begin(), leaves.end(), [&](node_id leaf) { return lines_.count(leaf) != 0; })) {
        c.kind = progress::trailing;
      } else if (g_.has(c.next).unknown || g_.has(c.start).unknown) {
        c.kind = progress::by_data;
      } else if (const auto step = reader.read(step_of(c)); step && reader.counters.empty() && c.bits > 1) {
        c.kind = progress::quickening;
        c.step = *step;
      } else {
        closed[c.symbol.node] = {&c, std::move(leaves)};
      }
    }
    // What follows from data at one remove is no better known trip by trip.
    for (auto& [symbol, entry] : closed) {
      for (const carried& other : all) {
        const bool feeds = other.kind == progress::by_data &&
                           std::count(entry.second.begin(), entry.second.end(), other.symbol.node) != 0;
        if (feeds) entry.first->kind = progress::by_data;
      }
      g_.work += static_cast<long long>(all.size());
    }
    for (auto& [symbol, entry] : closed) {
      if (entry.first->kind != progress::irregular) continue;
      std::vector<carried*> group{entry.first};
      bool is_closed = true;
      for (std::size_t i = 0; i < group.size() && is_closed; ++i) {
        for (const node_id leaf : closed[group[i]->symbol.node].second) {
          const auto found = closed.find(leaf);
          is_closed = is_closed && found != closed.end() && group.size() < 8;
          if (is_closed && std::count(group.begin(), group.end(), found->second.first) == 0)
            group.push_back(found->second.first);
        }
      }
      if (is_closed) find_period(group);
    }
  }

  // Of the first, which depends only on the group: a stage, a phase, or two buffers that change places.
  void find_period(const std::vector<carried*>& group) {
    constexpr std::size_t longest = 16;
    std::vector<value> now;
    now.reserve(group.size());
    for (const carried* c : group) now.push_back(c->start);
    for (std::vector<value> seen; seen.size() < longest && g_[now[0].node].newest_leaf < first_symbol_;) {
      seen.push_back(now[0]);
      substitution in_trip(g_, first_symbol_);
      for (std::size_t i = 0; i < group.size(); ++i)
        in_trip.replace(group[i]->symbol, symbol_for(*group[i], now[i]));
      bool is_back = true;
      for (std::size_t i = 0; i < group.size(); ++i) {
        now[i] = kept_small(g_, in_trip(group[i]->next), group[i]->bits > 1 ? group[i]->bits : 0);
        is_back = is_back &&
                  congruent(g_, subtract(g_, now[i], group[i]->start), two_to(group[i]->bits)) == value();
      }
      if (!is_back) continue;
      group[0]->kind = progress::periodic;
      group[0]->period = std::move(seen);
      return;
    }
  }

  graph& g_;
  node_id first_symbol_;
  line_table lines_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
