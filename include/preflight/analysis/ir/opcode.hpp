// A PTX opcode, split into its name, its types and its other modifiers.
#pragma once

#include <preflight/analysis/ir/builder.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline std::optional<ptx_type> type_named(std::string_view word) {
  if (word == "pred") return ptx_type{'p', 1};
  if (word == "bf16" || word == "tf32") return ptx_type{0, word == "bf16" ? 16 : 32};
  if (word == "bf16x2") return ptx_type{0, 32};
  if (word.size() < 2 || !(contains("busfe", word.substr(0, 1)) || starts_with(word, "ue"))) return {};
  const char letter = word[0];
  if (letter == 'e' || word[1] == 'e')
    return is_digit(word[letter == 'e' ? 1 : 2 % word.size()]) ? std::optional(ptx_type{}) : std::nullopt;
  word.remove_prefix(1);
  const long long bits = take_number(word);
  if (bits < 1 || bits > 128) return {};
  return word.empty() ? ptx_type{letter, static_cast<int>(bits)}
                      : ptx_type{0, word == "x2" ? static_cast<int>(2 * bits) : 0};
}

// "ld.global.v2.f32"
class opcode {
 public:
  std::string_view name;
  std::vector<std::string_view> modifiers;  // all but the types
  std::vector<ptx_type> types;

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

  ptx_type type(std::size_t index = 0) const { return index < types.size() ? types[index] : ptx_type{}; }
  bool has(std::string_view modifier) const {
    return std::count(modifiers.begin(), modifiers.end(), modifier) != 0;
  }

  // An unknown modifier may change the meaning, so decoders reject the instruction.
  bool has_only(std::initializer_list<std::string_view> known) const {
    return std::all_of(modifiers.begin(), modifiers.end(),
                       [&](std::string_view m) { return is_among(m, known); });
  }

  // An instruction with two addresses names two spaces.
  state_space space_at(int position = 0) const {
    for (std::string_view modifier : modifiers) {
      const state_space named = state_space_named(modifier.substr(0, modifier.find(':')));
      if (named != state_space::generic && position-- == 0) return named;
    }
    return state_space::generic;
  }

  static bool is_among(std::string_view word, std::initializer_list<std::string_view> list) {
    return std::find(list.begin(), list.end(), word) != list.end();
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
