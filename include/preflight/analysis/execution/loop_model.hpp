// Classifies a loop's carried variables, and gives each a closed form in the iteration number.
#pragma once

#include <preflight/analysis/execution/private_memory.hpp>
#include <preflight/analysis/execution/trip_count.hpp>

#include <set>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class recurrence {
  linear,       // an induction variable with an invariant step
  quadratic,    // its step is an induction variable
  wrap_around,  // a function of the previous iteration's induction variables
  periodic,
  data_dependent,
  irregular,
};

// A register or a cell of private memory.
struct carried_variable {
  int bits = 0;
  value start;
  value bases;  // those in `start`. At the start of an iteration the variable is their sum with `symbol`
  value symbol;
  value next;  // at the end of that iteration

  recurrence kind = recurrence::irregular;
  affine step;
  std::vector<value> period;
};

class loop_model {
 public:
  std::vector<carried_variable> all;
  trip_count limit;

  explicit loop_model(graph& g) : g_(g), first_symbol_(g.size()) {}

  // Adds a variable, and returns its value at the start of the symbolic iteration.
  value add(const value& start, int bits) {
    const value symbol =
        g_.leaf(node_kind::symbol, bits == 1 ? interval{0, 1} : interval{-pow2(65), pow2(65)});
    const value bases =
        bits >= 32 ? terms_of(g_, bases_in(g_, start), [&](const term& t) { return !g_[t.node].has.symbol; })
                   : value();
    all.push_back({bits, start, bases, symbol, {}, recurrence::irregular, {}, {}});
    return analysis::add(g_, bases, symbol);
  }

  // Call it once each `next` is set. `goes_on` is the condition of the back edge.
  void solve(condition goes_on) {
    substitution unchanged(g_, first_symbol_);
    bool has_unchanged = false;
    for (const carried_variable& c : all) {
      if (step_of(c) != value()) continue;
      unchanged.replace(c.symbol, symbol_for(c, c.start));
      has_unchanged = true;
    }
    if (has_unchanged) goes_on = unchanged(goes_on);
    for (carried_variable& c : all) {
      if (has_unchanged && step_of(c) != value()) c.next = unchanged(c.next);
      const value step = step_of(c);
      if (g_[step.node].newest_leaf >= first_symbol_ || (c.bits == 1 && step != value())) continue;
      c.kind = recurrence::linear;
      c.step = {as_integer(g_, step, c.bits, true), {}};
      affine_[c.symbol.node] = {symbol_for(c, c.start), c.step.start};
    }
    classify_the_rest();
    limit = trip_count_solver(g_, first_symbol_, affine_).count(goes_on);
  }

  bool has(recurrence kind) const {
    return std::any_of(all.begin(), all.end(), [&](const carried_variable& c) { return c.kind == kind; });
  }

  // Whether a pointer may switch to another variable, which the symbolic iteration did not allow for.
  bool changes_variable() const {
    return std::any_of(all.begin(), all.end(), [&](const carried_variable& c) {
      return g_.has(c.bases).unknown_base && bases_in(g_, c.next) != c.bases;
    });
  }

  value at(const carried_variable& c, const value& iteration) {
    switch (c.kind) {
      case recurrence::linear:
        return limit_width(g_, affine{c.start, c.step.start}.at(g_, iteration), c.bits);
      case recurrence::quadratic: {
        const value pairs = divide(g_, multiply(g_, iteration, iteration - 1), 2);
        return limit_width(g_,
                           analysis::add(g_, affine{c.start, c.step.start}.at(g_, iteration),
                                         wrapping_product(g_, pairs, c.step.step, c.bits)),
                           c.bits);
      }
      case recurrence::wrap_around:
        if (c.bits > 1 && congruent(g_, subtract(g_, after(c, -1), c.start), pow2(c.bits)) == value())
          return after(c, iteration - 1);
        return choose(g_, test(g_, iteration, true), c.start, after(c, iteration - 1));
      case recurrence::periodic: {
        const value place = modulo(g_, iteration, static_cast<wide>(c.period.size()));
        value any = c.period[0];
        for (std::size_t i = 1; i < c.period.size(); ++i)
          any = choose(g_, test(g_, place - static_cast<wide>(i), false), c.period[i], any);
        return any;
      }
      case recurrence::data_dependent:
      case recurrence::irregular:
        break;
    }
    const value kept = bases_in(g_, c.next) == c.bases ? c.bases : value();
    const interval range = hull(g_.range(subtract(g_, c.start, kept)), g_.range(subtract(g_, c.next, kept)));
    leaf_kinds of_start = g_.has(c.start);
    of_start.unknown = of_start.unknown || c.kind == recurrence::data_dependent;
    const bool is_narrow =
        range.bits() <= c.bits && (kept != value() || !(of_start.has_base() || g_.has(c.next).has_base()));
    return analysis::add(g_, kept, opaque(g_, of_start, is_narrow ? range : integers_of(c.bits, c.bits > 1)));
  }

 private:
  value symbol_for(const carried_variable& c, const value& held) { return subtract(g_, held, c.bases); }
  value step_of(const carried_variable& c) {
    return congruent(g_, subtract(g_, symbol_for(c, c.next), c.symbol), pow2(c.bits));
  }

  value after(const carried_variable& c, const value& iteration) {
    substitution in_iteration(g_, first_symbol_);
    for (const node_id leaf : leaves_of(c.next))
      in_iteration.replace(value_of(leaf), affine_[leaf].at(g_, iteration));
    return in_iteration(c.next);
  }

  // The leaves of a formula that were created inside the loop.
  std::vector<node_id> leaves_of(const value& v) {
    std::vector<node_id> leaves;
    for (std::set<node_id> pending{v.node}; !pending.empty() && !g_.is_out_of_budget(); g_.work += 4) {
      const node_id id = *pending.rbegin();
      pending.erase(id);
      if (g_[id].newest_leaf < first_symbol_) continue;
      if (g_[id].is_leaf()) leaves.push_back(id);
      for (std::uint32_t i = 0; i < g_[id].operand_count; ++i) pending.insert(g_.operand(id, i).node);
    }
    return leaves;
  }

  void classify_the_rest() {
    std::map<node_id, std::pair<carried_variable*, std::vector<node_id>>>
        closed;  // by symbol, with what each depends on
    for (carried_variable& c : all) {
      if (c.kind == recurrence::linear) continue;
      std::vector<node_id> leaves = leaves_of(c.next);
      affine_matcher reader(g_, first_symbol_, affine_);
      if (std::all_of(leaves.begin(), leaves.end(), [&](node_id leaf) { return affine_.count(leaf) != 0; })) {
        c.kind = recurrence::wrap_around;
      } else if (g_.has(c.next).unknown || g_.has(c.start).unknown) {
        c.kind = recurrence::data_dependent;
      } else if (const auto step = reader.read(step_of(c)); step && reader.counters.empty() && c.bits > 1) {
        c.kind = recurrence::quadratic;
        c.step = *step;
      } else {
        closed[c.symbol.node] = {&c, std::move(leaves)};
      }
    }
    // A variable that depends on a data-dependent one gains nothing from unrolling.
    for (auto& [symbol, entry] : closed) {
      for (const carried_variable& other : all) {
        const bool feeds = other.kind == recurrence::data_dependent &&
                           std::count(entry.second.begin(), entry.second.end(), other.symbol.node) != 0;
        if (feeds) entry.first->kind = recurrence::data_dependent;
      }
      g_.work += static_cast<long long>(all.size());
    }
    for (auto& [symbol, entry] : closed) {
      if (entry.first->kind != recurrence::irregular) continue;
      std::vector<carried_variable*> group{entry.first};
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

  // Finds the period of the group's first variable, such as a stage, a phase or one of two swapped buffers.
  void find_period(const std::vector<carried_variable*>& group) {
    constexpr std::size_t longest = 16;
    std::vector<value> now;
    now.reserve(group.size());
    for (const carried_variable* c : group) now.push_back(c->start);
    for (std::vector<value> seen; seen.size() < longest && g_[now[0].node].newest_leaf < first_symbol_;) {
      seen.push_back(now[0]);
      substitution in_iteration(g_, first_symbol_);
      for (std::size_t i = 0; i < group.size(); ++i)
        in_iteration.replace(group[i]->symbol, symbol_for(*group[i], now[i]));
      bool is_back = true;
      for (std::size_t i = 0; i < group.size(); ++i) {
        now[i] = limit_width(g_, in_iteration(group[i]->next), group[i]->bits > 1 ? group[i]->bits : 0);
        is_back =
            is_back && congruent(g_, subtract(g_, now[i], group[i]->start), pow2(group[i]->bits)) == value();
      }
      if (!is_back) continue;
      group[0]->kind = recurrence::periodic;
      group[0]->period = std::move(seen);
      return;
    }
  }

  graph& g_;
  node_id first_symbol_;
  affine_table affine_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
