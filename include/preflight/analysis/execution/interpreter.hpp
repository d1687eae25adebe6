// Interprets one basic block symbolically, for all threads at once.
#pragma once

#include <preflight/analysis/execution/events.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class interpreter {
 public:
  graph g;
  const program& code;
  const launch_inputs& launch;
  private_memory memory{g, code, launch};
  event_log log{g, code, launch};
  value indices[6];            // the thread's, then the block's
  bool has_open_loop = false;  // a loop whose end depends on data, or on a value that is not modelled

  interpreter(const program& its_code, const launch_inputs& its_launch) : code(its_code), launch(its_launch) {
    for (int axis = 0; axis < 3; ++axis)
      indices[axis] = g.leaf(node_kind::variable, {0, launch.block[axis] - 1});
    for (int axis = 0; axis < 3; ++axis)
      indices[3 + axis] = g.leaf(node_kind::variable, {0, launch.grid[axis] - 1});
    registers_.reserve(code.slots.size());
    for (const slot_info& each : code.slots) registers_.emplace_back(each.constant);
  }

  // Updates the cells in `now`, and returns the condition under which the block's branch is taken.
  condition run(const basic_block& block, condition outer, state& now, bool is_discovery) {
    for (std::size_t i = 0; i < block.live.size(); ++i) registers_[block.live[i]] = now.registers[i];
    g.work += 4 + static_cast<long long>(block.live.size() + now.cells.size()) / 4;
    for (const instruction& each : block.code) {
      ++g.work;
      if (g.is_out_of_budget()) return never;
      g.assume(outer, now.path);
      const value in[3] = {registers_[each.in[0]], registers_[each.in[1]], registers_[each.in[2]]};
      if (each.has_result()) {
        const std::optional<value> computed = compute(g, each, in);
        registers_[each.result] = computed ? *computed : look_up(each, in, outer, now);
        if (code.has_word_atomics && each.op == operation::bitwise &&
            each.applies.name == function_name::bit_and)
          note_rounding(in[0], in[1], registers_[each.result], each.bits);
      } else if (!each.is_event()) {
        change_cells(each, in, now.cells);
      } else if (!is_discovery) {
        record(each, in, outer, now.path);
      }
    }
    g.assume(outer, now.path);
    return is_set(g, registers_[block.test]);
  }

  // The registers that the block which has just run passes to a successor.
  std::vector<value> registers_for(const basic_block& next) const {
    std::vector<value> live;
    live.reserve(next.live.size());
    for (const slot each : next.live) live.push_back(registers_[each]);
    return live;
  }

 private:
  value look_up(const instruction& how, const value* in, condition outer, const state& now) {
    if (how.op == operation::load) return memory.load(now.cells, in[0], how.bits / 8, how.is_signed);
    if (how.op == operation::address_of) return memory.address_of(how.index);
    if (how.op == operation::window) return memory.window();
    if (how.op == operation::remote_window) return memory.in_block(in[0], in[1], how.bits);
    if (how.op == operation::is_in_space) return memory.is_in(static_cast<state_space>(how.index), in[0]);
    if (how.op == operation::shuffle) return in_lane(in[0], in[1], g.both(outer, now.path));
    if (how.index < block_length) return indices[how.index];
    if (how.index == extern_shared_bytes) return launch.shared_bytes;
    return (how.index < grid_length      ? launch.block
            : how.index < cluster_length ? launch.grid
                                         : launch.cluster)[how.index % 3];
  }

  // The value that a shuffle takes from another lane. It is unknown where that lane is missing or inactive.
  value in_lane(const value& v, const value& lane, condition active) {
    const bool is_opaque = g.has(v).unknown || g.has(v).symbol;
    if (is_opaque && g.range(v).width() >= pow2(32) - 1) return opaque(g, g.has(v), g.range(v));
    const wide lengths[] = {launch.block[0], launch.block[1], launch.block[2]};
    const value own =
        add(g, indices[0], times(g, add(g, indices[1], times(g, indices[2], lengths[1])), lengths[0]));
    const value other = simplify_division(g, add(g, round_down(g, own, 32), modulo(g, lane, 32)));
    const wide threads = lengths[0] * lengths[1] * lengths[2];
    const condition exists = !test(g, other - threads, false);
    value rest = exists == always ? other : minimum(g, other, threads - 1);
    substitution for_other(g, 1, true);
    for (int axis = 0; axis < 3; ++axis) {
      for_other.replace(indices[axis], modulo(g, rest, lengths[axis]));
      rest = divide(g, rest, lengths[axis]);
    }
    const condition is_there = g.both(exists, is_uniform(active) ? always : for_other(active));
    const value theirs = is_opaque ? opaque(g, g.has(v), g.range(v)) : for_other(v);
    return g.both(active, !is_there) == never
               ? theirs
               : choose(g, is_there, theirs, g.unknown(integers_of(32, false)));
  }

  // Whether all threads of a block agree on a condition.
  bool is_uniform(condition c) {
    substitution without_thread(g, 1);
    for (int axis = 0; axis < 3; ++axis) without_thread.replace(indices[axis], {});
    g.assume(always, always);
    return !g[c.node()].has.unknown && without_thread(c) == c;
  }

  void change_cells(const instruction& how, const value* in, cell_list& cells) {
    if (how.op == operation::store) memory.store(cells, in[0], in[1], how.bits / 8, is_set(g, in[2]));
    if (how.op == operation::end_lifetime)
      private_memory::end_lifetime(cells, static_cast<int>(in[0].offset), static_cast<int>(in[1].offset));
    if (how.op == operation::clobber && is_set(g, in[0]) != never) cells.clear();
  }

  void record(const instruction& how, const value* in, condition outer, condition path) {
    if (how.op != operation::access) {
      event made{how.op, how.index, outer, g.both(path, is_set(g, in[0])), how.fails};
      for (int i = 1; i < how.count; ++i) made.operands.push_back(registers_[how.in[i]]);
      return log.add(std::move(made));
    }
    const condition touches = g.both(path, g.both(is_set(g, in[0]), test(g, in[2] - 1, false)));
    const auto word =
        std::find_if(words_.rbegin(), words_.rend(), [&](const auto& each) { return each.first == in[1]; });
    const bool is_part_of_word =
        word != words_.rend() && how.alignment == 4 && code.sites[how.index].kind != site_kind::write;
    is_part_of_word ? log.access(how.index, outer, touches, word->second, 1, 1)
                    : log.access(how.index, outer, touches, in[1], in[2], how.alignment);
  }

  // An atomic of 1 or 2 bytes is made on the aligned word around them, whose other bytes it leaves as they
  // are. Its address is `p & ~3`, or `p - (p & 3)`.
  void note_rounding(const value& address, const value& mask, const value& result, int bits) {
    constexpr std::size_t max_words = 64;
    if (!mask.is_constant() || !g.has(address).has_base()) return;
    const wide kept = centred_modulo(mask.offset, pow2(bits));
    if (kept != -4 && kept != -3 && kept != 3 && kept != 2) return;
    if (words_.size() == max_words) words_.erase(words_.begin());
    words_.emplace_back(kept < 0 ? result : simplify_division(g, subtract(g, address, result)), address);
  }

  std::vector<std::pair<value, value>> words_;  // the latest aligned words, each with the address in it
  std::vector<value> registers_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
