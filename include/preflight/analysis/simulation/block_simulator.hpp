// Runs the threads of one block on the CPU, a warp at a time, each until it has to wait.
#pragma once

#include <preflight/analysis/checks/barriers.hpp>
#include <preflight/analysis/simulation/loop_control.hpp>
#include <preflight/analysis/simulation/warp_exchanges.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The registers of warps that have exited, for those that start later.
using register_pool = std::vector<std::unique_ptr<lane_values[]>>;

class block_simulator {
 public:
  block_simulator(sample& run, memory_unit& memory, register_pool& pool)
      : run_(run),
        steps_(run.steps.steps),
        memory_(memory),
        pool_(pool),
        warps_((run.block_threads() + warp_size - 1) / warp_size) {}

  // False if the budget ran out.
  bool run() {
    run_.order.start_block(static_cast<int>(run_.blocks.size()) - 1, static_cast<int>(warps_.size()));
    memory_.start_block();
    run_.has_skipped_trips = run_.is_stopped = false;
    for (std::size_t i = 0; i < warps_.size(); ++i) {
      warp& own = warps_[i];
      own.index = static_cast<int>(i);
      own.alive = own.existing = all_lanes >> std::max(0, (own.index + 1) * warp_size - run_.block_threads());
      own.add({0, own.alive});
    }
    while (can_go_on()) {
      const long long changes = mbarriers_.changes;
      bool is_any_alive = false;
      for (warp& own : warps_) {
        run_warp(own);
        is_any_alive |= own.alive != 0;
      }
      if (!is_any_alive) break;
      if (can_go_on() && !barriers_.complete() && changes == mbarriers_.changes && !run_.is_stopped)
        resolve_standstill();
    }
    memory_.races.finish_block(can_go_on());
    memory_.undefined.finish_block(memory_.races);
    for (warp& own : warps_) retire(own);
    return work() <= sample::max_work;
  }

  long long work() const { return run_.work + 150 * memory_.pages_made(); }

 private:
  bool can_go_on() const { return !run_.is_stopped && work() <= sample::max_work; }

  void resolve_standstill() {
    if (loops_.resume(warps_)) return;
    for (warp& own : warps_) {
      if (exchanges_.release(own, true)) return;
    }
    const bool waits_for_mbarrier = std::any_of(warps_.begin(), warps_.end(), [](const warp& own) {
      return own.lanes_in(group_state::at_mbarrier) != 0;
    });
    waits_for_mbarrier ? mbarriers_.give_up(warps_) : barriers_.report_deadlock();
  }

  void retire(warp& own) {
    if (std::unique_ptr<lane_values[]> storage = own.take_storage()) pool_.push_back(std::move(storage));
    run_.work += 200 * static_cast<long long>(own.local.word_count());
    own.local = {};
  }

  void run_warp(warp& own) {
    if (own.alive == 0 || !can_go_on()) return;
    if (!own.has_started()) {
      if (pool_.empty()) pool_.emplace_back(new lane_values[run_.steps.register_count + 1]);
      own.start(run_.steps, std::move(pool_.back()));
      pool_.pop_back();
      run_.work += 200 + 20 * static_cast<long long>(run_.steps.register_count);
    }
    if (own.lanes_in(group_state::at_mbarrier) != 0)
      own.change_groups(group_state::at_mbarrier, [](lane_group& each) { each.state = group_state::ready; });
    do {
      for (lane_group group; can_go_on() && (group = own.take_ready()).lanes != 0;) run_group(own, group);
    } while (can_go_on() && exchanges_.release(own, false));
    if (own.alive == 0) retire(own);
  }

  // Until it waits, divides or may meet other lanes.
  void run_group(warp& own, lane_group group) {
    run_.work += 20;
    for (; run_.work <= sample::max_work; group = {group.at + 1, group.lanes}) {
      const step& now = steps_[group.at];
      run_.work += 12;
      switch (now.flow) {
        case control::none:
          if (now.does.has_result()) {
            compute(own, now.does, group.lanes, own.result());
            // Where data decides the way, an undefined value is followed no further.
            if (const lane_mask weak = group.lanes & own.forked) {
              memory_.undefined.may_use(operand_of(own.result()), weak);
              if (now.is_merged) memory_.undefined.may_use(own.operand(now.does.result), weak);
            }
            own.commit(now, group.lanes);
          } else if (!perform(own, now.does, group)) {
            return;
          }
          break;
        case control::branch:
          return branch(own, now, group.lanes);
        case control::enter_loop:
          loop_control::enter(own, now.does.index, group.lanes);
          break;
        case control::next_trip:
          return loops_.end_trip(own, group);
        case control::exit:
          return own.exit(group.lanes);
      }
    }
  }

  void branch(warp& own, const step& now, lane_mask lanes) {
    const lane_operand test = own.operand(now.does.in[0]);
    if ((test.undefined & lanes) != 0)
      memory_.undefined.use(test, lanes, ~own.unsure(), own.index, value_use::branch, no_site);
    const lane_mask open = lanes & ~test.known;
    const lane_mask holds = test.holds_in(lanes & test.known);
    run_.may_signal |= open != 0;
    own.undecided |= open & test.vague & own.following;
    const lane_mask by_data = holds | test.holds_in(open);
    lane_mask exiting = 0;
    const auto go = [&](std::uint32_t to, lane_mask going, lane_mask followed) {
      if (steps_[to].flow != control::exit) return own.add({to, going}, followed);
      exiting |= going;
    };
    go(now.taken, holds | open, by_data);
    go(now.next, lanes & ~holds, ~by_data);
    if (exiting != 0) own.exit(exiting);
  }

  void compute(warp& own, const instruction& how, lane_mask lanes, lane_values& out) {
    if (how.op == operation::load) return memory_.load(own, how, lanes, out);
    if (how.op == operation::special_register) return read_special(own, how.index, out);
    if (how.op == operation::address_of)
      return out.set_uniform(run_.memory.arrays[how.index].base, {all_lanes, 0, 0});
    if (how.op == operation::window) return out.set_uniform(address_space::shared_window, {all_lanes, 0, 0});
    const lane_operand in[] = {own.operand(how.in[0]), own.operand(how.in[1]), own.operand(how.in[2]),
                               own.operand(how.in[3])};
    if (how.op == operation::shuffle) return exchanges_.shuffle(own, in[0], in[1], lanes, out);
    if (how.op == operation::remote_window || how.op == operation::is_in_space)
      return change_address(how, in, lanes, out);
    const auto on = how.op == operation::unknown ? static_cast<dependence>(how.index) : dependence::operands;
    if (on == dependence::operands || on == dependence::packed_operands) {
      const lane_arithmetic done(how, in, lanes, out);
      run_.work += done.work + (lanes == own.alive ? 0 : 30);
      for (int i = 0; done.unsettled != 0 && i < 3; ++i) memory_.undefined.may_use(in[i], done.unsettled);
    } else if (on == dependence::other_lanes) {
      exchanges_.reduce(in[0], lanes, out);
    } else if (on == dependence::mbarrier) {
      out = own.mbarrier_result;
    } else if (on == dependence::anything || on == dependence::atomic_update) {
      out.set_uniform(0, {0, all_lanes, 0});
    } else {
      exchanges_.vote(own, on, in[0], in[1], lanes, out);
    }
  }

  void read_special(const warp& own, std::uint32_t which, lane_values& out) {
    const launch_inputs& launch = run_.launch;
    const std::uint32_t axis = which % 3;
    out.set_uniform(which == extern_shared_bytes ? launch.shared_bytes
                    : which >= cluster_length    ? launch.cluster[axis]
                    : which >= grid_length       ? launch.grid[axis]
                    : which >= block_length      ? launch.block[axis]
                                                 : run_.blocks.back()[axis],
                    {all_lanes, 0, 0});
    if (which >= block_index) return;
    const unsigned below = (axis > 0 ? launch.block[0] : 1) * (axis > 1 ? launch.block[1] : 1);
    const unsigned first = own.index * warp_size;
    unsigned index = first / below % launch.block[axis];
    for (unsigned lane = 0, within = first % below; lane < warp_size; ++lane) {
      out.bits[lane] = index;
      out.is_uniform &= index == out.bits[0];
      if (++within < below) continue;
      within = 0;
      index = index + 1 < launch.block[axis] ? index + 1 : 0;
    }
    run_.work += warp_size;
  }

  void change_address(const instruction& how, const lane_operand* in, lane_mask lanes, lane_values& out) {
    out.set_uniform(0, {in[0].known & in[1].known, in[0].vague | in[1].vague, 0});
    out.spread();
    for_each_lane(lanes, [&](int lane) {
      const auto address = static_cast<std::uint64_t>(in[0][lane]);
      if (how.op == operation::remote_window) {
        const auto rank = static_cast<std::uint64_t>(std::clamp<wide>(in[1][lane], 0, max_rank));
        out.bits[lane] = (address & ~(std::uint64_t{255} << address_space::rank_shift)) |
                         (rank + 1) << address_space::rank_shift;
        return;
      }
      // A variable that is declared global here may be constant, and a parameter may be in either.
      const state_space space = run_.memory.space_of(address);
      const state_space asked = static_cast<state_space>(how.index);
      out.bits[lane] = (space == state_space::generic ? state_space::global : space) == asked ? 1 : 0;
      if ((space == state_space::global || space == state_space::parameter) && asked != state_space::shared)
        out.known &= ~lane_bit(lane);
    });
    run_.work += 2 * warp_size;
  }

  // For an instruction with no result. False if the lanes do not go on to the next.
  bool perform(warp& own, const instruction& how, const lane_group& group) {
    if (how.op == operation::consume) {
      consume(own, how, group.lanes);
      return true;
    }
    if (how.index != no_site && run_.steps.modifiers[how.index].may_signal) run_.order.signal(own.index);
    if (how.op == operation::store) {
      memory_.store(own, how, group.lanes);
      return true;
    }
    const lane_operand guard = own.operand(how.in[0]);
    const lane_mask open = group.lanes & ~guard.known;
    const lane_mask lanes = guard.holds_in(group.lanes & guard.known) | open;
    if (how.op == operation::access) start_copy(own, how, lanes, memory_.access(own, how, group.lanes));
    if (how.op == operation::unmodelled && lanes != 0) pass_unmodelled(own, how.index, lanes);
    return how.op != operation::synchronise || lanes == 0 || synchronise(own, how, group, lanes, open);
  }

  void consume(warp& own, const instruction& how, lane_mask lanes) {
    const lane_operand guard = own.operand(how.in[0]);
    const auto use = [&](const lane_operand& used) {
      memory_.undefined.may_use(used, guard.holds_in(lanes) | (lanes & ~guard.known));
    };
    for (int i = 1; i < how.count; ++i) use(own.operand(how.in[i]));
    if (how.count > 1) return;
    own.local.for_each_undefined(use);
    run_.work += warp_size * static_cast<long long>(own.local.word_count());
  }

  void start_copy(warp& own, const instruction& how, lane_mask lanes, logical_time time) {
    const site& place = run_.code.sites[how.index];
    if (!run_.steps.modifiers[how.index].is_async_copy || place.kind != site_kind::write ||
        place.space != state_space::shared || time == 0)
      return;
    run_.order.accesses[time].pending = lanes;
    own.copies.push_back({time, lanes, own.committed});
  }

  void pass_unmodelled(warp& own, std::uint32_t index, lane_mask lanes) {
    const site& place = run_.code.sites[index];
    if (place.kind == site_kind::irreducible_branch) return run_.stop(unknown_reason::branch, index);
    if (place.kind == site_kind::call) {
      run_.verdicts.add_unknown(unknown_reason::call, index);
      barriers_.note_opaque_call();
      mbarriers_.forget_all();
    }
    // A texture cannot be written.
    if (starts_with(place.statement, "tex") || starts_with(place.statement, "tld4")) return;
    run_.verdicts.races.add_unknown(unknown_reason::instruction, index);
    if (place.kind == site_kind::read || starts_with(place.statement, "su")) return;
    run_.verdicts.uninitialised.add_unknown(unknown_reason::instruction, index);
    memory_.forget_all(own, lanes, index);
  }

  // `lanes` are those of the group that its guard may let through, and `open` those whose guard is not known.
  bool synchronise(warp& own, const instruction& how, const lane_group& group, lane_mask lanes,
                   lane_mask open) {
    const site& place = run_.code.sites[how.index];
    run_.has_run[how.index] = true;
    const auto wait = [&](lane_mask waiting, group_state state) {
      own.add({group.at, waiting, state});
      own.add({group.at + 1, (group.lanes & ~waiting) | (state == group_state::at_block_barrier ? open : 0)});
      return false;
    };
    switch (place.kind) {
      case site_kind::cluster_arrive:
        barriers_.arrive_in_cluster(own.index);
        return true;
      case site_kind::cluster_wait:
        barriers_.wait_for_cluster(own.index);
        [[fallthrough]];
      case site_kind::block_barrier:
      case site_kind::block_arrive:
        ++own.barriers_passed;
        return wait(lanes, group_state::at_block_barrier);
      case site_kind::warp_barrier:
      case site_kind::shuffle:
      case site_kind::vote:
        if (exchanges_.meet(own, {group.at, lanes, group.state, group.partners})) return true;
        own.add({group.at + 1, group.lanes & ~lanes});
        return false;
      case site_kind::mbarrier_arrive:
      case site_kind::mbarrier_wait:
      case site_kind::mbarrier_update:
        // Lanes that wait keep the others, whose results would be overwritten.
        if (mbarriers_.execute(own, how, lanes, own.unsure() | open) == 0) return true;
        return wait(group.lanes, group_state::at_mbarrier);
      case site_kind::async_commit:
        if (!run_.steps.modifiers[how.index].is_bulk && run_.steps.modifiers[how.index].is_async_copy)
          for_each_lane(lanes, [&](int lane) { ++own.committed[lane]; });
        return true;
      case site_kind::async_wait:
        if (!run_.steps.modifiers[how.index].is_bulk && run_.steps.modifiers[how.index].is_async_copy)
          wait_for_copies(run_.order, own, lanes, how.count > 1 ? own.operand(how.in[1])[0] : -1);
        run_.work += 40 * static_cast<long long>(own.copies.size());
        return true;
      default:
        run_.may_signal |= place.kind == site_kind::fence;
        return true;
    }
  }

  sample& run_;
  const std::vector<step>& steps_;
  memory_unit& memory_;
  register_pool& pool_;
  std::vector<warp> warps_;
  block_barriers barriers_{run_, warps_};
  mbarriers mbarriers_{run_};
  warp_exchanges exchanges_{run_, memory_.undefined};
  loop_control loops_{run_, memory_, mbarriers_};
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
