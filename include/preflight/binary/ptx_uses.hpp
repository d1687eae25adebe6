// Summarises one PTX function: the variables that it declares or names, and the functions that it calls.
#pragma once

#include <preflight/binary/ptx_flow.hpp>
#include <preflight/binary/ptx_module.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class ptx_use_finder {
 public:
  ptx_use_finder(const ptx_module& module, ptx_function& function) : module_(module), function_(function) {}

  void summarise() && {
    for (const ptx_statement& statement : function_.body.statements) {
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
        case statement_kind::directive:
          read_declaration(statement);
          break;
        case statement_kind::instruction:
          read_instruction(statement);
          break;
      }
    }
    keep_reachable_uses();
  }

 private:
  // The use of a variable or a callee. With neither, it is an indirect call.
  struct use {
    std::size_t block;
    const ptx_variable* variable;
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
    for (std::uint32_t i = statement.first_variable; i < statement.end_variable; ++i) {
      const ptx_variable& variable = function_.body.variables[i];
      if (variable.name[0] != '%') declare(variable.name + (variable.count > 0 ? "<" : ""));
      if (variable.space == state_space::shared) function_.own_shared.push_back(variable);
      if (variable.space == state_space::local) function_.local_bytes += variable.bytes;
    }
  }

  void read_instruction(const ptx_statement& statement) {
    const std::string_view operation = statement.operation();
    if (operation == "alloca") function_.grows_stack = true;
    if (operation == "call") {
      const std::string_view callee = ptx_call(statement).callee;
      const bool is_indirect = callee.empty() || callee[0] == '%' || is_in_scope(callee);
      uses_.push_back({flow_.current_block(), nullptr, is_indirect ? "" : callee});
    }
    for (const std::string_view word : statement.tokens) {
      if (operation == "bra" || word[0] == '%' || !is_ptx_name(word)) continue;
      const auto found = module_.shared.find(word);
      if (found != module_.shared.end() && !is_in_scope(word))
        uses_.push_back({flow_.current_block(), &found->second, {}});
    }
    flow_.instruction(statement);
  }

  void keep_reachable_uses() {
    const std::vector<bool> can_run = std::move(flow_).blocks_that_can_run();
    std::set<const ptx_variable*> variables;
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
