#include "verify/read/ptx_behaviour.hpp"

#include <preflight/binary/ptx_flow.hpp>
#include <preflight/binary/ptx_variables.hpp>

namespace preflight::detail::verify {
namespace {

// One pass, in the order of the text, that notes where the value in each register came from.
class behaviour_reader {
 public:
  explicit behaviour_reader(const ptx_function& function) : function_(function) {
    for (const ptx_variable* variable : function.file_shared) {
      if (variable->is_dynamic) origins_[variable->name] = origin::extern_shared;
    }
  }

  ptx_behaviour read() && {
    if (function_.is_alias) return {{}, false, false, false, function_.calls};
    for (const ptx_statement& statement : function_.body.statements) {
      if (statement.kind == statement_kind::label) read_label(statement.word);
      if (statement.kind == statement_kind::instruction) read_instruction(statement);
    }
    returns_.push_back(flow_.current_block());
    const std::vector<bool> can_run = std::move(flow_).blocks_that_can_run();
    const auto runs = [&](std::size_t block) { return can_run[block]; };
    // A loop that works for ever has no return either, and may well hold an assert.
    result_.always_traps = std::any_of(traps_.begin(), traps_.end(), runs) &&
                           std::none_of(returns_.begin(), returns_.end(), runs) && !(loops_ && stores_);
    result_.can_switch_off_extern = tests_flag_ && !accesses_without_flag_;
    result_.can_switch_off_sync = tests_flag_ && !syncs_without_flag_;
    return std::move(result_);
  }

 private:
  enum class origin { other, parameter, flag, grid_workspace, extern_shared };

  static bool is_one_of(std::string_view word, std::string_view list) {
    const auto stands_at = [&](std::size_t at) {
      return list[at - 1] == ' ' && list[at + word.size()] == ' ';
    };
    for (std::size_t at = 1; !word.empty() && (at = list.find(word, at)) != std::string_view::npos; ++at) {
      if (at + word.size() < list.size() && stands_at(at)) return true;
    }
    return false;
  }

  origin origin_of(std::string_view word) const {
    if (word == "%envreg1" || word == "%envreg2") return origin::grid_workspace;
    const auto found = origins_.find(word);
    return found == origins_.end() ? origin::other : found->second;
  }

  void read_label(std::string_view name) {
    flow_.label(name);
    labels_.insert(name);
    skipped_to_.erase(name);
    if (name == pending_jump_) pending_jump_ = {};
  }

  void read_instruction(const ptx_statement& statement) {
    const std::string_view operation = statement.operation();
    const bool is_guarded = !statement.guard.empty();
    has_branched_ = has_branched_ || !pending_jump_.empty();
    bool traps = operation == "trap" || operation == "brkpt";
    if (operation == "call") {
      const std::string_view callee = ptx_call(statement).callee;
      traps = is_one_of(callee, " __assertfail __assert_fail __trap __brkpt ");
      if (!has_branched_ && !is_guarded) result_.first_calls.emplace_back(callee);
    } else if (operation == "ret" || operation == "exit") {
      returns_.push_back(flow_.current_block());
      has_branched_ = true;
    } else if (operation == "bra" && !statement.tokens.empty()) {
      read_branch(statement);
    } else if (is_one_of(operation, " ld st atom red ")) {
      read_access(statement, operation);
    } else {
      follow_value(statement, operation);
    }
    flow_.instruction(statement);
    result_.effects.may_trap |= traps;
    if (!traps || is_guarded) return;
    traps_.push_back(flow_.current_block());
    flow_.stop();
  }

  void read_branch(const ptx_statement& statement) {
    const std::string_view target = statement.tokens[0];
    const bool goes_back = labels_.count(target) != 0;
    const bool is_on_flag = origin_of(statement.guard) == origin::flag;
    loops_ = loops_ || goes_back;
    tests_flag_ = tests_flag_ || is_on_flag;
    // The jump that ends one arm of a flag's `if` skips the other.
    if (!goes_back && (is_on_flag || (statement.guard.empty() && !skipped_to_.empty())))
      skipped_to_.insert(target);
    has_branched_ = has_branched_ || !statement.guard.empty();
    pending_jump_ = target;
  }

  void read_access(const ptx_statement& statement, std::string_view operation) {
    const token_range tokens = statement.tokens;
    const std::string_view word = statement.word;
    const auto* const bracket = std::find(tokens.begin(), tokens.end(), "[");
    const std::string_view base = tokens.end() - bracket > 1 ? bracket[1] : "";
    const bool is_private = contains(word, ".param") || contains(word, ".local") || base == "%SP";
    ptx_effects& effects = result_.effects;
    stores_ = stores_ || (operation != "ld" && !is_private);
    effects.has_effect |= stores_ || contains(word, ".volatile");
    const bool arrives = starts_with(word, "atom.add.release.gpu");
    effects.arrives_at_barrier |= arrives;
    syncs_without_flag_ |= arrives && skipped_to_.empty();
    if (function_.is_kernel && starts_with(word, "ld.param") && bracket != tokens.begin())
      origins_[tokens[0]] = origin::parameter;
    if (origin_of(base) != origin::extern_shared) return;

    const std::string_view type = word.substr(std::min(word.rfind('.'), word.size()));
    const bool is_pair = ends_with(type, "x2");
    effects.add_access(size_factor(type) / (is_pair ? 2 : 1));
    effects.has_integer_access |= !starts_with(type, ".f");
    effects.has_packed_access |= starts_with(type, ".b") || contains(word, ".v2") || contains(word, ".v4");
    accesses_without_flag_ |= skipped_to_.empty() && origin_of(statement.guard) != origin::flag;
  }

  void follow_value(const ptx_statement& statement, std::string_view operation) {
    const token_range tokens = statement.tokens;
    origin strongest = origin::other;
    bool has_other_register = false;
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      const origin from = origin_of(tokens[i]);
      strongest = std::max(strongest, from);
      has_other_register = has_other_register || (from == origin::other && is_ptx_name(tokens[i]));
    }
    ptx_effects& effects = result_.effects;
    effects.reads_grid_workspace |= strongest == origin::grid_workspace;
    effects.tests_grid_workspace |= strongest == origin::grid_workspace && operation == "setp";
    if (!is_one_of(operation, " mov cvt cvta add sub mul mad and or xor not neg shl shr bfi selp setp ")) {
      effects.has_effect |= operation != "bar" && operation != "barrier";
      return;
    }
    if (strongest == origin::other || (strongest <= origin::flag && has_other_register)) return;
    if (operation != "setp") {
      origins_[tokens[0]] = strongest;
    } else if (strongest == origin::parameter && is_one_of(statement.word.substr(4, 4), " .eq. .ne. ")) {
      origins_[tokens[0]] = origin::flag;
    }
  }

  const ptx_function& function_;
  ptx_behaviour result_;
  ptx_flow flow_;
  std::map<std::string_view, origin> origins_;
  std::set<std::string_view> labels_;
  std::set<std::string_view> skipped_to_;  // labels still to come, which a test of a flag jumps to
  std::string_view pending_jump_;          // a -G build jumps to the very next instruction
  std::vector<std::size_t> traps_;         // blocks of the flow
  std::vector<std::size_t> returns_;
  bool has_branched_ = false;
  bool loops_ = false;
  bool stores_ = false;
  bool tests_flag_ = false;
  bool accesses_without_flag_ = false;
  bool syncs_without_flag_ = false;
};

}  // namespace

ptx_behaviour read_behaviour(const ptx_function& function) { return behaviour_reader(function).read(); }

}  // namespace preflight::detail::verify
