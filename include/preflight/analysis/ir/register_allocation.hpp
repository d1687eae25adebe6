// Linear-scan allocation of a thread_code's registers. Each holds a value for every lane of every warp, so
// few of them fit in a cache.
#pragma once

#include <preflight/analysis/ir/thread_code.hpp>

#include <algorithm>
#include <queue>
#include <utility>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Calls `visit(slot&)` for each register or constant that a step names.
template <class Visit>
void for_each_slot(thread_code& code, step& each, const Visit& visit) {
  for (int i = 0; i < each.does.count; ++i) visit(each.does.in[i]);
  if (each.flow == control::none && each.does.has_result()) visit(each.does.result);
  if (each.flow != control::next_trip) return;
  simulated_loop& loop = code.loops[each.does.index];
  for (slot& carried : loop.inductions) visit(carried);
  for (slot& carried : loop.cyclic) visit(carried);
  for (slot& carried : loop.other_carried) visit(carried);
  for (loop_margin& margin : loop.margins) visit(margin.difference);
}

// `undefined` are the slots that may be read before they are written.
inline void allocate_registers(thread_code& code, const std::vector<slot_info>& slots,
                               const std::vector<slot>& undefined) {
  struct lifetime {
    std::uint32_t first = ~0U;
    std::uint32_t last = 0;
    int writers = 0;
  };
  std::vector<lifetime> lifetimes(slots.size());
  std::vector<int> loop_at(code.steps.size(), -1);
  std::vector<int> outer_loop(code.loops.size(), -1);
  for (const slot each : undefined) lifetimes[each] = {0, 0, 1};
  int loop = -1;
  for (std::uint32_t at = 0; at < code.steps.size(); ++at) {
    step& each = code.steps[at];
    if (each.flow == control::enter_loop) outer_loop[each.does.index] = std::exchange(loop, each.does.index);
    loop_at[at] = loop;
    for_each_slot(code, each, [&](slot s) {
      lifetimes[s].first = std::min(lifetimes[s].first, at);
      lifetimes[s].last = at;
    });
    if (each.flow == control::none && each.does.has_result()) ++lifetimes[each.does.result].writers;
    if (each.flow == control::next_trip) loop = outer_loop[loop];
  }
  // A value that enters or leaves a loop is kept through all of it.
  std::vector<std::pair<std::uint32_t, slot>> by_start;
  for (slot s = 0; s < slots.size(); ++s) {
    lifetime& own = lifetimes[s];
    if (slots[s].is_constant || own.first > own.last) continue;
    const lifetime used = own;
    for (int i = loop_at[used.last]; i >= 0 && code.loops[i].first > used.first; i = outer_loop[i])
      own.last = code.loops[i].last;
    for (int i = loop_at[used.first]; i >= 0 && code.loops[i].last < used.last; i = outer_loop[i])
      own.first = code.loops[i].first;
    by_start.emplace_back(own.first, s);
  }
  std::sort(by_start.begin(), by_start.end());
  std::vector<slot> renamed(slots.size());
  std::vector<slot> idle;
  std::priority_queue<std::pair<long long, slot>> busy;  // by its negated end
  for (const auto& [first, s] : by_start) {
    for (; !busy.empty() && -busy.top().first < first; busy.pop()) idle.push_back(busy.top().second);
    if (idle.empty()) idle.push_back(code.register_count++);
    renamed[s] = idle.back();
    idle.pop_back();
    busy.emplace(-static_cast<long long>(lifetimes[s].last), renamed[s]);
  }
  for (slot s = 0; s < slots.size(); ++s) {
    if (!slots[s].is_constant) continue;
    renamed[s] = code.register_count + static_cast<slot>(code.constants.size());
    code.constants.push_back(slots[s].constant);
  }
  for (step& each : code.steps) {
    each.is_merged = lifetimes[each.does.result].writers > 1;
    for_each_slot(code, each, [&](slot& s) { s = renamed[s]; });
    std::fill(each.does.in + each.does.count, each.does.in + 4, renamed[0]);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
