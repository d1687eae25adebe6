// Puts a program's blocks in the order that they are followed in, with each loop in one piece.
#pragma once

#include <preflight/dry_run/code/program.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

class loop_finder {
 public:
  static constexpr int most_depth = 16;

  // Block 0 is the entry, and `end` is where a thread ends.
  loop_finder(program& code, block_id end) : code_(code), blocks_(code.blocks), end_(end) {}

  // Gives the nearest dominator of each block.
  std::vector<block_id> arrange() && {
    cut_off_failures();
    renumber(reverse_postorder());
    find_dominators();
    if (code_.fault.empty()) find_loops();
    if (!code_.fault.empty()) return {};
    std::vector<std::vector<block_id>> members(blocks_.size() + 1);
    for (block_id id = 0; id < end_; ++id) {
      const block_id around = blocks_[id].loop == id ? outer_[id] : blocks_[id].loop;
      members[std::min<std::size_t>(around, blocks_.size())].push_back(id);
    }
    std::vector<block_id> order;
    lay_out(members, members.back(), order, 0);
    order.push_back(end_);
    if (code_.fault.empty()) renumber(order);
    return std::move(dominator_);
  }

 private:
  template <class Visit>
  void for_each_successor(block_id id, const Visit& visit) {
    for (block_id* const target : {&blocks_[id].taken, &blocks_[id].next}) {
      if (*target != no_block) visit(*target);
    }
  }

  // The assert or trap that a block runs straight into.
  const instruction* failure_at(block_id id) const {
    for (int steps = 0; steps < 64 && id != no_block; ++steps, id = blocks_[id].next) {
      for (const instruction& each : blocks_[id].code) {
        const bool fails = each.op == operation::arrive && code_.sites[each.index].kind <= site_kind::trap;
        if (fails && code_.slots[each.in[0]].is_constant) return &each;
      }
      if (blocks_[id].taken != no_block || blocks_[id].code.size() > 256) break;
    }
    return nullptr;
  }

  // A thread that passes an assert goes on as if there had been none: failing it is no better for the launch.
  void cut_off_failures() {
    for (basic_block& block : blocks_) {
      if (!code_.slots[block.test].is_constant) continue;
      if (code_.slots[block.test].constant != 0) block.next = block.taken;
      block.taken = no_block;
      block.test = 0;
    }
    const auto one = static_cast<slot>(code_.slots.size());
    code_.slots.push_back({1, true});
    for (basic_block& block : blocks_) {
      const instruction* const if_taken = failure_at(block.taken);
      const instruction* const if_not = block.taken != no_block ? failure_at(block.next) : nullptr;
      if ((if_taken != nullptr) == (if_not != nullptr)) continue;
      instruction failure = if_taken ? *if_taken : *if_not;
      failure.in[0] = block.test;
      if (if_not) {
        failure.in[0] = static_cast<slot>(code_.slots.size());
        code_.slots.emplace_back();
        block.code.push_back({operation::decide, 0, false, 3, {}, failure.in[0], {block.test, 0, one}});
        block.next = block.taken;
      }
      block.code.push_back(failure);
      block.taken = no_block;
      block.test = 0;
    }
  }

  std::vector<block_id> reverse_postorder() {
    std::vector<block_id> order{end_};
    std::vector<bool> is_seen(blocks_.size());
    is_seen[0] = is_seen[end_] = true;
    for (std::vector<block_id> path{0}; !path.empty();) {
      block_id unseen = no_block;
      for_each_successor(path.back(), [&](block_id target) {
        unseen = unseen == no_block && !is_seen[target] ? target : unseen;
      });
      if (unseen != no_block) {
        is_seen[unseen] = true;
        path.push_back(unseen);
      } else {
        order.push_back(path.back());
        path.pop_back();
      }
    }
    return {order.rbegin(), order.rend()};
  }

  void renumber(const std::vector<block_id>& order) {
    std::vector<block_id> place(blocks_.size(), no_block);
    for (block_id i = 0; i < order.size(); ++i) place[order[i]] = i;
    std::vector<basic_block> ordered;
    std::vector<block_id> dominators;
    for (const block_id id : order) {
      for_each_successor(id, [&](block_id& target) { target = place[target]; });
      if (blocks_[id].loop != no_block) blocks_[id].loop = place[blocks_[id].loop];
      if (!dominator_.empty()) dominators.push_back(place[dominator_[id]]);
      ordered.push_back(std::move(blocks_[id]));
    }
    blocks_ = std::move(ordered);
    dominator_ = std::move(dominators);
    end_ = place[end_];
  }

  bool is_spent() {
    constexpr long long most_work = 20000000;
    if (++work_ > most_work) code_.fault = "its branches are too tangled";
    return work_ > most_work;
  }

  // By Cooper, Harvey and Kennedy's iteration. The end is left out, as nothing follows it.
  void find_dominators() {
    before_.resize(blocks_.size());
    for (block_id id = 0; id < end_; ++id)
      for_each_successor(id, [&](block_id target) { before_[target].push_back(id); });
    dominator_.assign(blocks_.size(), no_block);
    dominator_[0] = dominator_[end_] = 0;
    for (bool has_changed = true; has_changed && !is_spent();) {
      has_changed = false;
      for (block_id id = 1; id < end_; ++id) {
        block_id common = no_block;
        for (block_id other : before_[id]) {
          if (is_spent() || dominator_[other] == no_block) continue;
          while (common != no_block && common != other && !is_spent()) {
            block_id& later = common > other ? common : other;
            later = dominator_[later];
          }
          common = other;
        }
        has_changed = has_changed || dominator_[id] != common;
        dominator_[id] = common;
      }
    }
  }

  bool dominates(block_id above, block_id below) {
    while (below > above && !is_spent()) below = dominator_[below];
    return below == above;
  }

  std::uint32_t add_site(site_kind kind, const basic_block& at) {
    code_.sites.push_back({kind, space::generic, 1, at.at, at.in_kernel, {}});
    return static_cast<std::uint32_t>(code_.sites.size() - 1);
  }

  // A branch into the middle of a loop is not followed: its thread ends there, with a remark.
  void abandon(block_id from, block_id to) {
    basic_block& block = blocks_[from];
    code_.slots.push_back({1, true});
    block.code.push_back({operation::arrive,
                          0,
                          false,
                          1,
                          {},
                          0,
                          {static_cast<slot>(code_.slots.size() - 1)},
                          add_site(site_kind::tangled_branch, block)});
    for_each_successor(from, [&](block_id& target) { target = target == to ? end_ : target; });
  }

  void find_loops() {
    outer_.assign(blocks_.size(), no_block);
    for (block_id head = end_; head-- > 0 && !is_spent();) {
      std::vector<block_id> pending;
      for (const block_id from : before_[head]) {
        if (from >= head && dominates(head, from)) {
          pending.push_back(from);
        } else if (from >= head) {
          abandon(from, head);
        }
      }
      if (pending.empty()) continue;
      blocks_[head].loop = head;
      blocks_[head].loop_site = add_site(site_kind::loop, blocks_[pending.back()]);
      while (!pending.empty() && !is_spent()) {
        block_id id = pending.back();
        pending.pop_back();
        if (blocks_[id].loop == no_block) {
          blocks_[id].loop = head;
        } else {
          for (id = blocks_[id].loop; outer_[id] != no_block && !is_spent();) id = outer_[id];
          if (id == head) continue;
          outer_[id] = head;
        }
        pending.insert(pending.end(), before_[id].begin(), before_[id].end());
      }
    }
  }

  void lay_out(const std::vector<std::vector<block_id>>& members, const std::vector<block_id>& these,
               std::vector<block_id>& order, int depth) {
    if (depth > most_depth) code_.fault = "its loops are nested over " + std::to_string(most_depth) + " deep";
    for (const block_id id : these) {
      order.push_back(id);
      if (blocks_[id].loop != id || depth > most_depth) continue;
      lay_out(members, members[id], order, depth + 1);
      blocks_[id].loop_end = static_cast<block_id>(order.size());
    }
  }

  program& code_;
  std::vector<basic_block>& blocks_;
  block_id end_;
  std::vector<std::vector<block_id>> before_;
  std::vector<block_id> dominator_;
  std::vector<block_id> outer_;  // for a loop's head, that of the loop around it
  long long work_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
