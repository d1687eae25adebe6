// Turns a branch to a failed assert or a trap into a guarded event.
#pragma once

#include <preflight/analysis/ir/program.hpp>

#include <unordered_map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Every thread then continues as if there were no assert, so one on loaded data does not make the rest of
// the kernel depend on that data.
class assertion_folder {
 public:
  explicit assertion_folder(program& code) : code_(code) {}

  void fold() && {
    for (basic_block& block : code_.blocks) {
      if (code_.slots[block.test].is_constant) make_jump(block, code_.slots[block.test].constant != 0);
    }
    one_ = add_slot({1, true});
    for (basic_block& block : code_.blocks) {
      if (block.taken == no_block) continue;
      const std::vector<instruction> if_taken = failing_path(block.taken);
      const std::vector<instruction> if_not = failing_path(block.next);
      if (if_taken.empty() == if_not.empty()) continue;
      const slot fails = if_not.empty() ? block.test : append_select(block, block.test, 0, one_);
      append_guarded(block, if_not.empty() ? if_taken : if_not, fails);
      make_jump(block, if_taken.empty());
    }
  }

 private:
  static constexpr std::size_t max_path = 1024;

  static void make_jump(basic_block& block, bool is_taken) {
    if (is_taken) block.next = block.taken;
    block.taken = no_block;
    block.test = 0;
  }

  slot add_slot(const slot_info& info) {
    code_.slots.push_back(info);
    return static_cast<slot>(code_.slots.size() - 1);
  }

  slot append_select(basic_block& block, slot test, slot yes, slot no) {
    block.code.push_back({operation::if_then_else, 0, false, 3, {}, add_slot({}), {test, yes, no}});
    return block.code.back().result;
  }

  // The instructions that lead from a block straight to a failure, which is the last of them. Empty if it
  // leads to none. Where the failure is the only event, it is all that is given.
  std::vector<instruction> failing_path(block_id start) {
    std::size_t length = 0;
    bool has_other_event = false;
    block_id id = start;
    for (int blocks = 0; blocks < 64 && id != no_block && length < max_path; ++blocks) {
      for (const instruction& each : code_.blocks[id].code) {
        if (++length > max_path) return {};
        const bool always_fails = each.op == operation::fail && code_.slots[each.in[0]].is_constant;
        if (always_fails) return has_other_event ? copy_path(start, length) : std::vector{each};
        has_other_event |= each.is_event();
      }
      id = code_.blocks[id].taken == no_block ? code_.blocks[id].next : no_block;
    }
    return {};
  }

  // Empty once the copies would outgrow the program. The branch then stays a branch.
  std::vector<instruction> copy_path(block_id id, std::size_t length) {
    std::vector<instruction> path;
    copied_ += static_cast<long long>(length);
    for (; path.size() < length && copied_ <= max_statements; id = code_.blocks[id].next) {
      const std::vector<instruction>& code = code_.blocks[id].code;
      path.insert(path.end(), code.data(), code.data() + std::min(code.size(), length - path.size()));
    }
    return path;
  }

  // Keeps the events of a failing path, such as the stores of a printf. The path runs on registers of its
  // own and leaves private memory alone, so that the threads which do not take it see no change.
  void append_guarded(basic_block& block, const std::vector<instruction>& path, slot guard) {
    std::unordered_map<slot, slot> renamed;
    bool has_skipped_store = false;
    for (instruction each : path) {
      for (slot& used : each.in) {
        if (const auto found = renamed.find(used); found != renamed.end()) used = found->second;
      }
      if (each.is_event()) {
        each.in[0] = append_select(block, guard, each.in[0], 0);
      } else if (each.has_result()) {
        if (each.op == operation::load && has_skipped_store)
          each = {operation::unknown, each.bits, each.is_signed, 0, {}, each.result};
        if (each.op == operation::load) each.in[1] = append_select(block, guard, each.in[1], 0);
        const slot original = each.result;
        each.result = renamed[original] = add_slot(slot_info(code_.slots[original]));
      } else {
        has_skipped_store = true;
        continue;
      }
      block.code.push_back(each);
    }
  }

  program& code_;
  slot one_ = 0;
  long long copied_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
