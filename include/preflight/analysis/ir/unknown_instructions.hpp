// The instructions whose results are not modelled. The simulation still learns what each depends on.
#pragma once

#include <preflight/analysis/ir/integer_instructions.hpp>
#include <preflight/analysis/ir/memory_instructions.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline bool is_function_of_operands(std::string_view name) {
  return opcode::is_among(name, {"add", "sub", "mul",  "fma",      "mad",   "div",  "rcp",  "sqrt", "rsqrt",
                                 "sin", "cos", "lg2",  "ex2",      "tanh",  "neg",  "abs",  "min",  "max",
                                 "cvt", "set", "setp", "copysign", "testp", "dp4a", "dp2a", "prmt"});
}

inline void decode_unknown(statement_operands& s, const carry_flags& flags) {
  builder& out = s.out;
  const std::string_view name = s.code.name;
  const bool has_no_result = opcode::is_among(name, {"nanosleep", "setmaxnreg"}) ||
                             (opcode::is_among(name, {"bar", "barrier"}) && !s.code.has("red"));
  const auto operand = [&](std::size_t i) { return i < s.operands.size() ? s.read(i, {'b', 64}) : 0; };
  if (name == "vote" && s.code.has("ballot")) {
    s.write_unknown(s.at(0), {}, dependence::ballot, {s.read(1, {'p', 1}), s.read(2, u32)});
  } else if (is_function_of_operands(name) && s.operands.size() <= 4 && !s.code.has("cc")) {
    const bool packs = name == "prmt" || (name == "cvt" && s.operands.size() > 2);
    const slot which =
        out.number(static_cast<std::uint32_t>(std::hash<std::string_view>()(out.statement->word)));
    s.write_unknown(s.at(0), {}, packs ? dependence::packed_operands : dependence::operands,
                    {operand(1), operand(2), operand(3), which});
  } else if (!has_no_result) {
    s.write_unknown(s.at(0));
  }
  s.mark_as_read(0);
  if (s.code.has("cc")) {
    for (const slot flag : {flags.carry, flags.borrow}) s.write_register(flag, out.unknown({'p', 1}));
  }
}

// Of all that wgmma reads, the simulation sees the 16 B where its second matrix starts. A swizzle moves them
// unless they lie in the first row of 1,024 B.
inline void emit_first_operand_row(statement_operands& s) {
  builder& out = s.out;
  const slot start = out.reduce(s.read(2, {'u', 64}), {'u', 14});
  const slot is_moved = out.at_least(out.reduce(start, {'u', 6}), out.number(8));
  out.made.sites.back().space = state_space::shared;
  const slot address = out.multiply(start, out.number(16));
  emit_range(s, address, out.number(16), 16, out.if_then_else(is_moved, 0, s.guard));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
