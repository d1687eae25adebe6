// The entry to the analysis: executes a launch symbolically, and runs the checks on its events.
#pragma once

#include <preflight/analysis/checks/conditions.hpp>
#include <preflight/analysis/checks/reach.hpp>
#include <preflight/analysis/execution/executor.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class touch { no, maybe, surely };

class analyser {
 public:
  analyser(const program& code, const launch_inputs& launch) : state_(code, launch) {}

  // Call it once. The loops with the heads in `widened` are widened at once.
  footprint analyse(grouping groups, std::set<block_id> widened = {}) {
    footprint found;
    condition_checker conditions(state_.code, search_);
    execute(std::move(widened), found, conditions.verdicts);

    state_.g.reset_budget();
    search_.work_limit = event_search::max_work / 4;  // so that the asserts leave some for the bounds
    for (const event& each : events()) {
      if (each.kind == operation::fail) conditions.check_failure(each);
    }
    found.reaches = reach_finder(search_).find(events(), groups);
    search_.work_limit = event_search::max_work;
    for (const event& each : events()) conditions.check_alignment(each);

    found.verdicts = conditions.verdicts.all();
    found.failures_by_data = conditions.failures_by_data;
    found.reads = state_.memory.reads();
    return found;
  }

  // These three are for after `analyse`.
  const std::vector<event>& events() const { return state_.log.events; }
  const interpreter& state() const { return state_; }

  // Whether an access that `counts(site, array)` picks touches this byte of its array.
  template <class Counts>
  touch touch_of(wide byte, const Counts& counts) {
    graph& g = state_.g;
    g.reset_budget();
    search_.work = 0;
    search_.work_limit = event_search::max_work_for_one;
    touch found = touch::no;
    for (const event& e : events()) {
      if (e.kind != operation::access || byte < e.bound.low || byte >= e.bound.high ||
          !counts(e.site, e.array))
        continue;
      event at_byte = e;
      const condition covers =
          g.both(test(g, -e.begin + byte, false), test(g, add(g, e.begin, e.bytes) - byte - 1, false));
      at_byte.path = g.both(e.path, covers);
      const search_result searched = search_.find_witness(at_byte, 1, 0, 1);
      if (g.is_out_of_budget()) return touch::maybe;
      if (searched.found) return touch::surely;
      if (searched.bound > 0 || search_.depends_on_data(at_byte) || search_.depends_on_data(e))
        found = touch::maybe;
    }
    return found;
  }

 private:
  // Also adds a verdict for each thing that the execution could not model.
  void execute(std::set<block_id> widened, footprint& found, site_verdicts& verdicts) {
    const program& code = state_.code;
    executor threads(state_, std::move(widened));
    found.first_incomplete_block = threads.execute();
    if (found.first_incomplete_block != no_block) found.why_incomplete = unknown_reason::budget;
    found.work = state_.g.work;
    found.widened_loops = threads.widened();
    found.has_open_loop = state_.has_open_loop;
    found.private_variables = std::move(state_.log.private_variables);

    block_id nest_end = 0;  // one verdict serves for a whole nest
    for (const block_id head : found.widened_loops) {
      if (head < nest_end) continue;
      verdicts.add_unknown(check_kind::termination, unknown_reason::budget, code.blocks[head].loop_site);
      nest_end = code.blocks[head].loop_end;
    }
    for (const event& each : events()) {
      if (each.kind != operation::unmodelled) continue;
      const site_kind kind = code.sites[each.site].kind;
      const unknown_reason reason = kind == site_kind::call                 ? unknown_reason::call
                                    : kind == site_kind::irreducible_branch ? unknown_reason::branch
                                                                            : unknown_reason::instruction;
      verdicts.add_unknown(check_kind::bounds, reason, each.site);
      found.reaches_opaque_call |= reason == unknown_reason::call;
      if (reason != unknown_reason::branch) continue;
      found.first_incomplete_block = 0;
      if (found.why_incomplete == unknown_reason::none) found.why_incomplete = reason;
    }
    found.hides_accesses = found.first_incomplete_block != no_block || !verdicts.all().empty();
  }

  interpreter state_;
  event_search search_{state_};
};

inline footprint analyse(const program& code, const launch_inputs& launch, grouping groups,
                         std::set<block_id> widened = {}) {
  return analyser(code, launch).analyse(groups, std::move(widened));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
