// PTX's instructions on integers and predicates. Each decoder returns false for a form that it does not know.
#pragma once

#include <preflight/analysis/ir/operands.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The carry of add.cc and the borrow of sub.cc.
struct carry_flags {
  slot carry = 0;
  slot borrow = 0;
};

inline bool decode_addition(statement_operands& s, const carry_flags& flags) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  if (!s.code.has_only({"cc", "sat"})) return false;
  const bool subtracts = starts_with(s.code.name, "sub");
  const slot flag = subtracts ? flags.borrow : flags.carry;
  const bool is_exact = !s.code.modifiers.empty();
  const ptx_type read_as = s.code.has("cc") ? type.as_unsigned() : type;
  const slot a = is_exact ? s.number(1, read_as) : s.read(1);
  slot b = is_exact ? s.number(2, read_as) : s.read(2);
  if (ends_with(s.code.name, "c")) b = out.add(b, flag);
  const ptx_type wraps_at = is_exact ? ptx_type{} : type;
  const slot result = subtracts ? out.subtract(a, b, wraps_at) : out.add(a, b, wraps_at);
  if (s.code.has("cc")) {
    s.write_register(flag, subtracts ? out.at_least(out.number(-1), result)
                                     : out.at_least(result, out.number(pow2(type.bits))));
    s.write_register(subtracts ? flags.carry : flags.borrow, out.unknown({'p', 1}));
  }
  return s.write(s.code.has("sat") ? out.clamp(result, integers_of(32, true)) : result);
}

inline bool decode_product(statement_operands& s) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  const bool has_24_bits = ends_with(s.code.name, "24");
  if (!s.code.has_only({"lo", "hi", "wide"}) || s.code.modifiers.size() != 1) return false;
  const ptx_type result_type{type.letter, s.code.has("wide") ? 2 * type.bits : type.bits};
  if (result_type.bits > 64) return false;
  const ptx_type read_as{type.letter, has_24_bits ? 24 : type.bits};
  const bool is_low = s.code.has("lo") && !has_24_bits;
  const slot a = is_low ? s.read(1) : s.number(1, read_as);
  const slot b = is_low ? s.read(2) : s.number(2, read_as);
  slot product = 0;
  if (s.code.has("hi") && type.bits == 64) {
    product = out.emit(operation::high_product, {a, b}, type);
  } else {
    product = out.multiply(a, b, is_low ? type : ptx_type{});
    if (s.code.has("hi")) product = out.quotient(product, out.number(pow2(has_24_bits ? 16 : type.bits)));
  }
  if (starts_with(s.code.name, "mad")) product = out.add(product, s.read(3, result_type), result_type);
  return s.write(product, result_type);
}

// `how` is "and", "or" or "xor".
inline slot combine_predicates(builder& out, std::string_view how, slot a, slot b) {
  return how == "and" ? out.if_then_else(a, b, 0)
                      : out.if_then_else(a, how == "or" ? out.number(1) : out.opposite(b), b);
}

// The function of the operands from `first` to 3 that has this truth table.
inline slot by_truth_table(statement_operands& s, int table, int first) {
  builder& out = s.out;
  const int half = 1 << (3 - first + 1) >> 1;
  if (first == 4) return out.number(-table);
  const int low = table & ((1 << half) - 1);
  const slot no = by_truth_table(s, low, first + 1);
  if (table >> half == low) return no;
  const slot differing = by_truth_table(s, table >> half ^ low, first + 1);
  return out.bitwise(function_name::bit_xor, no,
                     out.bitwise(function_name::bit_and, s.read(first), differing, u32), u32);
}

inline bool decode_bit_field(statement_operands& s) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  const bool inserts = s.code.name == "bfi";
  // PTX takes the low byte of a position or a length, but an H100 takes more for 64 bits.
  const auto power_at = [&](std::size_t index) {
    const slot given = s.number(index, type.bits == 64 ? u32 : ptx_type{'u', 8});
    if (type.bits == 32 || (out.is_constant(given) && out.constant_in(given) < 256))
      return out.power_of_two(given, type.bits);
    const slot is_past_a_byte = out.at_least(given, out.number(256));
    return out.power_of_two(out.select(is_past_a_byte, out.unknown({'u', 8}), given), type.bits);
  };
  const slot start = power_at(inserts ? 3 : 2);
  const slot size = power_at(inserts ? 4 : 3);
  const slot shifted = out.quotient(s.number(inserts ? 2 : 1), start);
  if (type.is_signed()) {
    const slot half = out.quotient(size, out.number(2));
    return s.write(out.subtract(out.modulo(out.add(shifted, half), size), half));
  }
  const slot field = out.modulo(shifted, size);
  if (!inserts) return s.write(field);
  const slot change = out.multiply(out.subtract(out.modulo(s.number(1), size), field), start, type);
  return s.write(out.add(s.read(2), change, type));
}

inline bool decode_funnel_shift(statement_operands& s) {
  builder& out = s.out;
  if (!s.code.has_only({"l", "r", "wrap", "clamp"})) return false;
  const slot high = out.multiply(s.number(2), out.number(pow2(32)));
  const slot both = out.add(high, s.number(1));
  const slot count = s.code.has("wrap") ? s.number(3, {'u', 5}) : out.minimum(s.number(3), out.number(32));
  return s.write(out.quotient(
      both, out.power_of_two(s.code.has("l") ? out.subtract(out.number(32), count) : count, 32)));
}

inline bool decode_bit_count(statement_operands& s) {
  builder& out = s.out;
  const int bits = s.code.type().bits;
  if (!s.code.has_only({"shiftamt"})) return false;
  slot x = s.number(1);
  if (s.code.name == "popc") return s.write(out.apply(function_name::count_ones, bits, {x}), u32);
  if (s.code.type().is_signed()) x = out.maximum(x, out.subtract(out.number(-1), x));
  const slot length = out.apply(function_name::bit_length, bits, {x});
  if (s.code.name == "bfind" && !s.code.has("shiftamt")) return s.write(out.add(length, out.number(-1)), u32);
  const slot zeros = out.subtract(out.number(bits), length);
  return s.write(
      s.code.name == "clz" ? zeros : out.select(out.at_least(x, out.number(1)), zeros, out.number(-1)), u32);
}

inline bool decode_shuffle(statement_operands& s) {
  builder& out = s.out;
  if (!s.code.has_only({"sync", "idx", "up", "down", "bfly"})) return false;
  const ptx_type five_bits{'u', 5};
  const slot lane = out.lane();
  const slot step = s.number(2, five_bits);
  const slot segment = out.reduce(out.quotient(s.number(3), out.number(256)), five_bits);
  const slot within = out.subtract(out.number(31), segment);
  const slot first = out.bitwise(function_name::bit_and, lane, segment, u32);
  const slot edge = out.add(first, out.bitwise(function_name::bit_and, s.number(3, five_bits), within, u32));
  const slot source = s.code.has("up")     ? out.subtract(lane, step)
                      : s.code.has("down") ? out.add(lane, step)
                      : s.code.has("bfly")
                          ? out.bitwise(function_name::bit_xor, lane, step, u32)
                          : out.add(first, out.bitwise(function_name::bit_and, step, within, u32));
  const slot is_inside = s.code.has("up") ? out.at_least(source, edge) : out.at_least(edge, source);
  const std::vector<token_range> results = split(s.at(0), '|');
  if (results.empty() || s.is_guarded()) return false;
  const slot from = out.select(is_inside, source, lane);
  s.write(results[0], out.emit(operation::shuffle, {s.read(1), from}, u32), u32);
  if (results.size() > 1) s.write(results[1], is_inside, {});
  return true;
}

// The integer instructions that have no modifier.
inline bool decode_plain_integer(statement_operands& s) {
  builder& out = s.out;
  const std::string_view name = s.code.name;
  const ptx_type type = s.code.type();
  if (name == "shl" || name == "shr") {
    const slot power = out.power_of_two(s.number(2, u32), type.bits);
    return s.write(name == "shl" ? out.multiply(s.read(1), power, type) : out.quotient(s.number(1), power));
  }
  if (name == "and" || name == "or" || name == "xor") {
    const function_name f = name == "and"  ? function_name::bit_and
                            : name == "or" ? function_name::bit_or
                                           : function_name::bit_xor;
    const slot a = s.read(1);
    return s.write(out.bitwise(f, a, s.read(2), type));
  }
  if (name == "div" || name == "rem" || name == "min" || name == "max") {
    const operation op = name == "div"   ? operation::divide
                         : name == "rem" ? operation::remainder
                         : name == "min" ? operation::minimum
                                         : operation::maximum;
    return s.write(out.emit(op, {s.number(1), s.number(2)}, type));
  }
  if (name == "neg" || name == "not")
    return s.write(out.subtract(out.number(name == "neg" ? 0 : -1), s.read(1), type));
  if (name == "cnot") return s.write(out.emit(operation::same_bits, {s.read(1), 0}, type));
  if (name == "abs" || name == "sad") {
    const slot a = s.number(1);
    const slot x = name == "sad" ? out.subtract(a, s.number(2)) : a;
    const slot distance = out.maximum(x, out.subtract(0, x));
    return s.write(name == "sad" ? out.add(distance, s.read(3), type) : distance);
  }
  if (name == "brev") return s.write(out.apply(function_name::reverse_bits, type.bits, {s.number(1)}));
  if (name == "prmt")
    return s.write(out.apply(function_name::permute_bytes, 32,
                             {s.number(1, u32), s.number(2, u32), s.number(3, {'u', 16})}));
  if (name == "lop3") {
    const slot table = s.number(4, {'u', 8});
    return out.is_constant(table) && s.write(by_truth_table(s, static_cast<int>(out.constant_in(table)), 1));
  }
  return (name == "bfe" || name == "bfi") && decode_bit_field(s);
}

inline bool decode_integer(statement_operands& s, const carry_flags& flags) {
  const std::string_view name = s.code.name;
  if (s.code.types.size() != 1) return false;
  if (s.code.type().letter == 'p') {
    if (name == "not") return s.write(s.out.opposite(s.read(1)));
    // Of a vote, only the thread's own predicate is known.
    if (name == "vote" && (s.code.has("any") || s.code.has("all"))) {
      const slot own = s.read(1);
      const bool is_any = s.code.has("any");
      const slot others = s.out.unknown({'p', 1}, is_any ? dependence::any_lane : dependence::all_lanes,
                                        {own, s.read(2, u32)});
      return s.write(combine_predicates(s.out, is_any ? "or" : "and", own, others));
    }
    if (!opcode::is_among(name, {"and", "or", "xor"})) return false;
    const slot a = s.read(1);
    return s.write(combine_predicates(s.out, name, a, s.read(2)));
  }
  if (!s.code.type().is_integer()) return false;
  if (opcode::is_among(name, {"add", "sub", "addc", "subc"})) return decode_addition(s, flags);
  if (opcode::is_among(name, {"mul", "mad", "mul24", "mad24"})) return decode_product(s);
  if (opcode::is_among(name, {"popc", "clz", "bfind"})) return decode_bit_count(s);
  if (name == "shf") return s.code.type().bits == 32 && decode_funnel_shift(s);
  if (name == "shfl") return decode_shuffle(s);
  return s.code.modifiers.empty() && decode_plain_integer(s);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
