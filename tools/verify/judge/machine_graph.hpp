// The figures of relocatable machine code with all that it calls. The device linker adds these up, but a
// static library is judged before any link.
#pragma once

#include "verify/judge/components.hpp"
#include "verify/judge/linker.hpp"

namespace preflight::detail::verify {

struct machine_figures {
  int registers = 0;
  int barriers = 0;
  bool spills = false;
  long long stack_bytes = 0;  // the largest sum of frames along a chain of calls
};

inline machine_figures figures_of(const machine_function& function) {
  return {function.registers, function.barriers, function.spills, function.stack_bytes};
}

class machine_graph {
 public:
  explicit machine_graph(device_linker& linker) : linker_(linker) {}

  machine_figures linked_figures(const placed_image& place, const std::string& kernel) {
    node& root = *node_for(place, kernel);
    visit_components(root, [&](node& caller) { expand(caller); }, add_up);
    return root.head->figures;
  }

 private:
  struct node : graph_node<node> {
    placed_image place;
    const machine_function* function = nullptr;
    machine_figures figures;  // of a head
  };

  node* node_for(const placed_image& place, const std::string& name) {
    if (!place.image || !place.image->machine) return nullptr;
    const auto found = place.image->machine->functions.find(name);
    if (found == place.image->machine->functions.end()) return nullptr;
    node& made = nodes_[&found->second];
    made.place = place;
    made.function = &found->second;
    return &made;
  }

  void expand(node& caller) {
    for (const std::string& name : caller.function->calls) {
      node* callee = node_for(caller.place, name);
      if (!callee) callee = node_for(linker_.defining(name, caller.place), name);
      if (callee) caller.callees.push_back(callee);
    }
  }

  static void add_up(const std::vector<node*>& members) {
    machine_figures& all = members.front()->figures;
    const auto add = [&](const machine_figures& part) {
      all.registers = std::max(all.registers, part.registers);
      all.barriers = std::max(all.barriers, part.barriers);
      all.spills = all.spills || part.spills;
    };
    long long frames = 0;
    long long deepest = 0;
    for (const node* const member : members) {
      add(figures_of(*member->function));
      frames += member->function->frame_bytes;
      for (const node* const callee : member->callees) {
        add(callee->head->figures);
        deepest = std::max(deepest, callee->head->figures.stack_bytes);
      }
    }
    all.stack_bytes = frames + deepest;
  }

  device_linker& linker_;
  std::map<const machine_function*, node> nodes_;
};

}  // namespace preflight::detail::verify
