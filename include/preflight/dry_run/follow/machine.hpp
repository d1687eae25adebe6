// Runs one block's instructions for all threads at once.
#pragma once

#include <preflight/dry_run/follow/events.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

class machine {
 public:
  graph g;
  const program& code;
  const launch_facts& launch;
  memory held{g, code, launch};
  event_log log{g, code, launch};
  value indices[6];            // the thread's, then the block's
  bool has_open_loop = false;  // only data, or something else that is not followed, ends it

  machine(const program& its_code, const launch_facts& its_launch) : code(its_code), launch(its_launch) {
    for (int axis = 0; axis < 3; ++axis)
      indices[axis] = g.leaf(node_kind::variable, {0, launch.block[axis] - 1});
    for (int axis = 0; axis < 3; ++axis)
      indices[3 + axis] = g.leaf(node_kind::variable, {0, launch.grid[axis] - 1});
    registers_.reserve(code.slots.size());
    for (const slot_info& each : code.slots) registers_.emplace_back(each.constant);
  }

  // Leaves the cells in `now`. Gives where the block's branch is taken.
  condition run(const basic_block& block, condition outer, state& now, bool is_trial) {
    for (std::size_t i = 0; i < block.live.size(); ++i) registers_[block.live[i]] = now.registers[i];
    g.work += 4 + static_cast<long long>(block.live.size() + now.cells.size()) / 4;
    for (const instruction& each : block.code) {
      ++g.work;
      if (g.is_spent()) return never;
      g.assume(outer, now.path);
      const value in[3] = {registers_[each.in[0]], registers_[each.in[1]], registers_[each.in[2]]};
      if (each.op < operation::store) {
        const std::optional<value> computed = compute(g, each, in);
        registers_[each.result] = computed ? *computed : look_up(each, in, outer, now);
        if (code.has_word_atomics && each.op == operation::bitwise &&
            each.applies.name == function_name::bit_and)
          note_rounding(in[0], in[1], registers_[each.result], each.bits);
      } else if (each.op <= operation::release) {
        change_cells(each, in, now.cells);
      } else if (!is_trial) {
        record(each, in, outer, now.path);
      }
    }
    g.assume(outer, now.path);
    return is_set(g, registers_[block.test]);
  }

  // What the block that has just run hands to one after it.
  std::vector<value> registers_for(const basic_block& next) const {
    std::vector<value> live;
    live.reserve(next.live.size());
    for (const slot each : next.live) live.push_back(registers_[each]);
    return live;
  }

 private:
  value look_up(const instruction& how, const value* in, condition outer, const state& now) {
    if (how.op == operation::load) return held.load(now.cells, in[0], how.bits / 8, how.is_signed);
    if (how.op == operation::address_of) return held.address_of(how.index);
    if (how.op == operation::window) return held.window();
    if (how.op == operation::remote_window) return held.in_block(in[0], in[1], how.bits);
    if (how.op == operation::is_in_space) return held.is_in(static_cast<space>(how.index), in[0]);
    if (how.op == operation::shuffle) return in_lane(in[0], in[1], g.both(outer, now.path));
    if (how.index < block_length) return indices[how.index];
    if (how.index == extern_shared_bytes) return launch.shared_bytes;
    return (how.index < grid_length      ? launch.block
            : how.index < cluster_length ? launch.grid
                                         : launch.cluster)[how.index % 3];
  }

  // What another thread of the warp holds, if there is one on the same path.
  value in_lane(const value& v, const value& lane, condition active) {
    if (v.is_constant()) return v;
    if (g.has(v).is_unsure() && (g.has(v).unknown || g.has(v).symbol)) return opaque(g, g.has(v), g.range(v));
    const wide lengths[] = {launch.block[0], launch.block[1], launch.block[2]};
    const value own =
        add(g, indices[0], times(g, add(g, indices[1], times(g, indices[2], lengths[1])), lengths[0]));
    const value other = with_division_undone(g, add(g, round_down(g, own, 32), modulo(g, lane, 32)));
    const wide threads = lengths[0] * lengths[1] * lengths[2];
    const condition exists = !test(g, other - threads, false);
    value rest = exists == always ? other : minimum(g, other, threads - 1);
    substitution for_other(g, 1, true);
    for (int axis = 0; axis < 3; ++axis) {
      for_other.replace(indices[axis], modulo(g, rest, lengths[axis]));
      rest = divide(g, rest, lengths[axis]);
    }
    // A test that all threads of a block take alike needs no second look, even if it is on data.
    const condition is_there = g.both(exists, is_uniform(active) ? always : for_other(active));
    const value theirs = for_other(v);
    return g.both(active, !is_there) == never
               ? theirs
               : choose(g, is_there, theirs, g.unknown(integers_of(32, false)));
  }

  bool is_uniform(condition c) {
    substitution without_thread(g, 1);
    for (int axis = 0; axis < 3; ++axis) without_thread.replace(indices[axis], {});
    g.assume(always, always);
    return !g[c.node()].has.unknown && without_thread(c) == c;
  }

  void change_cells(const instruction& how, const value* in, cell_list& cells) {
    if (how.op == operation::store) held.store(cells, in[0], in[1], how.bits / 8, is_set(g, in[2]));
    if (how.op == operation::release)
      memory::release(cells, static_cast<int>(in[0].offset), static_cast<int>(in[1].offset));
    if (how.op == operation::forget && is_set(g, in[0]) != never) cells.clear();
  }

  void record(const instruction& how, const value* in, condition outer, condition path) {
    if (how.op == operation::arrive) return log.arrive(how.index, outer, g.both(path, is_set(g, in[0])));
    const condition touches = g.both(path, g.both(is_set(g, in[2]), test(g, in[1] - 1, false)));
    const site& place = code.sites[how.index];
    const auto word =
        std::find_if(words_.rbegin(), words_.rend(), [&](const auto& each) { return each.first == in[0]; });
    const bool is_part_of_word =
        word != words_.rend() && place.alignment == 4 && place.kind != site_kind::write;
    is_part_of_word ? log.access(how.index, outer, touches, word->second, 1, 1)
                    : log.access(how.index, outer, touches, in[0], in[1], place.alignment);
  }

  // An atomic of 1 or 2 bytes is made on the aligned word around them, whose other bytes it leaves as they
  // are. Its address is `p & ~3`, or `p - (p & 3)`.
  void note_rounding(const value& address, const value& mask, const value& result, int bits) {
    constexpr std::size_t most_words = 64;
    if (!mask.is_constant() || !g.has(address).has_base()) return;
    const wide kept = centred_modulo(mask.offset, two_to(bits));
    if (kept != -4 && kept != -3 && kept != 3 && kept != 2) return;
    if (words_.size() == most_words) words_.erase(words_.begin());
    words_.emplace_back(kept < 0 ? result : with_division_undone(g, subtract(g, address, result)), address);
  }

  std::vector<std::pair<value, value>> words_;  // the latest aligned words, each with the address in it
  std::vector<value> registers_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
