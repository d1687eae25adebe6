// PTX's instructions on floats, which matter where an index passes through one.
#pragma once

#include <preflight/analysis/ir/operands.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline rounding rounding_of(const opcode& code) {
  if (code.has("approx") || code.has("full")) return rounding::approximate;
  if (code.has("rz") || code.has("rzi")) return rounding::to_zero;
  if (code.has("rm") || code.has("rmi")) return rounding::down;
  return code.has("rp") || code.has("rpi") ? rounding::up : rounding::nearest;
}

inline slot emit_float(builder& out, function_name name, int bits, std::initializer_list<slot> in,
                       rounding way = rounding::nearest, int detail = 0) {
  return out.emit(operation::real, in, {}, 0,
                  {name, static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(detail), way});
}

// Negates by a product, which leaves a NaN unknown: the GPU does not just flip its sign bit.
inline slot negated_float(statement_operands& s, slot x, ptx_type type) {
  const slot minus_one = s.out.number(float_order(order_of(-1, type.bits), type.bits));
  const auto negated = [&](slot y) {
    return emit_float(s.out, function_name::float_multiply, type.bits, {y, minus_one});
  };
  const statement_operands::factors product = s.known_of(x).product;
  const slot first = product.first != 0 ? negated(product.first) : 0;
  const slot result = negated(x);
  s.known_of(result).product = {first, product.second};
  return result;
}

// Where neither names a rounding, ptxas is free to fuse a product with a sum.
inline slot sum_of_floats(statement_operands& s, slot a, slot b, bool may_fuse) {
  const int bits = s.code.type().bits;
  slot sum = emit_float(s.out, function_name::float_add, bits, {a, b}, rounding_of(s.code));
  for (const auto& [multiplied, added] : {std::pair(a, b), std::pair(b, a)}) {
    const statement_operands::factors product = s.known_of(multiplied).product;
    if (!may_fuse || product.first == 0) continue;
    const slot fused =
        emit_float(s.out, function_name::float_fused, bits, {product.first, product.second, added});
    sum = emit_float(s.out, function_name::either, bits, {sum, fused});
  }
  return sum;
}

inline bool decode_float(statement_operands& s) {
  builder& out = s.out;
  const std::string_view name = s.code.name;
  const ptx_type type = s.code.type();
  if (s.code.types.size() != 1 || !type.is_float() ||
      !s.code.has_only({"rn", "rz", "rm", "rp", "approx", "full", "ftz"}))
    return false;
  const bool may_fuse = s.code.has_only({"ftz"});
  const auto real = [&](function_name f, std::initializer_list<slot> in) {
    return emit_float(out, f, type.bits, in, rounding_of(s.code));
  };
  if (name == "add" || name == "sub") {
    const slot a = s.read(1);
    return s.write(
        sum_of_floats(s, a, name == "sub" ? negated_float(s, s.read(2), type) : s.read(2), may_fuse));
  }
  if (name == "mul") {
    const statement_operands::factors copies{out.emit(operation::copy, {s.read(1)}),
                                             out.emit(operation::copy, {s.read(2)})};
    const slot product = real(function_name::float_multiply, {copies.first, copies.second});
    if (may_fuse) s.known_of(product).product = copies;
    return s.write(product);
  }
  if (name == "fma" || name == "mad")
    return s.write(real(function_name::float_fused, {s.read(1), s.read(2), s.read(3)}));
  if (name == "div") return s.write(real(function_name::float_divide, {s.read(1), s.read(2)}));
  if (name == "rcp")
    return s.write(real(function_name::float_divide, {out.number(order_of(1, type.bits)), s.read(1)}));
  if (name == "sqrt") return s.write(real(function_name::float_root, {s.read(1)}));
  if (name == "neg") return s.write(negated_float(s, s.read(1), type));
  if (name == "abs")
    return s.write(real(function_name::float_maximum, {s.read(1), negated_float(s, s.read(1), type)}));
  if ((name != "min" && name != "max") || s.operands.size() != 3) return false;
  return s.write(real(name == "min" ? function_name::float_minimum : function_name::float_maximum,
                      {s.read(1), s.read(2)}));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
