// A program and its events as text, for contributors. The engine does not include this.
#pragma once

#include <preflight/analysis/analyser.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The word at `index` in a list with spaces between its words.
template <class Enum>
std::string word_at(std::string_view words, Enum index) {
  for (int i = 0; i < static_cast<int>(index); ++i) words.remove_prefix(words.find(' ') + 1);
  return std::string(words.substr(0, words.find(' ')));
}

// Whether such a list has a word for each enumerator up to `last`.
template <class Enum>
constexpr bool ends_at(std::string_view words, Enum last) {
  int spaces = 0;
  for (const char c : words) spaces += c == ' ' ? 1 : 0;
  return spaces == static_cast<int>(last);
}

inline std::string print(wide number) { return decimal(number).c_str(); }

inline std::string print(const interval& range) {
  return range.is_empty() ? "[]" : "[" + print(range.low) + ", " + print(range.high) + "]";
}

inline std::string print(operation op) {
  constexpr std::string_view names =
      "copy reduce add subtract multiply high_product divide remainder minimum maximum bitwise at_least "
      "same_bits if_then_else select apply real unknown special_register address_of window remote_window "
      "is_in_space shuffle load store clobber consume end_lifetime access fail unmodelled synchronise";
  static_assert(ends_at(names, operation::synchronise));
  return word_at(names, op);
}

inline std::string print(site_kind kind) {
  constexpr std::string_view names =
      "read write atomic call failed_assert trap loop irreducible_branch block_barrier block_arrive "
      "warp_barrier shuffle vote cluster_arrive cluster_wait mbarrier_arrive mbarrier_wait mbarrier_update "
      "fence "
      "async_commit async_wait dependency_wait";
  static_assert(ends_at(names, site_kind::dependency_wait));
  return word_at(names, kind);
}

inline std::string print(check_kind check) {
  constexpr std::string_view names =
      "cluster_rank assertion bulk_size multicast_mask wmma_stride alignment bounds not_null live_address "
      "mapped termination execution";
  static_assert(ends_at(names, check_kind::execution));
  return word_at(names, check);
}

inline std::string print(const function& f) {
  constexpr std::string_view names =
      "and or xor pow2 quotient remainder low_product high_product count_ones bit_length reverse_bits "
      "permute_bytes first_below either float_order float_add float_multiply float_fused float_divide "
      "float_root float_minimum float_maximum float_compare float_round float_resize float_to_integer "
      "integer_to_float";
  static_assert(ends_at(names, function_name::integer_to_float));
  return word_at(names, f.name);
}

inline std::string print_special_register(std::uint32_t index) {
  return word_at("tid ctaid ntid nctaid cluster_nctaid dynamic_smem_size", index / 3) +
         (index < extern_shared_bytes ? std::string{'.', "xyz"[index % 3]} : "");
}

inline std::string print(const program& code, const array_id& array) {
  if (array.kind == base_kind::absolute || array.kind == base_kind::window)
    return array.kind == base_kind::absolute ? "memory" : "shared";
  const bool is_field = array.kind == base_kind::word;
  return code.variables[array.index].name + (is_field ? "." + print(array.byte) : "");
}

// "write, line 31"
inline std::string print(const program& code, std::uint32_t index) {
  const site& place = code.sites[index];
  std::string out = print(place.kind) + ", line " + print(place.location.ptx_line);
  for (int call = place.location.caller; call >= 0; call = code.inlined_calls[call].caller)
    out += " from " + print(code.inlined_calls[call].ptx_line);
  return out;
}

inline std::string print(const program& code, const thread_verdict& found) {
  const auto of = [&](const witness& w) {
    const auto three = [](const unsigned* n) { return print(n[0]) + "," + print(n[1]) + "," + print(n[2]); };
    return "\n  thread " + three(w.thread) + " of block " + three(w.block) +
           (w.site != no_site ? ": " + print(code, w.site) : "");
  };
  constexpr std::string_view names =
      "race lost_update unfinished_copy different_barriers endless_wait warp_deadlock missing_lane "
      "exited_lane absent_lane "
      "unwritten_read";
  static_assert(ends_at(names, thread_mistake::unwritten_read));
  if (found.result == sample_result::violated)
    return word_at(names, found.mistake) + of(found.first) + of(found.second) + "\n";
  if (found.result == sample_result::none_found) return "none found\n";
  return "unknown, " + std::string(to_string(found.reason)) +
         (found.first.site != no_site ? ": " + print(code, found.first.site) : "") + "\n";
}

inline std::string print(const program& code) {
  const auto operand = [&](slot s) {
    return code.slots[s].is_constant ? print(code.slots[s].constant) : "r" + print(s);
  };
  std::string out;
  for (block_id id = 0; id < code.blocks.size(); ++id) {
    const basic_block& block = code.blocks[id];
    out +=
        "b" + print(id) + (block.loop_end != 0 ? ":  loop to b" + print(block.loop_end - 1) + "\n" : ":\n");
    for (const instruction& each : block.code) {
      out += "  " + (each.has_result() ? operand(each.result) + " = " : "") + print(each.op);
      if (each.bits != 0) out += (each.is_signed ? ".s" : ".u") + print(each.bits);
      if (each.op == operation::apply || each.op == operation::real || each.op == operation::bitwise)
        out += " " + print(each.applies);
      if (each.op == operation::special_register) out += " " + print_special_register(each.index);
      if (each.op == operation::address_of) out += " " + code.variables[each.index].name;
      for (int i = 0; i < each.count; ++i) out += (i == 0 ? " " : ", ") + operand(each.in[i]);
      out += each.is_event() ? "  (" + print(code, each.index) + ")\n" : "\n";
    }
    if (block.taken != no_block) out += "  if " + operand(block.test) + " goto b" + print(block.taken) + "\n";
    if (block.next != no_block) out += "  goto b" + print(block.next) + "\n";
  }
  return out;
}

// A leaf is printed by its name. So is a long formula, which keeps the text linear in the size of the graph.
class formula_printer {
 public:
  formula_printer(const program& code, const graph& g, const value* indices)
      : code_(code), g_(g), names_(g.size()) {
    for (int i = 0; i < 6; ++i) names_[indices[i].node] = print_special_register(i);
  }

  std::string operator()(const event& e) {
    std::string out = print(code_, e.site) + ":";
    if (e.kind == operation::access)
      out += " " + of(e.bytes) + " B at " + print(code_, e.array) + " + " + of(e.begin);
    if (e.kind == operation::fail) out += " fails " + print(e.fails);
    if (e.kind == operation::unmodelled) out += " unmodelled";
    for (const value& each : e.operands) out += " " + of(each);
    for (const condition each : {e.outer, e.path}) {
      if (each != always) out += " if " + of(value_of(each));
    }
    return std::exchange(definitions_, {}) + out + "\n";
  }

 private:
  std::string of(const value& v) {
    if (v.is_constant()) return print(v.offset);
    if (g_[v.node].is_condition() && v.scale == -1 && v.offset == 1) return "!" + name_of(v.node);
    const std::string term = (v.scale == 1 ? "" : print(v.scale) + " * ") + name_of(v.node);
    return v.offset == 0 ? term : term + (v.offset < 0 ? " - " : " + ") + print(magnitude(v.offset));
  }

  const std::string& name_of(node_id id) {
    constexpr std::size_t max_inline = 60;
    if (!names_[id].empty()) return names_[id];
    // Operands first, in order, so that the depth of a formula is not that of the stack.
    std::set<node_id> needed{id};
    for (auto each = needed.end(); each != needed.begin();) {
      const node_id user = *--each;
      for (std::uint32_t i = 0; i < g_[user].operand_count; ++i) {
        if (const node_id used = g_.operand(user, i).node; used != 0 && names_[used].empty())
          needed.insert(used);
      }
    }
    for (const node_id each : needed) {
      const node& n = g_[each];
      names_[each] = definition_of(each);
      if (n.kind == node_kind::base || (!n.is_leaf() && names_[each].size() <= max_inline)) continue;
      const std::string name = (n.is_leaf() ? word_at("iteration data symbol", n.kind) : "t") + print(each);
      definitions_ +=
          "  " + name + std::exchange(names_[each], name).insert(0, n.is_leaf() ? " in " : " = ") + "\n";
    }
    return names_[id];
  }

  std::string definition_of(node_id id) {
    const node& n = g_[id];
    if (n.kind == node_kind::base) {
      const base_info& base = g_.bases[n.first_operand];
      return "&" + print(code_, array_id{base.kind, base.index, base.byte});
    }
    if (n.is_leaf()) return print(n.range);
    const bool is_call = n.kind == node_kind::minimum || n.kind == node_kind::applied;
    const bool is_select = n.kind == node_kind::choice || n.kind == node_kind::decision;
    std::string out = !is_call ? "(" : n.kind == node_kind::minimum ? "min(" : print(n.applies) + "(";
    for (std::uint32_t i = 0; i < n.operand_count; ++i) {
      const value operand = g_.operand(id, i);
      const bool multiplies = n.kind >= node_kind::quotient && n.kind <= node_kind::product;
      const char* const mark = is_call                         ? ", "
                               : is_select                     ? (i == 1 ? " ? " : " : ")
                               : n.kind == node_kind::sum      ? " + "
                               : n.kind == node_kind::quotient ? " / "
                               : n.kind == node_kind::residue  ? " % "
                                                               : " * ";
      out += i == 0 ? "" : mark;
      out +=
          multiplies && !operand.is_constant() && operand.offset != 0 ? "(" + of(operand) + ")" : of(operand);
    }
    return out + (n.kind == node_kind::at_least_zero ? " >= 0)"
                  : n.kind == node_kind::is_zero     ? " == 0)"
                                                     : ")");
  }

  const program& code_;
  const graph& g_;
  std::vector<std::string> names_;
  std::string definitions_;  // of the names that the current event is the first to use
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
