// Parses a stored JSON file. This is the only header in support/ that needs nlohmann/json.
#pragma once

#include <preflight/support/format.hpp>

#include <nlohmann/json.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// nlohmann/json copies and prints recursively, so the nesting depth is checked before parsing.
inline bool exceeds_depth(std::string_view text, long long max_depth) {
  long long depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && depth <= max_depth; i += text[i] == '\\' ? 2 : 1) {
    const char c = text[i];
    in_string ^= c == '"';
    if (!in_string) depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
  }
  return depth > max_depth;
}

// Throws an `Error` for bad input. The caller puts the file's name in front of its message.
template <class Error>
nlohmann::json parse_json(std::string_view text) {
  constexpr long long max_depth = 64;
  if (contains(text, {"\0", 1}))
    throw Error("is not text in UTF-8. If it is UTF-16 or packed, save it again.");
  if (exceeds_depth(text, max_depth))
    throw Error(joined("is nested over the limit of ", max_depth, " levels"));
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view why = error.what();
    throw Error(joined("is not JSON: ", as_utf8(why.substr(why.find(' ') + 1, 300))));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
