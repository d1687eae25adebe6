// What threads do that a launch is judged by, each as formulas in the thread's indices and its loops' trips.
#pragma once

#include <preflight/dry_run/follow/memory.hpp>
#include <preflight/dry_run/symbolic/substitution.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// What an address is counted from.
struct origin {
  base_kind kind = base_kind::absolute;  // a window, for a shared address that leads back to no array
  int index = 0;  // of the argument or the variable. A span's addresses count from the extern array's start
  int byte = 0;   // within the argument

  auto key() const { return std::tie(kind, index, byte); }
  bool is_argument() const { return kind == base_kind::pointer || kind == base_kind::word; }
};

struct event {
  std::uint32_t site = 0;
  condition outer;  // threads get here where both hold
  condition path;

  // The rest is for an access.
  origin from;
  value begin;
  value bytes;
  value misalignment;
  interval bound{0, 0};  // of its first byte and its end
};

class event_log {
 public:
  std::vector<event> accesses;
  std::vector<event> arrivals;

  std::vector<event> remote_accesses;  // where they name a block that the cluster lacks; `begin` is its rank

  event_log(graph& g, const program& code, const launch_facts& launch)
      : g_(g), code_(code), launch_(launch) {}

  struct position {
    std::ptrdiff_t accesses, arrivals, remote_accesses;
  };

  position now() const {
    return {accesses.end() - accesses.begin(), arrivals.end() - arrivals.begin(),
            remote_accesses.end() - remote_accesses.begin()};
  }

  void go_back_to(const position& earlier) {
    accesses.resize(earlier.accesses);
    arrivals.resize(earlier.arrivals);
    remote_accesses.resize(earlier.remote_accesses);
  }

  void arrive(std::uint32_t site, condition outer, condition path) {
    if (path != never && !g_.is_spent()) arrivals.push_back({site, outer, path, {}, {}, {}, {}});
  }

  void access(std::uint32_t site, condition outer, condition path, value address, const value& bytes,
              int alignment, int splits = 0) {
    constexpr int most_splits = 3;
    if (path == never) return;
    g_.assume(outer, path);
    int looks = 48;
    if (const node_id choice = splits < most_splits ? choice_to_split(address.node, looks) : 0) {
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
        split_by_block(g_, address, code_.sites[site].addresses == space::shared ? 32 : 64);
    address = remote.in_own_block;
    event made{site, outer, path, {}, {}, bytes, {}};
    locate(made, address);
    if (alignment > 1) made.misalignment = modulo(g_, address - code_.sites[site].unused_bytes, alignment);
    made.bound = g_.range_here(made.begin);
    made.bound.high += g_.range_here(bytes).high;
    if (is_plainly_private(made)) return;
    const wide blocks = wide{launch_.cluster[0]} * launch_.cluster[1] * launch_.cluster[2];
    const condition is_lost = remote.rank ? g_.both(path, test(g_, *remote.rank - blocks, false)) : never;
    g_.work += 8;
    if (g_.is_spent()) return;
    accesses.push_back(made);
    if (remote.rank && is_lost != never)
      remote_accesses.push_back({site, outer, is_lost, made.from, *remote.rank, {}, {}});
  }

 private:
  // Within a local variable or a parameter, as nearly every access under -G is.
  bool is_plainly_private(const event& e) const {
    if (e.from.kind != base_kind::variable) return false;
    const variable& v = code_.variables[e.from.index];
    return v.is_private() && e.misalignment == value() && (v.bytes == 0 || e.bound.is_within({0, v.bytes}));
  }

  // One between bases, or between data and something that is known.
  node_id choice_to_split(node_id id, int& looks) {
    const node& n = g_[id];
    if (n.is_leaf() || n.is_condition() || !(n.has.has_base() || n.has.unknown) || --looks < 0) return 0;
    if (n.kind == node_kind::choice) {
      const ingredients yes = g_.has(g_.operand(id, 1));
      const ingredients no = g_.has(g_.operand(id, 2));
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

  // How surely a base is the pointer of an address, and not its offset.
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

  void locate(event& made, value address) {
    const auto windows_in = [&](const value& v) {
      return terms_of(g_, v, [&](const term& t) { return is_base(t, base_kind::window); });
    };
    const bool is_shared = code_.sites[made.site].addresses == space::shared ||
                           (g_.has(address).hidden_base && !windows_in(address).is_constant());
    const int bits = is_shared ? 32 : 64;
    if (is_shared || best_base(address) == 0) address = congruent(g_, address, two_to(bits));
    if (is_shared) address = subtract(g_, address, windows_in(address));
    made.from.kind = is_shared ? base_kind::window : base_kind::absolute;
    if (const node_id base = best_base(address)) {
      const base_info info = g_.base_at(base);
      const space lives_in = info.kind == base_kind::pointer || info.kind == base_kind::word
                                 ? space::global
                                 : code_.variables[info.index].lives_in;
      if (is_shared == (lives_in == space::shared)) {
        made.from = {info.kind, info.index, info.byte};
        address = subtract(g_, address, value_of(base));
      }
    }
    if (made.from.kind == base_kind::extern_shared) {
      const value mark = terms_of(g_, address, [&](const term& t) { return is_base(t, base_kind::span); });
      if (g_[mark.node].kind == node_kind::base)
        made.from = {base_kind::span, g_.base_at(mark.node).index, made.from.index};
    }
    made.begin = as_integer(g_, without_pointers(g_, address), bits, true);
  }

  graph& g_;
  const program& code_;
  const launch_facts& launch_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
