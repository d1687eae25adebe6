// A kernel and its callees, with each name and label resolved.
#pragma once

#include <preflight/analysis/ir/frame.hpp>
#include <preflight/binary/ptx.hpp>

#include <unordered_map>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int none = -1;

// A register or a variable.
struct symbol {
  const ptx_variable* declared = nullptr;
  int function = none;  // that declares it; none for the file
  int argument = none;  // from 0, for a parameter of the kernel
  bool is_address_taken = false;
  bool is_formal = false;  // a parameter or a result of its function
  int definitions = 0;     // this and the rest are for a register
  int definition = none;   // the statement of the last
  bool is_read = false;

  bool is_register() const { return declared->space == state_space::registers; }
  bool is_in_global_memory() const {
    return declared->space == state_space::global || declared->space == state_space::constant;
  }
  bool is_private() const {
    return declared->space == state_space::local || declared->space == state_space::parameter;
  }
  // A device function's parameter lies in local memory once its address is taken.
  state_space space() const {
    if (is_in_global_memory()) return state_space::global;
    return declared->space == state_space::parameter && argument == none ? state_space::local
                                                                         : declared->space;
  }
};

struct source_function {
  std::string_view name;
  const ptx_function* text = nullptr;
  std::vector<int> formals{};     // the symbols of its results, and then of its parameters
  std::vector<int> symbols{};     // for each token of its body, or none
  std::vector<int> predicates{};  // for each statement, the symbol of its guard
  std::vector<int>
      targets{};  // for each statement, the label that it branches to or the function that it calls
  std::set<long long> frame_objects{};
  bool is_recursive = false;

  const std::vector<ptx_statement>& statements() const { return text->body.statements; }
  int symbol_at(const std::string_view* token) const { return symbols[token - text->body.tokens.data()]; }
  int symbol_in(token_range operand) const { return operand.size() == 1 ? symbol_at(operand.first) : none; }
};

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> list) {
  return std::find(list.begin(), list.end(), word) != list.end();
}

// The operand that an instruction writes; empty if it has none.
inline token_range result_of(const ptx_statement& statement) {
  const std::string_view name = statement.operation();
  if (statement.tokens.empty() || statement.tokens[0] == "[" ||
      is_one_of(name, {"bra", "brx", "nanosleep", "setmaxnreg", "stackrestore"}) ||
      (name == "call" && statement.tokens[0] != "(") ||
      (is_one_of(name, {"bar", "barrier"}) && !contains(statement.word, ".red")))
    return {};
  return split(statement.tokens)[0];
}

class kernel_source {
 public:
  const std::string text;
  const ptx_module module = read_ptx(text, ptx_bodies::keep);
  std::vector<source_function> functions;  // the kernel comes first
  std::vector<symbol> symbols;
  std::string why_not;  // it cannot be copied; finishes "its guarded copy cannot be made: "
  bool is_recursive = false;
  bool has_counted_barrier = false;  // which waits for ever for a warp that has exited
  bool has_remote_shared = false;
  bool has_word_atomics = false;  // of 4 bytes, which compilers also make smaller ones from
  bool sets_register_count = false;
  bool has_fence = false;
  bool has_alloca = false;
  bool has_local_addresses = false;  // of a local variable or a parameter, or from alloca
  bool has_generic_arguments = false;
  bool has_grid_barrier = false;  // in memory of the driver's, which CUDA does not list

  // `excerpt` is from excerpt_of.
  kernel_source(std::string excerpt, std::string_view kernel) : text(std::move(excerpt)) {
    const auto own = module.functions.find(kernel);
    if (module.fault || own == module.functions.end()) {
      why_not = "its PTX cannot be read again.";
      return;
    }
    for (const auto& [name, each] : module.globals) of_file_[name] = add_symbol(each, none);
    for (const auto& [name, each] : module.shared) of_file_[name] = add_symbol(each, none);
    functions.push_back({own->first, &own->second});
    for (const auto& [name, each] : module.functions) {
      if (name == kernel) continue;
      function_numbers_[name] = static_cast<int>(functions.size());
      functions.push_back({name, &each});
    }
    for (source_function& each : functions) resolve(each);
    for (source_function& each : functions) is_recursive |= each.is_recursive = calls_itself(each);
  }

  // Among a function's own variables, and then the file's. None if there is no such variable.
  int variable_named(int function, std::string_view name) const {
    const auto own = variables_.find({function, name});
    const auto shared = of_file_.find(name);
    return own != variables_.end() ? own->second : shared != of_file_.end() ? shared->second : none;
  }

  // The one statement that sets a register, if it always does.
  const ptx_statement* only_definition(int number) const {
    if (number == none || symbols[number].definitions != 1 || symbols[number].is_formal) return nullptr;
    const ptx_statement& found = functions[symbols[number].function].statements()[symbols[number].definition];
    return found.guard.empty() ? &found : nullptr;
  }

 private:
  struct scope {
    std::unordered_map<std::string_view, int> names;
    std::unordered_map<std::string_view, const ptx_variable*> numbered;  // by the %r of %r<8>
    std::unordered_map<std::string_view, int> labels;
    std::vector<int> branches;  // whose label may come later
  };

  int add_symbol(const ptx_variable& declared, int function) {
    symbols.push_back({&declared, function});
    return static_cast<int>(symbols.size() - 1);
  }

  int declare(const ptx_variable& declared) {
    if (declared.count > 0) {
      scopes_.back().numbered[declared.name] = &declared;
      return none;
    }
    const int added = scopes_.back().names[declared.name] = add_symbol(declared, current_);
    if (!symbols[added].is_register()) variables_.try_emplace({current_, declared.name}, added);
    return added;
  }

  int find(std::string_view name) {
    if (!is_ptx_name(name)) return none;
    name = name.substr(0, name.find('.'));
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    for (auto each = scopes_.rbegin(); each != scopes_.rend(); ++each) {
      if (const auto known = each->names.find(name); known != each->names.end()) return known->second;
      for (std::size_t end = digits; end < name.size(); ++end) {
        const auto family = each->numbered.find(name.substr(0, end));
        std::string_view number = name.substr(end);
        if (family != each->numbered.end() && take_number(number) < family->second->count)
          return each->names[name] = add_symbol(*family->second, current_);
      }
    }
    const auto known = of_file_.find(name);
    return known != of_file_.end() ? known->second : none;
  }

  void close_scope(source_function& function) {
    const scope closed = std::move(scopes_.back());
    scopes_.pop_back();
    for (const int branch : closed.branches) {
      const auto label = closed.labels.find(function.statements()[branch].tokens[0]);
      if (label != closed.labels.end()) function.targets[branch] = label->second;
      if (label == closed.labels.end() && !scopes_.empty()) scopes_.back().branches.push_back(branch);
    }
  }

  void resolve(source_function& function) {
    current_ = static_cast<int>(&function - functions.data());
    const ptx_body& body = function.text->body;
    function.symbols.assign(body.tokens.size(), none);
    function.predicates.assign(body.statements.size(), none);
    function.targets = function.predicates;
    function.frame_objects = analysis::frame_objects(body);
    scopes_.emplace_back();
    for (const auto* list : {&function.text->results, &function.text->parameters}) {
      for (const ptx_variable& each : *list) {
        const int added = declare(each);
        if (added == none) continue;
        symbols[added].is_formal = symbols[added].is_read = true;
        if (current_ == 0) symbols[added].argument = static_cast<int>(function.formals.size());
        function.formals.push_back(added);
      }
    }
    for (const ptx_statement& each : body.statements) {
      const auto index = static_cast<int>(&each - body.statements.data());
      if (each.kind == statement_kind::open_scope) scopes_.emplace_back();
      if (each.kind == statement_kind::close_scope) close_scope(function);
      if (each.kind == statement_kind::label) scopes_.back().labels[each.word] = index;
      for (std::uint32_t i = each.first_variable; i < each.end_variable; ++i) declare(body.variables[i]);
      if (each.kind == statement_kind::instruction) resolve_instruction(function, each, index);
    }
    close_scope(function);
  }

  void resolve_instruction(source_function& function, const ptx_statement& statement, int index) {
    const std::string_view name = statement.operation();
    const token_range result = result_of(statement);
    function.predicates[index] = find(statement.guard);
    if (name == "bra") return scopes_.back().branches.push_back(index);
    for (const std::string_view& token : statement.tokens) {
      const int found = function.symbols[&token - function.text->body.tokens.data()] = find(token);
      if (found == none && name != "call" && module.functions.count(token) != 0) why_not = function_pointers;
      if (found == none) continue;
      const bool is_result = !result.empty() && &token < result.last;
      if (is_one_of(name, {"mov", "cvta"}) && !symbols[found].is_register()) {
        symbols[found].is_address_taken = true;
        has_local_addresses |= symbols[found].is_private();
      }
      symbols[found].is_read |= !is_result;
      symbols[found].definitions += is_result ? 1 : 0;
      if (is_result) symbols[found].definition = index;
    }
    if (name == "call") {
      const std::string_view callee = ptx_call(statement).callee;
      if (const auto known = function_numbers_.find(callee); known != function_numbers_.end()) {
        function.targets[index] = known->second;
      } else if (!is_one_of(callee, {"vprintf", "malloc", "free", "__assertfail"})) {
        why_not = find(callee) != none ? function_pointers : "it calls a function of another file.";
      }
    }
    note_features(statement);
  }

  void note_features(const ptx_statement& statement) {
    const std::string_view name = statement.operation();
    const std::string_view word = statement.word;
    if (is_one_of(name, {"bar", "barrier"}) && !contains(word, ".warp"))
      has_counted_barrier |= split(statement.tokens).size() > (contains(word, ".red") ? 3U : 1U);
    has_remote_shared |= name == "mapa";
    sets_register_count |= name == "setmaxnreg";
    has_fence |= is_one_of(name, {"membar", "fence"});
    has_alloca |= name == "alloca";
    has_grid_barrier |= name == "mov" && !statement.tokens.empty() && statement.tokens.last[-1] == "%envreg2";
    has_generic_arguments |= starts_with(word, "cvta.param");
    has_local_addresses |= has_alloca;
    has_word_atomics |= is_one_of(name, {"atom", "red"}) && ends_with(word, "32") && !ends_with(word, "f32");
    if (word == "isspacep.const")
      why_not = "it asks for constant memory, which a copy reads as global memory.";
  }

  bool calls_itself(const source_function& start) const {
    std::vector<bool> is_reached(functions.size());
    for (std::vector<const source_function*> pending{&start}; !pending.empty();) {
      const ptx_function& caller = *pending.back()->text;
      pending.pop_back();
      for (const std::string& name : caller.calls) {
        const auto callee = function_numbers_.find(name);
        if (callee == function_numbers_.end() || is_reached[callee->second]) continue;
        is_reached[callee->second] = true;
        pending.push_back(&functions[callee->second]);
      }
    }
    return is_reached[&start - functions.data()];
  }

  // A function pointer is an index into a table of its own module, and means nothing in another.
  static constexpr const char* function_pointers = "it uses function pointers, which a copy cannot share.";

  std::unordered_map<std::string_view, int> of_file_;
  std::unordered_map<std::string_view, int> function_numbers_;
  std::map<std::pair<int, std::string_view>, int> variables_;
  std::vector<scope> scopes_;
  int current_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
