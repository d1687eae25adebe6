// Finds the natural loops, and sorts the blocks into reverse postorder with each loop contiguous.
#pragma once

#include <preflight/analysis/ir/program.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class loop_finder {
 public:
  // Block 0 is the entry, and `end` is where a thread ends.
  loop_finder(program& code, block_id end) : code_(code), blocks_(code.blocks), end_(end) {}

  // Returns the immediate dominator of each block.
  std::vector<block_id> arrange() && {
    renumber(reverse_postorder());
    find_dominators();
    if (code_.error == lowering_error::none) find_loops();
    if (code_.error != lowering_error::none) return {};
    std::vector<std::vector<block_id>> members(blocks_.size() + 1);
    for (block_id id = 0; id < end_; ++id) {
      const block_id around = blocks_[id].loop == id ? outer_[id] : blocks_[id].loop;
      members[std::min<std::size_t>(around, blocks_.size())].push_back(id);
    }
    std::vector<block_id> order;
    lay_out(members, members.back(), order, 0);
    order.push_back(end_);
    if (code_.error == lowering_error::none) renumber(order);
    return std::move(dominator_);
  }

 private:
  template <class Visit>
  void for_each_successor(block_id id, const Visit& visit) {
    for (block_id* const target : {&blocks_[id].taken, &blocks_[id].next}) {
      if (*target != no_block) visit(*target);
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

  bool is_out_of_budget() {
    constexpr long long max_work = 20000000;
    if (++work_ > max_work) code_.error = lowering_error::complex_control_flow;
    return work_ > max_work;
  }

  // By Cooper, Harvey and Kennedy's iteration. The end is left out, as nothing follows it.
  void find_dominators() {
    predecessors_.resize(blocks_.size());
    for (block_id id = 0; id < end_; ++id)
      for_each_successor(id, [&](block_id target) { predecessors_[target].push_back(id); });
    dominator_.assign(blocks_.size(), no_block);
    dominator_[0] = dominator_[end_] = 0;
    for (bool has_changed = true; has_changed && !is_out_of_budget();) {
      has_changed = false;
      for (block_id id = 1; id < end_; ++id) {
        block_id common = no_block;
        for (block_id other : predecessors_[id]) {
          if (is_out_of_budget() || dominator_[other] == no_block) continue;
          while (common != no_block && common != other && !is_out_of_budget()) {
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
    while (below > above && !is_out_of_budget()) below = dominator_[below];
    return below == above;
  }

  std::uint32_t add_site(site_kind kind, const basic_block& at) {
    code_.sites.push_back({kind, at.location, {}, {}});
    return static_cast<std::uint32_t>(code_.sites.size() - 1);
  }

  // An irreducible edge is not modelled: its threads end there, and no access is proved if there are any.
  void cut_edge(block_id from, block_id to) {
    basic_block& block = blocks_[from];
    code_.slots.push_back({1, true});
    instruction event{operation::unmodelled};
    event.in[event.count++] = static_cast<slot>(code_.slots.size() - 1);
    event.index = add_site(site_kind::irreducible_branch, block);
    block.code.push_back(event);
    for_each_successor(from, [&](block_id& target) { target = target == to ? end_ : target; });
  }

  void find_loops() {
    outer_.assign(blocks_.size(), no_block);
    for (block_id head = end_; head-- > 0 && !is_out_of_budget();) {
      std::vector<block_id> pending;
      for (const block_id from : predecessors_[head]) {
        if (from >= head && dominates(head, from)) {
          pending.push_back(from);
        } else if (from >= head) {
          cut_edge(from, head);
        }
      }
      if (pending.empty()) continue;
      blocks_[head].loop = head;
      blocks_[head].loop_site = add_site(site_kind::loop, blocks_[pending.back()]);
      while (!pending.empty() && !is_out_of_budget()) {
        block_id id = pending.back();
        pending.pop_back();
        if (blocks_[id].loop == no_block) {
          blocks_[id].loop = head;
        } else {
          for (id = blocks_[id].loop; outer_[id] != no_block && !is_out_of_budget();) id = outer_[id];
          if (id == head) continue;
          outer_[id] = head;
        }
        pending.insert(pending.end(), predecessors_[id].begin(), predecessors_[id].end());
      }
    }
  }

  void lay_out(const std::vector<std::vector<block_id>>& members, const std::vector<block_id>& these,
               std::vector<block_id>& order, int depth) {
    if (depth > max_loop_depth) code_.error = lowering_error::too_many_loop_levels;
    for (const block_id id : these) {
      order.push_back(id);
      if (blocks_[id].loop != id || depth > max_loop_depth) continue;
      lay_out(members, members[id], order, depth + 1);
      blocks_[id].loop_end = static_cast<block_id>(order.size());
    }
  }

  program& code_;
  std::vector<basic_block>& blocks_;
  block_id end_;
  std::vector<std::vector<block_id>> predecessors_;
  std::vector<block_id> dominator_;
  std::vector<block_id> outer_;  // for a loop's head, that of the loop around it
  long long work_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
