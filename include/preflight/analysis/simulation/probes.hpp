// A few of the bytes of global memory that the sample touches. Another block that touches one too is worth
// running, and so is a trip in the middle of a long loop.
#pragma once

#include <preflight/analysis/simulation/sample.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct probe {
  int array;
  std::int64_t offset;
  std::uint32_t site;
  block_index_3d block;
};

class probe_list {
 public:
  std::vector<probe> all;  // the first and the last byte of each site

  explicit probe_list(sample& run) : run_(run), number_of_(run.code.sites.size()) {}

  // For a warp's access of an array that the launch writes. `place` is where one of its lanes is.
  void add(std::uint32_t site, logical_time time, const lane_operand& address, lane_mask lanes,
           const location& place, int lane, int bytes) {
    std::size_t& number = number_of_[site];
    if (number == 0) {
      all.insert(all.end(), 2, {place.array, place.offset, site, run_.blocks.back()});
      latest_.emplace_back();
      number = latest_.size();
    }
    latest_access& now = latest_[number - 1];
    if (now.time == time) return;
    const bool is_next_trip =
        now.array == place.array && has_lane(now.lanes, lane) && is_by_one_warp(now.time, time);
    now.step = is_next_trip ? place.offset - now.offsets[lane] : 0;
    now.time = time;
    now.array = place.array;
    now.lanes = lanes;
    now.bytes = bytes;
    for_each_lane(lanes, [&](int each) {
      now.offsets[each] = place.offset + static_cast<std::int64_t>(address[each] - address[lane]);
    });
    const location last =
        run_.memory.locate(site, static_cast<std::uint64_t>(address[last_lane(lanes)]), bytes);
    probe& kept = all[2 * number - 1];
    if (last.array == kept.array && kept.block == run_.blocks.back()) kept.offset = last.offset;
  }

  // For a warp whose latest trip began at `since`: how many trips on it would first touch a probe, if each of
  // its addresses kept its step. At most `trips`, and at least 2.
  std::int64_t trips_until_probe(int warp, logical_time since, std::int64_t trips) const {
    constexpr std::size_t max_probes = 32;
    for (const latest_access& each : latest_) {
      if (each.time < since || each.step == 0 || run_.order.accesses[each.time].warp != warp) continue;
      const simulated_array& array = run_.memory.arrays[each.array];
      for (std::size_t i = 0; i < std::min(all.size(), max_probes); ++i) {
        const simulated_array& probed = run_.memory.arrays[all[i].array];
        if (probed.group != array.group ||
            (is_read(all[i].site) && is_read(run_.order.accesses[each.time].site)))
          continue;
        trips = trips_until(each, static_cast<std::int64_t>(probed.base + all[i].offset - array.base), trips);
        run_.work += warp_size;
      }
    }
    return trips;
  }

 private:
  struct latest_access {
    logical_time time = 0;
    int array = -1;
    int bytes = 0;
    lane_mask lanes = 0;
    std::int64_t step = 0;  // since the one before, or 0 if another warp made that
    std::int64_t offsets[warp_size] = {};
  };

  bool is_read(std::uint32_t site) const { return run_.code.sites[site].kind == site_kind::read; }

  bool is_by_one_warp(logical_time a, logical_time b) const {
    const std::vector<warp_access>& made = run_.order.accesses;
    return made[a].warp == made[b].warp && made[a].block == made[b].block;
  }

  static std::int64_t trips_until(const latest_access& from, std::int64_t byte, std::int64_t trips) {
    const std::int64_t step = std::abs(from.step);
    for_each_lane(from.lanes, [&](int lane) {
      const std::int64_t ahead =
          from.step > 0 ? byte - from.offsets[lane] : from.offsets[lane] + from.bytes - 1 - byte;
      if (ahead >= 2 * step && ahead < wide{step} * trips && ahead % step < from.bytes) trips = ahead / step;
    });
    return trips;
  }

  sample& run_;
  std::vector<std::size_t> number_of_;  // by site: its place in `latest_`, from 1
  std::vector<latest_access> latest_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
