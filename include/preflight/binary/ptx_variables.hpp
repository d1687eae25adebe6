// The sizes of the variables in a PTX declaration.
#pragma once

#include <preflight/binary/ptx_module.hpp>
#include <preflight/binary/ptx_statement.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Sizes are cut to this. It is past any real limit, and its square does not overflow.
inline constexpr long long huge_ptx_size = 1 << 30;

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

// From after the state space, such as ".shared", to the semicolon or the end of the text.
inline std::vector<shared_variable> read_variables(ptx_lexer& in, std::string_view space) {
  shared_variable type;
  type.bytes = size_factor(space);
  while (starts_with(in.peek(), ".")) {
    const std::string_view word = in.take();
    type.bytes = std::min(type.bytes * size_factor(word), huge_ptx_size);
    if (ends_with(word, ".align")) type.alignment = std::clamp(in.take_count(), 1LL, huge_ptx_size);
  }
  std::vector<shared_variable> variables;
  do {
    shared_variable& variable = variables.emplace_back(type);
    variable.name = in.take();
    if (!is_ptx_name(variable.name)) in.fail("a variable has no name");
    for (; in.take_if('['); in.expect(']')) {
      const long long length = in.is_at(']') ? 0 : std::min(in.take_count(), huge_ptx_size);
      variable.bytes = std::min(variable.bytes * length, huge_ptx_size);
    }
    variable.is_dynamic = variable.bytes == 0;
  } while (in.take_if(','));
  if (!in.at_end()) in.expect(';');
  return variables;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
