// Reads the operands of the PTX instruction that is being decoded, and writes its results.
#pragma once

#include <preflight/analysis/ir/names.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class statement_operands {
 public:
  // The factors of a product that ptxas may fuse with an addition.
  struct factors {
    slot first = 0;
    slot second = 0;
  };

  // What the decoder tracks of a register's latest value.
  struct provenance {
    int address_of = -1;  // a variable
    factors product;
    bool is_read = false;
  };

  builder& out;
  name_table& names;
  opcode code;
  std::vector<token_range> operands;
  slot guard = 0;
  std::uint64_t used_bytes = 0;  // a bit for each byte of the next load, by its pragma; 0 if it has none
  std::unordered_map<int, int> holds_address;  // a variable, and the one whose address it holds

  statement_operands(builder& its_builder, name_table& its_names) : out(its_builder), names(its_names) {}

  void start(const ptx_statement& statement) {
    code.read(statement.word);
    operands = split(statement.tokens);
    guard = statement.guard.empty() ? out.number(1) : value_of_name(statement.guard, {'p', 1});
    if (statement.is_negated) guard = out.opposite(guard);
    first_new_ = static_cast<slot>(out.made.slots.size());
    addresses_read_ = 0;
  }

  bool is_guarded() { return guard != out.number(1); }

  provenance& known_of(slot s) {
    if (s >= known_.size()) known_.resize(2 * out.made.slots.size());
    return known_[s];
  }

  token_range at(std::size_t index) const {
    return index < operands.size() ? operands[index] : token_range{};
  }

  // A sum of names and literals. Whatever else PTX allows is unknown.
  slot read(token_range operand, ptx_type type) {
    if (operand.size() == 2 && *operand.first == "!")
      return out.opposite(value_of_name(operand.first[1], {'p', 1}));
    if (operand.is_in("(")) operand = operand.inside();
    slot named = 0;
    wide constant = 0;
    bool is_negative = false;
    bool wants_term = true;
    for (const std::string_view token : operand) {
      if (token == "+" || token == "-") {
        is_negative = is_negative != (token == "-");
        wants_term = true;
        continue;
      }
      const std::optional<wide> literal = literal_of(token);
      // An integer, or a float of the other size, would be converted.
      const bool is_misfit =
          type.letter == 'f' && literal && (is_negative || token.size() != 2U + type.bits / 4);
      if (!wants_term || is_misfit || (!literal && (named != 0 || is_negative || !is_ptx_name(token))))
        return out.unknown(type);
      constant += is_negative ? -literal.value_or(0) : literal.value_or(0);
      if (!literal) named = value_of_name(token, type);
      is_negative = wants_term = false;
    }
    if (wants_term) return out.unknown(type);
    if (type.letter == 'p') constant = constant != 0 ? 1 : 0;
    const slot offset =
        out.number(type.bits >= 8 && type.bits <= 64 ? centred_modulo(constant, pow2(type.bits)) : constant);
    return named != 0 ? out.add(named, offset) : offset;
  }

  slot read(std::size_t index, ptx_type type) { return read(at(index), type); }
  slot read(std::size_t index) { return read(index, code.type()); }

  // The operand, reduced to the range of its type.
  slot number(std::size_t index, ptx_type type) { return out.reduce(read(index, type), type); }
  slot number(std::size_t index) { return number(index, code.type()); }

  // For an operand such as [name+8], where that is a variable or the frame.
  variable_offset fixed_address(std::size_t index) {
    const token_range inside = at(index).is_in("[") ? at(index).inside() : token_range{};
    if (inside.size() == 1) return names.place_of(*inside.first, 0);
    const bool is_sum = inside.size() == 3 && inside.first[1] == "+";
    const std::optional<wide> offset = is_sum ? literal_of(inside.first[2]) : std::nullopt;
    return offset ? names.place_of(*inside.first, *offset) : variable_offset{};
  }

  slot address_at(const variable_offset& place) {
    return out.add(address_of(place.variable), out.number(place.offset));
  }

  slot address(std::size_t index) {
    addresses_read_ |= 1ULL << index % 64;
    if (const variable_offset fixed = fixed_address(index); fixed.variable >= 0) return address_at(fixed);
    return read(at(index).is_in("[") ? at(index).inside() : token_range{}, {'u', 64});
  }

  // Counts every register among the operands from `first` on as read, so that its load is not trimmed.
  void mark_as_read(std::size_t first) {
    for (std::size_t i = first; i < operands.size(); ++i) {
      for (const std::string_view token : operands[i]) {
        if (is_ptx_name(token)) known_of(names.find(token).in_register).is_read = true;
      }
    }
  }

  // Keeps the registers among the operands from `first` on, for the simulation.
  void consume(std::size_t first) {
    std::vector<slot> used;
    for (std::size_t i = first; i < operands.size(); ++i) {
      for (const std::string_view token : operands[i]) {
        if (const slot each = is_ptx_name(token) ? names.find(token).in_register : 0) used.push_back(each);
      }
    }
    used.resize((used.size() + 2) / 3 * 3);
    for (std::size_t i = 0; i < used.size(); i += 3)
      out.emit(operation::consume, {guard, used[i], used[i + 1], used[i + 2]});
  }

  bool has_unread_address() const {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (operands[i].is_in("[") && (addresses_read_ >> i % 64 & 1) == 0) return true;
    }
    return false;
  }

  slot register_in(token_range operand) {
    return operand.size() == 1 ? names.find(*operand.first).in_register : 0;
  }

  // Takes effect at `finish`, since a later result may be computed from what this one overwrites.
  void write(token_range operand, slot result, ptx_type type) {
    const slot to = register_in(operand);
    if (to == 0) return;
    if ((type.is_integer() || type.is_float()) && type.bits < out.made.slots[to].bits)
      result = out.reduce(result, type);
    writes_.emplace_back(to, result);
  }

  bool write(slot result, ptx_type type) {
    write(at(0), result, type);
    return true;
  }
  bool write(slot result) { return write(result, code.type()); }
  void write_register(slot to, slot result) { writes_.emplace_back(to, result); }

  void write_unknown(token_range operand, ptx_type type = {}, dependence on = dependence::anything,
                     std::initializer_list<slot> in = {}) {
    if (operand.is_in("[")) return;
    for (const std::string_view token : operand) {
      const slot to = is_ptx_name(token) ? names.find(token.substr(0, token.find('.'))).in_register : 0;
      if (to != 0)
        writes_.emplace_back(
            to, out.unknown(type.is_integer() ? type : ptx_type{'b', out.made.slots[to].bits}, on, in));
    }
  }

  void finish() {
    for (auto& [to, result] : writes_) {
      const provenance of_result = is_guarded() ? provenance{} : known_of(result);
      known_of(to).address_of = of_result.address_of;
      known_of(to).product = of_result.product;
      if (is_guarded())
        result = out.made.slots[to].bits == 1 ? out.if_then_else(guard, result, to)
                                              : out.select(guard, result, to);
      if (writes_.size() > 1 && result < first_new_) result = out.emit(operation::copy, {result});
    }
    for (const auto& [to, result] : writes_)
      out.assign(to, result, writes_.size() == 1 && result >= first_new_);
    writes_.clear();
  }

 private:
  slot address_of(int variable) {
    const slot address = out.emit(operation::address_of, {}, {}, variable);
    known_of(address).address_of = variable;
    return address;
  }

  slot value_of_name(std::string_view name, ptx_type type) {
    const named_entity found = names.find(name);
    if (found.in_register != 0) {
      known_of(found.in_register).is_read = true;
      return found.in_register;
    }
    if (found.variable >= 0) return address_of(found.variable);
    const slot special = names.special(name);
    return special != 0 ? special : out.unknown(type);
  }

  std::vector<provenance> known_;
  std::vector<std::pair<slot, slot>> writes_;
  slot first_new_ = 0;                // slots from here on are this instruction's temporaries
  std::uint64_t addresses_read_ = 0;  // a bit for each operand
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
