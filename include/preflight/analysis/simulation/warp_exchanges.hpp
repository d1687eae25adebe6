// Warp barriers, shuffles and votes.
#pragma once

#include <preflight/analysis/checks/undefined_values.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class warp_exchanges {
 public:
  warp_exchanges(sample& run, undefined_values& undefined) : run_(run), undefined_(undefined) {}

  // For lanes that reach one of those. False if they must wait for others.
  bool meet(warp& own, const lane_group& group) {
    const instruction& how = instruction_at(group);
    const lane_operand members = own.operand(how.in[how.count - 1]);
    const bool has_members = how.count > 1 && (group.lanes & ~members.known) == 0;
    lane_mask needed = 0;
    for_each_lane(members.is_uniform() ? group.lanes & -group.lanes : group.lanes,
                  [&](int lane) { needed |= static_cast<lane_mask>(members[lane]); });
    site_ = how.index;
    own.has_run_butterfly |= run_.steps.modifiers[site_].is_butterfly;
    own.undecided |= group.lanes & own.forked;
    met_ = group.lanes | group.partners;
    absent_ = has_members ? needed & own.alive & ~met_ & ~own.may_have_exited : 0;
    is_sure_ =
        (group.lanes & own.unsure()) == 0 && has_lane(own.operand(how.in[0]).known, first_lane(group.lanes));
    if (group.state == group_state::released) return true;
    if ((group.lanes & own.forked) != 0) run_.add_data_dependence(run_.verdicts.barriers, site_);
    if (absent_ != 0 && is_sure_) {
      own.add({group.at, group.lanes, group_state::at_warp_barrier, needed});
      return false;
    }
    if (!has_members || !is_sure_ || members.is_uniform()) {
      synchronise(own, has_members ? needed | group.lanes : all_lanes);
      return true;
    }
    for (lane_mask left = group.lanes; left != 0;) {
      const lane_mask tile = static_cast<lane_mask>(members[first_lane(left)]) | (left & -left);
      synchronise(own, tile);
      left &= ~tile;
    }
    return true;
  }

  // Lanes may meet at two instructions of one kind. With `is_forced`, the first that wait go on without their
  // partners. False if none is released.
  bool release(warp& own, bool is_forced) {
    for (const lane_group& waiting : own.groups) {
      if (waiting.state != group_state::at_warp_barrier) continue;
      const site_kind kind = kind_of(waiting);
      const lane_mask needed = waiting.partners & own.alive & ~own.may_have_exited;
      lane_mask met = waiting.lanes;
      for (const lane_group& other : own.groups) {
        if (other.state == waiting.state && kind_of(other) == kind && (other.lanes & needed) != 0)
          met |= other.lanes;
      }
      if ((needed & ~met) != 0 && !is_forced) continue;
      if ((needed & ~met) != 0 && is_deadlock(own, waiting, needed & ~met)) return true;
      synchronise(own, met | needed);
      own.change_groups(group_state::at_warp_barrier, [&](lane_group& each) {
        if ((each.lanes & met) != 0) each = {each.at, each.lanes, group_state::released, met};
      });
      return true;
    }
    return false;
  }

  // These three are for the lanes that have just met.
  void shuffle(warp& own, const lane_operand& value, const lane_operand& source, lane_mask lanes,
               lane_values& out) {
    out.set_uniform(0, {0, 0, 0});
    out.spread();
    for_each_lane(lanes, [&](int lane) {
      const int from = static_cast<int>(source[lane] & (warp_size - 1));
      datum taken;
      if (!has_lane(source.known, lane)) {
        taken.bits = has_lane(lanes, from) ? value.at(from).bits : 0;
      } else if (has_lane(lanes, from)) {
        taken = value.at(from);
        if (from != lane && has_lane(own.unsure(), from)) taken.is_known = false;
        if (from != lane && has_lane(own.may_have_exited, from)) taken.is_vague = true;
      } else if (is_sure_ && !has_lane(met_ | own.may_have_exited, from)) {
        taken.origin = undefined_.add_missing_lane(site_, own, lane, from);
      }
      out.set(lane, taken);
    });
    undefined_.may_use(source, lanes);
    if ((lanes & ~source.known) != 0 || met_ != lanes) undefined_.may_use(value, lanes);
    run_.work += 4 * warp_size;
  }

  // Only the lanes of one mask take part, so an undefined operand may reach each result, and need not.
  void reduce(const lane_operand& value, lane_mask lanes, lane_values& out) {
    out.set_uniform(0, {0, all_lanes, 0});
    if (!run_.follows_loads || (value.undefined & lanes) == 0) return undefined_.may_use(value, lanes);
    for_each_lane(lanes, [&](int lane) {
      out.make_undefined(lane, value.origins[first_lane(value.undefined & lanes)]);
    });
  }

  // A lane that has exited or does not exist has no vote, and that is no mistake.
  void vote(warp& own, dependence kind, const lane_operand& predicate, const lane_operand& members,
            lane_mask lanes, lane_values& out) {
    out.set_uniform(0, {0, 0, 0});
    out.spread();
    undefined_.may_use(predicate, lanes);
    const lane_mask holds = predicate.holds_in(lanes);
    for_each_lane(lanes, [&](int lane) {
      const lane_mask named =
          has_lane(members.known, lane) ? static_cast<lane_mask>(members[lane]) : all_lanes;
      const lane_mask voters = named & lanes;
      const bool is_whole = is_sure_ && has_lane(members.known, lane) && (named & own.alive & ~lanes) == 0;
      datum result{kind == dependence::ballot     ? holds & voters
                   : kind == dependence::any_lane ? lane_mask{(holds & voters) != 0}
                                                  : lane_mask{(voters & ~holds) == 0},
                   is_whole && (voters & ~predicate.known) == 0,
                   !is_whole || (voters & predicate.vague) != 0};
      if (is_sure_ && (named & absent_) != 0)
        result.origin = undefined_.add_missing_lane(site_, own, lane, first_lane(named & absent_));
      out.set(lane, result);
    });
    run_.work += 4 * warp_size;
  }

 private:
  const instruction& instruction_at(const lane_group& group) const { return run_.steps.steps[group.at].does; }
  site_kind kind_of(const lane_group& group) const {
    return run_.code.sites[instruction_at(group).index].kind;
  }

  // Lanes at a barrier of the block wait for these, which wait for them. An H100 hangs there.
  bool is_deadlock(const warp& own, const lane_group& waiting, lane_mask absent) {
    for (const lane_group& other : own.groups) {
      const lane_mask stuck = absent & own.sure_lanes(other);
      if (other.state != group_state::at_block_barrier || kind_of(other) != site_kind::block_barrier ||
          stuck == 0)
        continue;
      const std::uint32_t site = instruction_at(waiting).index;
      thread_verdict found = violated_by(
          thread_mistake::warp_deadlock, run_.thread_at(site, own.index, first_lane(waiting.lanes)),
          run_.thread_at(instruction_at(other).index, own.index, first_lane(stuck)));
      found.needed = first_lane(stuck);
      run_.verdicts.barriers.add(found);
      run_.stop(unknown_reason::ordering, site);
      return true;
    }
    return false;
  }

  // PTX does not promise that a shuffle or a vote orders memory, but what follows one often depends on it.
  void synchronise(const warp& own, lane_mask lanes) {
    if ((own.alive & ~lanes) == 0) return run_.order.warp_barrier(own.index);
    run_.order.lane_barrier(own.index, lanes);
    run_.work += 30 * __builtin_popcount(lanes);
  }

  sample& run_;
  undefined_values& undefined_;
  std::uint32_t site_ = 0;
  lane_mask met_ = 0;
  lane_mask absent_ = 0;
  bool is_sure_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
