// Where kernels and descriptors are written, from the preprocessed source that nvcc kept.
#pragma once

#include <map>
#include <utility>

#include <preflight/binary/symbol.hpp>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

struct source_site {
  std::string location;  // "file:line"
  std::string text;      // of a descriptor: "<scan<8>,pf::max_threads<256>>"
};

// Sites go by the kernel's bare name. Only messages depend on this, so a near miss does no harm.
struct source_index {
  std::multimap<std::string, source_site> kernels;
  std::multimap<std::string, source_site> descriptors;
  std::map<std::string, std::string> extern_types;  // by the array's name; empty where that is in doubt
};

class source_scanner {
 public:
  explicit source_scanner(std::string_view text) : text_(text) {}

  source_index scan() && {
    while (at_ < text_.size()) {
      const std::string_view token = next();
      if (token == "global" && ends_with(text_.substr(0, at_), "__attribute__((global")) {
        awaits_kernel_name_ = true;
        depth_ = 2;
      } else if (token == "shared" && ends_with(text_.substr(0, at_), "__attribute__((shared")) {
        add_extern_array();
      } else if (token == "kernel" && following() == '<') {
        add_descriptor();
      } else if (awaits_kernel_name_) {
        find_kernel_name(token);
      } else if (token == "constexpr") {
        add_alias();
      }
    }
    return std::move(index_);
  }

 private:
  std::string location() const { return joined(file_, ":", line_); }

  char following() const {
    const std::size_t found = text_.find_first_not_of(" \t\r\n", at_);
    return found == std::string_view::npos ? '\0' : text_[found];
  }

  // The rest of the statement. A macro from a system header puts line markers in the middle of one.
  std::string statement() const {
    constexpr std::size_t longest = 4000;
    const std::string_view window = text_.substr(at_, longest);
    std::string rest(window.substr(0, window.find(';')));
    erase_all(rest, "\n#", "\n");
    return rest;
  }

  // A name or one character. Line markers are followed on the way.
  std::string_view next() {
    const std::size_t start = at_++;
    if (text_[start] == '\n') ++line_;
    if (text_[start] == '#' && (start == 0 || text_[start - 1] == '\n')) read_marker();
    while (is_name_character(text_[start]) && at_ < text_.size() && is_name_character(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  // # 12 "file.cu" 2
  void read_marker() {
    const std::size_t end = std::min(text_.find('\n', at_), text_.size());
    std::string_view marker = text_.substr(at_, end - at_);
    at_ = end;
    if (!starts_with(marker, " ")) return;
    marker.remove_prefix(1);
    const long long line = take_number(marker);
    if (line < 0 || !starts_with(marker, " \"")) return;
    line_ = line - 1;
    file_ = marker.substr(2, marker.rfind('"') - 2);
  }

  void find_kernel_name(std::string_view token) {
    depth_ += int{token == "("} - int{token == ")"};
    if (depth_ != 0 || !is_name_character(token[0]) || following() != '(') return;
    if (token == "__attribute__" || token == "decltype") return;
    index_.kernels.emplace(token, source_site{location(), {}});
    awaits_kernel_name_ = false;
  }

  // Only these are sure to mean the same where the descriptor is written.
  static bool is_built_in(std::string_view word) {
    constexpr std::string_view types =
        " bool char short int long signed unsigned float double uint uchar ushort ulong size_t half __half "
        "__nv_bfloat ";
    if (ends_with(word, "_t") && word != "size_t") word.remove_suffix(2);
    return contains(types, joined(" ", word.substr(0, word.find_last_not_of("0123456789") + 1), " "));
  }

  // extern __attribute__((shared)) __attribute__((aligned(16))) unsigned char name[];
  void add_extern_array() {
    std::string rest = statement();
    if (!starts_with(rest, "))") || !ends_with(rest, "[]")) return;
    erase_all(rest, "__attribute__((aligned(", ")))");
    erase_all(rest, "volatile ");
    std::string type;
    std::string word;
    bool is_sure = true;
    for (const char c : rest.substr(2, rest.size() - 4)) {
      if (!is_space(c)) word += c;
      if (!is_space(c) || word.empty()) continue;
      is_sure = is_sure && is_built_in(word);
      write(type, type.empty() ? "" : " ", std::exchange(word, {}));
    }
    const auto [known, is_new] = index_.extern_types.emplace(word, type);
    if (!is_sure || known->second != type) known->second.clear();
  }

  // constexpr void (*pointer)(int*) = name;
  void add_alias() {
    std::string_view rest = text_.substr(at_, 400);
    rest = rest.substr(0, rest.find_first_of(";{"));
    const std::size_t equals = rest.find('=');
    if (equals == std::string_view::npos || !(contains(rest, "(*") || starts_with(rest, " auto "))) return;
    const std::string declared = squeezed(rest.substr(starts_with(rest, " auto ") ? 6 : rest.find("(*") + 2));
    aliases_[declared.substr(0, declared.find_first_of(")="))] = bare_name(squeezed(rest.substr(equals + 1)));
  }

  static std::string squeezed(std::string_view text) {
    std::string kept;
    for (const char c : text) {
      if (!is_space(c) && c != '&') kept += c;
    }
    return kept;
  }

  void add_descriptor() {
    const std::string rest = squeezed(statement());
    const std::size_t end = end_of_arguments(rest, 0);
    if (end == std::string::npos || rest[0] != '<') return;
    const std::string written = rest.substr(0, end);
    std::string name = bare_name(written.substr(1, written.find_first_of(",>") - 1));
    if (const auto alias = aliases_.find(name); alias != aliases_.end()) name = alias->second;
    index_.descriptors.emplace(name, source_site{location(), written});
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::string_view file_;
  long long line_ = 1;
  bool awaits_kernel_name_ = false;
  long long depth_ = 0;
  std::map<std::string, std::string> aliases_;
  source_index index_;
};

inline source_index index_source(std::string_view text) { return source_scanner(text).scan(); }

}  // namespace preflight::detail::verify
