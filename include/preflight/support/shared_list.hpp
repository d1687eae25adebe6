// A lock-free, append-only linked list.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class Node>
PREFLIGHT_INLINE inline Node* load_head(Node* const& head) noexcept {
  return __atomic_load_n(&head, __ATOMIC_ACQUIRE);
}

// Two threads that miss the same entry may both add it, so callers must tolerate duplicates.
template <class Node>
PREFLIGHT_COLD void push_front(Node*& head, Node* node) noexcept {
  node->next = load_head(head);
  while (!__atomic_compare_exchange_n(&head, &node->next, node, true, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE)) {
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
