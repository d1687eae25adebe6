// The body of a PTX function, one statement at a time.
#pragma once

#include <preflight/binary/ptx_lexer.hpp>

#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class statement_kind {
  open_scope,
  close_scope,
  label,
  location,     // .loc, with the file's number, the line and the column first among its tokens
  declaration,  // any other directive, such as .reg or .pragma
  instruction,
};

struct ptx_statement {
  statement_kind kind = statement_kind::instruction;
  std::string_view word;   // the label, the directive, or the opcode with its modifiers
  std::string_view guard;  // the predicate in front of an instruction, if any
  bool is_negated = false;
  std::vector<std::string_view> tokens;  // all that follows the word, without the semicolon
};

inline bool is_ptx_name(std::string_view word) {
  return !word.empty() && !is_digit(word[0]) && (is_name_character(word[0]) || word[0] == '%');
}

// The lexer must stand after the function's opening brace, as at ptx_function::body.
class ptx_statement_reader {
 public:
  explicit ptx_statement_reader(ptx_lexer& in) : in_(in) {}

  // False at the function's closing brace, and after a fault.
  bool next(ptx_statement& out) {
    while (in_.take_if(';')) {
    }
    out.tokens.clear();
    out.guard = {};
    out.is_negated = false;
    if (in_.peek() == ".loc" || in_.peek() == ".file") {
      out.kind = in_.peek() == ".loc" ? statement_kind::location : statement_kind::declaration;
      ptx_lexer line(in_.rest_of_line());
      for (out.word = line.take(); !line.at_end();) out.tokens.push_back(line.take());
      in_.skip_line();
      return true;
    }
    if (in_.take_if('@')) {
      out.is_negated = in_.take_if('!');
      out.guard = in_.take();
    }
    out.word = in_.take();
    if (out.word == "{" || out.word == "}") {
      out.kind = out.word == "{" ? statement_kind::open_scope : statement_kind::close_scope;
      depth_ += out.word == "{" ? 1 : -1;
      return depth_ > 0;
    }
    if (in_.take_if(':')) {
      out.kind = statement_kind::label;
      return true;
    }
    out.kind = starts_with(out.word, ".") ? statement_kind::declaration : statement_kind::instruction;
    if (out.kind == statement_kind::instruction && !is_ptx_name(out.word))
      in_.fail("an instruction is missing");
    while (!in_.take_if(';') && !in_.fault) out.tokens.push_back(in_.take());
    return !in_.fault;
  }

 private:
  ptx_lexer& in_;
  long long depth_ = 1;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
