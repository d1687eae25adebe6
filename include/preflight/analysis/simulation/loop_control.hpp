// Keeps simulated loops short. A regular loop runs its first and its last trips. In any other, one trip on
// unknown values stands for the rest.
#pragma once

#include <preflight/analysis/simulation/async_copies.hpp>
#include <preflight/analysis/simulation/lane_arithmetic.hpp>
#include <preflight/analysis/simulation/memory_unit.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class loop_control {
 public:
  loop_control(sample& run, memory_unit& memory, mbarriers& signals)
      : run_(run), memory_(memory), mbarriers_(signals), trip_work_(run.steps.loops.size()) {
    // A small launch can afford more of each loop.
    const wide warps = std::min<wide>(run.grid_blocks(), 4) * ceiling_divide(run.block_threads(), warp_size);
    affordable_steps_ = std::max<wide>(120, 4000 / warps);
  }

  static void enter(warp& own, std::uint32_t index, lane_mask lanes) {
    loop_progress& progress = own.loops[index];
    progress.trips = progress.spared = progress.skips = progress.trips_with_barrier = progress.period = 0;
    progress.barriers_before = own.barriers_passed;
    progress.states.clear();
    progress.widened &= ~lanes;
    progress.measured &= ~lanes;
  }

  // For lanes that take a back edge.
  void end_trip(warp& own, const lane_group& group) {
    const std::uint32_t index = run_.steps.steps[group.at].does.index;
    const simulated_loop& loop = run_.steps.loops[index];
    loop_progress& progress = own.loops[index];
    ++progress.trips;
    const lane_mask leaving = group.lanes & progress.widened;
    const lane_mask staying = group.lanes & ~leaving;
    loop.has_block_barrier ? own.add({group.at, leaving, group_state::leaves_loop})
                           : leave(own, loop, leaving);
    if (staying == 0) return;
    const bool is_too_long = progress.trips - progress.spared > most_trips(loop);
    const lane_mask unsure = staying & own.unsure();
    const bool stays_together = loop.has_block_barrier || loop.has_warp_barrier;
    const lane_mask widened = is_too_long || (unsure != 0 && stays_together) ? staying : unsure;
    if (widened != 0) widen(own, index, widened, unsure != 0);
    const lane_mask regular = staying & ~widened;
    if (regular != 0 && measure(own, loop, progress, regular)) {
      if (loop.has_block_barrier) return own.add({group.at, regular, group_state::skips_trips});
      skip(own, index, regular, stays_together ? progress.skippable : 0);
    }
    own.add({loop.first + 1, staying});
  }

  // For a block that can go no further. A loop with a barrier changes only for all its threads at once, so
  // that they stay in step. False if no thread waits for that.
  bool resume(std::vector<warp>& warps) {
    const lane_group* first = nullptr;
    bool is_unanimous = true;
    wide trips = unbounded;
    for (const warp& own : warps) {
      for (const lane_group& group : own.groups) {
        if (group.state < group_state::skips_trips) continue;
        first = first ? first : &group;
        is_unanimous &= group.at == first->at && group.state == first->state;
        trips = std::min(trips, own.loops[run_.steps.steps[group.at].does.index].skippable);
      }
      is_unanimous &=
          (own.lanes_in(group_state::skips_trips) | own.lanes_in(group_state::leaves_loop)) == own.alive;
    }
    if (!first) return false;
    for (warp& own : warps) {
      own.change_groups(group_state::skips_trips, [&](lane_group& group) {
        const std::uint32_t index = run_.steps.steps[group.at].does.index;
        if (is_unanimous) skip(own, index, group.lanes, trips);
        group = {run_.steps.loops[index].first + 1, group.lanes};
      });
      lane_mask leaving = 0;
      const simulated_loop* left = nullptr;
      own.change_groups(group_state::leaves_loop, [&](lane_group& group) {
        left = &run_.steps.loops[run_.steps.steps[group.at].does.index];
        leaving |= std::exchange(group.lanes, 0);
      });
      if (left) is_unanimous ? leave(own, *left, leaving) : stop_in(*left);
    }
    if (is_unanimous && std::exchange(has_skipped_barrier_, false)) run_.order.block_barrier();
    return true;
  }

 private:
  static constexpr long long max_trips = 130;

  static long long most_trips(const simulated_loop& loop) {
    return std::clamp<long long>(6000 / (loop.weight + 1), 12, max_trips);
  }

  // Whether a barrier that only some trips reach has come twice, and a ring has come round. It waits for
  // those only as long as the block can afford.
  bool has_seen_pattern(const warp& own, const simulated_loop& loop, loop_progress& progress,
                        lane_mask lanes) {
    constexpr std::size_t longest_period = 12;
    const bool had_barrier =
        std::exchange(progress.barriers_before, own.barriers_passed) != own.barriers_passed;
    progress.trips_with_barrier += had_barrier ? 1 : 0;
    bool seeks_period = !loop.cyclic.empty() && progress.period == 0 && progress.skips == 0 &&
                        progress.states.size() <= longest_period;
    std::uint64_t state = 0;
    for (std::size_t i = 0; seeks_period && i < loop.cyclic.size(); ++i) {
      const lane_operand held = own.operand(loop.cyclic[i]);
      for_each_lane(lanes & held.known,
                    [&](int lane) { state = hash_of(state + static_cast<std::uint64_t>(held[lane])); });
    }
    if (seeks_period) {
      progress.period = static_cast<int>(progress.states.end() -
                                         std::find(progress.states.begin(), progress.states.end(), state));
      progress.states.push_back(state);
      seeks_period = progress.period == 0;
    }
    const bool seeks_barrier = loop.has_block_barrier && progress.trips_with_barrier < 2;
    const long long affordable = affordable_trips(loop, progress, seeks_barrier && !had_barrier);
    const bool waits = (seeks_period || seeks_barrier) && progress.trips < affordable;
    progress.spared += waits ? 1 : 0;
    return !waits;
  }

  // A loop's weight counts the inner loops that most trips pass by, and so can be far too high. In the first
  // block, the first warp whose third trip passes by the barrier measures that trip, for all warps.
  long long affordable_trips(const simulated_loop& loop, loop_progress& progress, bool has_passed_by) {
    const int threads = std::max(run_.block_threads(), 128);
    const long long last_trip = run_.work - std::exchange(progress.work_before, run_.work);
    long long& measured = trip_work_[&loop - run_.steps.loops.data()];
    if (measured == 0 && progress.trips == 3 && has_passed_by && run_.blocks.size() == 1)
      measured = (last_trip + 1) * threads / warp_size;
    const long long by_weight = 4000000 / (loop.weight + 1) / threads;
    return std::min(std::max(by_weight, measured != 0 ? sample::max_work / 2 / measured : 0), max_trips);
  }

  void stop_in(const simulated_loop& loop) {
    run_.stop(run_.has_skipped_trips ? unknown_reason::budget : unknown_reason::data, loop.site);
  }

  // The lanes go on at the exits that they may have taken.
  void leave(warp& own, const simulated_loop& loop, lane_mask lanes) {
    const lane_mask elsewhere = own.grouped_lanes();
    if ((lanes & ~elsewhere & ~own.may_have_exited) != 0) stop_in(loop);
    own.alive &= ~lanes | elsewhere;
  }

  // What any of the trips that are not run may have done.
  void forget_trips(warp& own, const simulated_loop& loop, lane_mask lanes, bool is_by_data) {
    run_.has_skipped_trips |= !is_by_data;
    if (loop.may_signal) run_.order.signal(own.index);
    if (loop.has_mbarrier) mbarriers_.forget_all();
    if (loop.has_mbarrier) run_.order.poll(own.index);
    for (const std::uint32_t site : loop.writes) memory_.forget_writes(own, lanes, site, is_by_data);
    run_.work += 20 * static_cast<long long>(loop.writes.size() + loop.other_carried.size());
  }

  void widen(warp& own, std::uint32_t index, lane_mask lanes, bool is_by_data) {
    const simulated_loop& loop = run_.steps.loops[index];
    own.loops[index].widened |= lanes;
    own.undecided |= lanes & own.following;
    for (const std::vector<slot>* const carried : {&loop.inductions, &loop.cyclic, &loop.other_carried}) {
      for (const slot each : *carried) {
        memory_.undefined.may_use(own.operand(each), lanes);
        lane_values& held = own.register_at(each);
        held.known &= ~lanes;
        held.vague |= lanes;
        held.undefined &= ~lanes;
      }
    }
    forget_trips(own, loop, lanes, is_by_data);
    if (loop.may_poll) run_.order.poll(own.index);
    if (!is_by_data) wait_for_copies(run_.order, own, lanes, -1);
  }

  // How many trips from now a margin may first decide otherwise.
  static wide trips_until_change(const loop_margin& margin, wide now, wide step) {
    if (step == 0) return unbounded;
    if (now == 0 && margin.is_equality) return 1;
    if ((now < 0) == (step < 0)) return unbounded;
    return now >= 0 && !margin.is_equality ? floor_divide(now, -step) + 1
                                           : ceiling_divide(magnitude(now), magnitude(step));
  }

  // Finds each lane's steps, and how many trips it can skip. Returns whether that is worth doing.
  bool measure(warp& own, const simulated_loop& loop, loop_progress& progress, lane_mask lanes) {
    const int first_trips = loop.has_block_barrier ? 4 : 2;  // a ring of buffers must come round
    if (loop.margins.empty()) return false;
    const bool is_ready = has_seen_pattern(own, loop, progress, lanes);
    const logical_time trip_start = std::exchange(progress.time_before, run_.order.now());
    if (progress.trips < first_trips - 1) return false;
    const std::size_t inductions = loop.inductions.size();
    progress.previous.resize((inductions + loop.margins.size() + 1) * warp_size);
    wide* const skippable = &progress.previous[(inductions + loop.margins.size()) * warp_size];
    bool is_measured = (lanes & ~std::exchange(progress.measured, lanes)) == 0;
    std::fill_n(skippable, warp_size, endless_trip_count);
    for (std::size_t i = 0; i < loop.margins.size(); ++i) {
      const lane_operand margin = own.operand(loop.margins[i].difference);
      is_measured &= !loop.margins[i].may_exit || (lanes & ~margin.known) == 0;
      // A trip at which another branch turns is worth running too, unless each lane has its own.
      const bool counts = loop.margins[i].may_exit ||
                          (progress.skips < 2 && margin[first_lane(lanes)] == margin[last_lane(lanes)]);
      for_each_lane(lanes, [&](int lane) {
        const wide now = reduced(margin[lane], 64, true);
        const wide before = std::exchange(progress.previous[(inductions + i) * warp_size + lane], now);
        if (is_measured && counts)
          skippable[lane] =
              std::min(skippable[lane], trips_until_change(loop.margins[i], now, now - before) - 2);
      });
    }
    // Whole periods leave the cyclic registers as they are.
    if (progress.period > 1)
      for_each_lane(lanes, [&](int lane) {
        skippable[lane] -=
            skippable[lane] < endless_trip_count ? floor_modulo(skippable[lane], progress.period) : 0;
      });
    wide most = 0;
    progress.skippable = endless_trip_count;
    for_each_lane(lanes, [&](int lane) {
      most = std::max(most, skippable[lane]);
      progress.skippable = std::min(progress.skippable, skippable[lane]);
    });
    run_.work += 8 * static_cast<long long>(progress.previous.size()) / 2;
    const wide gain = loop.has_block_barrier || loop.has_warp_barrier ? progress.skippable : most;
    if (is_ready && is_measured && most < endless_trip_count && gain > 0 &&
        is_worth_skipping(loop, progress.trips + gain)) {
      if (progress.skips == 0) stop_at_probe(own.index, progress, trip_start, skippable, most);
      return true;
    }
    for (std::size_t i = 0; i < inductions; ++i) {
      const lane_operand induction = own.operand(loop.inductions[i]);
      for_each_lane(lanes, [&](int lane) { progress.previous[i * warp_size + lane] = induction[lane]; });
    }
    return false;
  }

  // Threads whose long runs overlap may meet in none of their first and last trips.
  void stop_at_probe(int warp, loop_progress& progress, logical_time trip_start, wide* skippable, wide most) {
    wide trips = memory_.probes.trips_until_probe(warp, trip_start, static_cast<std::int64_t>(most) + 1) - 1;
    if (trips == most) return;
    trips -= floor_modulo(trips, std::max(progress.period, 1));
    if (trips == 0) return;
    for (int lane = 0; lane < warp_size; ++lane) skippable[lane] = std::min(skippable[lane], trips);
    progress.skippable = std::min(progress.skippable, trips);
    progress.spared += 4;  // to measure the loop again
  }

  // A loop that fills shared memory is worth running whole, so that its holes are seen.
  bool is_worth_skipping(const simulated_loop& loop, wide trips) const {
    const bool fills = !loop.has_block_barrier &&
                       std::any_of(loop.writes.begin(), loop.writes.end(), [&](std::uint32_t site) {
                         const address_space::target_range targets = run_.memory.targets_of(site);
                         return targets.size() != 0 &&
                                run_.memory.arrays[targets.begin()->array].space == state_space::shared;
                       });
    return trips * loop.weight > affordable_steps_ * (fills ? 6 : 1) || trips + 2 > most_trips(loop);
  }

  // With `trips` 0, each lane skips as many as it can.
  void skip(warp& own, std::uint32_t index, lane_mask lanes, wide trips) {
    const simulated_loop& loop = run_.steps.loops[index];
    loop_progress& progress = own.loops[index];
    const wide* const skippable =
        &progress.previous[(loop.inductions.size() + loop.margins.size()) * warp_size];
    for (std::size_t i = 0; i < loop.inductions.size(); ++i) {
      lane_values& held = own.register_at(loop.inductions[i]);
      const bool stays_uniform = held.is_uniform && lanes == own.alive;
      held.spread();
      for_each_lane(lanes, [&](int lane) {
        const wide step = wrapping_difference(held.bits[lane], progress.previous[i * warp_size + lane]);
        held.bits[lane] = wrapping_sum(
            held.bits[lane], wrapping_product(step, trips != 0 ? trips : std::max<wide>(skippable[lane], 0)));
      });
      held.is_uniform = stays_uniform && lanes == all_lanes &&
                        std::count(held.bits, held.bits + warp_size, held.bits[0]) == warp_size;
    }
    for (const slot each : loop.other_carried) own.register_at(each).known &= ~lanes;
    const bool is_in_step = progress.period != 0 && trips % progress.period == 0;
    for (const slot each : loop.cyclic) own.register_at(each).known &= is_in_step ? all_lanes : ~lanes;
    progress.spared += progress.period;
    progress.measured = 0;
    ++progress.skips;
    forget_trips(own, loop, lanes, false);
    if (loop.has_polling_loop) run_.order.poll(own.index);
    if (loop.has_warp_barrier) run_.order.warp_barrier(own.index);
    if (loop.waits_for_copies) wait_for_copies(run_.order, own, lanes, -1);
    has_skipped_barrier_ |= loop.has_block_barrier;
  }

  sample& run_;
  memory_unit& memory_;
  mbarriers& mbarriers_;
  std::vector<long long> trip_work_;  // by loop, for the whole block; 0 until it is measured
  wide affordable_steps_;
  bool has_skipped_barrier_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
