// The memory whose contents are modelled: the kernel's arguments, calls' parameters and local variables.
#pragma once

#include <preflight/analysis/execution/arithmetic.hpp>
#include <preflight/analysis/execution/launch_inputs.hpp>
#include <preflight/analysis/execution/state.hpp>

#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// In a cluster, a shared address has its block's rank above the offset.
inline constexpr interval shared_addresses{0, pow2(28)};
inline constexpr wide window_alignment = 1024;

// The terms of `v` that are a base or have one in them.
inline value bases_in(graph& g, const value& v) {
  return g.has(v).has_base() ? terms_of(g, v, [&](const term& t) { return g[t.node].has.has_base(); })
                             : value();
}

// An address in another block of the cluster has a term of (rank + 1) * window_alignment times this base.
inline constexpr int remote_window_index = 1;
inline constexpr wide max_rank = 64;  // higher ranks are clamped to this

struct cluster_address {
  value in_own_block;
  std::optional<value> rank;
};

inline cluster_address split_by_block(graph& g, const value& address, int bits) {
  const auto is_remote = [](const base_info& b) {
    return b.kind == base_kind::window && b.index == remote_window_index;
  };
  if (!g.has(address).unknown_base || std::none_of(g.bases.begin(), g.bases.end(), is_remote))
    return {address, {}};
  const auto is_distance = [&](node_id id) {
    return g[id].kind == node_kind::base && is_remote(g.base_at(id));
  };
  const value whole = congruent(g, address, pow2(bits));
  linear_form own(g, whole);
  linear_form blocks(g);
  for (const term& t : linear_form(g, whole)) {
    std::optional<value> factor = is_distance(t.node) ? std::optional<value>(1) : std::nullopt;
    for (std::uint32_t side = 0; side < 2 && g[t.node].kind == node_kind::product; ++side) {
      const value operand = g.operand(t.node, side);
      if (is_distance(operand.node)) factor = times(g, g.operand(t.node, 1 - side), operand.scale);
    }
    if (!factor || t.scale % window_alignment != 0) continue;
    own.add_term(t.node, -t.scale);
    blocks.add(*factor, t.scale / window_alignment);
  }
  const value count = blocks.finish();
  return count == value() ? cluster_address{address, {}} : cluster_address{own.finish(), count - 1};
}

class private_memory {
 public:
  // A known value was stored at an offset that depends on the iteration. Unrolling the loop may recover it.
  bool has_untracked_store = false;

  private_memory(graph& g, const program& code, const launch_inputs& launch)
      : g_(g),
        code_(code),
        launch_(launch),
        addresses_(code.variables.size()),
        window_(g.base({base_kind::window, 0, 0, window_alignment}, likely_addresses)) {}

  value window() const { return window_; }
  // The address of the same place in the block that has this rank.
  value in_block(const value& address, const value& rank, int bits) {
    const value own = split_by_block(g_, address, bits).in_own_block;
    if (block_distance_.is_constant())
      block_distance_ = g_.base({base_kind::window, remote_window_index}, {-1024, 1024});
    const value blocks = minimum(g_, rank, max_rank) + 1;
    return add(g_, own, times(g_, multiply(g_, block_distance_, blocks), window_alignment));
  }

  value address_of(std::uint32_t index) {
    if (!addresses_[index].is_constant()) return addresses_[index];
    const variable& v = code_.variables[index];
    base_info info{v.is_extern_shared ? base_kind::extern_shared : base_kind::variable,
                   static_cast<int>(index), 0, v.alignment, v.frame_offset % v.alignment};
    if (v.is_extern_shared && launch_.extern_start >= 0 &&
        std::max(v.alignment, 16LL) >= code_.extern_alignment) {
      info.modulus = window_alignment;
      info.residue = launch_.extern_start % window_alignment;
    }
    return addresses_[index] =
               g_.base(info, v.space == state_space::shared ? shared_addresses : likely_addresses);
  }

  value is_in(state_space asked, const value& address) {
    const place found = place_of(address);
    return found.space == state_space::generic || (found.space == state_space::global &&
                                                   asked == state_space::constant && found.variable >= 0)
               ? opaque(g_, g_.has(address), {0, 1})
           : found.space == state_space::global && found.variable >= 0 && asked == state_space::global
               ? g_.unknown({0, 1})
           : found.space == state_space::parameter ? g_.unknown({0, 1})
                                                   : value(found.space == asked ? 1 : 0);
  }

  value load(const cell_list& cells, const value& address, int bytes, bool is_signed, int depth = 0) {
    const interval anything = integers_of(8 * bytes, is_signed);
    const place found = place_of(address);
    if (found.choice != 0 && depth < max_choices) {
      const value yes = load(cells, side_of(address, found.choice, 1), bytes, is_signed, depth + 1);
      return choose(g_, condition_in(g_.operand(found.choice, 0)), yes,
                    load(cells, side_of(address, found.choice, 2), bytes, is_signed, depth + 1));
    }
    if (!found.is_analysed()) return g_.unknown(anything);
    const value index = value_of(found.offset.node);
    const interval indices = found.offset.is_constant() ? interval{0, 0} : g_.range_on_path(index);
    if (indices.width() >= max_elements || g_.has(index).unknown) return opaque(g_, g_.has(index), anything);
    std::optional<value> all;
    for (wide i = indices.low; i <= indices.high; ++i) {
      const std::optional<value> held =
          held_at(cells, found.variable, i * found.offset.scale + found.offset.offset, bytes);
      const value element = held ? *held : g_.unknown(anything);
      all = all ? choose(g_, test(g_, index - i, false), element, *all) : element;
    }
    return all.value_or(value());
  }

  void store(cell_list& cells, const value& address, value stored, int bytes, condition guard,
             int depth = 0) {
    if (guard == never) return;
    const place found = place_of(address);
    if (found.choice != 0 && depth < max_choices) {
      const condition c = condition_in(g_.operand(found.choice, 0));
      store(cells, side_of(address, found.choice, 1), stored, bytes, g_.both(guard, c), depth + 1);
      return store(cells, side_of(address, found.choice, 2), stored, bytes, g_.both(guard, !c), depth + 1);
    }
    if (found.space == state_space::generic && g_.has(address).is_uncertain()) cells.clear();
    if (!found.is_analysed()) return;
    const interval offsets = intersection(g_.range_on_path(found.offset), {0, pow2(30)});
    if (offsets.is_empty()) return;
    const auto first = static_cast<int>(offsets.low);
    if (guard != always) stored = choose(g_, guard, stored, load(cells, address, bytes, false));
    const auto next = erase(cells, found.variable, first, static_cast<int>(offsets.high) + bytes);
    if (found.offset.is_constant() && cells.size() < max_cells)
      cells.insert(next, {found.variable, first, bytes, stored});
    has_untracked_store =
        has_untracked_store || (g_.has(found.offset).symbol && (!g_.has(stored).unknown || !cells.empty()));
  }

  static void end_lifetime(cell_list& cells, int first_variable, int end_variable) {
    const auto start_of = [&](int variable) {
      return std::lower_bound(cells.begin(), cells.end(), cell{variable, 0, 0, {}});
    };
    cells.erase(start_of(first_variable), start_of(end_variable));
  }

  std::vector<argument_read> reads() {
    std::vector<argument_read> all;
    for (const auto& [where, read] : reads_) {
      const auto [argument, offset, bytes] = where;
      const bool is_address = g_[read.node].kind == node_kind::base &&
                              g_.range(read).is_within(likely_addresses) &&
                              g_.base_at(read.node).kind != base_kind::span;
      all.push_back({argument, offset, bytes, is_address ? g_.base_at(read.node).bits_used : ~0ULL});
    }
    return all;
  }

 private:
  static constexpr int max_choices = 3;
  static constexpr int max_elements = 64;
  static constexpr std::size_t max_cells = 512;

  struct place {
    state_space space = state_space::generic;  // generic if it is not known
    int variable = -1;
    value offset;
    node_id choice = 0;  // a select between bases, if the address has one

    bool is_analysed() const { return space == state_space::local || space == state_space::parameter; }
  };

  place place_of(const value& address) {
    place found;
    if (!g_.has(address).has_base()) return found;
    int candidates = 0;
    for (const term& t : linear_form(g_, address)) {
      if (!g_[t.node].has.has_base()) continue;
      if (g_[t.node].kind == node_kind::choice) found.choice = t.node;
      if (g_[t.node].kind != node_kind::base) continue;
      const base_info base = g_.base_at(t.node);
      const bool is_variable =
          base.kind == base_kind::variable && code_.variables[base.index].space != state_space::shared;
      if (!is_variable && base.kind != base_kind::pointer && t.node != window_.node) continue;
      candidates += t.scale == 1 ? 1 : 2;
      found.space = is_variable                       ? code_.variables[base.index].space
                    : base.kind == base_kind::pointer ? state_space::global
                                                      : state_space::shared;
      if (is_variable) found.variable = base.index;
      if (found.is_analysed())
        found.offset = as_integer(g_, subtract(g_, address, value_of(t.node)), 64, true);
    }
    if (candidates != 1 || g_.has(found.offset).unknown_base) found.space = state_space::generic;
    if (found.space != state_space::generic) found.choice = 0;
    return found;
  }

  value side_of(const value& address, node_id choice, int side) {
    linear_form terms(g_, address);
    const std::int64_t scale = terms.scale_of(choice);
    return terms.add_term(choice, -scale).add(g_.operand(choice, side), scale).finish();
  }

  // The part of a cell from `first` to below `end`.
  cell part_of(const cell& whole, int first, int end) {
    if (first == whole.offset) return {whole.variable, first, end - first, whole.holds};
    return {whole.variable, first, end - first,
            divide(g_, as_unsigned(g_, whole.holds, 8 * whole.bytes), pow2(8 * (first - whole.offset)))};
  }

  // The first cell that ends after `offset`.
  template <class Cells>
  static auto first_reaching(Cells& cells, int variable, int offset) {
    auto at = std::lower_bound(cells.begin(), cells.end(), cell{variable, offset, 0, {}});
    return at != cells.begin() && at[-1].variable == variable && at[-1].offset + at[-1].bytes > offset
               ? at - 1
               : at;
  }

  // Removes these bytes from the cells, and returns where a cell for them would go.
  cell_list::iterator erase(cell_list& cells, int variable, int first, int end) {
    const auto from = first_reaching(cells, variable, first);
    const auto to = std::lower_bound(from, cells.end(), cell{variable, end, 0, {}});
    if (from == to) return from;
    const cell ends[] = {*from, to[-1]};
    auto gap = cells.erase(from, to);
    if (ends[1].offset + ends[1].bytes > end)
      gap = cells.insert(gap, part_of(ends[1], end, ends[1].offset + ends[1].bytes));
    return ends[0].offset < first ? cells.insert(gap, part_of(ends[0], ends[0].offset, first)) + 1 : gap;
  }

  std::optional<value> held_at(const cell_list& cells, int variable, wide offset, int bytes) {
    if (offset < 0 || offset + bytes > code_.variables[variable].bytes) return {};
    const auto first = static_cast<int>(offset);
    if (code_.variables[variable].argument >= 0) return read_argument(variable, first, bytes);
    value all;
    int done = first;
    for (auto each = first_reaching(cells, variable, first); done < first + bytes; ++each) {
      if (each == cells.end() || each->variable != variable || each->offset > done) return {};
      const cell part = part_of(*each, done, std::min(each->offset + each->bytes, first + bytes));
      if (part.bytes == bytes) return part.holds;
      all = add(g_, all, times(g_, as_unsigned(g_, part.holds, 8 * part.bytes), pow2(8 * (done - first))));
      done += part.bytes;
    }
    return all;
  }

  // Whatever may be a pointer becomes a base, so that an access names its argument.
  value read_argument(int index, int offset, int bytes) {
    const auto [known, is_new] = reads_.try_emplace({index, offset, bytes});
    if (!is_new) return known->second;
    if (is_among({index, offset, bytes}, launch_.unknown_values))
      return known->second = g_.unknown(integers_of(8 * bytes, true));
    const argument_view& argument = launch_.arguments[index];
    const wide word = argument.word_at(offset, bytes);
    if (argument.kind == argument_kind::span && offset == 0 && bytes >= 4)
      return known->second = g_.base({base_kind::span, index}, {0, 0}) + word;
    const bool is_pointer = argument.kind == argument_kind::pointer;
    const bool may_be_pointer = argument.kind == argument_kind::object
                                    ? word == 0 || likely_addresses.has(word)
                                    : argument.kind == argument_kind::integer && likely_addresses.has(word);
    if (bytes != 8 || !(is_pointer || may_be_pointer))
      return known->second = centred_modulo(word, pow2(8 * bytes));
    return known->second =
               g_.base({is_pointer ? base_kind::pointer : base_kind::word, index, offset}, {word, word});
  }

  graph& g_;
  const program& code_;
  const launch_inputs& launch_;
  std::vector<value> addresses_;
  value window_;
  value block_distance_;
  std::map<std::tuple<int, int, int>, value> reads_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
