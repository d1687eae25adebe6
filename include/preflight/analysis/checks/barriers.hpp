// The check for barriers: completes those of a block, and finds the ones that threads disagree on.
#pragma once

#include <preflight/analysis/simulation/sample.hpp>
#include <preflight/analysis/simulation/warp.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class block_barriers {
 public:
  block_barriers(sample& run, std::vector<warp>& warps) : run_(run), warps_(warps) {}

  // Completes each barrier that has all its threads. Call it once every warp waits. False if there is none.
  bool complete() {
    waiting_.clear();
    lane_mask live = 0;
    for (warp& each : warps_) {
      live |= each.alive != 0 ? lane_bit(each.index) : 0;
      if (const std::optional<arrival> found = arrival_of(each)) waiting_.push_back(*found);
    }
    bool has_completed = false;
    for (const arrival& each : waiting_) {
      if (run_.is_stopped) break;
      open_barrier& barrier = open_[each.number];
      if (has_lane(barrier.warps, each.warp)) continue;
      barrier.warps |= lane_bit(each.warp);
      barrier.arrived += warp_size;
      if (!each.waits) {
        run_.order.release(each.warp, barrier.clock);
        barrier.passed |= lane_bit(each.warp);
        release(barrier, lane_bit(each.warp));
        has_completed = true;
      }
      if (each.threads != 0 && barrier.arrived >= each.threads) has_completed |= finish(each, live);
    }
    // A thread that exits no longer counts for a barrier of the whole block.
    if (!waiting_.empty() && waiting_[0].threads == 0 && open_[waiting_[0].number].warps == live &&
        !run_.is_stopped)
      has_completed |= finish(waiting_[0], live);
    return has_completed;
  }

  // For a block in which all live threads wait for barriers, and none can complete.
  void report_deadlock() {
    const std::vector<waiter> all = waiters_in(all_lanes);
    if (all.empty()) return run_.stop(unknown_reason::data, no_site);
    // A warp that waits for its cluster need not wait for the others to do so too.
    const auto has_arrived = [&](const waiter& each) { return has_lane(in_cluster_.passed, each.warp); };
    const auto is_in_cluster = [](const waiter& each) { return each.number == cluster_barrier; };
    if (std::all_of(all.begin(), all.end(), has_arrived) &&
        std::any_of(all.begin(), all.end(), is_in_cluster))
      return run_.stop(unknown_reason::ordering, all[0].site);
    const auto unsure =
        std::find_if(all.begin(), all.end(), [](const waiter& each) { return each.sure != each.lanes; });
    if (unsure != all.end() || !is_sure_)
      return stop_for_data(unsure != all.end() ? unsure->site : all[0].site);
    const auto other = std::find_if(all.begin(), all.end(),
                                    [&](const waiter& each) { return each.number != all[0].number; });
    if (other != all.end())
      return report(violated_by(thread_mistake::different_barriers, witness_of(all[0]), witness_of(*other)));
    thread_verdict found = violated_by(thread_mistake::endless_wait, witness_of(all[0]));
    found.needed = all[0].threads;
    found.arrived = open_[all[0].number].arrived;
    report(found);
  }

  // The barrier of a cluster orders only what came before each warp's arrival.
  void arrive_in_cluster(int warp) {
    run_.order.release(warp, in_cluster_.clock);
    in_cluster_.passed |= lane_bit(warp);
  }
  void wait_for_cluster(int warp) { is_cluster_split_ |= in_cluster_.clock[warp] != run_.order.now(); }

  // A call that is not inlined may have a barrier, and the threads may then be out of step.
  void note_opaque_call() { is_sure_ = false; }

 private:
  static constexpr int cluster_barrier = 16;  // it comes after those of the block

  struct arrival {
    int warp;
    int number;
    int threads;  // 0 for the whole block
    bool waits;
  };
  struct waiter : arrival {
    std::uint32_t site;
    lane_mask lanes;
    lane_mask sure;
    bool is_forked;
  };
  struct open_barrier {
    lane_mask warps = 0;   // that wait at it
    lane_mask passed = 0;  // that have arrived without waiting
    int arrived = 0;
    vector_clock clock{};
  };

  // The number is -1 if it, or the count of threads, is not known.
  waiter waiter_of(const warp& own, const lane_group& group) const {
    const instruction& how = run_.steps.steps[group.at].does;
    const site_kind kind = run_.code.sites[how.index].kind;
    const datum number = own.operand(how.in[1]).at(first_lane(group.lanes));
    const datum threads = own.operand(how.in[2]).at(first_lane(group.lanes));
    const bool is_known = number.is_known && threads.is_known && number.bits < cluster_barrier;
    const lane_mask sure = own.sure_lanes(group);
    return {{own.index,
             kind == site_kind::cluster_wait ? cluster_barrier
             : is_known                      ? static_cast<int>(number.bits)
                                             : -1,
             static_cast<int>(threads.bits & 0xFFFF), kind != site_kind::block_arrive},
            how.index,
            group.lanes,
            sure,
            (group.lanes & ~sure & ~own.may_have_exited) != 0};
  }

  std::vector<waiter> waiters_in(lane_mask warps) const {
    std::vector<waiter> all;
    all.reserve(warps_.size());
    for (const warp& own : warps_) {
      for (const lane_group& group : own.groups) {
        if (has_lane(warps, own.index) && group.state == group_state::at_block_barrier)
          all.push_back(waiter_of(own, group));
      }
    }
    return all;
  }

  // A warp arrives once all its live lanes wait at one barrier.
  std::optional<arrival> arrival_of(const warp& own) {
    if (own.alive == 0 || own.lanes_in(group_state::at_block_barrier) != own.alive) return {};
    std::optional<arrival> found;
    for (const lane_group& group : own.groups) {
      if (group.state != group_state::at_block_barrier) continue;
      const waiter each = waiter_of(own, group);
      if (each.number < 0 || (each.is_forked && each.threads != 0)) stop_for_data(each.site);
      if (each.number < 0 || (found && found->number != each.number)) return {};
      found = each;
    }
    return found;
  }

  bool finish(const arrival& last, lane_mask live) {
    open_barrier& barrier = open_[last.number];
    if (last.threads == 0) check_places(barrier.warps, live);
    if (run_.is_stopped) return false;
    if (last.number == cluster_barrier) {
      finish_in_cluster(live);
    } else if (barrier.warps == live) {
      run_.order.block_barrier();
    } else {
      for_each_lane(barrier.warps, [&](int each) { run_.order.release(each, barrier.clock); });
      for_each_lane(barrier.warps, [&](int each) { run_.order.acquire(each, barrier.clock); });
      run_.order.share_polls(barrier.warps | barrier.passed);
    }
    release(barrier, barrier.warps);
    barrier = {};
    run_.work += 100 * static_cast<long long>(warps_.size());
    return true;
  }

  void finish_in_cluster(lane_mask live) {
    run_.order.next_cluster_phase();
    if (std::exchange(is_cluster_split_, false)) {
      for (const warp& own : warps_) {
        if (!has_lane(in_cluster_.passed & live, own.index)) arrive_in_cluster(own.index);
      }
      for_each_lane(live, [&](int each) {
        run_.order.acquire(each, in_cluster_.clock);
        run_.order.warp_barrier(each);
      });
      run_.order.share_polls(in_cluster_.passed);
    } else {
      run_.order.block_barrier();
    }
    in_cluster_ = {};
  }

  void release(open_barrier& barrier, lane_mask released) {
    for_each_lane(released, [&](int index) {
      warps_[index].change_groups(group_state::at_block_barrier,
                                  [](lane_group& group) { group = {group.at + 1, group.lanes}; });
    });
    barrier.warps &= ~released;
  }

  // An aligned barrier must be one instruction for all. Other barriers may meet at two places, and are out of
  // step only if threads that did so exit while the rest wait again.
  void check_places(lane_mask warps, lane_mask live) {
    const std::vector<waiter> all = waiters_in(warps);
    if (!is_sure_) return run_.stop(unknown_reason::call, all[0].site);
    const auto line_of = [&](const waiter& each) { return run_.code.sites[each.site].location.ptx_line; };
    const auto other =
        std::find_if(all.begin(), all.end(), [&](const waiter& each) { return each.site != all[0].site; });
    for (const waiter& each : all) {
      if (each.is_forked) run_.add_data_dependence(run_.verdicts.barriers, each.site);
      if (other != all.end() && each.sure != each.lanes) return stop_for_data(each.site);
    }
    int threads = 0;
    for_each_lane(live, [&](int each) { threads += __builtin_popcount(warps_[each].alive); });
    if (threads < threads_at_two_places_ && all[0].sure != 0 && all[0].number == 0)
      return report(at_two_places_);
    if (other == all.end() || all[0].number == cluster_barrier) return;
    const thread_verdict found =
        violated_by(thread_mistake::different_barriers, witness_of(all[0]), witness_of(*other));
    if (run_.steps.modifiers[other->site].is_aligned && line_of(*other) != line_of(all[0]))
      return report(found);
    if (all[0].number != 0 || threads_at_two_places_ != 0) return;
    at_two_places_ = found;
    threads_at_two_places_ = threads;
  }

  witness witness_of(const waiter& each) const {
    return run_.thread_at(each.site, each.warp, first_lane(each.lanes));
  }

  void stop_for_data(std::uint32_t site) {
    if (run_.depends_on_data(site)) run_.verdicts.add_unknown(unknown_reason::data, site);
    run_.is_stopped = true;
  }
  void report(const thread_verdict& found) {
    run_.verdicts.barriers.add(found);
    run_.stop(unknown_reason::ordering, found.first.site);
  }

  sample& run_;
  std::vector<warp>& warps_;
  open_barrier open_[cluster_barrier + 1];
  open_barrier in_cluster_;        // the arrivals at the cluster's barrier
  bool is_cluster_split_ = false;  // some warp has made an access since its arrival
  std::vector<arrival> waiting_;
  thread_verdict at_two_places_;
  int threads_at_two_places_ = 0;
  bool is_sure_ = true;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
