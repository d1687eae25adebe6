// Visits a call graph from its leaves up, each function once. It does not recurse, since a chain of calls may
// be of any length.
#pragma once

#include <vector>

namespace preflight::detail::verify {

template <class Node>
struct graph_node {  // NOLINT(bugprone-crtp-constructor-accessibility): plain data
  std::vector<Node*> callees;
  std::size_t order = 0;  // 1 and up, once it has been reached
  Node* head = nullptr;   // stands for all that call each other with it; null until they are finished
};

// `expand` gives a node its callees. `finish` gets each set of nodes that call each other, its head first,
// after every set that it calls.
template <class Node, class Expand, class Finish>
void visit_components(Node& root, Expand expand, Finish finish) {
  std::vector<std::pair<Node*, std::size_t>> path;  // with the number of callees taken
  std::vector<Node*> unfinished;
  std::vector<std::size_t> heads;  // the orders at which a set may start
  const auto enter = [&](Node& node) {
    unfinished.push_back(&node);
    node.order = unfinished.size();
    heads.push_back(node.order);
    path.emplace_back(&node, 0);
    expand(node);
  };
  if (root.order == 0) enter(root);
  while (!path.empty()) {
    Node& node = *path.back().first;
    if (const std::size_t next = path.back().second++; next < node.callees.size()) {
      Node& callee = *node.callees[next];
      if (callee.order == 0) enter(callee);
      while (!callee.head && heads.back() > callee.order) heads.pop_back();
      continue;
    }
    path.pop_back();
    if (heads.back() != node.order) continue;
    heads.pop_back();
    const std::vector<Node*> members(unfinished.begin() + (node.order - 1), unfinished.end());
    unfinished.resize(node.order - 1);
    for (Node* const member : members) member->head = &node;
    finish(members);
  }
}

}  // namespace preflight::detail::verify
