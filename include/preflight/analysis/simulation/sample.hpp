// What all parts of the simulation share: the launch, the blocks that are run, the budget and the verdicts.
#pragma once

#include <preflight/analysis/checks/race_findings.hpp>
#include <preflight/analysis/simulation/address_space.hpp>
#include <preflight/analysis/simulation/happens_before.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct sample {
  // Work counts one or two nanoseconds, and not time, so that no verdict depends on the machine.
  static constexpr long long max_work = 10000000;

  const program& code;
  const thread_code& steps;
  const launch_inputs& launch;
  const footprint& symbolic;
  const address_space& memory;
  race_findings& races;
  bool follows_loads = false;  // it is the second run, which only looks for uses of the loads that race
  happens_before order{};
  thread_verdicts verdicts{};
  std::vector<block_index_3d> blocks{};                              // the last is running
  std::vector<bool> has_run = std::vector<bool>(code.sites.size());  // by site
  long long work = 0;
  bool has_skipped_trips = false;  // in this block
  bool may_signal = false;         // some thread has passed a fence, or a branch on data
  bool is_stopped = false;         // this block can go no further

  int block_threads() const { return static_cast<int>(launch.block[0] * launch.block[1] * launch.block[2]); }
  wide grid_blocks() const { return wide{launch.grid[0]} * launch.grid[1] * launch.grid[2]; }
  unsigned cluster_blocks() const { return launch.cluster[0] * launch.cluster[1] * launch.cluster[2]; }
  bool shares_memory_in_cluster() const { return steps.has_remote_access && cluster_blocks() > 1; }

  witness thread_at(std::uint32_t site, int warp, int lane, std::size_t block) const {
    const auto rank = static_cast<unsigned>(warp * warp_size + lane);
    const unsigned* const lengths = launch.block;
    return {{rank % lengths[0], rank / lengths[0] % lengths[1], rank / lengths[0] / lengths[1]},
            {blocks[block][0], blocks[block][1], blocks[block][2]},
            site,
            {}};
  }
  witness thread_at(std::uint32_t site, int warp, int lane) const {
    return thread_at(site, warp, lane, blocks.size() - 1);
  }

  // Names the bytes of a witness by the array that its own site counts them from.
  witness with_bytes(witness w, const location& place, int bytes) const {
    const simulated_array& touched = memory.arrays[place.array];
    w.array = touched.id;
    w.begin = place.offset;
    for (const site_target& each : memory.targets_of(w.site)) {
      const simulated_array& own = memory.arrays[each.array];
      const auto offset = static_cast<std::int64_t>(touched.base + place.offset - own.base);
      if (own.group != touched.group || !each.bytes.has(offset)) continue;
      w.array = each.named;
      w.begin = offset;
    }
    w.end = w.begin + bytes;
    return w;
  }

  // A value that is unknown only because trips were skipped is a part of sampling, and no dependence on data.
  bool depends_on_data(std::uint32_t site) const {
    return !has_skipped_trips || site == no_site || symbolic.first_incomplete_block != no_block ||
           symbolic.data_dependent_sites[site];
  }
  void add_data_dependence(thread_verdict& verdict, std::uint32_t site, const array_id& array = {}) const {
    if (depends_on_data(site)) verdict.add_unknown(unknown_reason::data, site, array);
  }

  void stop(unknown_reason why, std::uint32_t site) {
    verdicts.add_unknown(why, site);
    is_stopped = true;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
