// What the text of one launch, or of one extern array's declaration, tells for sure.
#pragma once

#include <utility>

#include "verify/read/source_index.hpp"

namespace preflight::detail::verify {

inline std::string squeezed(std::string_view text) {
  std::string kept;
  for (const char c : text) {
    if (!is_space(c) && c != '&') kept += c;
  }
  return kept;
}

// The items of a list, up to `end`; none if it has no end.
inline std::vector<std::string> items_until(std::string_view text, std::string_view end) {
  std::vector<std::string> items(1);
  long long depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && starts_with(text.substr(i), end)) return items;
    // A comma between angle brackets may be a template's, and then no item is known.
    if (depth == 0 && text[i] == ',' && contains(items.back(), "<") && !contains(items.back(), ">")) break;
    depth += int{contains("([{", text.substr(i, 1))} - int{contains(")]}", text.substr(i, 1))};
    if (depth == 0 && text[i] == ',') {
      items.emplace_back();
    } else {
      items.back() += text[i];
    }
  }
  return {};
}

// Of "512", "(2*256u)" or "dim3(32,16)"; 0 for anything that is not a product of decimal numbers.
inline long long literal_product(std::string_view text) {
  constexpr long long far_over_any_block = 1 << 30;
  const bool is_list = starts_with(text, "dim3") || starts_with(text, "{");
  if (starts_with(text, "dim3")) text.remove_prefix(4);
  long long product = 1;
  for (; !text.empty(); text.remove_prefix(std::min<std::size_t>(1, text.size()))) {
    text.remove_prefix(std::min(text.find_first_not_of("({"), text.size()));
    const long long factor = starts_with(text, "0") ? 0 : take_number(text);
    text.remove_prefix(std::min(text.find_first_not_of("uUlL)}"), text.size()));
    if (factor <= 0 || !(text.empty() || text[0] == '*' || (is_list && text[0] == ','))) return 0;
    product = std::min(product * std::min(factor, far_over_any_block), far_over_any_block);
  }
  return product;
}

// `before` ends with the kernel's name, and `after` follows the <<<. The kernel is empty if it has no name.
inline launch_site read_launch(std::string_view before, std::string_view after) {
  constexpr std::size_t longest_name = 1000;
  before.remove_prefix(before.size() - std::min(before.size(), longest_name));
  before = before.substr(0, before.find_last_not_of(" \t\r\n") + 1);
  std::size_t start = before.size();
  for (long long angles = 0; start > 0; --start) {
    const char c = before[start - 1];
    if (angles == 0 && !is_name_character(c) && c != ':' && (c != '>' || start != before.size())) break;
    angles += int{c == '>'} - int{c == '<'};
  }
  const std::vector<std::string> items = items_until(squeezed(after), ">>>");
  launch_site launch;
  if (items.size() < 2 || ends_with(before.substr(0, start), ".") || ends_with(before.substr(0, start), "->"))
    return launch;
  launch.kernel = squeezed(before.substr(start));
  launch.threads = literal_product(items[1]);
  launch.lacks_shared_size = items.size() == 2 || items[2] == "0";
  return launch;
}

// Only these are sure to mean the same where the descriptor is written.
inline bool is_built_in(std::string_view word) {
  constexpr std::string_view types =
      " bool char short int long signed unsigned float double uint uchar ushort ulong size_t half __half "
      "__nv_bfloat ";
  if (ends_with(word, "_t") && word != "size_t") word.remove_suffix(2);
  return contains(types, joined(" ", word.substr(0, word.find_last_not_of("0123456789") + 1), " "));
}

// 0 for a type of one byte, and for a vector such as float4: either is often declared for its alignment
// alone.
inline long long scalar_bytes(const std::string& type) {
  const bool is_vector = !type.empty() && is_digit(type.back()) && type != "__nv_bfloat16";
  const auto has = [&](std::initializer_list<const char*> words) {
    return std::any_of(words.begin(), words.end(), [&](const char* word) { return contains(type, word); });
  };
  if (type.empty() || is_vector || has({"char", "bool", "int8"})) return 0;
  return has({"double", "long", "size_t", "64"}) ? 8 : has({"short", "half", "16"}) ? 2 : 4;
}

// Of "__attribute__((aligned(16))) unsigned char name". Gives the name.
inline std::string read_extern_array(std::string text, extern_declaration& declared) {
  erase_all(text, "__attribute__((aligned(", ")))");
  erase_all(text, "volatile ");
  std::string word;
  bool is_sure = true;
  for (const char c : text) {
    if (!is_space(c)) word += c;
    if (!is_space(c) || word.empty()) continue;
    is_sure = is_sure && is_built_in(word);
    write(declared.type, declared.type.empty() ? "" : " ", std::exchange(word, {}));
  }
  if (!is_sure) declared.type.clear();
  declared.bytes = scalar_bytes(declared.type);
  return word;
}

}  // namespace preflight::detail::verify
