// One statement of a PTX function, and its operands. Both are views of the text.
#pragma once

#include <preflight/support/strings.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A run of tokens, such as one operand.
struct token_range {
  const std::string_view* first = nullptr;
  const std::string_view* last = nullptr;

  const std::string_view* begin() const { return first; }
  const std::string_view* end() const { return last; }
  std::size_t size() const { return static_cast<std::size_t>(last - first); }
  bool empty() const { return first == last; }
  std::string_view operator[](std::size_t index) const { return index < size() ? first[index] : ""; }

  bool is_in(std::string_view bracket) const { return size() >= 2 && *first == bracket; }
  token_range inside() const { return {first + 1, last - 1}; }
  // Empty unless the range is a single token.
  std::string_view only() const { return size() == 1 ? *first : ""; }
};

inline token_range range_of(const std::vector<std::string_view>& tokens) {
  return {tokens.data(), tokens.data() + tokens.size()};
}

// Splits at each `mark` outside brackets.
inline std::vector<token_range> split(token_range all, char mark = ',') {
  std::vector<token_range> parts;
  if (all.empty()) return parts;
  parts.reserve(4);
  parts.push_back({all.first, all.first});
  long long depth = 0;
  for (const std::string_view& token : all) {
    const char c = token.empty() ? ' ' : token[0];
    depth += int{c == '(' || c == '[' || c == '{'} - int{c == ')' || c == ']' || c == '}'};
    if (depth == 0 && c == mark) parts.push_back({&token + 1, nullptr});
    parts.back().last = &token + 1;
  }
  return parts;
}

// The elements of "{a, b}", or the operand alone.
inline std::vector<token_range> elements_of(token_range operand) {
  return operand.is_in("{") ? split(operand.inside()) : std::vector<token_range>{operand};
}

inline bool is_ptx_name(std::string_view word) {
  return !word.empty() && !is_digit(word[0]) && (is_name_character(word[0]) || word[0] == '%');
}

// An integer as C writes it, or the bits of a float in hexadecimal.
inline std::optional<wide> literal_of(std::string_view word) {
  constexpr std::size_t max_length = 67;
  if (word.empty() || !is_digit(word[0]) || word.size() > max_length) return {};
  const char letter = word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | 0x20) : ' ';
  const int base = letter == 'f' || letter == 'd' ? 16 : letter == 'b' ? 2 : 0;
  const std::string digits(word.substr(base != 0 ? 2 : 0));
  char* end = nullptr;
  const unsigned long long number = std::strtoull(digits.c_str(), &end, base);
  if (*end != '\0' && std::string_view(end) != "U") return {};
  return number;
}

enum class statement_kind : std::uint8_t {
  open_scope,
  close_scope,
  label,
  location,   // .loc, whose first tokens are the file's number, the line and the column
  directive,  // any other, such as .reg or .pragma
  instruction,
};

struct ptx_statement {
  statement_kind kind = statement_kind::instruction;
  bool is_negated = false;  // the guard is
  int line = 0;             // in the text, from 1
  std::string_view guard;   // the predicate in front of an instruction, if any
  std::string_view word;    // the label, the directive, or the opcode with its modifiers
  token_range tokens;       // all that follows the word, without the semicolon
  // The variables that a directive declares, as indices into its function's body.
  std::uint32_t first_variable = 0;
  std::uint32_t end_variable = 0;

  // "ld", of "ld.global.f32"
  std::string_view operation() const { return word.substr(0, word.find('.')); }
};

// "call (result), callee, (arguments)"
struct ptx_call {
  std::vector<token_range> results;
  std::string_view callee;  // a function or a register; empty if the statement is malformed
  std::vector<token_range> arguments;

  explicit ptx_call(const ptx_statement& statement) {
    for (const token_range operand : split(statement.tokens)) {
      if (operand.is_in("(")) {
        (callee.empty() ? results : arguments) = split(operand.inside());
      } else if (callee.empty()) {
        callee = operand.only();
      }
    }
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
