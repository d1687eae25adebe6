#include "run/inject/python/declarations.hpp"

#include <preflight/library/signature.hpp>

#include <optional>
#include <utility>

namespace preflight::detail::run {
namespace {

using tokens = std::vector<std::string_view>;

// Words and single marks. Comments and string literals are left out.
tokens tokens_of(std::string_view text) {
  tokens all;
  for (std::size_t at = 0; at < text.size();) {
    const auto skip_past = [&](std::string_view end) {
      at = std::min(text.find(end, at + 1), text.size()) + end.size();
    };
    const std::string_view pair = text.substr(at, 2);
    if (pair == "//" || pair == "/*" || text[at] == '"') {
      skip_past(pair == "//" ? "\n" : pair == "/*" ? "*/" : "\"");
      continue;
    }
    const std::size_t start = at++;
    while (is_name_character(text[start]) && at < text.size() && is_name_character(text[at])) ++at;
    if (pair == "::") ++at;
    if (!is_space(text[start])) all.push_back(text.substr(start, at - start));
  }
  return all;
}

bool is_qualifier(std::string_view word) {
  for (const char* const each :
       {"const", "volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__", "struct"}) {
    if (word == each) return true;
  }
  return false;
}

bool is_type_keyword(std::string_view word) {
  for (const char* const each :
       {"int", "long", "short", "char", "float", "double", "unsigned", "signed", "bool"}) {
    if (word == each) return true;
  }
  return false;
}

// Of "const float* __restrict__ x", "float x[]" or "int".
declared_parameter parse_parameter(tokens words) {
  declared_parameter found;
  words.erase(std::find(words.begin(), words.end(), "="), words.end());
  const auto bracket = std::find(words.begin(), words.end(), "[");
  found.is_pointer = bracket != words.end();
  words.erase(bracket, words.end());
  words.erase(std::remove_if(words.begin(), words.end(), is_qualifier), words.end());
  if (words.size() > 1 && is_name_character(words.back()[0]) && !is_type_keyword(words.back()) &&
      words[words.size() - 2] != "::") {
    found.name = words.back();
    words.pop_back();
  }
  if (!found.is_pointer && !words.empty() && words.back() == "*") {
    found.is_pointer = true;
    words.pop_back();
  }
  for (const std::string_view word : words) {
    if (!found.type.empty() && is_name_character(found.type.back()) && is_name_character(word[0]))
      found.type += ' ';
    found.type += word;
  }
  return found;
}

// `at` follows the opening parenthesis. Nothing if a directive lies in the list.
std::optional<std::vector<declared_parameter>> parse_list(const tokens& all, std::size_t at) {
  std::vector<declared_parameter> list;
  tokens words;
  for (int depth = 0; at < all.size() && all[at] != "#"; ++at) {
    const std::string_view word = all[at];
    if (depth == 0 && (word == "," || word == ")")) {
      list.push_back(parse_parameter(std::exchange(words, {})));
      if (word == ")") return list;
      continue;
    }
    depth += int{word == "(" || word == "<"} - int{word == ")" || word == ">"};
    words.push_back(word);
  }
  return {};
}

bool has_pair(const tokens& all, std::string_view first, std::string_view second) {
  const std::string_view pair[] = {first, second};
  return std::search(all.begin(), all.end(), pair, pair + 2) != all.end();
}

// What all of the source's declarations of that kernel agree on: #if may choose between them.
std::vector<declared_parameter> parameters_in_source(std::string_view source, const std::string& name,
                                                     std::size_t count) {
  const tokens all = tokens_of(source);
  std::vector<declared_parameter> agreed;
  bool is_in_kernels_head = false;
  for (std::size_t at = 0; at + 1 < all.size(); ++at) {
    is_in_kernels_head = all[at] == "__global__" || (is_in_kernels_head && all[at] != "{" && all[at] != ";");
    if (!is_in_kernels_head || all[at] != name || all[at + 1] != "(") continue;
    is_in_kernels_head = false;
    const auto list = parse_list(all, at + 2);
    if (!list) return std::vector<declared_parameter>(count);
    if (list->size() != count) continue;
    if (agreed.empty()) agreed = *list;
    for (std::size_t i = 0; i < count; ++i) {
      const declared_parameter& other = (*list)[i];
      if (agreed[i].name.empty()) agreed[i].name = other.name;
      if (agreed[i].type != other.type || agreed[i].is_pointer != other.is_pointer)
        agreed[i] = {agreed[i].name, {}};
    }
  }
  for (declared_parameter& each : agreed) {
    if (has_pair(all, "define", each.type)) each.type.clear();
    each.is_class =
        has_pair(all, "struct", each.type) || has_pair(all, "}", each.type) || contains(each.type, "<");
  }
  agreed.resize(count);
  return agreed;
}

}  // namespace

std::vector<declared_parameter> declared_parameters(const std::string& symbol, std::string_view source,
                                                    std::size_t count) {
  std::vector<declared_parameter> all =
      parameters_in_source(source, bare_name(kernel_source_name(symbol)), count);
  const std::vector<std::string> types = split_list(parameter_list_of(demangled_signature(symbol)));
  for (std::size_t i = 0; types.size() == count && i < count; ++i) {
    const declared_parameter mangled = parse_parameter(tokens_of(types[i]));
    all[i] = {all[i].name, mangled.type, mangled.is_pointer, true};
  }
  return all;
}

}  // namespace preflight::detail::run
