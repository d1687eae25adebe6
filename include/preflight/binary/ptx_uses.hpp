// What one PTX function declares, names and calls.
#pragma once

#include <preflight/binary/ptx_flow.hpp>
#include <preflight/binary/ptx_variables.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class ptx_use_finder {
 public:
  ptx_use_finder(ptx_lexer& in, const ptx_module& module, ptx_function& function)
      : in_(in), module_(module), function_(function) {}

  // Reads the function's body.
  void read() && {
    ptx_statement_reader body(in_);
    for (ptx_statement statement; body.next(statement);) {
      switch (statement.kind) {
        case statement_kind::open_scope:
          scope_starts_.push_back(declared_.size());
          break;
        case statement_kind::close_scope:
          for (; declared_.size() > scope_starts_.back(); declared_.pop_back()) --in_scope_[declared_.back()];
          scope_starts_.pop_back();
          break;
        case statement_kind::label:
          flow_.label(statement.word);
          break;
        case statement_kind::location:
          break;
        case statement_kind::declaration:
          read_declaration(statement);
          break;
        case statement_kind::instruction:
          read_instruction(statement);
          break;
      }
    }
    keep_uses_that_can_run();
  }

 private:
  // A variable, a callee, or with neither an indirect call.
  struct use {
    std::size_t block;
    const shared_variable* variable;
    std::string_view callee;
  };

  // Inline assembly declares registers with short names, which hide a shared array of the same name.
  // "r<" stands for r0, r1 and so on.
  void declare(const std::string& name) {
    declared_.push_back(name);
    ++in_scope_[name];
  }

  bool is_in_scope(std::string_view name) const {
    const auto has = [&](std::string_view key) {
      const auto found = in_scope_.find(key);
      return found != in_scope_.end() && found->second > 0;
    };
    return has(name) || (is_digit(name.back()) &&
                         has(std::string(name.substr(0, name.find_last_not_of("0123456789") + 1)) + "<"));
  }

  void read_declaration(const ptx_statement& statement) {
    const std::vector<std::string_view>& tokens = statement.tokens;
    const std::size_t first = statement.word == ".extern" ? 1 : 0;
    if (tokens.size() <= first) return;
    const std::string_view space = first == 0 ? statement.word : tokens[0];
    if (starts_with(space, ".shared") || starts_with(space, ".local")) {
      const char* const end = tokens.back().data() + tokens.back().size();
      // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
      ptx_lexer part(std::string_view(tokens[first].data(), end - tokens[first].data()));
      for (const shared_variable& variable : read_variables(part, space)) {
        declare(variable.name);
        if (starts_with(space, ".shared")) function_.own_shared.push_back(variable);
        if (starts_with(space, ".local")) function_.local_bytes += variable.bytes;
      }
      if (part.fault) in_.fail("a variable's declaration is not understood");
    } else if (starts_with(space, ".reg") || starts_with(space, ".param")) {
      for (std::size_t i = first; i < tokens.size(); ++i) {
        const bool is_family = i + 1 < tokens.size() && tokens[i + 1] == "<";
        if (is_ptx_name(tokens[i]) && tokens[i][0] != '%')
          declare(std::string(tokens[i]) + (is_family ? "<" : ""));
      }
    }
  }

  void read_instruction(const ptx_statement& statement) {
    const std::vector<std::string_view>& tokens = statement.tokens;
    const std::string_view operation = statement.word.substr(0, statement.word.find('.'));
    if (operation == "alloca") function_.grows_stack = true;
    if (operation == "call") {
      // "call (result), callee, (arguments)"
      const bool has_result = !tokens.empty() && tokens[0] == "(";
      const std::size_t at =
          has_result ? std::find(tokens.begin(), tokens.end(), ")") - tokens.begin() + 2 : 0;
      if (at >= tokens.size()) return in_.fail("a call names no function");
      uses_.push_back({flow_.current_block(), nullptr,
                       tokens[at][0] == '%' || is_in_scope(tokens[at]) ? "" : tokens[at]});
    }
    for (const std::string_view word : tokens) {
      if (operation == "bra" || word[0] == '%' || !is_ptx_name(word)) continue;
      const auto found = module_.shared.find(word);
      if (found != module_.shared.end() && !is_in_scope(word))
        uses_.push_back({flow_.current_block(), &found->second, {}});
    }
    flow_.instruction(statement);
  }

  void keep_uses_that_can_run() {
    const std::vector<bool> can_run = std::move(flow_).blocks_that_can_run();
    std::set<const shared_variable*> variables;
    std::set<std::string_view> callees;
    for (const use& used : uses_) {
      // A static variable takes room even if the code that names it never runs.
      if (!can_run[used.block] && (!used.variable || used.variable->is_dynamic)) continue;
      if (used.variable) {
        if (variables.insert(used.variable).second) function_.file_shared.push_back(used.variable);
      } else if (used.callee.empty()) {
        function_.calls_indirectly = true;
      } else if (callees.insert(used.callee).second) {
        function_.calls.emplace_back(used.callee);
      }
    }
  }

  ptx_lexer& in_;
  const ptx_module& module_;
  ptx_function& function_;
  std::vector<std::string> declared_;      // in order, the innermost scope's last
  std::vector<std::size_t> scope_starts_;  // indices into that
  std::map<std::string, int, std::less<>> in_scope_;
  std::vector<use> uses_;
  ptx_flow flow_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
