// PTX's instructions that touch memory, or turn one kind of address into another.
#pragma once

#include <preflight/analysis/ir/operands.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Compilers widen an aligned load past what the source reads. Without a pragma that says which bytes are
// used, the elements whose registers are read count.
struct vector_load {
  block_id block;
  std::size_t access;  // its index in the block
  int element_bytes;
  std::vector<slot> results;
};

// Another range of bytes for the latest site.
inline void emit_range(statement_operands& s, slot address, slot bytes, int alignment, slot guard) {
  s.out.emit(operation::access, {guard, address, bytes}, {}, s.out.last_site());
  s.out.block().code.back().alignment = static_cast<std::uint8_t>(alignment);
}

inline void emit_access(statement_operands& s, site_kind kind, state_space where, slot address, slot bytes,
                        wide alignment, slot guard) {
  site& added = s.out.made.sites[s.out.add_site(kind)];
  added.space = where;
  added.alignment = is_power_of_two(alignment) && alignment <= 128 ? static_cast<int>(alignment) : 1;
  emit_range(s, address, bytes, added.alignment, guard);
}

// A rule of the PTX ISA on another operand of the latest access.
inline void emit_rule(statement_operands& s, check_kind rule, slot is_broken) {
  s.out.emit_failure(s.out.if_then_else(s.guard, is_broken, 0), rule, s.out.last_site());
}

inline slot is_no_multiple(builder& out, slot x, int of) {
  return out.at_least(out.modulo(x, out.number(of)), out.number(1));
}

// Most accesses to parameters and to the frame have a constant address, and are proved here and now.
inline bool prove_constant_access(statement_operands& s, site_kind kind, std::size_t index, int bytes) {
  const variable_offset fixed = s.fixed_address(index);
  if (fixed.variable < 0) return false;
  const variable& v = s.out.made.variables[fixed.variable];
  const bool is_inside = fixed.offset + bytes <= v.bytes;
  if (v.space == state_space::parameter) return is_inside || v.bytes == 0;
  if (v.space != state_space::local || !is_inside || (v.frame_offset + fixed.offset) % bytes != 0 ||
      v.alignment < bytes)
    return false;
  s.out.made.sites[s.out.add_site(kind)].fixed_variable = fixed.variable;
  return true;
}

inline int vector_length(const opcode& code) {
  return code.has("v2") ? 2 : code.has("v4") ? 4 : code.has("v8") ? 8 : 1;
}

inline void emit_load(statement_operands& s, slot address, int element_bytes, int count,
                      std::vector<vector_load>& vector_loads) {
  builder& out = s.out;
  const int bytes = element_bytes * count;
  const wide used = s.used_bytes & (pow2(std::min(bytes, 64)) - 1);
  const int first = used != 0 ? bit_length(used & -used) - 1 : 0;
  const slot start = out.add(address, out.number(first));
  emit_access(s, site_kind::read, s.code.space_at(), start,
              out.number(used != 0 ? bit_length(used) - first : bytes), bytes, s.guard);
  out.made.sites.back().unused_bytes = first;
  const std::vector<token_range> results = elements_of(s.at(0));
  if (used != 0 || count == 1 || results.size() != static_cast<std::size_t>(count)) return;
  vector_load& added =
      vector_loads.emplace_back(vector_load{out.current, out.block().code.size() - 1, element_bytes, {}});
  for (const token_range result : results) added.results.push_back(s.register_in(result));
}

// Whether a pragma's mask has all of an element's bytes or none, for each element.
inline bool uses_whole_elements(std::uint64_t used_bytes, int element_bytes, int count) {
  const std::uint64_t whole = (1U << element_bytes) - 1;
  for (int i = 0; i < count; ++i, used_bytes >>= element_bytes) {
    if ((used_bytes & whole) != 0 && (used_bytes & whole) != whole) return false;
  }
  return true;
}

inline bool decode_load(statement_operands& s, std::vector<vector_load>& vector_loads) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  const int each = type.bits / 8;
  const int count = vector_length(s.code);
  if (each == 0) return false;
  const slot address = s.address(1);
  const std::vector<token_range> results = elements_of(s.at(0));
  const bool is_proved = prove_constant_access(s, site_kind::read, 1, each * count);
  if (!is_proved) emit_load(s, address, each, count, vector_loads);
  if (type.bits > 64 || results.size() != static_cast<std::size_t>(count)) {
    s.write_unknown(s.at(0), type);
    return true;
  }
  if (!is_proved) out.made.sites.back().has_values = uses_whole_elements(s.used_bytes, each, count);
  const auto held = s.holds_address.find(s.known_of(address).address_of);
  for (int i = 0; i < count; ++i) {
    const slot loaded = out.emit(operation::load, {out.add(address, out.number(i * each)), s.guard}, type,
                                 is_proved ? no_site : out.last_site());
    // Under -G an assert's text passes through one more function.
    if (held != s.holds_address.end()) s.known_of(loaded).address_of = held->second;
    s.write(results[i], loaded, type);
  }
  return true;
}

// st, atom and red. An atomic leaves an unknown value in memory.
inline bool decode_store(statement_operands& s) {
  builder& out = s.out;
  const ptx_type type = s.code.type();
  const state_space where = s.code.space_at();
  const bool is_plain = s.code.name == "st";
  const int bytes = type.bits / 8 * vector_length(s.code);
  if (bytes == 0 || s.code.has("bulk")) return false;
  const std::size_t address_index = s.code.name == "atom" ? 1 : 0;
  const slot address = s.address(address_index);
  out.made.has_word_atomics |= !is_plain && bytes == 4 && type.is_integer();
  const site_kind kind = is_plain ? site_kind::write : site_kind::atomic;
  const std::vector<token_range> values = elements_of(s.at(address_index + 1));
  const slot operand = is_plain || values.empty() ? 0 : s.read(values[0], type);
  const bool is_proved = prove_constant_access(s, kind, address_index, bytes);
  if (!is_proved) {
    emit_access(s, kind, where, address, out.number(bytes), bytes, s.guard);
    out.made.sites.back().has_values = is_plain;
    out.block().code.back().in[out.block().code.back().count++] = operand;
  }
  if (type.bits > 64 || s.code.has("cas") || (!is_plain && values.size() > 1)) s.consume(address_index + 1);
  s.write_unknown(s.at(0), type, dependence::atomic_update);
  const ptx_type each{type.letter, std::min(type.bits / 8 * 8, 64)};
  const int count = bytes * 8 / each.bits;
  for (int i = 0; i < count; ++i) {
    const bool is_known = is_plain && values.size() == static_cast<std::size_t>(count);
    const slot stored = is_known ? s.read(values[i], each) : out.unknown(each);
    out.emit(operation::store, {out.add(address, out.number(i * each.bits / 8)), stored, s.guard}, each,
             is_proved ? no_site : out.last_site());
    // An assert's text is passed in a parameter.
    if (const int to = s.known_of(address).address_of; to >= 0)
      s.holds_address[to] = s.known_of(stored).address_of;
  }
  return true;
}

// cp.async, and the bulk copies that have plain addresses.
inline bool decode_copy(statement_operands& s) {
  builder& out = s.out;
  if (!s.at(0).is_in("[") || s.code.has("mbarrier")) return true;
  if (s.code.has("prefetch") || s.code.has("tensor") || s.code.has("cp_mask") || s.code.has("ignore_oob") ||
      !s.at(1).is_in("["))
    return false;
  const slot bytes = s.number(2, u32);
  const wide alignment = s.code.has("bulk") ? 16 : out.constant_in(bytes);
  slot source_bytes = bytes;
  if (!s.code.has("bulk") && s.operands.size() > (s.code.has("L2::cache_hint") ? 4U : 3U)) {
    const slot fourth = s.register_in(s.at(3));
    const bool is_predicate = s.at(3).is_in("!") || (fourth != 0 && out.made.slots[fourth].bits == 1);
    source_bytes =
        is_predicate ? out.select(s.read(3, {'p', 1}), 0, bytes) : out.minimum(s.number(3, u32), bytes);
  }
  emit_access(s, site_kind::read, s.code.space_at(1), s.address(1), source_bytes, alignment, s.guard);
  emit_access(s, s.code.has("reduce") ? site_kind::atomic : site_kind::write, s.code.space_at(0),
              s.address(0), bytes, alignment, s.guard);
  if (s.code.has("bulk")) emit_rule(s, check_kind::bulk_size, is_no_multiple(out, bytes, 16));
  if (s.code.has("multicast::cluster")) {
    const slot mask = s.number(4, {'u', 16});
    emit_rule(s, check_kind::multicast_mask, out.at_least(mask, out.power_of_two(out.cluster_blocks(), 16)));
  }
  return true;
}

// ldmatrix and stmatrix take one row's address from each of the first lanes.
inline bool decode_matrix_rows(statement_operands& s) {
  builder& out = s.out;
  if (!s.code.has("m8n8")) return false;
  const bool loads = s.code.name == "ldmatrix";
  const int rows = s.code.has("x4") ? 32 : s.code.has("x2") ? 16 : 8;
  const slot has_row = out.if_then_else(out.at_least(out.lane(), out.number(rows)), 0, s.guard);
  emit_access(s, loads ? site_kind::read : site_kind::write, s.code.space_at(), s.address(loads ? 1 : 0),
              out.number(16), 16, has_row);
  if (!loads) s.consume(1);
  s.write_unknown(s.at(0));
  return true;
}

// The first and last rows of wmma.load and wmma.store enclose all others.
inline bool decode_fragment(statement_operands& s) {
  builder& out = s.out;
  long long lengths[3] = {};  // of "m16n16k8"
  for (std::string_view shape : s.code.modifiers) {
    for (int i = 0; i < 3 && shape.size() > 1 && shape[0] == "mnk"[i]; ++i)
      lengths[i] = take_number(shape = shape.substr(1));
  }
  long long rows = lengths[s.code.has("b") ? 2 : 0];
  long long columns = lengths[s.code.has("a") ? 2 : 1];
  const int bits = s.code.type().bits;
  if (std::min(rows, columns) < 1 || std::max(rows, columns) > 256 || bits == 0) return false;
  if (s.code.has("col")) std::swap(rows, columns);
  const bool loads = s.code.has("load");
  const slot first = s.address(loads ? 1 : 0);
  const slot stride = s.operands.size() > 2 ? s.number(2, {'s', 32}) : out.number(columns);
  const slot last =
      out.add(first, out.quotient(out.multiply(stride, out.number((rows - 1) * bits)), out.number(8)));
  // The PTX ISA aligns each row to the fragment's size. The programming guide asks that only of the first,
  // and 16 B of the stride, as NVIDIA's samples have it.
  const auto registers = static_cast<int>(elements_of(s.at(loads ? 0 : 1)).size());
  const int alignment = std::clamp(registers * (bits == 64 ? 8 : 4), 4, 32);
  const int stride_alignment = std::min(alignment, 16);
  const slot row_bytes = out.number(columns * bits / 8);
  emit_access(s, loads ? site_kind::read : site_kind::write, s.code.space_at(), first, row_bytes, alignment,
              s.guard);
  emit_range(s, last, row_bytes, 1, s.guard);
  if (!loads) s.consume(1);
  if (s.operands.size() > 2) {
    emit_rule(s, check_kind::wmma_stride,
              is_no_multiple(out, out.multiply(stride, out.number(bits)), 8 * stride_alignment));
  }
  s.write_unknown(s.at(0));
  return true;
}

inline bool decode_address_change(statement_operands& s) {
  builder& out = s.out;
  const slot address = s.read(1, {'u', 64});
  const state_space where = s.code.space_at();
  if (s.code.name == "isspacep")
    return s.write(out.emit(operation::is_in_space, {address}, {}, static_cast<std::uint32_t>(where)), {});
  if (s.code.name == "mapa")
    return s.write(out.emit(operation::remote_window, {address, s.number(2, u32)}, s.code.type()));
  // Only shared addresses are short enough for a program to tell them from generic ones.
  if (where != state_space::shared) return s.write(address);
  const slot window = out.emit(operation::window, {});
  return s.write(s.code.has("to") ? out.subtract(address, window) : out.add(address, window));
}

// An instruction that uses or signals an mbarrier names it as its last address.
inline std::optional<std::size_t> mbarrier_operand(const statement_operands& s) {
  const std::vector<std::string_view>& modifiers = s.code.modifiers;
  if (s.code.name != "mbarrier" && std::none_of(modifiers.begin(), modifiers.end(), [](std::string_view m) {
        return starts_with(m, "mbarrier");
      }))
    return {};
  for (std::size_t i = s.operands.size(); i-- > 0;) {
    if (s.at(i).is_in("[")) return i;
  }
  return {};
}

inline void decode_mbarrier_access(statement_operands& s) {
  if (const std::optional<std::size_t> index = mbarrier_operand(s))
    emit_access(s, site_kind::atomic, s.code.space_at(), s.address(*index), s.out.number(8), 8, s.guard);
}

// "add.u64 %rd1, %SP, 16"
inline bool decode_frame_address(statement_operands& s) {
  if (s.at(1).size() != 1 || s.at(2).size() != 1 || !is_frame_pointer(*s.at(1).first)) return false;
  const variable_offset place = s.names.place_of(*s.at(1).first, literal_of(*s.at(2).first).value_or(0));
  return place.variable >= 0 && s.write(s.address_at(place));
}

inline bool decode_memory(statement_operands& s, std::vector<vector_load>& vector_loads) {
  const std::string_view name = s.code.name;
  if (name == "add") return decode_frame_address(s);
  if (name == "ld" || name == "ldu") return decode_load(s, vector_loads);
  if (name == "st" || name == "atom" || name == "red") return decode_store(s);
  if (name == "cvta" || name == "isspacep" || name == "mapa") return decode_address_change(s);
  if (name == "cp") return decode_copy(s);
  if (name == "ldmatrix" || name == "stmatrix") return decode_matrix_rows(s);
  if (name == "wmma") return (s.code.has("load") || s.code.has("store")) && decode_fragment(s);
  if (name != "mbarrier") return false;
  if (s.code.has("pending_count")) s.write_unknown(s.at(0));
  return true;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
