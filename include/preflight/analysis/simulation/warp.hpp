// The state of one simulated warp: its registers, and where its lanes are.
#pragma once

#include <preflight/analysis/simulation/happens_before.hpp>
#include <preflight/analysis/simulation/local_memory.hpp>

#include <memory>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class group_state : std::uint8_t {
  ready,
  at_warp_barrier,  // or at a shuffle or a vote
  released,         // from that
  at_block_barrier,
  at_mbarrier,
  skips_trips,  // this and the next wait at the end of a trip, for the whole block to do the same
  leaves_loop,
};

// Lanes that are at one step.
struct lane_group {
  std::uint32_t at = 0;
  lane_mask lanes = 0;
  group_state state = group_state::ready;
  lane_mask partners = 0;  // those that a warp barrier needs, or that it has met once it is released
  lane_mask followed = 0;  // see warp::following
};

struct loop_progress {
  int trips = 0;
  int spared = 0;  // the trips that were run to see a pattern
  int skips = 0;
  int barriers_before = 0;
  int trips_with_barrier = 0;
  long long work_before = 0;
  logical_time time_before = 0;
  std::vector<std::uint64_t> states;  // a hash of the cyclic registers after each trip, until one repeats
  int period = 0;
  lane_mask widened = 0;       // the lanes that are on a trip which stands for all the rest
  lane_mask measured = 0;      // those whose previous trip is in `previous`
  std::vector<wide> previous;  // each induction and then each margin, for each lane
  wide skippable = 0;
};

struct async_copy {
  logical_time access;
  lane_mask lanes;                    // those that have not waited for it, nor left that to an mbarrier
  std::array<int, warp_size> groups;  // for each lane, how many it had committed before
};

// Where data decides a branch, a lane takes both ways, one after the other, until they meet again. Its
// registers keep the bits of the way that the simulated data takes, so that two values can still be compared.
class warp {
 public:
  int index = 0;
  lane_mask existing = 0;
  lane_mask alive = 0;
  lane_mask may_have_exited = 0;
  lane_mask forked = 0;             // of the running lanes, those that are in another group too
  lane_mask following = all_lanes;  // of the same, those that are on the way of the simulated data
  lane_mask undecided = 0;          // forked lanes for which that way is not known
  std::vector<lane_group> groups;   // but the running one, by step
  std::vector<loop_progress> loops;
  local_memory local;
  std::vector<async_copy> copies;
  std::array<int, warp_size> committed{};
  lane_values mbarrier_result;
  bool has_run_butterfly = false;
  int barriers_passed = 0;  // of the block

  lane_mask unsure() const { return forked | may_have_exited; }

  // `storage` has room for one more than the registers.
  void start(const thread_code& code, std::unique_ptr<lane_values[]> storage) {
    code_ = &code;
    storage_ = std::move(storage);
    registers_.resize(code.register_count);
    for (std::size_t i = 0; i < registers_.size(); ++i)
      (registers_[i] = &storage_[i])->set_uniform(0, {0, all_lanes, 0});
    result_ = &storage_[code.register_count];
    loops.resize(code.loops.size());
    mbarrier_result.set_uniform(0, {0, all_lanes, 0});
  }
  bool has_started() const { return code_ != nullptr; }
  std::unique_ptr<lane_values[]> take_storage() { return std::move(storage_); }

  lane_operand operand(slot s) const {
    if (s >= registers_.size())
      return {{all_lanes, 0, 0}, 0, &code_->constants[s - registers_.size()], nullptr};
    return operand_of(*registers_[s]);
  }
  lane_values& register_at(slot s) { return *registers_[s]; }

  // Where a step leaves its result, for `commit`.
  lane_values& result() { return *result_; }

  void commit(const step& done, lane_mask lanes) {
    lane_values& made = *result_;
    if (const lane_mask weak = lanes & forked) {
      // The other way may leave another value in the register.
      made.undefined &= ~weak;
      made.known &= done.is_merged ? ~weak : all_lanes;
      if (done.is_merged) merge_ways(made, operand(done.does.result), weak);
    }
    if ((alive & ~lanes) == 0) return std::swap(result_, registers_[done.does.result]);
    lane_values& held = *registers_[done.does.result];
    held.spread();
    for_each_lane(lanes, [&](int lane) { held.bits[lane] = made.bits[made.is_uniform ? 0 : lane]; });
    for_each_lane(lanes & made.undefined, [&](int lane) { held.origins[lane] = made.origins[lane]; });
    for (const lane_flag flag : {&lane_flags::known, &lane_flags::vague, &lane_flags::undefined})
      held.*flag = (held.*flag & ~lanes) | (made.*flag & lanes);
  }

  lane_mask grouped_lanes() const {
    lane_mask all = 0;
    for (const lane_group& each : groups) all |= each.lanes;
    return all;
  }

  // For the running lanes. `followed` leaves out those whose data would take them elsewhere.
  void add(lane_group added, lane_mask followed = all_lanes) {
    if (added.lanes == 0) return;
    added.followed = added.lanes & following & followed;
    auto place = groups.begin();
    while (place != groups.end() && std::pair(place->at, place->state) < std::pair(added.at, added.state))
      ++place;
    if (place == groups.end() || place->at != added.at || place->state != added.state) {
      groups.insert(place, added);
    } else {
      place->lanes |= added.lanes;
      place->partners |= added.partners;
      place->followed |= added.followed;
    }
  }

  // Ends one way of these lanes, which are in no group for it.
  void exit(lane_mask lanes) {
    const lane_mask elsewhere = grouped_lanes();
    may_have_exited |= lanes & elsewhere;
    alive &= ~lanes | elsewhere;
  }

  // The earliest lanes that can run, so that divergent ones meet again as soon as they can. It has no lanes
  // if all wait.
  lane_group take_ready() {
    lane_mask earlier = 0;
    for (auto each = groups.begin(); each != groups.end(); ++each) {
      lane_group taken = *each;
      taken.lanes &= ~earlier;
      earlier |= each->lanes;
      if (taken.lanes == 0 || (taken.state != group_state::ready && taken.state != group_state::released))
        continue;
      each->lanes &= ~taken.lanes;
      each->followed &= ~taken.lanes;
      if (each->lanes == 0) groups.erase(each);
      forked = taken.lanes & grouped_lanes();
      following = taken.followed | ~forked;
      undecided &= forked | ~taken.lanes;
      return taken;
    }
    return {};
  }

  lane_mask lanes_in(group_state state) const {
    lane_mask all = 0;
    for (const lane_group& each : groups) all |= each.state == state ? each.lanes : 0;
    return all;
  }

  // The lanes of a waiting group that are there whatever the data.
  lane_mask sure_lanes(const lane_group& group) const {
    lane_mask sure = group.lanes & ~may_have_exited;
    for (const lane_group& each : groups) sure &= &each == &group ? all_lanes : ~each.lanes;
    return sure;
  }

  // Lets `change(group)` alter each group in this state.
  template <class Change>
  void change_groups(group_state state, const Change& change) {
    changed_.clear();
    changed_.swap(groups);
    for (lane_group each : changed_) {
      following = each.followed;
      if (each.state == state) change(each);
      add(each);
    }
  }

 private:
  void merge_ways(lane_values& made, const lane_operand& held, lane_mask lanes) const {
    const lane_mask astray = lanes & ~following;
    if (astray != 0) made.spread();
    for_each_lane(astray, [&](int lane) { made.bits[lane] = held[lane]; });
    made.vague = (made.vague & ~astray) | (held.vague & astray) | (lanes & undecided);
  }

  const thread_code* code_ = nullptr;
  std::unique_ptr<lane_values[]> storage_;
  std::vector<lane_values*> registers_;
  lane_values* result_ = nullptr;
  std::vector<lane_group> changed_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
