// Removes the code that no event or branch depends on, and finds the registers that are live between blocks.
#pragma once

#include <preflight/analysis/ir/program.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

template <class Block, class Visit>
void for_each_use(Block& block, const Visit& visit) {
  for (auto& each : block.code) {
    for (int i = 0; i < each.count; ++i) visit(each.in[i]);
  }
  visit(block.test);
}

// Without `keeps_stores`, stores stay only if something needs a load from private memory.
inline void eliminate_dead_code(program& code, bool keeps_stores) {
  std::vector<std::vector<const instruction*>> writers(code.slots.size());
  std::vector<const instruction*> stores;
  std::vector<bool> is_needed(code.slots.size());
  std::vector<slot> pending;
  const auto need = [&](const slot* first, int count) {
    for (int i = 0; i < count; ++i) {
      if (!is_needed[first[i]]) pending.push_back(first[i]);
      is_needed[first[i]] = true;
    }
  };
  const auto changes_cells = [](const instruction& i) { return !i.has_result() && !i.is_event(); };
  for (const basic_block& block : code.blocks) {
    need(&block.test, 1);
    for (const instruction& each : block.code) {
      if (each.has_result()) writers[each.result].push_back(&each);
      if (changes_cells(each)) stores.push_back(&each);
      if (each.is_event()) need(each.in, each.count);
    }
  }
  const bool has_cells = std::any_of(code.variables.begin(), code.variables.end(), [](const variable& v) {
    return v.space == state_space::local || (v.space == state_space::parameter && v.argument < 0);
  });
  const auto reads_argument = [&](slot address) {
    if (writers[address].size() == 1 && writers[address][0]->op == operation::add &&
        code.slots[writers[address][0]->in[1]].is_constant)
      address = writers[address][0]->in[0];
    return writers[address].size() == 1 && writers[address][0]->op == operation::address_of &&
           code.variables[writers[address][0]->index].argument >= 0;
  };
  bool needs_stores = false;
  const auto need_stores = [&] {
    needs_stores = true;
    for (const instruction* store : stores) need(store->in, store->count);
  };
  if (keeps_stores) need_stores();
  while (!pending.empty()) {
    const slot next = pending.back();
    pending.pop_back();
    for (const instruction* writer : writers[next]) {
      need(writer->in, writer->count);
      if (writer->op == operation::load && !needs_stores && has_cells && !reads_argument(writer->in[0]))
        need_stores();
    }
  }

  std::vector<slot> renamed(code.slots.size());
  std::vector<slot_info> kept{code.slots[0]};
  for (slot s = 1; s < code.slots.size(); ++s) {
    renamed[s] = is_needed[s] ? static_cast<slot>(kept.size()) : 0;
    if (is_needed[s]) kept.push_back(code.slots[s]);
  }
  code.slots = std::move(kept);
  for (basic_block& block : code.blocks) {
    std::vector<instruction> left;
    for (instruction each : block.code) {
      each.result = renamed[each.result];
      if (each.has_result() ? each.result != 0 : needs_stores || !changes_cells(each)) left.push_back(each);
    }
    block.code = std::move(left);
    for_each_use(block, [&](slot& used) { used = renamed[used]; });
  }
}

// A register whose one write dominates each use, within the same iteration, has one value on every path. Only
// the others count as live, and are merged where paths meet.
inline void find_live_registers(program& code, const std::vector<block_id>& dominator) {
  const auto count = static_cast<block_id>(code.blocks.size());
  std::vector<std::vector<block_id>> written_in(code.slots.size());
  std::vector<std::vector<block_id>> read_first_in(code.slots.size());
  std::vector<std::vector<block_id>> predecessors(count);
  for (block_id id = 0; id < count; ++id) {
    const basic_block& block = code.blocks[id];
    const auto is_noted = [&](const std::vector<block_id>& list) {
      return !list.empty() && list.back() == id;
    };
    const auto read = [&](slot s) {
      if (!code.slots[s].is_constant && !is_noted(written_in[s]) && !is_noted(read_first_in[s]))
        read_first_in[s].push_back(id);
    };
    for (const instruction& each : block.code) {
      std::for_each(each.in, each.in + each.count, read);
      if (each.result != 0 && !is_noted(written_in[each.result])) written_in[each.result].push_back(id);
    }
    read(block.test);
    for (const block_id target : {block.taken, block.next}) {
      if (target != no_block) predecessors[target].push_back(id);
    }
  }

  // In preorder of the dominator tree, the blocks that one dominates are consecutive.
  std::vector<block_id> dominated(count, 1);
  std::vector<block_id> place(count);
  std::vector<block_id> next_free(count, 1);
  for (block_id id = count; id-- > 1;) dominated[dominator[id]] += dominated[id];
  for (block_id id = 1; id < count; ++id) {
    place[id] = place[dominator[id]] + next_free[dominator[id]];
    next_free[dominator[id]] += dominated[id];
  }

  constexpr long long max_work = 4000000;
  long long work = 0;
  for (slot s = 1; s < code.slots.size(); ++s) {
    const std::vector<block_id>& writers = written_in[s];
    const auto sees_only_write = [&](block_id reader) {
      const block_id loop = code.blocks[writers[0]].loop;
      return reader != writers[0] && place[reader] - place[writers[0]] < dominated[writers[0]] &&
             (loop == no_block || reader < code.blocks[loop].loop_end);
    };
    std::vector<block_id> pending = std::move(read_first_in[s]);
    if (writers.size() == 1 && std::all_of(pending.begin(), pending.end(), sees_only_write)) continue;
    for (; !pending.empty() && work <= max_work; ++work) {
      const block_id id = pending.back();
      pending.pop_back();
      basic_block& block = code.blocks[id];
      if (!block.live.empty() && block.live.back() == s) continue;
      block.live.push_back(s);
      const auto writer = std::lower_bound(writers.begin(), writers.end(), id);
      if (writer != writers.end() && *writer < block.loop_end) block.carried.push_back(s);
      for (const block_id from : predecessors[id]) {
        if (!std::binary_search(writers.begin(), writers.end(), from)) pending.push_back(from);
      }
    }
  }
  if (work > max_work) code.error = lowering_error::too_many_live_registers;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
