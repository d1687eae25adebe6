// The entry to the analysis: executes a launch symbolically, and runs the checks on its events.
#pragma once

#include <preflight/analysis/checks/conditions.hpp>
#include <preflight/analysis/checks/reach.hpp>
#include <preflight/analysis/checks/threads.hpp>
#include <preflight/analysis/checks/written.hpp>
#include <preflight/analysis/execution/executor.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class touch { no, maybe, surely };

class analyser {
 public:
  analyser(const program& code, const launch_inputs& launch) : state_(code, launch) {}

  // Call this or `execute`, once. The loops with the heads in `widened` are widened at once.
  footprint analyse(grouping groups, std::set<block_id> widened = {}) {
    footprint found = execute(std::move(widened));
    condition_checker conditions(state_.code, search_);
    for (const site_verdict& each : found.verdicts) conditions.verdicts.add(each);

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
    summarise(found);
    return found;
  }

  // These are for after it.
  const thread_verdicts& check_threads(footprint& found) {
    found.threads = std::make_shared<const thread_verdicts>(simulate(found));
    found.has_thread_finding = found.threads->has(sample_result::violated);
    return *found.threads;
  }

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
      const search_result searched = search_.find_touching(e, byte);
      if (g.is_out_of_budget()) return touch::maybe;
      if (searched.found) return touch::surely;
      if (searched.bound > 0 || search_.depends_on_data(e)) found = touch::maybe;
    }
    return found;
  }

  written_bytes writes_to(const array_id& array) { return write_finder(state_).find(array); }

  // Along one axis, no block from this index on writes the array.
  wide blocks_that_write(const array_id& array, int axis) {
    state_.g.reset_budget();
    search_.work = 0;
    search_.work_limit = event_search::max_work_for_one;
    wide last = -1;
    for (const event& e : events()) {
      if (e.kind == operation::access && e.array.key() == array.key() &&
          state_.code.sites[e.site].kind != site_kind::read)
        last = search_.find_bound(e, state_.indices[3 + axis], last, state_.launch.grid[axis] - 1);
    }
    return last + 1;
  }

  // Runs no check, and so finds no reach. Its verdicts are on what the execution could not model.
  footprint execute(std::set<block_id> widened) {
    footprint found;
    site_verdicts verdicts;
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
    found.verdicts = verdicts.all();
    found.reads = state_.memory.reads();
    found.unknown_values = state_.launch.unknown_values;
    return found;
  }

 private:
  // A scalar that no address or branch depends on joins the footprint's reads only if it settles a verdict.
  thread_verdicts simulate(footprint& found) {
    if (!state_.code.simulated) {
      thread_verdicts unchecked;
      unchecked.add_unknown(unknown_reason::budget, no_site);
      return unchecked;
    }
    const std::vector<overlap> overlaps = find_overlaps(found, state_.launch);
    thread_checker first(state_, search_, found, overlaps);
    const thread_verdicts verdicts = first.check();
    const std::vector<argument_read> more = first.helpful_scalars();
    if (more.empty()) return verdicts;
    found.reads.insert(found.reads.end(), more.begin(), more.end());
    const thread_verdicts again = thread_checker(state_, search_, found, overlaps).check();
    if (!has_same_results(again, verdicts)) return again;
    found.reads.resize(found.reads.size() - more.size());
    return verdicts;
  }

  void summarise(footprint& found) {
    for (const reach& each : found.reaches) {
      if (!each.array.is_argument() || !each.is_possible()) continue;
      const std::optional<reach::ends> sure = each.sure_ends();
      found.argument_ranges.push_back({each.array, static_cast<std::uint32_t>(&each - found.reaches.data()),
                                       each.is_written(state_.code), sure ? sure->low.begin : unbounded,
                                       sure ? sure->high.end : -unbounded});
    }
    found.data_dependent_sites.resize(state_.code.sites.size());
    const graph& g = state_.g;
    for (const event& e : events()) {
      if (g[e.outer.node()].has.unknown || g[e.path.node()].has.unknown || g.has(e.begin).unknown)
        found.data_dependent_sites[e.site] = true;
    }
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
