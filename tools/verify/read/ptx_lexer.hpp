// Splits PTX into words, strings and single marks. A word keeps its dots, as in "ld.shared.f32".
#pragma once

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

class ptx_lexer {
 public:
  explicit ptx_lexer(std::string_view text) : text_(text) { advance(); }

  bool at_end() const { return token_.empty(); }
  std::string_view peek() const { return token_; }
  bool is_at(char mark) const { return token_.size() == 1 && token_[0] == mark; }

  std::string_view take() {
    if (at_end()) fail("it ends in the middle of a statement");
    const std::string_view taken = token_;
    advance();
    return taken;
  }

  bool take_if(char mark) {
    if (!is_at(mark)) return false;
    advance();
    return true;
  }

  void expect(char mark) {
    if (!take_if(mark)) fail(joined("'", std::string(1, mark), "' is missing"));
  }

  long long take_count() {
    std::string_view word = take();
    const bool is_hex = starts_with(word, "0x") && word.size() <= 12;
    const long long count = is_hex ? std::strtoll(std::string(word).c_str(), nullptr, 16) : take_number(word);
    if (count < 0) fail("a number is missing");
    return count;
  }

  // For the few directives that end with their line.
  void skip_line() {
    if (at_end()) return;
    next_ = std::min(text_.find('\n', token_.data() - text_.data()), text_.size());
    advance();
  }

  // Skips to the mark that closes one already taken.
  void skip_group(char open, char close) {
    for (long long depth = 1; depth > 0; take()) depth += int{is_at(open)} - int{is_at(close)};
  }

  [[noreturn]] void fail(std::string_view why) const {
    long long line = 1;
    for (const char c : text_.substr(0, next_)) line += c == '\n' ? 1 : 0;
    throw bad_input(joined("truncated or damaged PTX at line ", line, ": ", why));
  }

 private:
  static bool is_word_character(char c) { return is_name_character(c) || c == '.' || c == '%'; }

  char at(std::size_t index) const { return index < text_.size() ? text_[index] : '\0'; }

  void skip_blanks() {
    for (;;) {
      while (is_space(at(next_))) ++next_;
      if (at(next_) != '/' || (at(next_ + 1) != '/' && at(next_ + 1) != '*')) return;
      const bool is_line = at(next_ + 1) == '/';
      const std::size_t end = text_.find(is_line ? "\n" : "*/", next_ + 2);
      if (end == std::string_view::npos && !is_line) fail("a comment is not closed");
      next_ = end == std::string_view::npos ? text_.size() : end + (is_line ? 1 : 2);
    }
  }

  void advance() {
    skip_blanks();
    const std::size_t start = next_;
    if (is_word_character(at(next_))) {
      for (;;) {
        while (is_word_character(at(next_))) ++next_;
        if (at(next_) != ':' || at(next_ + 1) != ':') break;
        next_ += 2;  // as in "shared::cluster"
      }
    } else if (at(next_) == '"') {
      for (++next_; at(next_) != '"'; next_ += at(next_) == '\\' ? 2 : 1) {
        if (next_ >= text_.size()) fail("a string is not closed");
      }
      ++next_;
    } else if (next_ < text_.size()) {
      // Some toolkits end the file with a NUL.
      if (text_[next_] == '\0' && next_ + 1 == text_.size()) return finish();
      if (text_[next_] < ' ') fail("it holds a byte that is not text");
      ++next_;
    }
    token_ = text_.substr(start, next_ - start);
  }

  void finish() {
    next_ = text_.size();
    token_ = {};
  }

  std::string_view text_;
  std::string_view token_;
  std::size_t next_ = 0;
};

}  // namespace preflight::detail::verify
