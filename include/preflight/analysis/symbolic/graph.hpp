// Owns the hash-consed nodes of one analysis, and computes their ranges, globally and under a path condition.
#pragma once

#include <preflight/analysis/symbolic/node.hpp>

#include <initializer_list>
#include <vector>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

enum class base_kind : std::uint8_t {
  absolute,  // the address 0, for an access that no base explains
  pointer,   // a pointer argument
  word,      // 8 bytes of another argument that may be a pointer
  variable,  // one that the PTX declares
  extern_shared,
  span,    // has the value 0, and tags the offset of a shared_span
  window,  // the offset from an address of a state space to a generic one
};

struct base_info {
  base_kind kind = base_kind::absolute;
  int index = 0;  // of the argument, the variable or the span
  int byte = 0;   // within the argument
  // All that is known of a base whose address is not: its residue modulo `modulus`.
  wide modulus = 1;
  wide residue = 0;
  std::uint64_t bits_used = 0;  // of a known address: those that the outcome depends on
};

// GPU memory and the host's mappings lie here. Any two such addresses compare alike with a small number.
inline constexpr interval likely_addresses{pow2(32), pow2(57) - 1};

class graph {
 public:
  std::vector<base_info> bases;
  std::vector<value> scratch;  // reused for the terms of each new sum
  long long work = 0;  // steps taken. The budget counts these, so that no verdict depends on the machine
  long long work_limit = max_work;

  graph() : table_(512), memo_(512) {
    nodes_.reserve(256);
    operands_.reserve(512);
    nodes_.emplace_back();
  }

  const node& operator[](node_id id) const { return nodes_[id]; }
  node_id size() const { return static_cast<node_id>(nodes_.size()); }
  value operand(node_id id, std::uint32_t index) const { return operands_[nodes_[id].first_operand + index]; }
  base_info& base_at(node_id id) { return bases[nodes_[id].first_operand]; }
  interval range(const value& v) const { return scaled(nodes_[v.node].range, v.scale, v.offset); }
  leaf_kinds has(const value& v) const { return nodes_[v.node].has; }

  value leaf(node_kind kind, const interval& range) {
    if (range.is_point() && kind != node_kind::base) return range.low;
    node made;
    made.range = range;
    made.kind = kind;
    made.has.unknown = kind == node_kind::unknown;
    made.has.symbol = kind == node_kind::symbol;
    made.newest_leaf = size();
    nodes_.push_back(made);
    return value_of(made.newest_leaf);
  }

  value unknown(const interval& range) { return leaf(node_kind::unknown, range); }

  value base(const base_info& info, const interval& range) {
    const value made = leaf(node_kind::base, range);
    node& added = nodes_.back();
    added.newest_leaf = 1;  // a base is loop-invariant, even if a loop creates it
    added.has.pointer = range.is_point();
    added.has.unknown_base = !range.is_point();
    added.first_operand = static_cast<std::uint32_t>(bases.size());
    bases.push_back(info);
    return made;
  }

  // Interns a node. The operands must already be in canonical form for that kind.
  value make(node_kind kind, const value* operands, std::uint32_t count, function applies = {}) {
    work += 2 + count;
    std::size_t place = place_of(kind, operands, count, applies);
    if (table_[place] != 0) return value_of(table_[place]);
    node made;
    made.kind = kind;
    made.applies = applies;
    made.range = bounds_of(kind, applies, static_cast<int>(count), [&](int i) { return range(operands[i]); });
    for (std::uint32_t i = 0; i < count; ++i) {
      made.has.add(has(operands[i]));
      made.newest_leaf = std::max(made.newest_leaf, nodes_[operands[i].node].newest_leaf);
    }
    if (made.range.is_point() && !made.has.pointer) return made.range.low;
    if (made.newest_leaf == 0) return unknown(made.range);  // an approximation of constants
    made.first_operand = static_cast<std::uint32_t>(operands_.size());
    made.operand_count = count;
    made.rest[0] = made.rest[1] = always;
    if (kind == node_kind::decision) {
      const condition yes = condition_in(operands[1]);
      const condition no = condition_in(operands[2]);
      made.rest[0] = implied_by_both(yes, no);
      made.rest[1] = implied_by_both(!yes, !no);
    }
    operands_.insert(operands_.end(), operands, operands + count);
    table_[place] = size();
    nodes_.push_back(made);
    if (2 * nodes_.size() > table_.size()) grow_table();
    return value_of(size() - 1);
  }

  value make(node_kind kind, std::initializer_list<value> operands, function applies = {}) {
    return make(kind, operands.begin(), static_cast<std::uint32_t>(operands.size()), applies);
  }

  // The newest test of a condition; 0 for always and never.
  node_id top_test(condition c) const {
    return nodes_[c.node()].kind == node_kind::decision ? operand(c.node(), 0).node : c.node();
  }

  // A condition with the outcome of one test fixed. That test must be no older than its top test.
  condition cofactor(condition c, node_id test, bool holds) const {
    if (top_test(c) != test) return c;
    const condition left =
        c.node() == test ? (holds ? always : never) : condition_in(operand(c.node(), holds ? 1 : 2));
    return c.is_negated() ? !left : left;
  }

  // Calls `visit(test, holds)` for tests whose outcome `c` implies. Returns whether `c` is just their
  // conjunction.
  template <class Visit>
  bool for_each_implied(condition c, const Visit& visit) {
    bool is_whole = c != never;
    for (; c.node() != 0; c = rest_of(c), ++work) {
      const node_id test = top_test(c);
      const bool must_hold = cofactor(c, test, false) == never;
      if (must_hold || cofactor(c, test, true) == never) {
        visit(test, must_hold);
      } else {
        is_whole = false;
      }
    }
    return is_whole;
  }

  // If-then-else on conditions, as in any binary decision diagram.
  condition if_then_else(condition c, condition yes, condition no) {
    if (c == always || yes == no) return yes;
    if (c == never) return no;
    if (yes == always && no == never) return c;
    if (yes == never && no == always) return !c;
    decision_memo& memo = memo_[(c.code * 7919 + yes.code * 131 + no.code) % memo_.size()];
    if (memo.c == c && memo.yes == yes && memo.no == no) return memo.result;
    const recursion_guard inside(*this);
    if (is_out_of_budget()) return never;
    const node_id test = std::max({top_test(c), top_test(yes), top_test(no)});
    const condition high =
        if_then_else(cofactor(c, test, true), cofactor(yes, test, true), cofactor(no, test, true));
    const condition low =
        if_then_else(cofactor(c, test, false), cofactor(yes, test, false), cofactor(no, test, false));
    // A node's else edge is never negated, so that each condition has one canonical form.
    memo = {c, yes, no, low.is_negated() ? !decision(test, !high, !low) : decision(test, high, low)};
    return memo.result;
  }

  condition both(condition a, condition b) { return if_then_else(a, b, never); }
  condition either(condition a, condition b) { return if_then_else(a, always, b); }

  // Sets the path condition. Formulas that are built from now on need to be exact only where both hold.
  void assume(condition outer, condition path) {
    if (outer == assumed_[0] && path == assumed_[1]) return;
    assumed_[0] = outer;
    assumed_[1] = path;
    is_loaded_ = false;
  }

  interval range_on_path(const value& v) {
    if (v.is_constant() || (assumed_[0] == always && assumed_[1] == always)) return range(v);
    if (!is_loaded_) load_assumptions();
    return scaled(node_range_on_path(v.node, max_range_depth), v.scale, v.offset);
  }

  // Once this is true, results may be wrong: nothing that is built from then on may be used.
  bool is_out_of_budget() const { return work > work_limit; }

  // Changes the budget. What was built before the old one ran out stays valid.
  void set_limit(long long limit) {
    if (is_out_of_budget()) memo_.assign(memo_.size(), {});
    work = std::min(work, work_limit);
    work_limit = limit;
  }

  // Starts a new budget, with no path condition.
  void reset_budget() {
    set_limit(max_work);
    work = 0;
    assume(always, always);
  }

  // Counts a level of recursion. Too many levels exhaust the budget rather than the stack.
  class recursion_guard {
   public:
    explicit recursion_guard(graph& owner) : owner_(owner) {
      owner_.work += ++owner_.depth_ > max_depth ? max_work : 1;
    }
    recursion_guard(const recursion_guard&) = delete;
    recursion_guard& operator=(const recursion_guard&) = delete;
    ~recursion_guard() { --owner_.depth_; }

   private:
    graph& owner_;
  };

  static constexpr long long max_work = 480000;

 private:
  static constexpr int max_depth = 300;
  static constexpr int max_range_depth = 8;

  struct decision_memo {
    condition c, yes, no, result;
  };

  struct local_range {
    interval range{0, 0};
    std::uint32_t stamp = 0;
    bool is_final = false;  // its operands' ranges have been applied too
  };

  condition rest_of(condition c) const { return nodes_[c.node()].rest[c.is_negated() ? 1 : 0]; }

  condition implied_by_both(condition a, condition b) {
    if (a == never || b == never) return a == never ? b : a;
    for (; a != b; ++work) {
      condition& newer = top_test(a) > top_test(b) ? a : b;
      newer = rest_of(newer);
    }
    return a;
  }

  condition decision(node_id test, condition yes, condition no) {
    if (yes == no) return yes;
    if (yes == always && no == never) return {test << 1};
    return condition_in(make(node_kind::decision, {value_of(test), value_of(yes), value_of(no)}));
  }

  std::size_t place_of(node_kind kind, const value* operands, std::uint32_t count,
                       const function& applies) const {
    auto hash = static_cast<std::uint64_t>(kind);
    for (std::uint32_t i = 0; i < count; ++i) {
      const value& v = operands[i];
      hash = (hash ^ v.node) * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(v.scale);
      hash = (hash ^ hash >> 29) * 0x9E3779B97F4A7C15 + static_cast<std::uint64_t>(v.offset);
    }
    for (std::size_t place = hash * 0x9E3779B97F4A7C15 >> 32;; ++place) {
      place &= table_.size() - 1;
      const node& known = nodes_[table_[place]];
      if (table_[place] == 0 || (known.kind == kind && known.operand_count == count &&
                                 std::memcmp(&known.applies, &applies, sizeof(applies)) == 0 &&
                                 std::equal(operands, operands + count, &operands_[known.first_operand]))) {
        return place;
      }
    }
  }

  void grow_table() {
    table_.assign(4 * table_.size(), 0);
    for (node_id id = 1; id < size(); ++id) {
      const node& n = nodes_[id];
      if (!n.is_leaf())
        table_[place_of(n.kind, &operands_[n.first_operand], n.operand_count, n.applies)] = id;
    }
  }

  local_range& local_of(node_id id) {
    if (id >= local_.size()) local_.resize(nodes_.capacity());
    if (local_[id].stamp != stamp_) local_[id] = {nodes_[id].range, stamp_, false};
    return local_[id];
  }

  // The intersection is empty only on an infeasible path, where any range is valid.
  void narrow(node_id id, const interval& to) {
    interval& known = local_of(id).range;
    if (const interval met = intersection(known, to); !met.is_empty()) known = met;
  }

  void load_assumptions() {
    ++stamp_;
    is_loaded_ = true;
    for (const condition each : assumed_) {
      for_each_implied(each, [&](node_id test, bool holds) {
        narrow(test, {holds ? 1 : 0, holds ? 1 : 0});
        const value tested = operand(test, 0);
        const wide edge = -tested.offset;
        if (nodes_[test].kind == node_kind::at_least_zero) {
          narrow(tested.node, holds ? interval{edge, unbounded} : interval{-unbounded, edge - 1});
        } else if (holds) {
          narrow(tested.node, {edge, edge});
        }
      });
    }
  }

  interval node_range_on_path(node_id id, int depth) {
    const node& n = nodes_[id];
    if (!local_of(id).is_final && !n.is_leaf() && id != 0 && depth > 0) {
      work += n.operand_count;
      narrow(id, bounds_of(n.kind, n.applies, static_cast<int>(n.operand_count), [&](int i) {
               const value v = operand(id, i);
               return v.is_constant() ? range(v)
                                      : scaled(node_range_on_path(v.node, depth - 1), v.scale, v.offset);
             }));
      local_of(id).is_final = true;
    }
    return local_of(id).range;
  }

  std::vector<node> nodes_;
  std::vector<value> operands_;
  std::vector<node_id> table_;  // by hash; 0 is a free place
  std::vector<decision_memo> memo_;
  std::vector<local_range> local_;
  condition assumed_[2] = {always, always};
  std::uint32_t stamp_ = 0;
  bool is_loaded_ = false;
  int depth_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
