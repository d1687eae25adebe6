// Which kernels of a PTX text reach extern __shared__ memory. A cubin does not show it.
#pragma once

#include <preflight/library/source_text.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct ptx_function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<std::string_view> mentions;  // sorted
  bool reaches_shared = false;
};

// The names in a piece of PTX, leaving out directives, registers and numbers.
inline std::vector<std::string_view> names_in(std::string_view code) {
  std::vector<std::string_view> names;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const std::size_t start = at;
    while (at < code.size() && is_name_character(code[at])) ++at;
    const bool follows_mark = start > 0 && (code[start - 1] == '.' || code[start - 1] == '%');
    const bool is_opcode = at < code.size() && code[at] == '.';
    if (at > start && !follows_mark && !is_opcode && (code[start] < '0' || code[start] > '9')) {
      names.push_back(code.substr(start, at - start));
    }
  }
  return names;
}

// `head` is what stands before the body: ".visible .func (.param .b32 result) name(...)".
inline std::string_view function_name_in(std::string_view head, bool is_kernel) {
  head.remove_prefix(head.rfind(is_kernel ? ".entry" : ".func"));
  if (const std::size_t open = head.find('(');
      open != std::string_view::npos && names_in(head.substr(0, open)).empty()) {
    head.remove_prefix(std::min(head.find(')'), head.size()));
  }
  const std::vector<std::string_view> names = names_in(head);
  return names.empty() ? std::string_view() : names[0];
}

inline std::vector<std::string> kernels_with_extern_shared(const std::string& ptx) {
  const std::string blanked = blank_comments(ptx);
  const std::string_view code = blanked;
  std::vector<ptx_function> functions;
  std::vector<std::string_view> reached;  // the arrays, and then each function that leads to one
  std::size_t statement = 0;
  std::size_t body = 0;
  int depth = 0;
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at] == '{' && depth++ == 0) body = at;
    if (code[at] == '}' && depth > 0 && --depth == 0) {
      const std::string_view head = code.substr(statement, body - statement);
      const bool is_kernel = contains(head, ".entry");
      if (is_kernel || contains(head, ".func")) {
        functions.push_back(
            {function_name_in(head, is_kernel), is_kernel, names_in(code.substr(body, at - body))});
        std::sort(functions.back().mentions.begin(), functions.back().mentions.end());
      }
      statement = at + 1;
    } else if (code[at] == ';' && depth == 0) {
      const std::string_view declared = code.substr(statement, at - statement);
      if (contains(declared, ".extern") && contains(declared, ".shared") && !names_in(declared).empty()) {
        reached.push_back(names_in(declared).back());
      }
      statement = at + 1;
    }
  }

  std::vector<std::string> kernels;
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (ptx_function& function : functions) {
      if (function.reaches_shared ||
          !std::binary_search(function.mentions.begin(), function.mentions.end(), reached[i]))
        continue;
      function.reaches_shared = true;
      if (function.is_kernel) {
        kernels.emplace_back(function.name);
      } else {
        reached.push_back(function.name);
      }
    }
  }
  return kernels;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
