// Which arrays each register may point into, by a flow-insensitive pass over a kernel and its callees. It
// needs no budget and follows recursion, and so serves where the dry run has given up.
#pragma once

#include <preflight/guard/accesses.hpp>

#include <array>
#include <climits>
#include <tuple>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// What an address is counted from: 8 bytes of a kernel's argument, or a variable.
struct root {
  int variable = none;  // a symbol
  int argument = none;
  long long offset = 0;  // in the argument, or of an object in a frame

  auto key() const { return std::tuple(variable, argument, offset); }
  bool operator<(const root& other) const { return key() < other.key(); }
  bool operator==(const root& other) const { return key() == other.key(); }
};

struct provenance {
  enum flag : unsigned {
    may_lack_root = 1,
    has_loaded_word = 2,  // 64 bits of memory went into it, which may be the distance to anywhere
    mixes_arrays = 4,     // a pointer was subtracted
    is_data = 8,          // it depends on memory, or on another thread
  };
  static constexpr std::size_t max_roots = 6;

  std::vector<root> roots;  // sorted
  unsigned flags = 0;
  std::uint64_t scalars = 0;  // a bit, modulo 64, for each of argument_words that went into it as a number
  std::uint64_t loads = 0;    // the same for each load of 64 bits

  bool has(flag one) const { return (flags & one) != 0; }
  bool is_rooted() const { return !roots.empty() && !has(may_lack_root) && !has(mixes_arrays); }

  // True if it has changed.
  bool merge(const provenance& other) {
    const auto before = std::tuple(roots.size(), flags, scalars, loads);
    for (const root& each : other.roots) {
      const auto at = std::lower_bound(roots.begin(), roots.end(), each);
      if (at != roots.end() && *at == each) continue;
      roots.size() < max_roots ? static_cast<void>(roots.insert(at, each))
                               : static_cast<void>(flags |= mixes_arrays);
    }
    flags |= other.flags;
    scalars |= other.scalars;
    loads |= other.loads;
    return before != std::tuple(roots.size(), flags, scalars, loads);
  }
};

// The 64-bit integer that a statement loads from a kernel's argument into the result `element`, if any.
inline std::optional<root> loaded_word(const kernel_source& source, const ptx_statement& statement,
                                       std::size_t element = 0) {
  if (!starts_with(statement.word, "ld.param") || !ends_with(statement.word, "64") ||
      ends_with(statement.word, "f64"))
    return {};
  const source_function& kernel = source.functions[0];
  const token_range address = split(statement.tokens).back();
  std::optional<long long> offset = constant_in({address.first + 2, address.last - 1});
  int base = address.is_in("[") ? kernel.symbol_at(address.first + 1) : none;
  if (const ptx_statement* const moved = source.only_definition(base); moved && moved->operation() == "mov")
    base = kernel.symbol_in(split(moved->tokens).back());
  if (!offset || base == none || source.symbols[base].argument == none) return {};
  *offset += 8 * static_cast<long long>(element);
  if (*offset < 0 || *offset + 8 > source.symbols[base].declared->bytes) return {};
  return root{none, source.symbols[base].argument, *offset};
}

// All of those, sorted.
inline std::vector<root> argument_words(const kernel_source& source) {
  std::set<root> all;
  for (const ptx_statement& each : source.functions[0].statements()) {
    if (!starts_with(each.word, "ld.param")) continue;
    for (std::size_t i = 0; i < elements_of(result_of(each)).size(); ++i) {
      if (const std::optional<root> word = loaded_word(source, each, i)) all.insert(*word);
    }
  }
  return {all.begin(), all.end()};
}

class provenance_analysis {
 public:
  // `is_pointer` has a '1' for each of `words` that holds an address.
  provenance_analysis(const kernel_source& source, const std::vector<root>& words,
                      const std::string& is_pointer)
      : source_(source), words_(words), is_pointer_(is_pointer), values_(source.symbols.size()) {
    for (std::size_t i = 0; i < values_.size(); ++i) {
      if (!source.symbols[i].is_register()) values_[i].roots = {{static_cast<int>(i)}};
    }
    for (const source_function& function : source.functions) {
      for (const ptx_statement& each : function.statements()) {
        if (each.kind == statement_kind::instruction) add_instruction(function, each);
      }
    }
    link_calls();
    solve();
    for (std::size_t i = 0; i < load_addresses_.size(); ++i)
      earlier_loads_[i % 64] |= of(load_addresses_[i]).loads;
    for (std::size_t through = 0; through < 64; ++through) {
      for (std::uint64_t& each : earlier_loads_)
        each |= (each >> through & 1) != 0 ? earlier_loads_[through] : 0;
    }
  }

  const provenance& of(int symbol) const {
    static const provenance number{{}, provenance::may_lack_root};
    return symbol != none ? values_[symbol] : number;
  }

  // Pointers with the same number likely share an allocation: they come from one load, or from a cycle of
  // loads, as in an unrolled walk of a list.
  int family_of(const provenance& pointer) const {
    if (pointer.loads == 0) return none;
    const int own = __builtin_ctzll(pointer.loads);
    for (int other = 0; other < own; ++other) {
      if ((earlier_loads_[own] >> other & earlier_loads_[other] >> own & 1) != 0) return other;
    }
    return own;
  }

 private:
  enum class rule { either, sum, difference, negation, other, across_call };

  // `in` are the pointer-like operands, and `offsets` the rest. none stands for a constant.
  struct flow {
    rule by;
    int to;
    std::vector<int> in;
    std::vector<int> offsets{};
    bool is_narrow = false;  // of at most 32 bits
  };

  struct call_statement {
    const source_function* caller;
    const ptx_statement* statement;
  };

  // Calls pass their values in parameter variables, each offset of which counts as a register.
  int cell(int variable, long long offset) {
    const auto [known, is_new] = cells_.try_emplace({variable, offset}, static_cast<int>(values_.size()));
    if (is_new) values_.emplace_back();
    return known->second;
  }

  std::vector<int> symbols_in(const source_function& function, token_range tokens) const {
    std::vector<int> all;
    for (const std::string_view& each : tokens) {
      if (function.symbol_at(&each) != none) all.push_back(function.symbol_at(&each));
    }
    return all;
  }

  void add_instruction(const source_function& function, const ptx_statement& statement) {
    const std::size_t index = &statement - function.statements().data();
    const std::string_view name = statement.operation();
    if (name == "call" && function.targets[index] != none) return calls_.push_back({&function, &statement});
    if (is_one_of(name, {"ld", "st"}) && contains(statement.word, ".param") &&
        add_parameter(function, statement))
      return;
    const token_range result = result_of(statement);
    const bool is_data =
        is_one_of(name, {"ld", "ldu", "atom", "call", "shfl", "vote", "match", "redux", "bar", "barrier",
                         "mbarrier", "activemask", "ldmatrix", "wmma", "tex", "tld4", "suld"});
    for (const int to : symbols_in(function, result)) {
      if (!source_.symbols[to].is_register()) continue;
      const int bits = source_.symbols[to].declared->bits;
      const bool is_narrow = bits != 0 && bits <= 32;
      if (is_data) {
        const bool is_word = !is_narrow && (name != "ld" || ends_with(statement.word, "64") ||
                                            ends_with(statement.word, "128"));
        values_[to].merge(
            {{},
             provenance::may_lack_root | provenance::is_data | (is_word ? provenance::has_loaded_word : 0U),
             0,
             is_word ? 1ULL << load_addresses_.size() % 64 : 0});
        const std::string_view* const bracket = std::find(statement.tokens.first, statement.tokens.last, "[");
        if (is_word)
          load_addresses_.push_back(bracket != statement.tokens.last ? function.symbol_at(bracket + 1)
                                                                     : none);
        continue;
      }
      flow made = flow_of(function, statement);
      made.to = to;
      made.is_narrow = is_narrow;
      made.offsets.push_back(function.predicates[index]);
      flows_.push_back(std::move(made));
    }
  }

  flow flow_of(const source_function& function, const ptx_statement& statement) {
    const std::string_view name = statement.operation();
    const std::vector<token_range> operands = split(statement.tokens);
    const auto in = [&](std::size_t i) {
      if (i >= operands.size() || operands[i].empty()) return none;
      return operands[i].size() == 1 || operands[i][1] == "+" ? function.symbol_at(operands[i].first) : none;
    };
    const bool has_constant = operands.size() == 3 && constant_in(operands[2]);
    const long long constant = has_constant ? constant_in(operands[2]).value_or(0) : 0;
    const bool is_integer = !contains(statement.word, ".f") && !contains(statement.word, ".pred");
    if (is_integer && operands.size() > 1 && operands[0].size() == 1 && !operands[1].is_in("{")) {
      if (name == "add" && has_constant && analysis::is_frame_pointer(operands[1].only()))
        return {rule::either, none, {frame_object(function, in(1), constant)}};
      if (is_one_of(name, {"mov", "cvta", "cvt", "mapa"})) return {rule::either, none, {in(1)}};
      if (is_one_of(name, {"selp", "slct", "min", "max"}))
        return {rule::either, none, {in(1), in(2)}, {in(3)}};
      if (is_one_of(name, {"add", "or", "xor"})) return {rule::sum, none, {in(1), in(2)}};
      // A mask that clears low bits aligns a pointer, and any other makes a number of it.
      if (name == "and" && static_cast<std::int32_t>(constant) < 0) return {rule::either, none, {in(1)}};
      if (name == "mad") return {rule::sum, none, {in(3)}, {in(1), in(2)}};
      if (name == "sub") return {rule::difference, none, {in(1), in(2)}};
      if (is_one_of(name, {"neg", "not"})) return {rule::negation, none, {none, in(1)}};
    }
    return {rule::other, none, {}, symbols_in(function, {operands[0].last, statement.tokens.last})};
  }

  int frame_object(const source_function& function, int frame_pointer, long long offset) {
    for (const ptx_variable& each : function.text->body.variables) {
      if (!analysis::is_frame(each.name) || function.frame_objects.count(offset) == 0) continue;
      const auto own = static_cast<int>(&function - source_.functions.data());
      values_.push_back({{{source_.variable_named(own, each.name), none, offset}}});
      return static_cast<int>(values_.size() - 1);
    }
    return frame_pointer;
  }

  // False unless the address is a constant offset from a parameter.
  bool add_parameter(const source_function& function, const ptx_statement& statement) {
    const bool loads = statement.operation() == "ld";
    const std::vector<token_range> operands = split(statement.tokens);
    if (operands.size() != 2 || !operands[loads ? 1 : 0].is_in("[")) return false;
    const token_range address = operands[loads ? 1 : 0].inside();
    const int variable = address.empty() ? none : function.symbol_at(address.first);
    const std::optional<long long> offset = constant_in({address.first + 1, address.last});
    const std::vector<token_range> values = elements_of(operands[loads ? 0 : 1]);
    const bool is_kernels = &function == source_.functions.data();
    if (variable == none || !offset ||
        (source_.symbols[variable].is_register() && !(is_kernels && loaded_word(source_, statement))))
      return false;
    const long long each = size_factor(statement.word.substr(statement.word.rfind('.')));
    for (std::size_t i = 0; i < values.size(); ++i) {
      const int value = function.symbol_in(values[i]);
      const long long at = *offset + each * static_cast<long long>(i);
      if (!loads) {
        flows_.push_back({rule::either, cell(variable, at), {value}});
      } else if (value == none) {
        continue;
      } else if (source_.symbols[variable].is_register() || source_.symbols[variable].argument != none) {
        values_[value].merge(of_word(loaded_word(source_, statement, i)));
      } else {
        flows_.push_back({rule::either, value, {cell(variable, at)}});
      }
    }
    return true;
  }

  provenance of_word(const std::optional<root>& word) const {
    if (!word) return of(none);
    const auto index = std::lower_bound(words_.begin(), words_.end(), *word) - words_.begin();
    if (is_pointer_[index] == '1') return {{*word}};
    return {{}, provenance::may_lack_root, 1ULL << index % 64};
  }

  void link_calls() {
    for (const auto& [caller, statement] : calls_) {
      const source_function& callee =
          source_.functions[caller->targets[statement - caller->statements().data()]];
      ptx_call call(*statement);
      const std::size_t results = call.results.size();
      call.results.insert(call.results.end(), call.arguments.begin(), call.arguments.end());
      for (std::size_t i = 0; i < std::min(call.results.size(), callee.formals.size()); ++i) {
        const int given = caller->symbol_in(call.results[i]);
        i < results ? link(callee.formals[i], given) : link(given, callee.formals[i]);
      }
    }
    // What a function of CUDA's returns, or a store that is not followed leaves, may be anything.
    std::vector<bool> is_set(values_.size());
    for (const flow& each : flows_) is_set[each.to] = true;
    for (const auto& each : cells_) {
      if (!is_set[each.second]) values_[each.second] = anything();
    }
  }

  static provenance anything() {
    return {{}, provenance::may_lack_root | provenance::is_data | provenance::has_loaded_word};
  }

  void link(int from, int to) {
    const auto is_variable = [&](int symbol) {
      return symbol != none && !source_.symbols[symbol].is_register();
    };
    if (to == none) return;
    if (!is_variable(to))
      return flows_.push_back({rule::across_call, to, {is_variable(from) ? cell(from, 0) : from}});
    for (auto each = cells_.lower_bound({to, LLONG_MIN}); each != cells_.end() && each->first.first == to;
         ++each)
      flows_.push_back(
          {rule::across_call, each->second, {is_variable(from) ? cell(from, each->first.second) : from}});
  }

  provenance evaluate(const flow& f) const {
    provenance made;
    bool all_lack = true;
    for (const int each : f.in) {
      made.merge(of(each));
      all_lack = all_lack && of(each).has(provenance::may_lack_root);
    }
    const bool subtracts = f.by == rule::difference || f.by == rule::negation;
    if (subtracts && !of(f.in[1]).roots.empty()) made.flags |= provenance::mixes_arrays;
    if (f.by != rule::either && f.by != rule::across_call)
      made.flags = (made.flags & ~provenance::may_lack_root) | (all_lack ? provenance::may_lack_root : 0U);
    for (const int each : f.offsets)
      made.merge({{}, of(each).flags & ~provenance::may_lack_root, of(each).scalars});
    // Another activation of a recursive function has another frame.
    for (const root& each : made.roots) {
      const int owner = each.variable != none ? source_.symbols[each.variable].function : none;
      if (f.by == rule::across_call && owner != none && source_.functions[owner].is_recursive &&
          source_.symbols[each.variable].space() == state_space::local)
        made.flags |= provenance::mixes_arrays;
    }
    if (!f.is_narrow) return made;
    // Only a shared or a local address fits in 32 bits.
    const auto is_global = [](const root& each) { return each.variable == none; };
    if (std::any_of(made.roots.begin(), made.roots.end(), is_global)) made.flags |= provenance::may_lack_root;
    made.roots.erase(std::remove_if(made.roots.begin(), made.roots.end(), is_global), made.roots.end());
    made.flags &= ~provenance::has_loaded_word;
    made.scalars = 0;
    made.loads = 0;
    return made;
  }

  void solve() {
    std::vector<std::vector<int>> readers(values_.size());
    std::vector<int> pending;
    for (auto i = static_cast<int>(flows_.size()); i-- > 0;) {
      pending.push_back(i);
      for (const auto* list : {&flows_[i].in, &flows_[i].offsets}) {
        for (const int each : *list) {
          if (each != none) readers[each].push_back(i);
        }
      }
    }
    std::vector<bool> is_pending(flows_.size(), true);
    while (!pending.empty()) {
      const flow& next = flows_[pending.back()];
      is_pending[pending.back()] = false;
      pending.pop_back();
      if (!values_[next.to].merge(evaluate(next))) continue;
      for (const int each : readers[next.to]) {
        if (!is_pending[each]) pending.push_back(each);
        is_pending[each] = true;
      }
    }
    flows_ = {};
  }

  const kernel_source& source_;
  const std::vector<root>& words_;
  const std::string is_pointer_;
  std::vector<provenance> values_;  // of the symbols, and then of cells and frame objects
  std::map<std::pair<int, long long>, int> cells_;
  std::vector<flow> flows_;
  std::vector<call_statement> calls_;
  std::vector<int> load_addresses_;                // the base of each load of 64 bits
  std::array<std::uint64_t, 64> earlier_loads_{};  // that the address of each depends on
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
