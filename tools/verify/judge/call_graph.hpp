// The calls between PTX functions. Many kernels may share a large part of it, so what adds up is summed once,
// and a kernel visits only the functions that it has to name.
#pragma once

#include "verify/judge/components.hpp"
#include "verify/judge/linker.hpp"

namespace preflight::detail::verify {

struct call_node : graph_node<call_node> {
  placed_image place;
  std::string_view name;
  const ptx_function* function = nullptr;
  std::vector<std::string_view> missing_callees;
  bool always_traps = false;

  // The rest is kept in the head of functions that call each other, and covers all that they call. A function
  // is notable if it has shared variables or cannot be followed.
  bool recurses = false;
  ptx_effects effects;
  long long variable_bytes = 0;
  std::vector<const call_node*> notable_members;
  std::vector<call_node*> onward;  // heads that lead to more notable functions
  call_node* shortcut = nullptr;   // what a caller goes on to; null if nothing notable is reached
  const call_node* seen_from = nullptr;
};

class call_graph {
 public:
  explicit call_graph(device_linker& linker) : linker_(linker) {}

  // Calls `note` for each function that the kernel reaches and that has shared variables or cannot be
  // followed, callers first.
  template <class Note>
  const call_node& walk(const placed_image& place, const std::string& kernel, Note note) {
    call_node& root = node_for(place, kernel);
    visit_components(root, [&](call_node& caller) { expand(caller); }, add_up);
    for (std::vector<call_node*> pending{root.head}; !pending.empty();) {
      call_node& head = *pending.back();
      pending.pop_back();
      if (std::exchange(head.seen_from, &root) == &root) continue;
      for (const call_node* const member : head.notable_members) note(*member);
      pending.insert(pending.end(), head.onward.rbegin(), head.onward.rend());
    }
    return root;
  }

 private:
  // The driver supplies these, and they use no shared memory.
  static bool is_system_call(std::string_view name) {
    return name == "vprintf" || name == "malloc" || name == "free" || name == "__assertfail" ||
           starts_with(name, "__cuda_syscall") || starts_with(name, "cudaGraph");
  }

  call_node& node_for(const placed_image& place, const std::string& name) {
    const auto found = place.image->ptx->functions.find(name);
    call_node& node = nodes_[&found->second];
    node.place = place;
    node.name = found->first;
    node.function = &found->second;
    return node;
  }

  void expand(call_node& caller) {
    for (const std::string& name : caller.function->calls) {
      if (const placed_image place = linker_.defining(name, caller.place); place.image) {
        caller.callees.push_back(&node_for(place, name));
      } else if (caller.place.home->host.is_relocatable_device_code && !is_system_call(name)) {
        caller.missing_callees.push_back(name);
      }
    }
  }

  static void add_member(call_node& head, call_node& member, std::set<const call_node*>& onward) {
    constexpr long long far_over_any_stack = 1LL << 40;
    const ptx_function& function = *member.function;
    const ptx_behaviour& behaviour = member.place.image->ptx->behaviours.at(&function);
    const std::set<std::string_view> first_calls(behaviour.first_calls.begin(), behaviour.first_calls.end());
    member.always_traps = behaviour.always_traps;
    head.effects.add(behaviour.effects);
    head.effects.has_effect |= function.calls_indirectly || member.callees.size() != function.calls.size();
    head.variable_bytes += round_up(function.local_bytes, 16LL);
    for (const call_node* const callee : member.callees) {
      const call_node& called = *callee->head;
      head.recurses |= &called == &head;
      if (&called == &head) continue;
      member.always_traps |= callee->always_traps && first_calls.count(callee->name) != 0;
      head.effects.add(called.effects);
      head.variable_bytes = std::min(head.variable_bytes + called.variable_bytes, far_over_any_stack);
      if (called.shortcut && onward.insert(called.shortcut).second) head.onward.push_back(called.shortcut);
    }
    if (has_gap(member) || !function.own_shared.empty() || !function.file_shared.empty())
      head.notable_members.push_back(&member);
  }

  static bool has_gap(const call_node& node) {
    return node.recurses || node.function->calls_indirectly || node.function->grows_stack ||
           !node.missing_callees.empty();
  }

  // Along a chain of calls that all name the same shared variables, one function tells as much as all.
  static bool only_repeats_callee(const call_node& head) {
    return head.onward.size() == 1 && !has_gap(head) && head.function->own_shared.empty() &&
           head.function->file_shared == head.onward.front()->function->file_shared;
  }

  static void add_up(const std::vector<call_node*>& members) {
    call_node& head = *members.front();
    std::set<const call_node*> onward;
    for (call_node* const member : members) add_member(head, *member, onward);
    const bool is_needed =
        (!head.notable_members.empty() && !only_repeats_callee(head)) || head.onward.size() > 1;
    head.shortcut = is_needed ? &head : head.onward.empty() ? nullptr : head.onward.front();
  }

  device_linker& linker_;
  std::map<const ptx_function*, call_node> nodes_;
};

}  // namespace preflight::detail::verify
