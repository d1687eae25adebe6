// Where kernels and descriptors are written, from the preprocessed source that nvcc kept.
#pragma once

#include <map>

#include "verify/read/names.hpp"

namespace preflight::detail::verify {

struct source_site {
  std::string location;  // "file:line"
  std::string text;      // of a descriptor: "<scan<8>,pf::max_threads<256>>"
};

// Both by the kernel's bare name. Only messages depend on this, so a near miss does no harm.
struct source_index {
  std::multimap<std::string, source_site> kernels;
  std::multimap<std::string, source_site> descriptors;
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
      } else if (token == "kernel" && following() == '<') {
        add_descriptor();
      } else if (awaits_kernel_name_) {
        find_kernel_name(token);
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

  void add_descriptor() {
    constexpr std::size_t longest = 2000;
    const std::string_view rest = text_.substr(text_.find('<', at_), longest);
    const std::size_t end = end_of_arguments(rest, 0);
    if (end == std::string_view::npos) return;
    std::string written;
    for (const char c : rest.substr(0, end)) {
      if (!is_space(c) && c != '&') written += c;
    }
    const std::string name = bare_name(written.substr(1, written.find_first_of(",>") - 1));
    index_.descriptors.emplace(name, source_site{location(), written});
  }

  std::string_view text_;
  std::size_t at_ = 0;
  std::string_view file_;
  long long line_ = 1;
  bool awaits_kernel_name_ = false;
  long long depth_ = 0;
  source_index index_;
};

inline source_index index_source(std::string_view text) { return source_scanner(text).scan(); }

}  // namespace preflight::detail::verify
