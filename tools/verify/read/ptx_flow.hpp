// Which parts of one PTX function can run. A -G build keeps the code under `if (false)`, and an extern
// array that only such code names is not in use.
#pragma once

#include <map>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

// The code is cut into blocks at each label and branch. In doubt, a block can run.
class ptx_flow {
 public:
  std::size_t current_block() const { return blocks_.size() - 1; }

  void label(std::string_view name) {
    start_block(true);
    labels_.emplace(name, current_block());
  }

  // `guard` is the predicate before the instruction, if any, and `operands` its first three tokens.
  void instruction(std::string_view guard, bool is_negated, std::string_view opcode,
                   const std::string_view (&operands)[3]) {
    const bool is_known = guard.empty() || guard == constant_;
    const bool runs = guard.empty() || constant_value_ != is_negated;
    constant_ = {};
    if (opcode == "mov.pred" && guard.empty() && (operands[2] == "-" || is_digit(operands[2].front()))) {
      constant_ = operands[0];
      constant_value_ = operands[2] != "0";
    } else if (opcode == "bra" || opcode == "bra.uni") {
      if (!is_known || runs) blocks_.back().jump = operands[0];
      start_block(!is_known || !runs);
    } else if (starts_with(opcode, "brx") || starts_with(opcode, "bra.")) {
      jumps_anywhere_ = true;
    }
  }

  std::vector<bool> blocks_that_can_run() const {
    std::vector<bool> reached(blocks_.size(), jumps_anywhere_);
    for (std::vector<std::size_t> pending{0}; !pending.empty();) {
      const std::size_t index = pending.back();
      pending.pop_back();
      if (reached[index]) continue;
      reached[index] = true;
      if (blocks_[index].falls_through) pending.push_back(index + 1);
      // Inline assembly may repeat a label.
      const auto [first, last] = labels_.equal_range(blocks_[index].jump);
      for (auto target = first; target != last; ++target) pending.push_back(target->second);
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
  std::multimap<std::string_view, std::size_t> labels_;
  std::string_view constant_;  // the predicate that the last instruction set to a constant
  bool constant_value_ = false;
  bool jumps_anywhere_ = false;
};

}  // namespace preflight::detail::verify
