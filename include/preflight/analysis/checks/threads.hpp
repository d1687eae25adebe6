// The checks of what threads do to each other: chooses a sample of blocks, and simulates them.
#pragma once

#include <preflight/analysis/search/event_search.hpp>
#include <preflight/analysis/simulation/block_simulator.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class thread_checker {
 public:
  // `executed` has the launch's events.
  thread_checker(interpreter& executed, event_search& search, const footprint& found, const std::vector<overlap>& overlaps)
      : executed_(executed), search_(search),
        run_{executed.code, *executed.code.simulated, executed.launch, found, {executed.code, executed.launch, found, overlaps}} {}

  // After `check`: the scalars that could settle an unknown verdict, if a second run is affordable.
  std::vector<argument_read> helpful_scalars() const {
    return run_.verdicts.has(sample_result::unknown) && work_ < sample::max_work / 4 ? memory_.unread_counts : std::vector<argument_read>();
  }

  thread_verdicts check() {
    const unsigned* const grid = run_.launch.grid;
    for (int axis = 0; axis < 3 && !run_.steps.may_tell_blocks_apart; ++axis)
      run_.verdicts.unused_axes |= grid[axis] > 1 && !run_.steps.reads_block_index[axis] ? 1 << axis : 0;
    if (!run_.memory.fits() || !run_block({0, 0, 0})) run_.verdicts.add_unknown(unknown_reason::budget, no_site);
    const long long for_one_block = work_;
    const auto add = [&](const block_index_3d& block, long long budget) {
      const bool is_in_grid = block[0] < grid[0] && block[1] < grid[1] && block[2] < grid[2];
      const bool is_new = std::count(run_.blocks.begin(), run_.blocks.end(), block) == 0;
      if (is_in_grid && is_new && work_ + for_one_block <= budget && run_.verdicts.barriers.result != sample_result::violated) run_block(block);
    };
    if (run_.verdicts.blocks_run == 1 && run_.grid_blocks() > 1) {
      for (const block_index_3d& each : find_partners()) add(each, sample::max_work);
      const block_index_3d last{grid[0] - 1, grid[1] - 1, grid[2] - 1};
      add(last, usual_work * 8);
      for (const block_index_3d& each : {block_index_3d{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {last[0], 0, 0}, {last[0] - 1, last[1], last[2]}})
        add(each, usual_work);
      for (unsigned i = 0; run_.grid_blocks() <= max_whole_grid && i < run_.grid_blocks(); ++i)
        add({i % grid[0], i / grid[0] % grid[1], i / grid[0] / grid[1]}, usual_work * 4);
    }
    memory_.races.finish();
    return run_.verdicts;
  }

 private:
  static constexpr long long usual_work = 500000;
  static constexpr unsigned max_whole_grid = 64;

  bool run_block(const block_index_3d& block) {
    run_.blocks.push_back(block);
    block_simulator simulator(run_, memory_, pool_);
    const bool has_finished = simulator.run();
    work_ = simulator.work();
    run_.verdicts.blocks_run += has_finished ? 1 : 0;
    return has_finished;
  }

  // Searches the formulas for other blocks that touch a byte which the first one does.
  std::vector<block_index_3d> find_partners() {
    constexpr std::size_t max_probes = 8;
    constexpr std::size_t max_partners = 2;
    constexpr long long max_work = 16000;
    graph& g = search_.g;
    g.reset_budget();
    search_.work = 0;
    search_.work_limit = max_work;
    const value* const block = executed_.indices + 3;
    const condition is_other = test(g, add(g, block[0], add(g, block[1], block[2])) - 1, false);
    const std::vector<probe>& probes = memory_.probes;
    std::vector<block_index_3d> found;
    for (std::size_t i = 0; i < std::min(probes.size(), max_probes); ++i) {
      const probe& each = probes[probes.size() <= max_probes ? i : i * (probes.size() - 1) / (max_probes - 1)];
      for (const event& e : executed_.log.events) {
        if (found.size() == max_partners || search_.work + g.work > max_work) return found;
        const std::optional<wide> byte = byte_in(e, each);
        if (!byte || !e.bound.has(*byte)) continue;
        const std::optional<witness> by = search_.find_touching(e, *byte, is_other).found;
        if (!by || g.is_out_of_budget()) continue;
        const block_index_3d other{by->block[0], by->block[1], by->block[2]};
        if (std::count(found.begin(), found.end(), other) == 0) found.push_back(other);
        break;
      }
    }
    return found;
  }

  // Where a probe lies in an event's array. Empty unless the two could race.
  std::optional<wide> byte_in(const event& e, const probe& touched) const {
    if (e.kind != operation::access || (!touched.is_write && run_.code.sites[e.site].kind == site_kind::read) ||
        (touched.is_atomic && run_.steps.modifiers[e.site].is_atomic))
      return {};
    const simulated_array& array = run_.memory.arrays[touched.array];
    for (const site_target& each : run_.memory.targets_of(e.site)) {
      const simulated_array& own = run_.memory.arrays[each.array];
      if (own.group == array.group && each.named.key() == e.array.key())
        return static_cast<std::int64_t>(array.base + touched.offset - own.base);
    }
    return {};
  }

  interpreter& executed_;
  event_search& search_;
  sample run_;
  memory_unit memory_{run_};
  register_pool pool_;
  long long work_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
