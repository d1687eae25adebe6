// Asynchronous copies and mbarriers. A copy is a write until it is waited for.
#pragma once

#include <preflight/analysis/ir/opcode.hpp>
#include <preflight/analysis/simulation/sample.hpp>
#include <preflight/analysis/simulation/warp.hpp>

#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Ends the copies of these lanes, apart from their last `kept` groups. With a negative `kept`, also those
// that are in no group yet. `finish(access, lanes)` is called for each.
template <class Finish>
void end_copies(happens_before& order, warp& own, lane_mask lanes, wide kept, const Finish& finish) {
  const auto is_done = [&](async_copy& copy) {
    lane_mask ending = 0;
    for_each_lane(lanes & copy.lanes, [&](int lane) {
      ending |= copy.groups[lane] < own.committed[lane] - kept ? lane_bit(lane) : 0;
    });
    if (ending != 0) finish(order.accesses[copy.access], ending);
    return (copy.lanes &= ~ending) == 0;
  };
  std::size_t left = 0;
  for (async_copy& copy : own.copies) {
    if (!is_done(copy)) own.copies[left++] = copy;
  }
  own.copies.resize(left);
}

inline void wait_for_copies(happens_before& order, warp& own, lane_mask lanes, wide kept) {
  end_copies(order, own, lanes, kept, [&](warp_access& copy, lane_mask ending) {
    if (copy.pending == copy.sure || copy.pending == ending) copy.done_at = order.now() - 1;
    copy.pending &= ~ending;
  });
}

// An mbarrier is modelled while all that is done to it is known. After that, a wait for it counts as a poll.
class mbarriers {
 public:
  explicit mbarriers(sample& run) : run_(run) {}

  long long changes = 0;

  // Returns the lanes that must go on waiting.
  lane_mask execute(warp& own, const instruction& how, lane_mask lanes, lane_mask unsure) {
    const site& place = run_.code.sites[how.index];
    opcode_.read(place.opcode());
    const lane_operand address = own.operand(how.in[1]);
    const lane_operand number = own.operand(how.in[2]);
    if ((lanes & ~address.known) != 0) forget_all();
    lane_values& result = own.mbarrier_result;
    result.set_uniform(0, {0, 0, 0});
    result.spread();
    lane_mask waiting = 0;
    for_each_lane(lanes, [&](int lane) {
      state& barrier = all_[static_cast<std::uint32_t>(address[lane])];
      const bool is_known =
          has_lane(address.known & number.known & ~unsure, lane) && !run_.shares_memory_in_cluster();
      if (place.kind == site_kind::mbarrier_wait) {
        const std::optional<bool> is_over = wait(barrier, own.index, number.at(lane));
        result.set(lane, {1, is_over.has_value(), !is_over});
        waiting |= is_over == false ? lane_bit(lane) : 0;
      } else {
        result.set(lane, {barrier.phase, barrier.is_modelled && is_known, false});
        change(barrier, own, lane,
               is_known ? std::optional(static_cast<long long>(number.at(lane).bits & 0xFFFFFFFF))
                        : std::nullopt);
      }
    });
    run_.work += 300 + 100 * __builtin_popcount(lanes);
    return waiting;
  }

  void forget_all() {
    for (auto& each : all_) forget(each.second);
  }

  // For a block that can go no further. It is a mistake if every live thread has arrived and waits.
  void give_up(const std::vector<warp>& warps) {
    const state* only = nullptr;
    std::optional<witness> first;
    bool is_endless = true;
    for (const warp& own : warps) {
      is_endless &= own.lanes_in(group_state::at_mbarrier) == own.alive && own.may_have_exited == 0;
      for (const lane_group& group : own.groups) {
        const instruction& how = run_.steps.steps[group.at].does;
        if (group.state != group_state::at_mbarrier) continue;
        const state& barrier =
            all_[static_cast<std::uint32_t>(own.operand(how.in[1])[first_lane(group.lanes)])];
        if (!first) first = run_.thread_at(how.index, own.index, first_lane(group.lanes));
        is_endless &= !only || only == &barrier;
        only = &barrier;
        is_endless &=
            own.sure_lanes(group) == group.lanes && (group.lanes & ~barrier.arrived[own.index]) == 0;
      }
    }
    if (is_endless && first && only->pending > 0) {
      thread_verdict found = violated_by(thread_mistake::endless_wait, *first);
      found.needed = static_cast<int>(only->expected);
      found.arrived = static_cast<int>(only->expected - only->pending);
      run_.verdicts.barriers.add(found);
      return run_.stop(unknown_reason::ordering, first->site);
    }
    if (first) run_.verdicts.barriers.add_unknown(unknown_reason::ordering, first->site);
    forget_all();
  }

 private:
  struct state {
    bool is_modelled = false;
    std::uint64_t phase = 0;
    long long expected = 0;
    long long pending = 0;
    long long pending_bytes = 0;
    std::array<lane_mask, warp_size> arrived{};              // in this phase, by warp
    vector_clock clock{};                                    // of all arrivals so far
    vector_clock completed{};                                // of those before this phase
    std::vector<std::pair<logical_time, lane_mask>> copies;  // that a wait for it ends
  };

  // Empty if it is not known.
  std::optional<bool> wait(state& barrier, int warp, const datum& phase) {
    if (!barrier.is_modelled || !phase.is_known) {
      end_signalling_copies(barrier);
      run_.order.poll(warp);
      return {};
    }
    if (opcode_.has("parity") ? (phase.bits & 1) == (barrier.phase & 1) : phase.bits == barrier.phase)
      return false;
    run_.order.acquire(warp, barrier.completed);
    run_.order.share_any_poll(warp);
    end_signalling_copies(barrier);
    return true;
  }

  void change(state& barrier, warp& own, int lane, std::optional<long long> number) {
    ++changes;
    if (opcode_.name == "cp") {
      end_copies(run_.order, own, lane_bit(lane), -1, [&](const warp_access& copy, lane_mask lanes) {
        barrier.copies.emplace_back(static_cast<logical_time>(&copy - run_.order.accesses.data()), lanes);
      });
    }
    if (number && opcode_.has("init")) {
      forget(barrier);
      barrier = {true, 0, *number, *number, 0, {}, {}, {}, {}};
      return;
    }
    if (!number || !barrier.is_modelled || opcode_.has("inval")) return forget(barrier);
    const bool arrives = opcode_.has("arrive") || opcode_.has("arrive_drop");
    const bool counts_bytes = opcode_.has("expect_tx") || !arrives;
    if (counts_bytes) barrier.pending_bytes += opcode_.has("expect_tx") ? *number : -*number;
    // Without noinc, a copy's arrival is one more than was expected.
    if (arrives && (opcode_.name != "cp" || opcode_.has("noinc"))) {
      const long long count = counts_bytes ? 1 : *number;
      barrier.pending -= count;
      barrier.expected -= opcode_.has("arrive_drop") ? count : 0;
      barrier.arrived[own.index] |= lane_bit(lane);
    }
    run_.order.release(own.index, barrier.clock);
    if (barrier.pending < 0) return forget(barrier);
    if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
    ++barrier.phase;
    barrier.pending = barrier.expected;
    barrier.arrived = {};
    barrier.completed = barrier.clock;
  }

  // Once one thread has waited, the copy counts as done for all.
  void end_signalling_copies(state& barrier) {
    for (const auto& [time, lanes] : barrier.copies) {
      run_.order.accesses[time].pending &= ~lanes;
      run_.order.accesses[time].done_at = 0;
    }
    barrier.copies.clear();
  }

  void forget(state& barrier) {
    changes += barrier.is_modelled ? 1 : 0;
    barrier.is_modelled = false;
    end_signalling_copies(barrier);
  }

  sample& run_;
  opcode opcode_;
  std::map<std::uint32_t, state> all_;  // by shared address
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
