// Reachability within one PTX function. A -G build keeps the code under `if (false)`, and an extern
// array that only such code names is not in use.
#pragma once

#include <preflight/binary/ptx_statement.hpp>

#include <map>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A control-flow graph, with a block at each label and branch. In doubt, a block counts as reachable.
class ptx_flow {
 public:
  std::size_t current_block() const { return blocks_.size() - 1; }

  void label(std::string_view name) {
    start_block(true);
    labels_[name].push_back(current_block());
  }

  void instruction(const ptx_statement& given) {
    const std::string_view opcode = given.word;
    const token_range tokens = given.tokens;
    const bool is_known = given.guard.empty() || given.guard == constant_;
    const bool runs = given.guard.empty() || constant_value_ != given.is_negated;
    constant_ = {};
    if (opcode == "mov.pred" && given.guard.empty() && tokens.size() > 2 &&
        (tokens[2] == "-" || is_digit(tokens[2].front()))) {
      constant_ = tokens[0];
      constant_value_ = tokens[2] != "0";
    } else if ((opcode == "bra" || opcode == "bra.uni") && !tokens.empty()) {
      if (!is_known || runs) blocks_.back().jump = tokens[0];
      start_block(!is_known || !runs);
    } else if (starts_with(opcode, "brx") || starts_with(opcode, "bra.")) {
      jumps_anywhere_ = true;
    }
  }

  // For an instruction such as a trap: what follows it runs only if a branch leads there.
  void stop() { start_block(false); }

  std::vector<bool> blocks_that_can_run() && {
    std::vector<bool> reached(blocks_.size(), jumps_anywhere_);
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      if (reached[index]) continue;
      reached[index] = true;
      if (blocks_[index].falls_through) pending.push_back(index + 1);
      // Inline assembly may repeat a label, and a jump is then taken to reach them all.
      const auto targets = labels_.find(blocks_[index].jump);
      if (targets == labels_.end()) continue;
      pending.insert(pending.end(), targets->second.begin(), targets->second.end());
      labels_.erase(targets);
    }
    return reached;
  }

 private:
  struct block {
    bool falls_through = false;
    std::string_view jump;
  };

  void start_block(bool is_entered_from_last) {
    blocks_.back().falls_through = is_entered_from_last;
    blocks_.emplace_back();
    constant_ = {};
  }

  std::vector<block> blocks_{1};
  std::map<std::string_view, std::vector<std::size_t>> labels_;
  std::string_view constant_;  // the predicate that the last instruction set to a constant
  bool constant_value_ = false;
  bool jumps_anywhere_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
