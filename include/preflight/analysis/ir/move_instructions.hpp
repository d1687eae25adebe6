// PTX's instructions that move, convert, compare or select a value of any type.
#pragma once

#include <preflight/analysis/ir/float_instructions.hpp>
#include <preflight/analysis/ir/integer_instructions.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline bool decode_move(statement_operands& s) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  const bool packs = s.at(1).is_in("{");
  if (!s.code.modifiers.empty() || type.bits < 1 || type.bits > 64) return false;
  if (!packs && !s.at(0).is_in("{")) return s.write(s.read(1));
  const std::vector<token_range> parts = elements_of(s.at(packs ? 1 : 0));
  const ptx_type each{'u', type.bits / static_cast<int>(std::clamp<std::size_t>(parts.size(), 1, 64))};
  if (each.bits < 8 || parts.empty()) return false;
  slot whole = packs ? 0 : s.number(1, type.as_unsigned());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const slot place = out.number(pow2(static_cast<int>(i) * each.bits));
    if (packs) {
      whole = out.add(out.multiply(out.reduce(s.read(parts[i], each), each), place), whole);
    } else {
      s.write(parts[i], out.quotient(whole, place), each);
    }
  }
  return !packs || s.write(whole);
}

inline bool decode_conversion(statement_operands& s) {
  builder& out = s.out;
  const ptx_type to = s.code.type(0);
  const ptx_type from = s.code.type(1);
  const rounding way = rounding_of(s.code);
  if (s.operands.size() != 2 ||
      !s.code.has_only({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi", "ftz", "sat"}))
    return false;
  if (to.is_integer() && from.is_integer()) {
    if (s.code.has("sat")) return s.write(out.clamp(s.number(1, from), integers_of(to.bits, to.is_signed())));
    return s.write(to.bits > from.bits ? s.number(1, from) : s.read(1, from));
  }
  if (to.is_integer() && from.is_float()) {
    const slot whole =
        emit_float(out, function_name::float_to_integer, to.bits, {s.read(1, from)}, way, from.bits);
    return s.write(out.clamp(whole, integers_of(to.bits, to.is_signed())));
  }
  if (!to.is_float() || s.code.has("sat")) return false;
  if (from.is_integer())
    return s.write(emit_float(out, function_name::integer_to_float, to.bits, {s.number(1, from)}, way));
  const bool rounds_to_whole =
      s.code.has("rni") || s.code.has("rzi") || s.code.has("rmi") || s.code.has("rpi");
  if (!from.is_float() || (rounds_to_whole && from.bits != to.bits)) return false;
  const function_name f = rounds_to_whole ? function_name::float_round : function_name::float_resize;
  return s.write(emit_float(out, f, to.bits, {s.read(1, from)}, way, from.bits));
}

// The relations that make a comparison true; 0 for one that is not known. A NaN is always
// unknown, so "ltu" is "lt".
inline int relations_of(std::string_view test) {
  if (test.size() == 3 && test.back() == 'u') test.remove_suffix(1);
  if (test == "eq" || test == "ne") return test == "eq" ? is_equal : is_less | is_greater;
  if (test == "lt" || test == "lo" || test == "gt" || test == "hi")
    return test[0] == 'l' ? is_less : is_greater;
  if (test == "le" || test == "ls" || test == "ge" || test == "hs")
    return is_equal | (test[0] == 'l' ? is_less : is_greater);
  return 0;
}

inline slot compare(builder& out, int relations, slot a, slot b, ptx_type type) {
  if (type.is_float())
    return emit_float(out, function_name::float_compare, type.bits, {a, b}, rounding::nearest, relations);
  if (relations == is_equal || relations == (is_less | is_greater)) {
    const slot same = out.emit(operation::same_bits, {a, b}, type);
    return relations == is_equal ? same : out.opposite(same);
  }
  a = out.reduce(a, type);
  b = out.reduce(b, type);
  if ((relations & is_less) != 0) std::swap(a, b);
  return (relations & is_equal) != 0 ? out.at_least(a, b) : out.opposite(out.at_least(b, a));
}

// setp and set.
inline bool decode_comparison(statement_operands& s) {
  builder& out = s.out;
  const bool sets_predicate = s.code.name == "setp";
  const ptx_type type = s.code.type(sets_predicate ? 0 : 1);
  int relations = 0;
  std::string_view joined_by;
  for (const std::string_view modifier : s.code.modifiers) {
    if (opcode::is_among(modifier, {"and", "or", "xor"})) joined_by = modifier;
    if (modifier != joined_by && modifier != "ftz" && relations_of(modifier) == 0) return false;
    relations |= relations_of(modifier);
  }
  if (relations == 0 || !(type.is_integer() || type.is_float())) return false;
  if (!sets_predicate && !s.code.type().is_float() && !s.code.type().is_integer()) return false;
  const slot a = s.read(1, type);
  const slot holds = compare(out, relations, a, s.read(2, type), type);
  const auto joined = [&](slot test) {
    return joined_by.empty() ? test : combine_predicates(out, joined_by, test, s.read(3, {'p', 1}));
  };
  if (!sets_predicate)
    return s.write(out.select(joined(holds), out.number(s.code.type().is_float() ? order_of(1, 32) : -1), 0));
  const std::vector<token_range> results = split(s.at(0), '|');
  for (std::size_t i = 0; i < results.size(); ++i)
    s.write(results[i], joined(i == 0 ? holds : out.opposite(holds)), {});
  return true;
}

inline bool decode_move_or_compare(statement_operands& s) {
  const std::string_view name = s.code.name;
  if (name == "mov") return decode_move(s);
  if (name == "cvt") return decode_conversion(s);
  if (name == "setp" || name == "set") return decode_comparison(s);
  if ((name != "selp" && name != "slct") || !s.code.has_only({"ftz"})) return false;
  const ptx_type tested = name == "selp" ? ptx_type{'p', 1} : s.code.type(1);
  if (name == "slct" && !tested.is_integer() && !tested.is_float()) return false;
  const slot test = name == "selp" ? s.read(3, tested)
                                   : compare(s.out, is_equal | is_greater, s.read(3, tested), 0, tested);
  const slot yes = s.read(1);
  return s.write(s.out.select(test, yes, s.read(2)));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
