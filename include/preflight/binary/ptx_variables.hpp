// Declarations of PTX variables, registers and parameters.
#pragma once

#include <preflight/binary/ptx_statement.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class state_space : std::uint8_t { generic, global, shared, local, constant, parameter, registers };

// Generic for a word that names no state space.
inline state_space state_space_named(std::string_view word) {
  return word == "global"   ? state_space::global
         : word == "shared" ? state_space::shared
         : word == "local"  ? state_space::local
         : word == "const"  ? state_space::constant
         : word == "param"  ? state_space::parameter
         : word == "reg"    ? state_space::registers
                            : state_space::generic;
}

// Sizes saturate here. It is past any real limit, and its square does not overflow.
inline constexpr long long huge_ptx_size = 1 << 30;

struct ptx_variable {
  std::string name;
  long long bytes = 1;  // 0 for an array with no length
  long long alignment = 1;
  long long count = 0;       // the 8 of %r<8>
  std::size_t position = 0;  // among its file's shared variables
  int bits = 0;              // of a scalar or an array's element; 0 for a vector
  state_space space = state_space::generic;
  bool is_array = false;
  bool is_float = false;
  bool is_pointer = false;  // a parameter with .ptr
  bool is_dynamic = false;  // extern __shared__ with no size
  bool is_local = true;     // to its file
};

// The bytes in ".f32" or ".v4"; 1 for any other word.
inline long long size_factor(std::string_view words) {
  long long factor = 1;
  for (std::size_t dot = 0; (dot = words.find('.', dot)) != std::string_view::npos && factor < huge_ptx_size;
       ++dot) {
    std::string_view word = words.substr(dot + 1);
    if (word.empty() || !contains("bfsuv", word.substr(0, 1))) continue;
    const bool is_vector = word[0] == 'v';
    word.remove_prefix(1);
    const long long number = std::min(take_number(word), huge_ptx_size);
    if (number > 0) factor *= (is_vector ? number : std::max(number / 8, 1LL)) * (word == "x2" ? 2 : 1);
  }
  return std::min(factor, huge_ptx_size);
}

inline long long saturated_count(std::string_view token) {
  return static_cast<long long>(std::min<wide>(literal_of(token).value_or(0), huge_ptx_size));
}

// Removes ".shared .align 4 .b8" from the front of `rest`. Directives may be joined, as in ".reg.b32".
inline ptx_variable take_variable_type(token_range& rest) {
  ptx_variable type;
  bool is_vector = false;
  long long declared_alignment = 0;
  for (; starts_with(rest[0], "."); ++rest.first) {
    const std::string_view word = rest[0];
    if (type.space == state_space::generic)
      type.space = state_space_named(word.substr(1, word.find_first_of(".:", 1) - 1));
    type.bytes = std::min(type.bytes * size_factor(word), huge_ptx_size);
    type.bits = ends_with(word, ".pred") ? 1 : static_cast<int>(std::min(type.bytes, 32LL) * 8);
    type.is_float |= ends_with(word, ".f32") || ends_with(word, ".f64");
    type.is_pointer |= contains(word, ".ptr");
    is_vector |= contains(word, ".v") && word != ".visible";
    if (ends_with(word, ".align") && rest.size() > 1) {
      ++rest.first;
      if (!type.is_pointer) declared_alignment = saturated_count(rest[0]);  // else it is the pointee's
    }
    // ".attribute(.unified(19, 95))"
    for (int depth = 0; word == ".attribute" && rest.size() > 1 && (depth > 0 || rest[1] == "(");
         ++rest.first)
      depth += int{rest[1] == "("} - int{rest[1] == ")"};
  }
  if (is_vector) type.bits = 0;
  type.alignment = declared_alignment != 0 ? declared_alignment : std::min(type.bytes, 16LL);
  if ((type.alignment & (type.alignment - 1)) != 0) type.alignment = 1;
  return type;
}

// Appends the variables of ".shared .b8 a[16], b[4]" or ".reg .b32 %r<8>", and none for a directive that
// names no state space. False if a name or a length is missing.
inline bool parse_declaration(token_range declaration, std::vector<ptx_variable>& variables) {
  const ptx_variable type = take_variable_type(declaration);
  if (type.space == state_space::generic) return true;
  bool is_well_formed = !declaration.empty();
  for (const token_range part : split(declaration)) {
    is_well_formed &= is_ptx_name(part[0]);
    if (part.empty()) continue;
    ptx_variable& added = variables.emplace_back(type);
    added.name = part[0];
    for (std::size_t i = 1; i < part.size() && part[i] != "="; ++i) {
      if (part[i] == "<") added.count = saturated_count(part[i + 1]);
      if (part[i] != "[") continue;
      is_well_formed &= part[i + 1] == "]" || (literal_of(part[i + 1]) && part[i + 2] == "]");
      added.is_array = true;
      added.bytes = std::min(added.bytes * saturated_count(part[i + 1]), huge_ptx_size);
    }
    added.is_dynamic = added.space == state_space::shared && added.bytes == 0;
  }
  return is_well_formed;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
