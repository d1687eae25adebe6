// Finds the induction variables of a loop and the comparisons that end it, so that the simulation can skip
// trips.
#pragma once

#include <preflight/analysis/ir/thread_code.hpp>

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class induction_finder {
 public:
  induction_finder(program& code, block_id head)
      : code_(code), head_(head), end_(code.blocks[head].loop_end) {
    block_id passed_until = 0;  // an edge jumps over the blocks before this one
    for (block_id id = head_; id < end_; ++id) {
      const basic_block& block = code.blocks[id];
      const bool is_on_every_trip = id >= passed_until && block.loop == head_;
      for (std::size_t i = 0; i < block.code.size(); ++i) {
        if (!block.code[i].has_result()) continue;
        definition& found = definitions_[block.code[i].result];
        found = {id, i, found.count + 1, is_on_every_trip};
      }
      for (const block_id target : {block.taken, block.next}) {
        if (target == no_block) continue;
        if (target < head_ || target >= end_) {
          exits_.push_back(id);
          has_irregular_exit_ |= !is_on_every_trip;
        } else {
          passed_until = std::max(passed_until, target == head_ ? end_ : target);
        }
      }
    }
  }

  // It adds an instruction to the program for each margin.
  void describe(simulated_loop& loop) && {
    for (const slot each : carried()) {
      const definition& written = definitions_[each];
      const bool advances = written.count == 1 && written.is_on_every_trip && adds_to(at(written), each, 0);
      (advances ? loop.inductions : loop.other_carried).push_back(each);
    }
    inductions_ = loop.inductions;
    find_cyclic(loop);
    if (has_irregular_exit_ || !std::all_of(exits_.begin(), exits_.end(), [&](block_id id) {
          return collect_comparisons(code_.blocks[id].test, 0);
        }))
      return;
    const std::vector<std::pair<block_id, std::size_t>> of_exits = comparisons_;
    for (block_id id = head_; id < end_ && !of_exits.empty() && comparisons_.size() < of_exits.size() + 4;
         ++id) {
      if (code_.blocks[id].loop == head_) collect_comparisons(code_.blocks[id].test, 0);
    }
    // From the last to the first, so that an insertion moves none that is still to come.
    std::sort(comparisons_.rbegin(), comparisons_.rend());
    for (const auto& [block, index] : comparisons_) {
      std::vector<instruction>& code = code_.blocks[block].code;
      const instruction compares = code[index];
      const auto difference = static_cast<slot>(code_.slots.size());
      code_.slots.emplace_back();
      const bool is_equality = compares.op == operation::same_bits;
      const auto place =
          code.insert(code.begin() + static_cast<std::ptrdiff_t>(index),
                      {operation::subtract, 0, false, 2, {}, difference, {compares.in[0], compares.in[1]}});
      if (is_equality)
        code.insert(place + 1, {operation::reduce, compares.bits, true, 1, {}, difference, {difference}});
      loop.margins.push_back({difference, is_equality,
                              std::count(of_exits.begin(), of_exits.end(), std::pair(block, index)) != 0});
    }
  }

 private:
  static constexpr int max_depth = 24;

  struct definition {
    block_id block = 0;
    std::size_t index = 0;
    int count = 0;
    bool is_on_every_trip = false;
  };

  const std::vector<slot>& carried() const { return code_.blocks[head_].carried; }
  bool is_carried(slot s) const { return std::binary_search(carried().begin(), carried().end(), s); }
  const instruction& at(const definition& d) const { return code_.blocks[d.block].code[d.index]; }

  // Null unless one instruction of the loop gives the register its value, earlier in the same trip.
  const instruction* sole_writer(slot s, int depth) {
    constexpr int max_looks = 4000;
    const auto found = definitions_.find(s);
    return found != definitions_.end() && found->second.count == 1 && !is_carried(s) && depth < max_depth &&
                   ++looks_ < max_looks
               ? &at(found->second)
               : nullptr;
  }

  bool is_invariant(slot s, int depth) {
    if (definitions_.count(s) == 0) return true;
    const instruction* const writer = sole_writer(s, depth);
    if (!writer || writer->op == operation::unknown || writer->op >= operation::shuffle) return false;
    return std::all_of(writer->in, writer->in + writer->count,
                       [&](slot in) { return is_invariant(in, depth + 1); });
  }

  // Whether the instruction's result is the register `start` plus something invariant.
  bool adds_to(const instruction& how, slot start, int depth) {
    const auto leads_back = [&](slot s) {
      const instruction* const writer = sole_writer(s, depth);
      return s == start || (writer && adds_to(*writer, start, depth + 1));
    };
    if (how.op == operation::copy) return leads_back(how.in[0]);
    if ((how.op != operation::add && how.op != operation::subtract) || how.bits < code_.slots[start].bits)
      return false;
    return (is_invariant(how.in[1], depth) && leads_back(how.in[0])) ||
           (how.op == operation::add && is_invariant(how.in[0], depth) && leads_back(how.in[1]));
  }

  // Starts from all the other carried registers, and drops each that depends on more than the rest.
  void find_cyclic(simulated_loop& loop) {
    loop.cyclic = std::exchange(loop.other_carried, {});
    for (std::size_t i = 0; i < loop.cyclic.size();) {
      const definition& written = definitions_[loop.cyclic[i]];
      if (written.count == 1 && written.is_on_every_trip && is_function_of(at(written), loop.cyclic, 0)) {
        ++i;
        continue;
      }
      loop.other_carried.push_back(loop.cyclic[i]);
      loop.cyclic.erase(loop.cyclic.begin() + static_cast<std::ptrdiff_t>(std::exchange(i, 0)));
    }
    looks_ = 0;
  }

  bool is_function_of(const instruction& how, const std::vector<slot>& set, int depth) {
    return how.op < operation::real &&
           std::all_of(
               how.in, how.in + how.count,
               [&](slot s) {
                 if (std::count(set.begin(), set.end(), s) != 0 || definitions_.count(s) == 0) return true;
                 const instruction* const writer = sole_writer(s, depth);
                 return writer && is_function_of(*writer, set, depth + 1);
               });
  }

  bool is_linear(slot s, int depth) {
    if (std::count(inductions_.begin(), inductions_.end(), s) != 0 || is_invariant(s, depth)) return true;
    const instruction* const writer = sole_writer(s, depth);
    if (!writer || writer->op > operation::multiply || (writer->op == operation::reduce && writer->bits < 16))
      return false;
    if (writer->op == operation::multiply && !is_invariant(writer->in[0], depth) &&
        !is_invariant(writer->in[1], depth))
      return false;
    return std::all_of(writer->in, writer->in + writer->count,
                       [&](slot in) { return is_linear(in, depth + 1); });
  }

  // False if the predicate depends on more than comparisons of linear values.
  bool collect_comparisons(slot test, int depth) {
    if (is_invariant(test, depth)) return true;
    const instruction* const writer = sole_writer(test, depth);
    if (!writer) return false;
    if (writer->op == operation::at_least || writer->op == operation::same_bits) {
      if (is_linear(writer->in[0], depth) && is_linear(writer->in[1], depth)) {
        const definition& place = definitions_[test];
        const std::pair<block_id, std::size_t> added{place.block, place.index};
        if (place.is_on_every_trip && std::count(comparisons_.begin(), comparisons_.end(), added) == 0)
          comparisons_.push_back(added);
        return place.is_on_every_trip;
      }
    } else if (writer->op != operation::copy && writer->op != operation::if_then_else &&
               writer->op != operation::select && writer->op != operation::reduce) {
      return false;
    }
    return std::all_of(writer->in, writer->in + writer->count,
                       [&](slot in) { return collect_comparisons(in, depth + 1); });
  }

  program& code_;
  block_id head_;
  block_id end_;
  std::unordered_map<slot, definition> definitions_;
  std::vector<block_id> exits_;
  std::vector<slot> inductions_;
  std::vector<std::pair<block_id, std::size_t>> comparisons_;
  bool has_irregular_exit_ = false;
  int looks_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
