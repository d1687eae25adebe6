// Substitution of values for the leaves of a formula, and quantification over its unknowns.
#pragma once

#include <preflight/analysis/symbolic/choice.hpp>

#include <unordered_map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class substitution {
 public:
  // Leaves older than `oldest` stay. With `for_other_thread`, each unknown is replaced by a fresh one.
  substitution(graph& g, node_id oldest, bool for_other_thread = false)
      : g_(g), oldest_(oldest), for_other_thread_(for_other_thread) {}

  // `leaf` may have become a constant, and there is then nothing to replace.
  void replace(const value& leaf, const value& with) {
    if (!leaf.is_constant()) done_[leaf.node] = with;
  }

  value operator()(const value& v) {
    if (g_[v.node].newest_leaf < oldest_ || v.is_constant()) return v;
    return times(g_, rebuilt(v.node), v.scale) + v.offset;
  }

  condition operator()(condition c) { return is_set(g_, (*this)(value_of(c))); }

 private:
  value rebuilt(node_id id) {
    if (const auto known = done_.find(id); known != done_.end()) return known->second;
    const graph::recursion_guard inside(g_);
    const value made = g_.is_out_of_budget() ? value() : rebuild(id);
    done_[id] = made;
    return made;
  }

  value rebuild(node_id id) {
    const node n = g_[id];
    const auto operand = [&](std::uint32_t index) { return (*this)(g_.operand(id, index)); };
    switch (n.kind) {
      case node_kind::variable:
      case node_kind::base:
        return value_of(id);
      case node_kind::unknown:
      case node_kind::symbol:
        return for_other_thread_ ? g_.unknown(n.range) : value_of(id);
      case node_kind::sum: {
        value all;
        for (std::uint32_t i = 0; i < n.operand_count; ++i) all = add(g_, all, operand(i));
        return simplify_division(g_, all);
      }
      case node_kind::quotient:
        return divide(g_, operand(0), operand(1).offset);
      case node_kind::residue:
        return modulo(g_, operand(0), operand(1).offset);
      case node_kind::at_least_zero:
      case node_kind::is_zero:
        return value_of(test(g_, operand(0), n.kind == node_kind::is_zero));
      case node_kind::choice:
      case node_kind::decision: {
        const condition c = is_set(g_, operand(0));
        if (c == always || c == never) return operand(c == always ? 1 : 2);
        const value yes = operand(1);
        const value no = operand(2);
        return n.kind == node_kind::choice ? choose(g_, c, yes, no)
                                           : value_of(g_.if_then_else(c, is_set(g_, yes), is_set(g_, no)));
      }
      case node_kind::product:
      case node_kind::minimum:
      case node_kind::applied:
        break;
    }
    value operands[3];
    for (std::uint32_t i = 0; i < n.operand_count; ++i) operands[i] = operand(i);
    return n.kind == node_kind::product   ? multiply(g_, operands[0], operands[1])
           : n.kind == node_kind::minimum ? minimum(g_, operands[0], operands[1])
                                          : apply(g_, n.applies, operands, n.operand_count);
  }

  graph& g_;
  node_id oldest_;
  bool for_other_thread_;
  std::unordered_map<node_id, value> done_;
};

// Universal quantification: the part of a condition that holds whatever the data.
class for_all_data {
 public:
  explicit for_all_data(graph& g) : g_(g) {}

  condition of(condition c) {
    if (!g_[c.node()].has.is_uncertain()) return c;
    if (const auto known = done_.find(c.code); known != done_.end()) return known->second;
    const graph::recursion_guard inside(g_);
    if (g_.is_out_of_budget()) return never;
    const node_id test = g_.top_test(c);
    const condition yes = of(g_.cofactor(c, test, true));
    const condition no = of(g_.cofactor(c, test, false));
    return done_[c.code] =
               g_[test].has.is_uncertain() ? g_.both(yes, no) : g_.if_then_else({test << 1}, yes, no);
  }

 private:
  graph& g_;
  std::unordered_map<std::uint32_t, condition> done_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
