// The events that the checks work on, each as formulas in the thread's indices and its loops' iterations.
#pragma once

#include <preflight/analysis/execution/private_memory.hpp>
#include <preflight/analysis/symbolic/substitution.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The array that an address is counted from.
struct array_id {
  base_kind kind = base_kind::absolute;  // a window, for a shared address that leads back to no array
  int index = 0;  // of the argument or the variable. A span's addresses count from the extern array's start
  int byte = 0;   // within the argument

  auto key() const { return std::tie(kind, index, byte); }
  bool is_argument() const { return kind == base_kind::pointer || kind == base_kind::word; }
};

// One execution of a site, by all the threads and iterations for which `outer` and `path` hold.
struct event {
  operation kind = operation::access;
  std::uint32_t site = 0;
  condition outer;                        // of the loops around it
  condition path;                         // within their innermost iteration
  check_kind fails = check_kind::bounds;  // for operation::fail
  // For an access. An address in a block that the cluster lacks fails, with that rank in `begin`.
  array_id array{};
  value begin{};
  value bytes{};
  value misalignment{};  // the address modulo `alignment`
  int alignment = 1;
  interval bound{0, 0};  // encloses its first byte and its end
  // For operation::synchronise.
  std::vector<value> operands{};
};

class event_log {
 public:
  // Any one thread meets the events outside loops, and those of one iteration, in this order.
  std::vector<event> events;
  // By site, the private variable that it was seen to stay inside; else -1. Such an access records no event.
  std::vector<int> private_variables;

  event_log(graph& g, const program& code, const launch_inputs& launch)
      : private_variables(code.sites.size(), -1), g_(g), code_(code), launch_(launch) {}

  void add(event made) {
    if (made.path != never && !g_.is_out_of_budget()) events.push_back(std::move(made));
  }

  // Records an access, in several events if its address chooses between arrays.
  void access(std::uint32_t site, condition outer, condition path, value address, const value& bytes,
              int alignment, int splits = 0) {
    constexpr int max_splits = 3;
    if (path == never) return;
    g_.assume(outer, path);
    int looks = 48;
    if (const node_id choice = splits < max_splits ? choice_to_split(address.node, looks) : 0) {
      for (const int side : {1, 2}) {
        const condition c = condition_in(g_.operand(choice, 0));
        const condition narrower = g_.both(path, side == 1 ? c : !c);
        if (g_.both(outer, narrower) == never) continue;
        g_.assume(outer, narrower);
        substitution taking(g_, g_[choice].newest_leaf);
        taking.replace(value_of(choice), g_.operand(choice, side));
        access(site, outer, narrower, taking(address), bytes, alignment, splits + 1);
      }
      return;
    }
    const cluster_address remote =
        split_by_block(g_, address, code_.sites[site].space == state_space::shared ? 32 : 64);
    address = remote.in_own_block;
    event made{operation::access, site, outer, path};
    made.bytes = bytes;
    made.alignment = alignment;
    locate(made, address);
    if (alignment > 1) made.misalignment = modulo(g_, address - code_.sites[site].unused_bytes, alignment);
    made.bound = g_.range_on_path(made.begin);
    made.bound.high += g_.range_on_path(bytes).high;
    if (is_inside_private_variable(made)) {
      private_variables[site] = made.array.index;
      return;
    }
    const wide blocks = wide{launch_.cluster[0]} * launch_.cluster[1] * launch_.cluster[2];
    g_.work += 8;
    if (remote.rank) {
      const condition is_missing = g_.both(path, test(g_, *remote.rank - blocks, false));
      add({operation::fail, site, outer, is_missing, check_kind::cluster_rank, made.array, *remote.rank});
    }
    add(std::move(made));
  }

 private:
  // Nearly every access under -G is, so these are not worth an event.
  bool is_inside_private_variable(const event& e) const {
    if (e.array.kind != base_kind::variable) return false;
    const variable& v = code_.variables[e.array.index];
    return v.is_private() && e.misalignment == value() && e.bound.is_within({0, v.bytes});
  }

  // A choice between two bases, or between data and a known value. Each side becomes an event of its own.
  node_id choice_to_split(node_id id, int& looks) {
    const node& n = g_[id];
    if (n.is_leaf() || n.is_condition() || !(n.has.has_base() || n.has.unknown) || --looks < 0) return 0;
    if (n.kind == node_kind::choice) {
      const leaf_kinds yes = g_.has(g_.operand(id, 1));
      const leaf_kinds no = g_.has(g_.operand(id, 2));
      if (yes.has_base() || no.has_base() ||
          (yes.unknown != no.unknown && !g_.has(g_.operand(id, 0)).unknown))
        return id;
    }
    for (std::uint32_t i = 0; i < n.operand_count; ++i) {
      if (const node_id found = choice_to_split(g_.operand(id, i).node, looks)) return found;
    }
    return 0;
  }

  bool is_base(const term& t, base_kind kind) {
    return g_[t.node].kind == node_kind::base && g_.base_at(t.node).kind == kind;
  }

  // How likely a term is to be the address's pointer rather than its offset.
  int rank_of(const term& t) {
    if (g_[t.node].kind != node_kind::base || t.scale != 1) return 0;
    const base_kind kind = g_.base_at(t.node).kind;
    return kind == base_kind::span || kind == base_kind::window ? 0
           : kind != base_kind::word                            ? 3
           : g_[t.node].range.low != 0                          ? 2
                                                                : 1;
  }

  // 0 unless one base ranks above all others.
  node_id best_base(const value& address) {
    node_id best = 0;
    int best_rank = 0;
    for (const term& t : linear_form(g_, address)) {
      const int rank = rank_of(t);
      if (rank >= best_rank) best = rank > best_rank ? t.node : 0;
      best_rank = std::max(rank, best_rank);
    }
    return best;
  }

  // Splits an address into an array and an offset.
  void locate(event& made, value address) {
    const auto windows_in = [&](const value& v) {
      return terms_of(g_, v, [&](const term& t) { return is_base(t, base_kind::window); });
    };
    const bool is_shared = code_.sites[made.site].space == state_space::shared ||
                           (g_.has(address).unknown_base && !windows_in(address).is_constant());
    const int bits = is_shared ? 32 : 64;
    if (is_shared || best_base(address) == 0) address = congruent(g_, address, pow2(bits));
    if (is_shared) address = subtract(g_, address, windows_in(address));
    made.array.kind = is_shared ? base_kind::window : base_kind::absolute;
    if (const node_id base = best_base(address)) {
      const base_info info = g_.base_at(base);
      const state_space space = info.kind == base_kind::pointer || info.kind == base_kind::word
                                    ? state_space::global
                                    : code_.variables[info.index].space;
      if (is_shared == (space == state_space::shared)) {
        made.array = {info.kind, info.index, info.byte};
        address = subtract(g_, address, value_of(base));
      }
    }
    if (made.array.kind == base_kind::extern_shared) {
      const value mark = terms_of(g_, address, [&](const term& t) { return is_base(t, base_kind::span); });
      if (g_[mark.node].kind == node_kind::base)
        made.array = {base_kind::span, g_.base_at(mark.node).index, made.array.index};
    }
    made.begin = as_integer(g_, without_pointers(g_, address), bits, true);
  }

  graph& g_;
  const program& code_;
  const launch_inputs& launch_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
