// Maximises a formula over the threads and iterations of one event, within a shared budget.
#pragma once

#include <preflight/analysis/execution/interpreter.hpp>
#include <preflight/analysis/search/maximiser.hpp>
#include <preflight/analysis/site_verdicts.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct search_result {
  std::optional<witness> found;
  wide best;   // the formula's value at the witness
  wide bound;  // no thread of the search has more
  bool is_cut_short = true;
};

class event_search {
 public:
  static constexpr long long max_work = 600000;
  static constexpr long long max_work_for_one = 120000;

  graph& g;
  long long work = 0;
  long long work_limit = max_work;

  explicit event_search(interpreter& executed) : g(executed.g), indices_(executed.indices) {}

  // Whether data decides which threads make the event.
  bool depends_on_data(const event& e) { return sure_.of(e.outer) != e.outer || sure_.of(e.path) != e.path; }

  // Over the threads that make the event whatever the data. Values up to `above` are ignored, and the search
  // stops at `enough`. `direction` is -1 if the witness should show an approximate address's highest value.
  search_result find_witness(const event& e, const value& formula, wide above, wide enough,
                             int direction = 1) {
    const condition outer = sure_.of(e.outer);
    return search(e, outer, sure_.of(e.path), {formula, {}, above, enough, true, 0}, direction);
  }

  // For a thread of the event that surely touches this byte, and in which `also` holds.
  search_result find_touching(event e, wide byte, condition also = always) {
    const condition covers =
        g.both(test(g, -e.begin + byte, false), test(g, add(g, e.begin, e.bytes) - byte - 1, false));
    e.path = g.both(e.path, g.both(covers, also));
    search_result result = find_witness(e, 1, 0, 1);
    if (depends_on_data(e)) result.bound = 1;
    return result;
  }

  // An upper bound over all threads and all data, and at least `above`.
  wide find_bound(const event& e, const value& formula, wide above, wide enough) {
    return search(e, e.outer, e.path, {formula, {}, above, enough, false, 0}, 1).bound;
  }

 private:
  static constexpr long long max_work_for_data = 6000;

  // Rewrites each sum that a guard bounds as one term, so that the search sees that bound in the formula.
  value over_guarded_sums(value formula, condition guards) {
    g.for_each_implied(guards, [&](node_id test, bool /*holds*/) {
      const node_id sum = g.operand(test, 0).node;
      if (g[sum].kind != node_kind::sum || g[formula.node].kind != node_kind::sum) return;
      linear_form rest(g, formula);
      const linear_form guarded(g, value_of(sum));
      const std::int64_t factor = rest.scale_of(guarded.begin()->node) / guarded.begin()->scale;
      const auto is_in_formula = [&](const term& t) {
        return rest.scale_of(t.node) == wide{factor} * t.scale;
      };
      if (factor != 0 && std::all_of(guarded.begin(), guarded.end(), is_in_formula))
        formula = rest.add(value_of(sum), -factor).add_term(sum, factor).finish();
    });
    return formula;
  }

  search_result search(const event& e, condition outer, condition path, objective goal, int direction) {
    const bool is_exhausted = g.is_out_of_budget();  // and then the two conditions may be wrong
    if (!is_exhausted && (outer == never || path == never)) return {{}, goal.above, goal.above};
    if (is_exhausted || work > work_limit)
      return {{}, goal.above, std::max(goal.above, g.range(goal.formula).high)};
    std::vector<value> roots{over_guarded_sums(over_guarded_sums(goal.formula, outer), path), value_of(outer),
                             value_of(path), e.begin, e.bytes};
    roots.insert(roots.end(), indices_, indices_ + 6);
    constraint_system system(g, roots, places_);
    goal.formula = roots[0];
    goal.needed = {roots[1], roots[2]};
    // One hard event must leave some budget for those after it.
    const long long share = (work_limit - work) / 2;
    goal.max_work =
        system.work + std::min(goal.must_hold_for_all_data ? max_work_for_one : max_work_for_data, share);
    const maximiser searched(system, goal);
    work += system.work + 20;
    search_result result{{}, searched.best, searched.bound, system.work > goal.max_work};
    if (searched.found.empty() || !goal.must_hold_for_all_data) return result;

    const auto at_best = [&](int root) { return constraint_system::range(searched.found, roots[root]); };
    witness w{{}, {}, e.site, e.array, direction > 0 ? at_best(3).low : at_best(3).high};
    w.end = w.begin + at_best(4).low;
    w.is_exact = at_best(3).is_point();
    for (int axis = 0; axis < 3; ++axis) {
      w.thread[axis] = static_cast<unsigned>(at_best(5 + axis).low);
      w.block[axis] = static_cast<unsigned>(at_best(8 + axis).low);
    }
    result.found = w;
    return result;
  }

  const value* indices_;
  for_all_data sure_{g};
  std::vector<node_id> places_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
