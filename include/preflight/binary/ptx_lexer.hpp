// Splits PTX into words, strings and single marks. A word keeps its dots, as in "ld.shared.f32".
#pragma once

#include <preflight/binary/ptx_variables.hpp>
#include <preflight/binary/reading.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// After an error the lexer is at the end of its text, so that loops over it terminate.
class ptx_lexer {
 public:
  read_fault fault;

  explicit ptx_lexer(std::string_view text) : text_(text) { advance(); }

  // The place of the token that peek gives. Lines count from 1.
  std::size_t offset() const { return next_ - token_.size(); }
  int line() {
    line_ += static_cast<int>(std::count(text_.begin() + counted_to_, text_.begin() + offset(), '\n'));
    counted_to_ = offset();
    return line_;
  }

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
    if (!take_if(mark)) fail(std::string{'\'', mark} + "' is missing");
  }

  long long take_count() {
    const std::string_view word = take();
    if (!literal_of(word)) fail("a number is missing");
    return saturated_count(word);
  }

  // For the few directives that end with their line.
  std::string_view rest_of_line() const {
    return text_.substr(offset(), text_.find('\n', offset()) - offset());
  }

  void skip_line() {
    if (at_end()) return;
    next_ = offset() + rest_of_line().size();
    advance();
  }

  // Takes everything up to `mark`, and the mark.
  void skip_past(char mark) {
    while (!take_if(mark) && !fault) take();
  }

  // Skips to the mark that closes one already taken.
  void skip_group(char open, char close) {
    for (long long depth = 1; depth > 0 && !fault; take()) depth += int{is_at(open)} - int{is_at(close)};
  }

  // Unexpected input may be a later version of PTX, so by default it counts as unknown, not as damaged.
  void fail(const std::string& why, read_fault_kind kind = read_fault_kind::unknown) {
    if (!fault) {
      const std::string_view before = text_.substr(0, next_);
      fault.note(
          kind, "at line " + std::to_string(1 + std::count(before.begin(), before.end(), '\n')) + ", " + why);
    }
    finish();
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
      if (end == std::string_view::npos && !is_line)
        return fail("a comment is not closed", read_fault_kind::truncated);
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
        if (next_ >= text_.size()) return fail("a string is not closed", read_fault_kind::truncated);
      }
      ++next_;
    } else if (next_ < text_.size()) {
      // Some toolkits end the file with a NUL, and a fatbin pads it with more.
      if (text_.find_first_not_of('\0', next_) == std::string_view::npos) return finish();
      if (text_[next_] < ' ') return fail("it holds a byte that is not text", read_fault_kind::damaged);
      ++next_;
    }
    token_ = text_.substr(start, next_ - start);
  }

  void finish() {
    next_ = text_.size();
    token_ = {};
  }

  std::string_view text_;
  std::size_t next_ = 0;
  std::string_view token_;
  std::size_t counted_to_ = 0;  // the offset that `line_` belongs to
  int line_ = 1;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
