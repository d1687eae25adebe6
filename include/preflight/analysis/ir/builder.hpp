// Appends instructions to a program. Each intermediate result gets a new register.
#pragma once

#include <preflight/analysis/ir/program.hpp>

#include <initializer_list>
#include <map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// The type of a PTX instruction's operands.
struct ptx_type {
  char letter = 0;  // b, u, s, f, or p for a predicate; 0 for a type whose values are not modelled
  int bits = 0;

  bool is_signed() const { return letter == 's'; }
  bool is_integer() const {
    return (letter == 'b' || letter == 'u' || letter == 's') && bits >= 8 && bits <= 64;
  }
  bool is_float() const { return letter == 'f' && (bits == 32 || bits == 64); }
  ptx_type as_unsigned() const { return {'u', bits}; }
};

inline constexpr ptx_type u32{'u', 32};

class builder {
 public:
  program made;
  block_id current = 0;
  const ptx_statement* statement = nullptr;  // the one that is being decoded
  code_location location;

  builder() {
    number(0);
    add_block();
  }

  block_id add_block() {
    made.blocks.emplace_back();
    return static_cast<block_id>(made.blocks.size() - 1);
  }

  basic_block& block() { return made.blocks[current]; }

  slot add_register(int bits) {
    made.slots.push_back({0, false, static_cast<std::uint8_t>(bits > 0 && bits <= 64 ? bits : 64)});
    return static_cast<slot>(made.slots.size() - 1);
  }

  slot number(wide constant) {
    const auto [known, is_new] = constants_.try_emplace(constant, static_cast<slot>(made.slots.size()));
    if (is_new) made.slots.push_back({constant, true});
    return known->second;
  }

  bool is_constant(slot s) const { return made.slots[s].is_constant; }
  wide constant_in(slot s) const { return made.slots[s].constant; }

  // A site for the statement that is being decoded.
  std::uint32_t add_site(site_kind kind, std::string detail = {}) {
    constexpr std::size_t max_text = 160;
    std::string text(statement->word.substr(0, max_text / 2));
    for (const std::string_view& token : statement->tokens) {
      if (text.size() > max_text) break;
      if (&token == statement->tokens.begin() || text.back() == ',') text += ' ';
      text += token.substr(0, max_text);
    }
    made.sites.push_back({kind, location, std::move(text), std::move(detail)});
    return last_site();
  }

  std::uint32_t last_site() const { return static_cast<std::uint32_t>(made.sites.size() - 1); }

  void emit_failure(slot guard, check_kind fails, std::uint32_t at_site) {
    emit(operation::fail, {guard}, {}, at_site);
    block().code.back().fails = fails;
  }

  slot emit(operation op, std::initializer_list<slot> in, ptx_type type = {}, std::uint32_t index = 0,
            function f = {}) {
    const slot result = op < operation::store ? add_register(64) : 0;
    instruction made_now{op,
                         static_cast<std::uint8_t>(type.bits),
                         type.is_signed(),
                         static_cast<std::uint8_t>(in.size()),
                         f,
                         result,
                         {},
                         index};
    std::copy(in.begin(), in.end(), made_now.in);
    block().code.push_back(made_now);
    return result;
  }

  void assign(slot to, slot from, bool is_last_use) {
    if (!is_last_use || block().code.empty() || block().code.back().result != from ||
        from + 1 != made.slots.size() || is_constant(from))
      emit(operation::copy, {from});
    block().code.back().result = to;
  }

  slot reduce(slot x, ptx_type type) {
    if (!is_constant(x)) return emit(operation::reduce, {x}, type);
    const wide low = integers_of(type.bits, type.is_signed()).low;
    return number(floor_modulo(constant_in(x) - low, pow2(type.bits)) + low);
  }

  slot unknown(ptx_type type, dependence on = dependence::anything, std::initializer_list<slot> in = {}) {
    return emit(operation::unknown, in, type.bits > 0 && type.bits <= 64 ? type : ptx_type{'b', 64},
                static_cast<std::uint32_t>(on));
  }

  // With no type, these three do not wrap.
  slot add(slot a, slot b, ptx_type type = {}) { return b == 0 ? a : emit(operation::add, {a, b}, type); }
  slot subtract(slot a, slot b, ptx_type type = {}) { return emit(operation::subtract, {a, b}, type); }
  slot multiply(slot a, slot b, ptx_type type = {}) { return emit(operation::multiply, {a, b}, type); }

  slot apply(function_name name, int bits, std::initializer_list<slot> in) {
    return emit(operation::apply, in, {}, 0, {name, static_cast<std::uint8_t>(bits)});
  }
  slot quotient(slot a, slot divisor) { return apply(function_name::quotient, 64, {a, divisor}); }
  slot modulo(slot a, slot divisor) { return apply(function_name::remainder, 64, {a, divisor}); }

  // The exponent is clamped to `most`.
  slot power_of_two(slot exponent, int most) {
    return is_constant(exponent)
               ? number(pow2(static_cast<int>(std::clamp<wide>(constant_in(exponent), 0, most))))
               : apply(function_name::power_of_two, most, {exponent});
  }

  slot bitwise(function_name name, slot a, slot b, ptx_type type) {
    return emit(operation::bitwise, {a, b}, type, 0, {name});
  }
  slot minimum(slot a, slot b) { return emit(operation::minimum, {a, b}); }
  slot maximum(slot a, slot b) { return emit(operation::maximum, {a, b}); }
  slot clamp(slot x, const interval& to) { return minimum(maximum(x, number(to.low)), number(to.high)); }
  slot at_least(slot a, slot b) { return emit(operation::at_least, {a, b}); }
  slot select(slot test, slot yes, slot no) { return emit(operation::select, {test, yes, no}); }
  slot if_then_else(slot test, slot yes, slot no) { return emit(operation::if_then_else, {test, yes, no}); }
  slot opposite(slot test) { return if_then_else(test, 0, number(1)); }
  slot launch(int which) { return emit(operation::special_register, {}, {}, which); }

  // The linear index of a thread in its block, or of a block in its cluster. `axis(i)` gives its index along
  // axis i.
  template <class Axis>
  slot rank(int lengths, const Axis& axis) {
    slot all = axis(2);
    for (int i = 1; i >= 0; --i) {
      const slot above = multiply(all, launch(lengths + i));
      all = add(above, axis(i));
    }
    return all;
  }

  slot cluster_blocks() {
    const slot plane = multiply(launch(cluster_length), launch(cluster_length + 1));
    return multiply(plane, launch(cluster_length + 2));
  }

  slot lane() {
    return modulo(rank(block_length, [&](int i) { return launch(thread_index + i); }), number(32));
  }

 private:
  std::map<wide, slot> constants_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
