// From a program's blocks, before their data flow is removed, to its thread_code.
#pragma once

#include <preflight/analysis/ir/inductions.hpp>
#include <preflight/analysis/ir/liveness.hpp>
#include <preflight/analysis/ir/opcode.hpp>
#include <preflight/analysis/ir/register_allocation.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class thread_code_builder {
 public:
  explicit thread_code_builder(program& code)
      : code_(code), starts_(code.blocks.size()), loop_of_(code.blocks.size()) {}

  thread_code build() && {
    for (const site& each : code_.sites) made_.modifiers.push_back(modifiers_of(each));
    for (block_id id = 0; id < code_.blocks.size(); ++id) {
      if (code_.blocks[id].loop_end == 0) continue;
      loop_of_[id] = static_cast<std::uint32_t>(made_.loops.size());
      made_.loops.emplace_back().site = code_.blocks[id].loop_site;
      induction_finder(code_, id).describe(made_.loops.back());
    }
    for (block_id id = 0; id < code_.blocks.size(); ++id) add_block(id);
    add_control(control::exit, 0);
    for (const auto& [at, from] : branches_) {
      const basic_block& block = code_.blocks[from];
      made_.steps[at].taken = target_of(from, block.taken);
      made_.steps[at].next = target_of(from, block.next);
    }
    // A thread that may return must end at once, and so a branch goes straight past empty blocks.
    for (auto each = made_.steps.rbegin(); each != made_.steps.rend(); ++each) {
      for (std::uint32_t* const target : {&each->taken, &each->next}) {
        const step& there = made_.steps[*target];
        if (each->flow == control::branch && there.flow == control::branch && there.does.in[0] == 0)
          *target = there.next;
      }
    }
    allocate_registers(made_, code_.slots, code_.blocks[0].live);
    return std::move(made_);
  }

 private:
  site_modifiers modifiers_of(const site& place) {
    opcode_.read(place.opcode());
    const opcode& code = opcode_;
    const bool initialises = code.name == "mbarrier" && code.has("init");
    const bool has_scope = code.has("relaxed") || code.has("acquire") || code.has("release");
    site_modifiers found{};
    found.is_atomic = (place.kind == site_kind::atomic || has_scope) && !initialises;
    found.is_volatile = code.has("volatile");
    found.may_signal =
        !place.is_modelled || place.kind == site_kind::fence || place.kind == site_kind::block_arrive ||
        (place.is_access() && place.kind != site_kind::read && (found.is_atomic || found.is_volatile));
    found.is_sum = code.has("add") && code.name != "cp";
    found.is_compare_and_swap = code.has("cas");
    found.is_exchange =
        code.has("cas") || code.has("exch") || code.has("and") || place.kind == site_kind::write;
    found.is_whole_matrix = code.name == "wmma";
    found.is_collective = opcode::is_among(code.name, {"wmma", "wgmma", "ldmatrix", "stmatrix"});
    found.is_async_copy = code.name == "cp";
    found.is_butterfly = code.has("bfly");
    found.is_bulk = code.has("bulk");
    found.is_aligned = code.name == "bar" || code.has("aligned");
    made_.has_compare_and_swap |= code.has("cas");
    made_.has_remote_access |= code.has("multicast::cluster");
    return found;
  }

  std::uint32_t here() const { return static_cast<std::uint32_t>(made_.steps.size()); }

  step& add_control(control flow, std::uint32_t loop) {
    step& added = made_.steps.emplace_back();
    added.flow = flow;
    added.does.index = loop;
    return added;
  }

  std::uint32_t target_of(block_id from, block_id to) const {
    if (to == no_block) return here() - 1;
    return to <= from ? made_.loops[loop_of_[to]].last : starts_[to];
  }

  void add_block(block_id id) {
    const basic_block& block = code_.blocks[id];
    starts_[id] = here();
    if (block.loop_end != 0) {
      made_.loops[loop_of_[id]].first = here();
      add_control(control::enter_loop, loop_of_[id]);
      open_.push_back(id);
    }
    for (const instruction& each : block.code) add_instruction(each);
    branches_.emplace_back(here(), id);
    instruction& branch = add_control(control::branch, 0).does;
    branch.in[branch.count++] = block.test;
    for (; !open_.empty() && code_.blocks[open_.back()].loop_end == id + 1; open_.pop_back()) {
      made_.loops[loop_of_[open_.back()]].last = here();
      add_control(control::next_trip, loop_of_[open_.back()]);
    }
  }

  void add_instruction(instruction each) {
    const bool moves_value = each.op == operation::load || each.op == operation::store;
    const bool has_site = each.is_event() || (moves_value && each.index != no_site);
    const site* const place = has_site ? &code_.sites[each.index] : nullptr;
    if (each.op == operation::fail || each.op == operation::end_lifetime || each.op == operation::clobber ||
        (each.op == operation::access && place->has_values) ||
        (each.op == operation::store && place && !place->has_values))
      return;
    if (each.op == operation::load && place && !place->has_values)
      each = {operation::unknown, each.bits, each.is_signed, 0, {}, each.result};
    made_.steps.push_back({each});
    if (each.op == operation::special_register && each.index >= block_index && each.index < block_length)
      made_.reads_block_index[each.index - block_index] = true;
    made_.has_remote_access |= each.op == operation::remote_window;
    made_.may_tell_blocks_apart |=
        place && (place->kind == site_kind::call ||
                  (place->kind == site_kind::atomic && place->space != state_space::shared));
    for (std::size_t i = 0; i < open_.size(); ++i)
      describe_in(made_.loops[loop_of_[open_[i]]], each, place, open_.size() - 1 - i);
  }

  void describe_in(simulated_loop& loop, const instruction& each, const site* place, std::size_t depth) {
    loop.weight += 1LL << 2 * depth;
    bool polls =
        each.op == operation::unknown && each.index == static_cast<std::uint32_t>(dependence::atomic_update);
    if (place) {
      const site_modifiers& modifiers = made_.modifiers[each.index];
      const site_kind kind = place->kind;
      polls = kind == site_kind::fence ||
              (kind == site_kind::read && (modifiers.is_atomic || modifiers.is_volatile));
      if (place->is_access() && kind != site_kind::read &&
          (loop.writes.empty() || loop.writes.back() != each.index))
        loop.writes.push_back(each.index);
      loop.has_block_barrier |= kind == site_kind::block_barrier || kind == site_kind::block_arrive ||
                                kind == site_kind::cluster_wait;
      loop.has_warp_barrier |=
          (kind >= site_kind::warp_barrier && kind <= site_kind::vote) || modifiers.is_collective;
      loop.may_signal |= modifiers.may_signal;
      loop.waits_for_copies |= kind == site_kind::async_wait || kind == site_kind::async_commit;
      loop.has_mbarrier |= kind >= site_kind::mbarrier_arrive && kind <= site_kind::mbarrier_update;
    }
    loop.may_poll |= polls;
    loop.has_polling_loop |= polls && depth > 0;
  }

  program& code_;
  thread_code made_;
  opcode opcode_;
  std::vector<std::uint32_t> starts_;   // by block
  std::vector<std::uint32_t> loop_of_;  // by head
  std::vector<block_id> open_;          // the heads of the loops around the current block
  std::vector<std::pair<std::uint32_t, block_id>> branches_;
};

// Leaves `code` as it was. Null if the kernel keeps too many registers live.
inline std::shared_ptr<const thread_code> lower_for_simulation(program& code,
                                                               const std::vector<block_id>& dominators) {
  std::vector<basic_block> blocks = code.blocks;
  std::vector<slot_info> slots = code.slots;
  eliminate_dead_code(code, true);
  find_live_registers(code, dominators);
  const bool fits = std::exchange(code.error, lowering_error::none) == lowering_error::none;
  auto made = fits ? std::make_shared<const thread_code>(thread_code_builder(code).build()) : nullptr;
  code.blocks = std::move(blocks);
  code.slots = std::move(slots);
  return made;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
