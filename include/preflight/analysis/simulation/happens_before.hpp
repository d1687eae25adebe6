// The accesses that have been simulated, and the vector clocks that tell which are ordered.
#pragma once

#include <preflight/analysis/simulation/lanes.hpp>

#include <array>
#include <unordered_map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Time counts accesses by warps, through all the blocks of a sample.
using logical_time = std::uint32_t;

// One lane's part in an access: its time, and then the lane. 0 is none.
using access_stamp = std::uint32_t;
inline access_stamp stamp_of(logical_time time, int lane) { return time * warp_size + lane; }
inline int lane_of(access_stamp stamp) { return static_cast<int>(stamp % warp_size); }

struct warp_access {
  std::uint32_t site;
  logical_time done_at;  // later than its own time for an asynchronous copy
  logical_time barrier_before;
  lane_mask sure;       // the lanes that make it whatever the data
  lane_mask pending;    // those whose copy has not been waited for
  std::uint16_t block;  // its number in the sample
  std::uint16_t cluster_phase;
  std::uint8_t warp;
  bool follows_poll_in_block;  // its warp may have waited for another thread since the last barrier
  bool follows_poll;           // its block may have waited for another
};

// For each warp, the time before which its accesses are ordered.
using vector_clock = std::array<logical_time, warp_size>;

inline void join(vector_clock& into, const vector_clock& other) {
  for (int i = 0; i < warp_size; ++i) into[i] = std::max(into[i], other[i]);
}

class happens_before {
 public:
  std::vector<warp_access> accesses{warp_access{}};

  logical_time now() const { return static_cast<logical_time>(accesses.size()); }
  logical_time last_barrier() const { return last_barrier_; }
  const warp_access& access_of(access_stamp stamp) const { return accesses[stamp / warp_size]; }

  void start_block(int number, int warps) {
    block_ = static_cast<std::uint16_t>(number);
    block_start_ = last_barrier_ = now();
    clocks_.assign(warps, {});
    lane_clocks_.assign(warps, {});
    polling_warps_ = 0;
    has_polled_ = false;
    cluster_phase_ = 0;
    last_signals_.resize(number + 1);
  }

  logical_time add_access(std::uint32_t site, int warp, lane_mask sure) {
    accesses.push_back({site, now(), last_barrier_, sure, 0, block_, cluster_phase_,
                        static_cast<std::uint8_t>(warp), has_polled(warp), has_polled_});
    return now() - 1;
  }

  // Whether an access comes before all that this thread does from now on.
  bool is_before(access_stamp earlier, int warp, int lane) const {
    const logical_time time = earlier / warp_size;
    if (time < last_barrier_) return time == 0 || time >= block_start_;
    return is_done_before(earlier, warp, lane);
  }

  // The same, and slower, for an access that may be an asynchronous copy.
  bool is_done_before(access_stamp earlier, int warp, int lane) const {
    const warp_access& made = access_of(earlier);
    if (made.block != block_ || has_lane(made.pending, lane_of(earlier))) return false;
    if (made.done_at < last_barrier_ || made.done_at < clocks_[warp][made.warp]) return true;
    if (made.warp != warp) return false;
    return lane == lane_of(earlier) ||
           (!lane_clocks_[warp].empty() && made.done_at < lane_clocks_[warp][lane][lane_of(earlier)]);
  }

  void block_barrier() {
    last_barrier_ = now();
    polling_warps_ = 0;
  }
  void next_cluster_phase() { ++cluster_phase_; }
  void warp_barrier(int warp) { clocks_[warp][warp] = now(); }

  // For some of a warp's lanes.
  void lane_barrier(int warp, lane_mask lanes) {
    std::vector<vector_clock>& of_lanes = lane_clocks_[warp];
    of_lanes.resize(warp_size);
    vector_clock all{};
    const logical_time time = now();
    for_each_lane(lanes, [&](int lane) {
      join(all, of_lanes[lane]);
      all[lane] = time;
    });
    for_each_lane(lanes, [&](int lane) { of_lanes[lane] = all; });
  }

  // These two take one lane for its whole warp, which can hide a race but never invent one.
  void release(int warp, vector_clock& into) {
    join(into, clocks_[warp]);
    into[warp] = now();
    signal(warp);
  }
  void acquire(int warp, const vector_clock& from) { join(clocks_[warp], from); }

  // The warp may have waited for a flag or a lock, which orders it after accesses that are not known.
  void poll(int warp) {
    polling_warps_ |= lane_bit(warp);
    has_polled_ = true;
  }
  // The warp does something that another may poll for.
  void signal(int warp) {
    signals_[key_of(block_, warp, last_barrier_)] = now();
    last_signals_[block_] = now();
  }
  // Whether such a thing followed an access: in its warp before the next barrier, or else anywhere in its
  // block.
  bool is_signalled_in_block(access_stamp earlier) const {
    const auto found = signals_.find(
        key_of(access_of(earlier).block, access_of(earlier).warp, access_of(earlier).barrier_before));
    return found != signals_.end() && found->second >= earlier / warp_size;
  }
  bool is_signalled(access_stamp earlier) const {
    return last_signals_[access_of(earlier).block] >= access_of(earlier).barrier_before;
  }

  bool has_polled(int warp) const { return has_lane(polling_warps_, warp); }
  // A barrier of some warps passes that on.
  void share_polls(lane_mask warps) { polling_warps_ |= (polling_warps_ & warps) != 0 ? warps : 0; }
  void share_any_poll(int warp) { polling_warps_ |= polling_warps_ != 0 ? lane_bit(warp) : 0; }

 private:
  static std::uint64_t key_of(std::uint64_t block, int warp, logical_time barrier) {
    return (block * warp_size + warp) << 32 | barrier;
  }

  std::uint16_t block_ = 0;
  std::uint16_t cluster_phase_ = 0;
  logical_time block_start_ = 0;
  logical_time last_barrier_ = 0;
  std::vector<vector_clock> clocks_;
  // By warp. Each is empty until some of its lanes synchronise alone.
  std::vector<std::vector<vector_clock>> lane_clocks_;
  lane_mask polling_warps_ = 0;
  bool has_polled_ = false;
  std::unordered_map<std::uint64_t, logical_time> signals_;  // the latest of each warp between two barriers
  std::vector<logical_time> last_signals_;                   // by block
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
