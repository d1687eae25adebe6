// Reads a PTX file.
#pragma once

#include <algorithm>

#include "verify/read/ptx_flow.hpp"
#include "verify/read/ptx_lexer.hpp"
#include "verify/read/ptx_module.hpp"

namespace preflight::detail::verify {

class ptx_parser {
 public:
  explicit ptx_parser(std::string_view text) : in_(text) {}

  ptx_module parse() && {
    if (in_.peek() != ".version") in_.fail("it does not start with .version");
    while (!in_.at_end()) parse_file_statement();
    if (result_.sm == 0) in_.fail("it names no target");
    return std::move(result_);
  }

 private:
  // Past any real limit, and small enough that sums and products of it cannot overflow.
  static constexpr long long huge = 1 << 30;

  static bool is_line_directive(std::string_view word) {
    return word == ".loc" || word == ".file" || word == ".version" || word == ".address_size";
  }

  static bool is_name(std::string_view word) {
    return !word.empty() && !is_digit(word[0]) && (is_name_character(word[0]) || word[0] == '%');
  }

  // The bytes in ".f32" or ".v4"; 1 for any other word.
  static long long size_factor(std::string_view words) {
    long long factor = 1;
    for (std::size_t dot = 0; (dot = words.find('.', dot)) != std::string_view::npos && factor < huge;
         ++dot) {
      std::string_view word = words.substr(dot + 1);
      if (word.empty() || !contains("bfsuv", word.substr(0, 1))) continue;
      const bool is_vector = word[0] == 'v';
      word.remove_prefix(1);
      const long long number = std::min(take_number(word), huge);
      if (number > 0) factor *= (is_vector ? number : std::max(number / 8, 1LL)) * (word == "x2" ? 2 : 1);
    }
    return std::min(factor, huge);
  }

  void parse_file_statement() {
    if (is_line_directive(in_.peek())) return in_.skip_line();
    if (in_.peek() == ".target") return parse_target();
    bool is_local = true;
    std::string_view word = in_.take();
    for (; word == ".visible" || word == ".weak" || word == ".extern" || word == ".common";
         word = in_.take()) {
      is_local = false;
    }
    if (word == ".entry" || word == ".func") return parse_function(word == ".entry", is_local);
    if (word == ".section") {
      while (!in_.take_if('{')) in_.take();
      return in_.skip_group('{', '}');
    }
    if (word == ".alias") return parse_alias();
    if (starts_with(word, ".shared")) {
      for (shared_variable& variable : parse_variables(word)) {
        variable.is_local = is_local;
        result_.shared[variable.name] = variable;
      }
      return;
    }
    if (word[0] != '.') in_.fail("a directive is missing");
    const bool is_known = starts_with(word, ".global") || starts_with(word, ".const") ||
                          starts_with(word, ".local") || starts_with(word, ".tex") || word == ".pragma";
    while (!in_.take_if(';')) in_.take();
    if (!is_known) throw unknown_format(joined("has PTX with the unknown directive ", word));
  }

  void parse_target() {
    in_.take();
    std::string_view target = in_.peek();
    if (starts_with(target, "sm_")) {
      target.remove_prefix(3);
      result_.sm = static_cast<int>(std::clamp(take_number(target), 0LL, huge));
      result_.variant = target;
    }
    in_.skip_line();
  }

  void parse_alias() {
    ptx_function& alias = result_.functions[std::string(in_.take())];
    in_.expect(',');
    alias.is_local = false;
    alias.calls.emplace_back(in_.take());
    in_.expect(';');
  }

  // From after the state space, such as ".shared", to the semicolon.
  std::vector<shared_variable> parse_variables(std::string_view space) {
    shared_variable type;
    type.bytes = size_factor(space);
    while (starts_with(in_.peek(), ".")) {
      const std::string_view word = in_.take();
      type.bytes = std::min(type.bytes * size_factor(word), huge);
      if (ends_with(word, ".align")) type.alignment = std::clamp(in_.take_count(), 1LL, huge);
    }
    std::vector<shared_variable> variables;
    do {
      shared_variable& variable = variables.emplace_back(type);
      variable.name = in_.take();
      if (!is_name(variable.name)) in_.fail("a variable has no name");
      for (; in_.take_if('['); in_.expect(']')) {
        variable.bytes =
            in_.is_at(']') ? 0 : std::min(variable.bytes * std::min(in_.take_count(), huge), huge);
      }
      variable.is_dynamic = variable.bytes == 0;
    } while (in_.take_if(','));
    in_.expect(';');
    return variables;
  }

  void parse_function(bool is_kernel, bool is_local) {
    // Attributes and the return value come before the name.
    std::string_view name = in_.take();
    for (; !is_name(name); name = in_.take()) {
      if (name == "(") in_.skip_group('(', ')');
    }
    ptx_function function;
    function.is_kernel = is_kernel;
    function.is_local = is_local;
    while (!in_.take_if('{')) {
      const std::string_view word = in_.take();
      if (word == ";") return;
      if (word == "(") in_.skip_group('(', ')');
      if (word == ".maxntid" || word == ".reqntid") parse_block(word == ".reqntid", function);
      if (word == ".pragma") {
        while (!in_.take_if(';')) in_.take();
      }
    }
    parse_body(function);
    result_.functions[std::string(name)] = std::move(function);
  }

  void parse_block(bool is_required, ptx_function& function) {
    long long threads = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const long long length = axis == 0 || in_.take_if(',') ? std::clamp(in_.take_count(), 1LL, huge) : 1;
      if (is_required) function.required_block[axis] = length;
      threads = std::min(threads * length, huge);
    }
    function.launch_bound = threads;
  }

  void parse_body(ptx_function& function) {
    std::vector<std::size_t> scope_starts{0};
    scope_.clear();
    uses_.clear();
    flow_ = {};
    while (!scope_starts.empty()) {
      if (is_line_directive(in_.peek())) {
        in_.skip_line();
        continue;
      }
      const std::string_view word = in_.take();
      if (word == "{") {
        scope_starts.push_back(scope_.size());
      } else if (word == "}") {
        scope_.resize(scope_starts.back());
        scope_starts.pop_back();
      } else if (word == "@") {
        const bool is_negated = in_.take_if('!');
        const std::string_view guard = in_.take();
        parse_instruction(guard, is_negated, in_.take(), function);
      } else if (word[0] == '.') {
        parse_declaration(word == ".extern" ? in_.take() : word, function);
      } else if (in_.take_if(':')) {
        flow_.label(word);
      } else if (word != ";") {
        parse_instruction({}, false, word, function);
      }
    }
    add_uses(function);
  }

  void add_uses(ptx_function& function) const {
    const auto add_once = [](auto& list, const auto& item) {
      if (std::find(list.begin(), list.end(), item) == list.end()) list.emplace_back(item);
    };
    const std::vector<bool> can_run = flow_.blocks_that_can_run();
    for (const use& used : uses_) {
      // A static variable takes room even if the code that names it never runs.
      if (!can_run[used.block] && (!used.variable || used.variable->is_dynamic)) continue;
      if (used.variable) add_once(function.file_shared, used.variable);
      if (!used.callee.empty()) add_once(function.calls, used.callee);
      if (!used.variable && used.callee.empty()) function.calls_indirectly = true;
    }
  }

  // Inline assembly declares registers with short names, which hide a shared array of the same name.
  void parse_declaration(std::string_view space, ptx_function& function) {
    if (starts_with(space, ".shared") || starts_with(space, ".local")) {
      for (const shared_variable& variable : parse_variables(space)) {
        scope_.push_back(variable.name);
        if (starts_with(space, ".shared")) function.own_shared.push_back(variable);
        if (starts_with(space, ".local")) function.local_bytes += variable.bytes;
      }
      return;
    }
    const bool declares = starts_with(space, ".reg") || starts_with(space, ".param");
    for (std::string_view word = in_.take(); word != ";"; word = in_.take()) {
      if (declares && is_name(word)) scope_.push_back(joined(word, in_.is_at('<') ? "<" : ""));
    }
  }

  // "r<" in the scope stands for r0, r1 and so on.
  bool is_in_scope(std::string_view name) const {
    const std::string family = joined(name.substr(0, name.find_last_not_of("0123456789") + 1), "<");
    for (const std::string& declared : scope_) {
      if (declared == name || (declared == family && is_digit(name.back()))) return true;
    }
    return false;
  }

  void parse_instruction(std::string_view guard, bool is_negated, std::string_view opcode,
                         ptx_function& function) {
    const std::string_view operation = opcode.substr(0, opcode.find('.'));
    if (!is_name(operation)) in_.fail("an instruction is missing");
    if (operation == "alloca") function.grows_stack = true;
    if (operation == "call") {
      if (in_.take_if('(')) {
        in_.skip_group('(', ')');
        in_.expect(',');
      }
      const std::string_view callee = in_.take();
      uses_.push_back(
          {flow_.current_block(), nullptr, callee[0] == '%' || is_in_scope(callee) ? "" : callee});
    }
    std::string_view operands[3] = {";", ";", ";"};
    for (std::size_t count = 0; !in_.take_if(';'); ++count) {
      const std::string_view word = in_.take();
      if (count < 3) operands[count] = word;
      if (operation == "bra" || word[0] == '%' || !is_name(word)) continue;
      const auto found = result_.shared.find(word);
      if (found != result_.shared.end() && !is_in_scope(word))
        uses_.push_back({flow_.current_block(), &found->second, {}});
    }
    flow_.instruction(guard, is_negated, opcode, operands);
  }

  // A variable, a callee, or with neither an indirect call.
  struct use {
    std::size_t block;
    const shared_variable* variable;
    std::string_view callee;
  };

  ptx_lexer in_;
  ptx_module result_;
  std::vector<std::string> scope_;
  std::vector<use> uses_;
  ptx_flow flow_;
};

inline ptx_module parse_ptx(std::string_view text) { return ptx_parser(text).parse(); }

}  // namespace preflight::detail::verify
