// Splits preprocessed C++ into names, literals and single marks, and knows the line and namespace of each.
#pragma once

#include <preflight/binary/symbol.hpp>

#include <set>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

class source_tokens {
 public:
  explicit source_tokens(std::string_view text) : text_(text) {}

  // Empty at the end.
  std::string_view next() {
    skip_blanks();
    start_ = at_;
    if (at_ == text_.size()) return {};
    const char first = text_[at_++];
    if (first == '"' || first == '\'') skip_literal(first);
    // A quote within a number separates its digits.
    while (is_name_character(first) && (is_name_character(peek()) || (is_digit(first) && peek() == '\'')))
      ++at_;
    const std::string_view token = text_.substr(start_, at_ - start_);
    follow_scope(token);
    return token;
  }

  // The first character of the next token.
  char following() {
    const long long line = line_;
    const std::size_t at = at_;
    const std::string_view file = file_;
    skip_blanks();
    const char found = peek();
    line_ = line;
    at_ = at;
    file_ = file;
    return found;
  }

  std::string_view before() const { return text_.substr(0, start_); }
  std::string_view rest() const { return text_.substr(at_); }
  std::string_view file() const { return file_; }
  long long line() const { return line_; }
  bool is_in_system_header() const { return system_headers_.count(file_) != 0; }

  long long parentheses() const { return parentheses_; }
  long long braces() const { return braces_; }  // other than those of namespaces

  // "a::b::". A name in an inline or anonymous namespace is also found without it.
  const std::string& scope() const { return scope_; }
  const std::string& scope_for_lookup() const { return lookup_scope_; }

  // The rest of the statement. A macro from a system header puts line markers in the middle of one.
  // Empty once it has been asked for too often, so that no text is read again without end.
  std::string statement() {
    if (++reads_of_statement_ > most_reads_of_statement) return {};
    const std::string_view window = rest().substr(0, longest_statement);
    std::string text(window.substr(0, window.find(';')));
    erase_all(text, "\n#", "\n");
    return text;
  }

 private:
  static constexpr std::size_t longest_statement = 4000;
  static constexpr int most_reads_of_statement = 16;
  static constexpr std::size_t longest_scope = 1000;

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  void skip_blanks() {
    for (;;) {
      for (; is_space(peek()); ++at_) line_ += int{peek() == '\n'};
      if (peek() != '#' || (at_ != 0 && text_[at_ - 1] != '\n')) return;
      const std::size_t end = std::min(text_.find('\n', at_), text_.size());
      read_marker(text_.substr(at_, end - at_));
      at_ = end;
    }
  }

  // # 12 "file.cu" 1 3, where 1 enters the file and 3 makes it a system header.
  void read_marker(std::string_view marker) {
    if (!starts_with(marker, "# ")) return;
    marker.remove_prefix(2);
    const long long line = take_number(marker);
    if (line < 0 || !starts_with(marker, " \"")) return;
    line_ = line - 1;
    const std::size_t quote = marker.rfind('"');
    file_ = marker.substr(2, quote - 2);
    if (starts_with(marker.substr(quote), "\" 1 3")) system_headers_.insert(file_);
  }

  void skip_literal(char quote) {
    if (quote == '"' && ends_with(before(), "R")) {
      const std::string_view mark = rest().substr(0, rest().substr(0, 17).find('('));
      const std::size_t end = std::min(text_.find(joined(")", mark, "\""), at_), text_.size());
      line_ += std::count(text_.begin() + at_, text_.begin() + end, '\n');
      at_ = std::min(end + mark.size() + 2, text_.size());
      return;
    }
    while (at_ < text_.size() && peek() != quote && peek() != '\n') at_ += peek() == '\\' ? 2 : 1;
    at_ = std::min(at_ + int{peek() == quote}, text_.size());
  }

  void follow_scope(std::string_view token) {
    parentheses_ = std::max(parentheses_ + int{token == "("} - int{token == ")"}, 0LL);
    if (token == "namespace" && previous_ != "using") {
      opens_namespace_ = true;
      opens_inline_ = previous_ == "inline";
    } else if (token == "{" && braces_ == 0 && (opens_namespace_ || starts_with(previous_, "\""))) {
      outer_lengths_.emplace_back(scope_.size(), lookup_scope_.size());
      if (scope_.size() + opening_.size() < longest_scope) {
        scope_ += opening_;
        if (!opens_inline_) lookup_scope_ += opening_;
      }
    } else if (token == "}" && braces_ == 0 && !outer_lengths_.empty()) {
      scope_.resize(outer_lengths_.back().first);
      lookup_scope_.resize(outer_lengths_.back().second);
      outer_lengths_.pop_back();
    } else if (opens_namespace_ && parentheses_ == 0 && is_name_character(token[0]) &&
               token != "__attribute__") {
      write(opening_, token, "::");
    } else {
      braces_ = std::max(braces_ + int{token == "{"} - int{token == "}"}, 0LL);
    }
    if (token == "{" || token == ";") {
      opens_namespace_ = false;
      opening_.clear();
    }
    if (token == ";" || (token == "}" && braces_ == 0)) reads_of_statement_ = 0;
    previous_ = token;
  }

  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  std::string_view previous_;
  std::string_view file_;
  long long line_ = 1;
  std::set<std::string_view> system_headers_;
  long long parentheses_ = 0;
  long long braces_ = 0;
  long long reads_of_statement_ = 0;
  bool opens_namespace_ = false;
  bool opens_inline_ = false;
  std::string opening_;
  std::string scope_;
  std::string lookup_scope_;
  std::vector<std::pair<std::size_t, std::size_t>> outer_lengths_;
};

}  // namespace preflight::detail::verify
