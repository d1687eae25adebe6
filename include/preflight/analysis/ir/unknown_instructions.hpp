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
  } else if (name == "redux" || name == "match") {
    s.write_unknown(s.at(0), {}, dependence::other_lanes, {operand(1)});
  } else if (is_function_of_operands(name) && s.operands.size() <= 4 && !s.code.has("cc")) {
    const bool packs = name == "prmt" || (name == "cvt" && s.operands.size() > 2);
    const slot which =
        out.number(static_cast<std::uint32_t>(std::hash<std::string_view>()(out.statement->word)));
    s.write_unknown(s.at(0), {}, packs ? dependence::packed_operands : dependence::operands,
                    {operand(1), operand(2), operand(3), which});
  } else if (!has_no_result) {
    s.consume(1);
    s.write_unknown(s.at(0));
  }
  s.mark_as_read(0);
  if (s.code.has("cc")) {
    for (const slot flag : {flags.carry, flags.borrow}) s.write_register(flag, out.unknown({'p', 1}));
  }
}

// Of a matrix that wgmma reads, the simulation sees the first 16 B of some rows. `row` counts from the start
// in its descriptor, in groups of eight.
inline void emit_matrix_row(statement_operands& s, std::size_t operand, slot row, slot guard) {
  builder& out = s.out;
  const auto field = [&](int first, int bits) {
    return out.reduce(out.quotient(s.number(operand, {'u', 64}), out.number(pow2(first))), {'u', bits});
  };
  // Lengths count 16 B. The swizzle is none, or of 128, 64 or 32 B, and a row of a group is as long.
  const slot swizzle = field(62, 2);
  const slot pitch = out.select(out.at_least(swizzle, out.number(1)),
                                out.power_of_two(out.subtract(out.number(4), swizzle), 3), out.number(1));
  const slot in_group = out.multiply(out.modulo(row, out.number(8)), pitch);
  const slot place =
      out.add(out.add(field(0, 14), in_group), out.multiply(out.quotient(row, out.number(8)), field(32, 14)));
  const slot moved =
      out.bitwise(function_name::bit_xor, place, out.modulo(out.quotient(place, out.number(8)), pitch), u32);
  // A base offset shifts the pattern.
  const slot is_plain = out.if_then_else(out.at_least(field(49, 3), out.number(1)), 0, guard);
  emit_range(s, out.multiply(moved, out.number(16)), out.number(16), 16, is_plain);
}

// Every warp reads all of the second matrix. It has 16 rows of the first, which lie as stated unless it is
// transposed.
inline void emit_matrix_rows(statement_operands& s) {
  builder& out = s.out;
  if (s.code.has("sp")) return;
  out.made.sites.back().space = state_space::shared;
  const slot lane = out.lane();
  const auto first_lanes = [&](int count) {
    return out.if_then_else(out.at_least(lane, out.number(count)), 0, s.guard);
  };
  emit_matrix_row(s, 2, lane, first_lanes(8));
  if (s.at(1).is_in("{") || (s.operands.size() == 8 && s.at(6).only() != "0")) return;
  const slot thread = out.rank(block_length, [&](int i) { return out.launch(thread_index + i); });
  const slot warp = out.quotient(out.modulo(thread, out.number(128)), out.number(32));
  emit_matrix_row(s, 1, out.add(out.multiply(warp, out.number(16)), lane), first_lanes(16));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
