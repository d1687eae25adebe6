// Finds the loops with no branch inside, which get a second version with no guards. That tests its checks in
// groups, and leaves for the guarded version when a test fails. Only what can be repeated is hoisted above a
// test.
#pragma once

#include <preflight/guard/checks.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// Its checks need only what it, and the stages before it, have hoisted.
struct fast_stage {
  std::set<int> hoisted;  // statements
  std::vector<int> checks;
};

// Statements whose checks are all tested before the first of them.
struct fast_run {
  int first = 0;
  int end = 0;
  std::vector<fast_stage> stages{};
};

struct fast_loop {
  int branch = 0;  // back to its label
  std::vector<fast_run> runs;
  std::map<int, long long>
      steps;  // of the checks whose pointers only advance: these are tested for many trips at once
};

class fast_loop_finder {
 public:
  fast_loop_finder(const kernel_source& source, const source_function& function,
                   const function_checks& checks)
      : source_(source), function_(function), statements_(function.statements()), checks_(checks) {}

  // By their labels.
  std::map<int, fast_loop> find() && {
    if (checks_.all.empty()) return {};
    find_contractions();
    std::map<int, fast_loop> found;
    int head = none;
    for (int i = 0; i < static_cast<int>(statements_.size()); ++i) {
      const ptx_statement& each = statements_[i];
      if (head != none && function_.targets[i] == head && each.operation() == "bra" && !each.guard.empty() &&
          plan_loop(head, i))
        found[head] = std::move(loop_);
      if (!can_be_doubled(i)) head = each.kind == statement_kind::label ? i : none;
    }
    return found;
  }

 private:
  static constexpr int max_statements = 512;
  static constexpr int max_step = 1 << 14;
  static constexpr std::size_t max_checks = 12;  // whose addresses take registers all at once
  static constexpr int unhoistable = 1 << 20;    // as a stage

  static bool is_arithmetic(std::string_view name) {
    return is_one_of(
        name, {"add",  "sub",   "mul",  "mad",   "fma", "div", "rem",  "neg",      "abs",  "min",   "max",
               "and",  "or",    "xor",  "not",   "shl", "shr", "shf",  "bfe",      "bfi",  "prmt",  "lop3",
               "clz",  "popc",  "brev", "bfind", "mov", "cvt", "cvta", "selp",     "setp", "set",   "rcp",
               "sqrt", "rsqrt", "ex2",  "lg2",   "sin", "cos", "tanh", "copysign", "dp4a", "mul24", "mad24"});
  }

  // Lanes that take different versions must not need each other. The pragma that marks the rest of an
  // unrolled loop counts too, as that has too few trips to gain.
  bool can_be_doubled(int index) const {
    const ptx_statement& statement = statements_[index];
    if (statement.kind != statement_kind::instruction) return statement.kind == statement_kind::location;
    const std::string_view name = statement.operation();
    return checks_.by_statement.count(index) <= 1 && !contains(statement.word, ".async") &&
           !contains(statement.word, ".bulk") &&
           (is_arithmetic(name) || is_one_of(name, {"ld", "ldu", "st", "atom", "red"}));
  }

  // ptxas may fuse a product with a sum unless either names its rounding. It must see both as it did.
  void find_contractions() {
    std::map<int, int> products;  // from a register to its statement
    for (int i = 0; i < static_cast<int>(statements_.size()); ++i) {
      const ptx_statement& each = statements_[i];
      if (each.kind != statement_kind::instruction || contains(each.word, ".r")) continue;
      const std::string_view name = each.operation();
      const token_range result = result_of(each);
      bool is_product = name == "mul" && (contains(each.word, ".f") || contains(each.word, ".bf"));
      if (result.empty() || !(is_product || is_one_of(name, {"add", "sub", "neg", "mov"}))) continue;
      for (const std::string_view& token : token_range{result.last, each.tokens.last}) {
        const auto product = name != "mul" ? products.find(function_.symbol_at(&token)) : products.end();
        if (product == products.end()) continue;
        partners_.emplace(product->second, i);
        partners_.emplace(i, product->second);
        is_product |= is_one_of(name, {"neg", "mov"});
      }
      if (is_product && function_.symbol_at(result.first) != none)
        products[function_.symbol_at(result.first)] = i;
    }
  }

  void note_effects(int index) {
    const ptx_statement& statement = statements_[index];
    if (statement.kind != statement_kind::instruction) return;
    const token_range result = result_of(statement);
    for (const std::string_view& token :
         token_range{result.empty() ? statement.tokens.first : result.last, statement.tokens.last})
      read_.insert(function_.symbol_at(&token));
    read_.insert(function_.predicates[index]);
    int& stage = stages_[index] = stage_of(index);
    for (const std::string_view& token : result) {
      const int written = function_.symbol_at(&token);
      if (written == none) continue;
      if (!source_.only_definition(written) || read_.count(written) != 0) stage = unhoistable;
      definitions_[written] = index;
    }
    for (const std::string_view& token : statement.tokens) {
      const auto input = definitions_.find(function_.symbol_at(&token));
      if (input != definitions_.end() && input->second != index) inputs_.emplace(index, input->second);
    }
    if (is_ordered(statement)) written_spaces_.insert(state_space::generic);
    if (is_one_of(statement.operation(), {"st", "atom", "red"})) written_spaces_.insert(space_of(statement));
  }

  static bool is_ordered(const ptx_statement& statement) {
    return contains(statement.word, ".volatile") || contains(statement.word, ".relaxed") ||
           contains(statement.word, ".acq");
  }

  static state_space space_of(const ptx_statement& statement) {
    analysis::opcode code;
    code.read(statement.word);
    return code.space_at();
  }

  // The first in which a register has the value that it has now.
  int stage_of_value(int symbol) const {
    const auto definition = definitions_.find(symbol);
    return definition != definitions_.end() ? stages_.at(definition->second) : 0;
  }

  // The first that a statement can be hoisted into.
  int stage_of(int index) const {
    const ptx_statement& statement = statements_[index];
    const bool loads = statement.operation() == "ld";
    if (partners_.count(index) != 0 || contains(statement.word, ".cc") ||
        !(loads || is_arithmetic(statement.operation())))
      return unhoistable;
    if (loads) {
      const state_space space = space_of(statement);
      const bool is_read_only = contains(statement.word, ".nc") || space == state_space::constant;
      const bool may_change =
          space == state_space::generic
              ? !written_spaces_.empty()
              : written_spaces_.count(space) + written_spaces_.count(state_space::generic) != 0;
      if (is_ordered(statement) || (may_change && !is_read_only)) return unhoistable;
    }
    int stage = 0;
    for (const std::string_view& token : statement.tokens)
      stage = std::max(stage, stage_of_value(function_.symbol_at(&token)));
    const auto own = checks_.by_statement.find(index);
    const auto tested = own != checks_.by_statement.end() ? tested_.find(own->second) : tested_.end();
    return tested != tested_.end() ? std::max(stage, tested->second + 1) : stage;
  }

  void hoist(int index) {
    const auto stage = static_cast<std::size_t>(stages_.at(index));
    if (!run_.stages[stage].hoisted.insert(index).second) return;
    for (auto [each, last] = inputs_.equal_range(index); each != last; ++each) hoist(each->second);
  }

  // False if the statement's check cannot be tested ahead of this run.
  bool add_check_at(int index) {
    const auto own = checks_.by_statement.find(index);
    if (own == checks_.by_statement.end() || checks_.all[own->second].statement() != index ||
        loop_.steps.count(own->second) != 0)
      return true;
    const check& added = checks_.all[own->second];
    // An index is tested in the register that its product reads, and that must not have changed since.
    std::vector<int> needed{function_.predicates[index]};
    const int product = added.indexed.statement;
    if (product == none) {
      needed.push_back(function_.symbol_at(added.first.base));
    } else if (product >= run_.first && product < index) {
      needed.push_back(added.indexed.symbol);
      if (const auto set = definitions_.find(added.indexed.symbol);
          set != definitions_.end() && set->second > product)
        return false;
    }
    int stage = 0;
    for (const int each : needed) stage = std::max(stage, stage_of_value(each));
    if (stage >= unhoistable || tested_.size() == max_checks) return false;
    tested_[own->second] = stage;
    run_.stages.resize(std::max<std::size_t>(run_.stages.size(), stage + 1));
    run_.stages[stage].checks.push_back(own->second);
    for (const int each : needed) {
      if (const auto definition = definitions_.find(each); definition != definitions_.end())
        hoist(definition->second);
    }
    return true;
  }

  // ptxas moves no load above a test. So where a test waits for a load, a few others start beside it.
  void hoist_early_loads() {
    const auto is_load = [&](int index) { return statements_[index].operation() == "ld"; };
    int words = 8;
    for (const auto& [index, stage] : stages_) {
      if (stage >= static_cast<int>(run_.stages.size()) || !is_load(index)) continue;
      const std::set<int>& hoisted = run_.stages[stage].hoisted;
      if (hoisted.count(index) != 0 || std::none_of(hoisted.begin(), hoisted.end(), is_load)) continue;
      words -= static_cast<int>(elements_of(result_of(statements_[index])).size()) *
               (ends_with(statements_[index].word, "64") ? 2 : 1);
      if (words >= 0) hoist(index);
    }
  }

  // False if that parts a product from its sum.
  bool close_run(int end) {
    hoist_early_loads();
    run_.end = end;
    loop_.runs.push_back(std::exchange(run_, {end}));
    stages_.clear();
    tested_.clear();
    definitions_.clear();
    inputs_.clear();
    read_.clear();
    written_spaces_.clear();
    const int first = loop_.runs.back().first;
    return std::all_of(partners_.lower_bound(first), partners_.lower_bound(end),
                       [&](const auto& each) { return each.second >= first && each.second < end; });
  }

  // What each trip adds to the pointer of a check, after the access. It is 0 unless that is all it does to
  // it.
  long long step_of(const check& made, int head) const {
    const int base = function_.symbol_at(made.first.base);
    if (base == none || made.indexed.statement != none || made.spec->may_be_anywhere ||
        made.spec->arrays.size() != 1 || made.first.space != state_space::global ||
        !statements_[made.statement()].guard.empty())
      return 0;
    long long step = 0;
    for (int i = head + 1; i < loop_.branch; ++i) {
      const ptx_statement& each = statements_[i];
      const token_range result = each.kind == statement_kind::instruction ? result_of(each) : token_range{};
      if (std::none_of(result.begin(), result.end(),
                       [&](const std::string_view& token) { return function_.symbol_at(&token) == base; }))
        continue;
      const std::vector<token_range> operands = split(each.tokens);
      if (step != 0 || i < made.statement() || each.word != "add.s64" || !each.guard.empty() ||
          operands.size() != 3 || function_.symbol_in(operands[1]) != base)
        return 0;
      step = constant_in(operands[2]).value_or(0);
      if (step <= 0 || step > max_step || step % made.first.alignment != 0) return 0;
    }
    return step;
  }

  bool plan_loop(int head, int branch) {
    const auto first_check = checks_.by_statement.lower_bound(head);
    const auto end_check = checks_.by_statement.lower_bound(branch);
    if (first_check == end_check || branch - head > max_statements) return false;
    loop_ = {branch, {}, {}};
    for (auto each = first_check; each != end_check; ++each) {
      if (const long long step = step_of(checks_.all[each->second], head)) loop_.steps[each->second] = step;
    }
    run_ = {head + 1};
    bool keeps_contractions = true;
    for (int i = head + 1; i < branch; ++i) {
      if (!add_check_at(i)) {
        keeps_contractions &= close_run(i);
        add_check_at(i);
      }
      note_effects(i);
    }
    return close_run(branch) && keeps_contractions;
  }

  const kernel_source& source_;
  const source_function& function_;
  const std::vector<ptx_statement>& statements_;
  const function_checks& checks_;
  std::multimap<int, int> partners_;  // the statements that each may be fused with
  fast_loop loop_;

  // Of the run so far.
  fast_run run_;
  std::map<int, int> stages_;       // by statement
  std::map<int, int> tested_;       // the stage of each check
  std::map<int, int> definitions_;  // by register, its latest
  std::multimap<int, int> inputs_;  // from a statement to those that it reads from
  std::set<int> read_;
  std::set<state_space> written_spaces_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
