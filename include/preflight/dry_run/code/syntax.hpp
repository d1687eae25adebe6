// The parts of a PTX statement: an opcode's modifiers, operands, literals and declarations.
#pragma once

#include <preflight/binary/ptx_variables.hpp>
#include <preflight/dry_run/code/builder.hpp>

#include <optional>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// Views the tokens of one operand.
struct token_range {
  const std::string_view* first = nullptr;
  const std::string_view* last = nullptr;

  const std::string_view* begin() const { return first; }
  const std::string_view* end() const { return last; }
  std::size_t size() const { return static_cast<std::size_t>(last - first); }
  bool is_in(std::string_view bracket) const { return size() >= 2 && *first == bracket; }
  token_range inside() const { return {first + 1, last - 1}; }
};

inline token_range range_of(const std::vector<std::string_view>& tokens) {
  return {tokens.data(), tokens.data() + tokens.size()};
}

// At each `mark` outside brackets.
inline std::vector<token_range> split(token_range all, char mark = ',') {
  std::vector<token_range> parts;
  if (all.size() == 0) return parts;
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

// An integer, or the bits of a float in hexadecimal.
inline std::optional<wide> literal_of(std::string_view word) {
  constexpr std::size_t longest = 67;
  if (word.empty() || !is_digit(word[0]) || word.size() > longest) return {};
  const char letter = word.size() > 2 && word[0] == '0' ? static_cast<char>(word[1] | 0x20) : ' ';
  const int base = letter == 'f' || letter == 'd' ? 16 : letter == 'b' ? 2 : 0;
  const std::string digits(word.substr(base != 0 ? 2 : 0));
  char* end = nullptr;
  const unsigned long long number = std::strtoull(digits.c_str(), &end, base);
  if (*end != '\0' && std::string_view(end) != "U") return {};
  return number;
}

inline std::optional<number_type> type_named(std::string_view word) {
  if (word == "pred") return number_type{'p', 1};
  if (word == "bf16" || word == "tf32") return number_type{0, word == "bf16" ? 16 : 32};
  if (word == "bf16x2") return number_type{0, 32};
  if (word.size() < 2 || !(contains("busfe", word.substr(0, 1)) || starts_with(word, "ue"))) return {};
  const char letter = word[0];
  if (letter == 'e' || word[1] == 'e')
    return is_digit(word[letter == 'e' ? 1 : 2 % word.size()]) ? std::optional(number_type{}) : std::nullopt;
  word.remove_prefix(1);
  const long long bits = take_number(word);
  if (bits < 1 || bits > 128) return {};
  return word.empty() ? number_type{letter, static_cast<int>(bits)}
                      : number_type{0, word == "x2" ? static_cast<int>(2 * bits) : 0};
}

// "ld.global.v2.f32"
class opcode {
 public:
  std::string_view name;
  std::vector<std::string_view> modifiers;  // all but the types
  std::vector<number_type> types;

  void read(std::string_view word) {
    modifiers.clear();
    types.clear();
    name = word.substr(0, word.find('.'));
    for (word.remove_prefix(name.size()); !word.empty();) {
      const std::string_view part = word.substr(1, word.find('.', 1) - 1);
      word.remove_prefix(part.size() + 1);
      if (const auto named = type_named(part)) {
        types.push_back(*named);
      } else {
        modifiers.push_back(part);
      }
    }
  }

  number_type type(std::size_t index = 0) const {
    return index < types.size() ? types[index] : number_type{};
  }
  bool has(std::string_view modifier) const {
    return std::count(modifiers.begin(), modifiers.end(), modifier) != 0;
  }

  // A modifier that is not known may change the meaning, so that the instruction is not known either.
  bool has_only(std::initializer_list<std::string_view> known) const {
    return std::all_of(modifiers.begin(), modifiers.end(),
                       [&](std::string_view m) { return is_among(m, known); });
  }

  // An instruction with two addresses names two spaces.
  space space_at(int position = 0) const {
    for (std::string_view modifier : modifiers) {
      const space named = space_named(modifier.substr(0, modifier.find(':')));
      if (named != space::generic && position-- == 0) return named;
    }
    return space::generic;
  }

  static bool is_among(std::string_view word, std::initializer_list<std::string_view> list) {
    return std::find(list.begin(), list.end(), word) != list.end();
  }

  static space space_named(std::string_view word) {
    return word == "global"   ? space::global
           : word == "shared" ? space::shared
           : word == "local"  ? space::local
           : word == "const"  ? space::constant
           : word == "param"  ? space::parameter
                              : space::generic;
  }
};

struct declared_name {
  std::string_view name;
  long long bytes = 1;
  long long alignment = 1;
  long long count = 0;  // the 8 of %r<8>
  int bits = 0;         // 0 for a vector
};

// What follows a state space, as in ".align 4 .b8 a[16], b[4]" or ".b32 %r<8>".
inline std::vector<declared_name> names_in(token_range declaration) {
  declared_name type;
  bool is_vector = false;
  const auto count_at = [](const std::string_view* token, const std::string_view* end) {
    return token < end ? static_cast<long long>(std::min<wide>(literal_of(*token).value_or(0), huge_ptx_size))
                       : 0;
  };
  for (; declaration.size() > 0 && starts_with(*declaration.first, "."); ++declaration.first) {
    const std::string_view word = *declaration.first;
    type.bytes = std::min(type.bytes * size_factor(word), huge_ptx_size);
    type.alignment = std::max(type.alignment, std::min(type.bytes, 16LL));
    type.bits = ends_with(word, ".pred") ? 1 : static_cast<int>(std::min(type.bytes, 32LL) * 8);
    is_vector = is_vector || contains(word, ".v");
    if (ends_with(word, ".align") && declaration.size() > 1)
      type.alignment = count_at(++declaration.first, declaration.last);
    if (word == ".attribute")
      declaration.first = std::min(std::find(declaration.first, declaration.last, ")"), declaration.last - 1);
  }
  if (is_vector) type.bits = 0;
  if (!is_power_of_two(type.alignment)) type.alignment = 1;
  std::vector<declared_name> names;
  for (const token_range part : split(declaration)) {
    if (part.size() == 0) continue;
    declared_name& added = names.emplace_back(type);
    added.name = *part.first;
    for (const std::string_view* at = part.first; at < part.last && *at != "="; ++at) {
      if (*at == "<") added.count = count_at(at + 1, part.last);
      if (*at == "[") added.bytes = std::min(added.bytes * count_at(at + 1, part.last), huge_ptx_size);
    }
    if (added.bytes == huge_ptx_size) added.bytes = 0;
  }
  return names;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
