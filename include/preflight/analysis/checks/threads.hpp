// The checks of what threads do to each other: chooses a sample of blocks, and simulates them.
#pragma once

#include <preflight/analysis/search/event_search.hpp>
#include <preflight/analysis/simulation/block_simulator.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class thread_checker {
 public:
  // `executed` has the launch's events.
  thread_checker(interpreter& executed, event_search& search, const footprint& found,
                 const std::vector<overlap>& overlaps)
      : executed_(executed),
        search_(search),
        arrays_(executed.code, executed.launch, found, overlaps),
        run_{executed.code, *executed.code.simulated, executed.launch, found, arrays_, races_} {}

  // After `check`: the scalars that could settle an unknown verdict, if a second run is affordable.
  std::vector<argument_read> helpful_scalars() const {
    return run_.verdicts.has(sample_result::unknown) && work_ < sample::max_work / 4
               ? memory_.unread_counts
               : std::vector<argument_read>();
  }

  thread_verdicts check() {
    const unsigned* const grid = run_.launch.grid;
    const std::vector<argument_range>& arguments = run_.symbolic.argument_ranges;
    const bool has_output = std::any_of(arguments.begin(), arguments.end(),
                                        [](const argument_range& each) { return each.is_written; });
    for (int axis = 0; axis < 3 && has_output && !run_.steps.may_tell_blocks_apart; ++axis)
      run_.verdicts.unused_axes |= grid[axis] > 1 && !run_.steps.reads_block_index[axis] ? 1 << axis : 0;
    if (!run_.memory.fits() || !run_block({0, 0, 0}))
      run_.verdicts.add_unknown(unknown_reason::budget, no_site);
    const long long for_one_block = work_;
    const auto add = [&](const block_index_3d& block, long long budget) {
      const bool is_in_grid = block[0] < grid[0] && block[1] < grid[1] && block[2] < grid[2];
      const bool is_new = std::count(run_.blocks.begin(), run_.blocks.end(), block) == 0;
      if (is_in_grid && is_new && work_ + for_one_block <= budget &&
          run_.verdicts.barriers.result != sample_result::violated)
        run_block(block);
    };
    if (run_.verdicts.blocks_run == 1 && run_.grid_blocks() > 1) {
      for (const block_index_3d& each : find_partners(new_probes())) add(each, sample::max_work);
      for (const block_index_3d& each : find_partners(edge_probes())) add(each, sample::max_work);
      const block_index_3d last{grid[0] - 1, grid[1] - 1, grid[2] - 1};
      add(last, sample::max_work);
      for (int i = 0; i < 3; ++i) {
        if (const std::optional<block_index_3d> other = find_block_with_new_site())
          add(*other, usual_work * 8);
      }
      for (const block_index_3d& each : find_partners(new_probes())) add(each, usual_work * 8);
      for (const block_index_3d& each :
           {block_index_3d{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {last[0], 0, 0}, {last[0] - 1, last[1], last[2]}})
        add(each, are_blocks_apart_ ? usual_work / 8 : usual_work * 2);
      for (unsigned i = 0; run_.grid_blocks() <= max_whole_grid && i < run_.grid_blocks(); ++i)
        add({i % grid[0], i / grid[0] % grid[1], i / grid[0] / grid[1]}, usual_work * 4);
    }
    memory_.races.finish();
    if (races_.has_loads()) follow_racing_loads();
    run_.verdicts.races.add(races_.best());
    return run_.verdicts;
  }

 private:
  static constexpr long long usual_work = 500000;
  static constexpr long long max_search_work = 16000;
  static constexpr unsigned max_whole_grid = 64;

  void follow_racing_loads() {
    sample again{run_.code, run_.steps, run_.launch, run_.symbolic, arrays_, races_, true};
    memory_unit memory(again);
    bool is_whole = !races_.is_full();
    for (const block_index_3d& each : races_.blocks_with_loads()) {
      if (races_.is_settled()) break;
      again.blocks.push_back(each);
      is_whole &= block_simulator(again, memory, pool_).run() && !again.is_stopped;
    }
    if (!is_whole) run_.verdicts.races.add_unknown(unknown_reason::budget, no_site);
  }

  bool run_block(const block_index_3d& block) {
    run_.blocks.push_back(block);
    block_simulator simulator(run_, memory_, pool_);
    const bool has_finished = simulator.run();
    work_ = simulator.work();
    run_.verdicts.blocks_run += has_finished ? 1 : 0;
    return has_finished;
  }

  std::vector<probe> new_probes() {
    const auto first =
        std::exchange(searched_probes_, static_cast<std::ptrdiff_t>(memory_.probes.all.size()));
    return {memory_.probes.all.begin() + first, memory_.probes.all.end()};
  }

  // What the last thread along each axis writes. With no guard for that axis, it runs on into the next row.
  std::vector<probe> edge_probes() {
    const launch_inputs& launch = run_.launch;
    const auto is_used = [&](int axis) { return launch.grid[axis] > 1 || launch.block[axis] > 1; };
    std::vector<probe> found;
    if (!is_used(1) && !is_used(2)) return found;
    graph& g = search_.g;
    g.reset_budget();
    search_.work = 0;
    search_.work_limit = max_search_work / 2;
    for (int edge = 0; edge < 3; ++edge) {
      if (launch.grid[edge] == 1) continue;
      condition is_last = always;
      for (int axis = 0; axis < 3; ++axis) {
        const wide thread = axis == edge ? launch.block[axis] - 1 : 0;
        const wide block = axis == edge ? launch.grid[axis] - 1 : 0;
        is_last = g.both(is_last, g.both(test(g, executed_.indices[axis] - thread, true),
                                         test(g, executed_.indices[3 + axis] - block, true)));
      }
      const std::vector<event>& events = executed_.log.events;
      for (auto e = events.rbegin(); e != events.rend() && search_.work < search_.work_limit; ++e) {
        const site_target* const target = target_of(*e);
        if (!target || run_.code.sites[e->site].kind != site_kind::write ||
            run_.steps.modifiers[e->site].is_atomic ||
            run_.memory.arrays[target->array].space != state_space::global)
          continue;
        event by_last = *e;
        by_last.path = g.both(e->path, is_last);
        const std::optional<witness> by = search_.find_witness(by_last, 1, 0, 1).found;
        if (!by) continue;
        found.push_back({target->array, static_cast<std::int64_t>(by->end - 1), e->site, block_of(*by)});
        break;
      }
    }
    return found;
  }

  // Searches the formulas for other blocks that touch the byte of a probe. It returns pairs: the probe's own
  // block, which may not have run, and then the other.
  std::vector<block_index_3d> find_partners(const std::vector<probe>& probes) {
    constexpr std::size_t max_probes = 8;
    constexpr std::size_t max_partners = 2;
    graph& g = search_.g;
    g.reset_budget();
    search_.work = 0;
    search_.work_limit = max_search_work;
    const value* const block = executed_.indices + 3;
    std::vector<block_index_3d> found;
    for (std::size_t i = 0; i < std::min(probes.size(), max_probes); ++i) {
      const probe& each =
          probes[probes.size() <= max_probes ? i : i * (probes.size() - 1) / (max_probes - 1)];
      condition is_other = never;
      for (int axis = 0; axis < 3; ++axis)
        is_other = g.either(is_other, !test(g, block[axis] - each.block[axis], true));
      for (const event& e : executed_.log.events) {
        if (found.size() == 2 * max_partners || search_.work + g.work > max_search_work) {
          are_blocks_apart_ = false;
          return found;
        }
        const std::optional<wide> byte = byte_in(e, each);
        if (!byte || !e.bound.has(*byte)) continue;
        const search_result searched = search_.find_touching(e, *byte, is_other);
        are_blocks_apart_ &= searched.bound <= 0;
        if (!searched.found || g.is_out_of_budget()) continue;
        const block_index_3d other = block_of(*searched.found);
        if (std::count(found.begin(), found.end(), other) == 0)
          found.insert(found.end(), {each.block, other});
        break;
      }
    }
    return found;
  }

  // A block that surely reaches a barrier, or an access of written memory, that the sample has not.
  std::optional<block_index_3d> find_block_with_new_site() {
    search_.g.reset_budget();
    search_.work_limit = 2 * max_search_work;
    for (const event& e : executed_.log.events) {
      if (run_.has_run[e.site] || !can_matter(e) || search_.work > search_.work_limit) continue;
      run_.has_run[e.site] = true;
      const std::optional<witness> by = search_.find_witness(e, 1, 0, 1).found;
      if (!by) continue;
      const block_index_3d found = block_of(*by);
      if (std::count(run_.blocks.begin(), run_.blocks.end(), found) == 0) return found;
    }
    return {};
  }

  bool can_matter(const event& e) const {
    const address_space::target_range targets = run_.memory.targets_of(e.site);
    return e.kind == operation::synchronise ||
           std::any_of(targets.begin(), targets.end(), [&](const site_target& each) {
             return run_.memory.arrays[each.array].is_written && !run_.memory.arrays[each.array].is_private();
           });
  }

  // Where a probe lies in an event's array. Empty unless the two could race.
  std::optional<wide> byte_in(const event& e, const probe& touched) const {
    const auto is_read = [&](std::uint32_t site) { return run_.code.sites[site].kind == site_kind::read; };
    const auto is_atomic = [&](std::uint32_t site) { return run_.steps.modifiers[site].is_atomic; };
    if (e.kind != operation::access || (is_read(e.site) && is_read(touched.site)) ||
        (is_atomic(e.site) && is_atomic(touched.site)))
      return {};
    const simulated_array& array = run_.memory.arrays[touched.array];
    const site_target* const target = target_of(e);
    if (!target || run_.memory.arrays[target->array].group != array.group) return {};
    return static_cast<std::int64_t>(array.base + touched.offset - run_.memory.arrays[target->array].base);
  }

  // Null unless the event is an access.
  const site_target* target_of(const event& e) const {
    if (e.kind != operation::access) return nullptr;
    for (const site_target& each : run_.memory.targets_of(e.site)) {
      if (each.named.key() == e.array.key()) return &each;
    }
    return nullptr;
  }

  interpreter& executed_;
  event_search& search_;
  address_space arrays_;
  race_findings races_;
  sample run_;
  memory_unit memory_{run_};
  register_pool pool_;
  long long work_ = 0;
  bool are_blocks_apart_ = true;  // the search has shown that no other block touches a probe
  std::ptrdiff_t searched_probes_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
