// Reads the text of a stored JSON file. Only this needs nlohmann/json.
#pragma once

#include <preflight/support/words.hpp>

#include <nlohmann/json.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// nlohmann/json copies and prints by recursion, so the depth is bounded before it sees the text.
inline bool is_nested_over(std::string_view text, long long deepest) {
  long long depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= deepest; i += text[i] == '\\' ? 2 : 1) {
    const char c = text[i];
    in_string ^= c == '"';
    if (!in_string) depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
  }
  return depth > deepest;
}

// Throws a `Refusal`, made of words that follow the file's name.
template <class Refusal>
nlohmann::json parse_json(std::string_view text) {
  constexpr long long deepest = 64;
  if (contains(text, {"\0", 1}))
    throw Refusal("is not text in UTF-8. If it is UTF-16 or packed, save it again.");
  if (is_nested_over(text, deepest))
    throw Refusal(joined("is nested over the limit of ", deepest, " levels"));
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view why = error.what();
    throw Refusal(joined("is not JSON: ", as_utf8(why.substr(why.find(' ') + 1, 300))));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
