#include "verify/kernels/kernel_build.hpp"

#include <preflight/binary/symbol.hpp>
#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>

#include <utility>

namespace preflight::detail::verify {
namespace {

template <class Node>
struct graph_node {  // NOLINT(bugprone-crtp-constructor-accessibility): plain data
  std::vector<Node*> callees;
  std::size_t order = 0;   // 1 and up, once it has been reached
  Node* leader = nullptr;  // represents its SCC; null until that is finished
};

// Visits the strongly connected components (SCCs) of a call graph, callees first. It is iterative, since a
// chain of calls may have any length. `expand` gives a node its callees, and `finish` gets each SCC, its
// leader first.
template <class Node, class Expand, class Finish>
void visit_sccs(Node& root, Expand expand, Finish finish) {
  std::vector<std::pair<Node*, std::size_t>> path;  // with the number of callees taken
  std::vector<Node*> unfinished;
  std::vector<std::size_t> leaders;  // the orders at which an SCC may start
  const auto enter = [&](Node& node) {
    unfinished.push_back(&node);
    node.order = unfinished.size();
    leaders.push_back(node.order);
    path.emplace_back(&node, 0);
    expand(node);
  };
  if (root.order == 0) enter(root);
  while (!path.empty()) {
    Node& node = *path.back().first;
    if (const std::size_t next = path.back().second++; next < node.callees.size()) {
      Node& callee = *node.callees[next];
      if (callee.order == 0) enter(callee);
      while (!callee.leader && leaders.back() > callee.order) leaders.pop_back();
      continue;
    }
    path.pop_back();
    if (leaders.back() != node.order) continue;
    leaders.pop_back();
    const std::vector<Node*> members(unfinished.begin() + (node.order - 1), unfinished.end());
    unfinished.resize(node.order - 1);
    for (Node* const member : members) member->leader = &node;
    finish(members);
  }
}

struct object_image {
  object_file* object = nullptr;
  const device_image* image = nullptr;
};

// Resolves a call as the device linker would, for one architecture.
class device_linker {
 public:
  device_linker(object_files& objects, int sm) : objects_(objects), sm_(sm) {}

  // Without an image if there is no such function.
  object_image defining(const std::string& name, const object_image& caller) {
    if (caller.image->ptx->functions.count(name) != 0) return caller;
    if (!caller.object->host.is_relocatable_device_code) return {};
    for (; objects_listed_ < objects_.size() && exported_.count(name) == 0; ++objects_listed_)
      list(objects_[objects_listed_]);
    const auto found = exported_.find(name);
    return found == exported_.end() ? object_image{} : found->second;
  }

 private:
  // The first object wins, and in it the latest architecture that can run.
  void list(object_file& object) {
    if (!object.host.is_relocatable_device_code) return;
    const std::vector<device_image>& images = object.images();
    for (auto image = images.rbegin(); image != images.rend(); ++image) {
      for (const auto& [name, function] : image->ptx->functions) {
        if (image->sm <= sm_ && !function.is_local) exported_.emplace(name, object_image{&object, &*image});
      }
    }
  }

  object_files& objects_;
  int sm_;
  std::size_t objects_listed_ = 0;
  std::map<std::string_view, object_image> exported_;
};

struct call_node : graph_node<call_node> {
  object_image place;
  std::string_view name;
  const ptx_function* function = nullptr;
  std::vector<std::string_view> missing_callees;
  bool always_traps = false;

  // The rest is kept in the leader of an SCC, and covers all that the SCC calls. A function
  // is notable if it has shared variables or cannot be followed.
  bool recurses = false;
  ptx_effects effects;
  long long variable_bytes = 0;
  std::vector<const call_node*> notable_members;
  std::vector<call_node*> next_notable;  // leaders that reach more notable functions
  call_node* shortcut = nullptr;         // what a caller goes on to; null if nothing notable is reached
  const call_node* seen_from = nullptr;
};

// The calls between PTX functions. Many kernels may share a large part of the graph, so each sum is made
// once, and a kernel visits only the functions that it has to name.
class call_graph {
 public:
  explicit call_graph(device_linker& linker) : linker_(linker) {}

  // Calls `visit` for each notable function that the kernel reaches, callers first.
  template <class Visit>
  const call_node& walk(const object_image& place, const std::string& kernel, Visit visit) {
    call_node& root = node_for(place, kernel);
    visit_sccs(root, [&](call_node& caller) { expand(caller); }, summarise);
    for (std::vector<call_node*> pending{root.leader}; !pending.empty();) {
      call_node& leader = *pending.back();
      pending.pop_back();
      if (std::exchange(leader.seen_from, &root) == &root) continue;
      for (const call_node* const member : leader.notable_members) visit(*member);
      pending.insert(pending.end(), leader.next_notable.rbegin(), leader.next_notable.rend());
    }
    return root;
  }

 private:
  // The driver supplies these, and they use no shared memory.
  static bool is_system_call(std::string_view name) {
    return name == "vprintf" || name == "malloc" || name == "free" || name == "__assertfail" ||
           starts_with(name, "__cuda_syscall") || starts_with(name, "cudaGraph");
  }

  call_node& node_for(const object_image& place, const std::string& name) {
    const auto found = place.image->ptx->functions.find(name);
    call_node& node = nodes_[&found->second];
    node.place = place;
    node.name = found->first;
    node.function = &found->second;
    return node;
  }

  void expand(call_node& caller) {
    for (const std::string& name : caller.function->calls) {
      if (const object_image place = linker_.defining(name, caller.place); place.image) {
        caller.callees.push_back(&node_for(place, name));
      } else if (caller.place.object->host.is_relocatable_device_code && !is_system_call(name)) {
        caller.missing_callees.push_back(name);
      }
    }
  }

  static void add_member(call_node& leader, call_node& member, std::set<const call_node*>& next_notable) {
    constexpr long long saturated = 1LL << 40;
    const ptx_function& function = *member.function;
    const ptx_behaviour& behaviour = member.place.image->ptx->behaviours.at(&function);
    const std::set<std::string_view> first_calls(behaviour.first_calls.begin(), behaviour.first_calls.end());
    member.always_traps = behaviour.always_traps;
    leader.effects.add(behaviour.effects);
    leader.effects.has_effect |= function.calls_indirectly || member.callees.size() != function.calls.size();
    leader.variable_bytes += round_up(function.local_bytes, 16LL);
    for (const call_node* const callee : member.callees) {
      const call_node& called = *callee->leader;
      leader.recurses |= &called == &leader;
      if (&called == &leader) continue;
      member.always_traps |= callee->always_traps && first_calls.count(callee->name) != 0;
      leader.effects.add(called.effects);
      leader.variable_bytes = std::min(leader.variable_bytes + called.variable_bytes, saturated);
      if (called.shortcut && next_notable.insert(called.shortcut).second)
        leader.next_notable.push_back(called.shortcut);
    }
    if (is_unverifiable(member) || !function.own_shared.empty() || !function.file_shared.empty())
      leader.notable_members.push_back(&member);
  }

  static bool is_unverifiable(const call_node& node) {
    return node.recurses || node.function->calls_indirectly || node.function->grows_stack ||
           !node.missing_callees.empty();
  }

  // Along a chain of calls that all name the same shared variables, one function is enough.
  static bool only_repeats_callee(const call_node& leader) {
    return leader.next_notable.size() == 1 && !is_unverifiable(leader) &&
           leader.function->own_shared.empty() &&
           leader.function->file_shared == leader.next_notable.front()->function->file_shared;
  }

  static void summarise(const std::vector<call_node*>& members) {
    call_node& leader = *members.front();
    std::set<const call_node*> next_notable;
    for (call_node* const member : members) add_member(leader, *member, next_notable);
    if (next_notable.size() == 1) leader.shortcut = leader.next_notable.front();
    if (next_notable.size() > 1 || (!leader.notable_members.empty() && !only_repeats_callee(leader)))
      leader.shortcut = &leader;
  }

  device_linker& linker_;
  std::map<const ptx_function*, call_node> nodes_;
};

struct resource_usage {
  int registers = 0;
  int barriers = 0;
  bool spills = false;
  long long stack_bytes = 0;  // the largest sum of frames along a chain of calls
};

resource_usage usage_of(const machine_function& function) {
  return {function.registers, function.barriers, function.spills, function.stack_bytes};
}

// Sums relocatable machine code over its calls. The device linker does the same, but a static library is
// checked before any link.
class machine_graph {
 public:
  explicit machine_graph(device_linker& linker) : linker_(linker) {}

  resource_usage linked_usage(const object_image& place, const std::string& kernel) {
    node& root = *node_for(place, kernel);
    visit_sccs(root, [&](node& caller) { expand(caller); }, summarise);
    return root.leader->usage;
  }

 private:
  struct node : graph_node<node> {
    object_image place;
    const machine_function* function = nullptr;
    resource_usage usage;  // of a leader
  };

  node* node_for(const object_image& place, const std::string& name) {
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

  static void summarise(const std::vector<node*>& members) {
    resource_usage& all = members.front()->usage;
    const auto add = [&](const resource_usage& part) {
      all.registers = std::max(all.registers, part.registers);
      all.barriers = std::max(all.barriers, part.barriers);
      all.spills = all.spills || part.spills;
    };
    long long frames = 0;
    long long deepest = 0;
    for (const node* const member : members) {
      add(usage_of(*member->function));
      frames += member->function->frame_bytes;
      for (const node* const callee : member->callees) {
        add(callee->leader->usage);
        deepest = std::max(deepest, callee->leader->usage.stack_bytes);
      }
    }
    all.stack_bytes = frames + deepest;
  }

  device_linker& linker_;
  std::map<const machine_function*, node> nodes_;
};

}  // namespace

struct linked_code {
  linked_code(object_files& objects, int sm) : linker(objects, sm) {}

  device_linker linker;
  call_graph calls{linker};
  machine_graph machine{linker};
};

namespace {

class build_reader {
 public:
  build_reader(linked_code& code, const object_image& place, const std::string& symbol)
      : code_(code),
        place_(place),
        symbol_(symbol),
        kernel_(place.image->ptx->functions.find(symbol)->second) {}

  kernel_build make() && {
    const device_image& image = *place_.image;
    build_.sm = image.sm;
    build_.architecture = image.architecture;
    build_.launch_bound = kernel_.launch_bound;
    build_.required_block = {kernel_.required_block[0], kernel_.required_block[1], kernel_.required_block[2]};
    const call_node& root =
        code_.calls.walk(place_, symbol_, [&](const call_node& node) { add_function(node); });
    build_.effects = root.leader->effects;
    build_.always_traps = root.always_traps;
    build_.can_switch_off_extern = image.ptx->behaviours.at(&kernel_).can_switch_off_extern;
    build_.can_switch_off_sync = image.ptx->behaviours.at(&kernel_).can_switch_off_sync;
    build_.facts.static_shared = clamped(aligned_bytes_);
    build_.has_machine_code = image.machine != nullptr;
    if (build_.has_machine_code) {
      add_machine_facts(root);
    } else {
      build_.unverified.insert("is built as PTX only, so its registers and stack are left to the driver");
      // ptxas moves small arrays to registers, but never one of this size.
      if (kernel_.local_bytes > max_local_bytes) build_.facts.local_bytes = clamped(kernel_.local_bytes);
    }
    build_.facts.max_threads = threads_by_registers(build_.facts.registers, architecture_facts(build_.sm));
    if (kernel_.launch_bound > 0)
      build_.facts.max_threads = std::min(build_.facts.max_threads, clamped(kernel_.launch_bound));
    return std::move(build_);
  }

 private:
  static int clamped(long long value) { return static_cast<int>(std::min(value, 1LL << 30)); }

  void add_function(const call_node& node) {
    const ptx_function& function = *node.function;
    const std::string_view user = &function == &kernel_ ? "" : node.name;
    const auto place = [&] { return user.empty() ? "" : joined(" in ", kernel_source_name(user)); };
    std::set<std::string>& why = build_.unverified;
    if (node.recurses)
      why.insert(
          joined("recurses through ", kernel_source_name(node.name), ", so its stack has no known bound"));
    if (function.calls_indirectly)
      why.insert(joined("makes an indirect call", place(), ", which may use any shared memory or stack"));
    if (function.grows_stack)
      why.insert(joined("calls alloca", place(), ", so its stack has no known bound"));
    for (const std::string_view callee : node.missing_callees)
      why.insert(joined("calls ", kernel_source_name(callee), ", whose code was not found"));
    for (const ptx_variable& variable : function.own_shared) add_shared(variable, user);
    for (const ptx_variable* variable : function.file_shared) add_shared(*variable, user);
    if (!build_.extern_array.empty() && !build_.extern_object) build_.extern_object = node.place.object;
  }

  void add_shared(const ptx_variable& variable, std::string_view user) {
    if (!seen_variables_.emplace(variable.is_local ? &variable : nullptr, variable.name).second) return;
    if (!variable.is_dynamic) {
      build_.static_variables.push_back(variable.bytes);
      build_.static_bytes += variable.bytes;
      aligned_bytes_ = round_up(aligned_bytes_, variable.alignment) + variable.bytes;
      return;
    }
    extern_alignment_ = std::max({extern_alignment_, variable.alignment, 16LL});
    if (!build_.extern_array.empty()) return;
    // nvcc may add a number after a '$'.
    build_.extern_array = kernel_source_name(variable.name.substr(0, variable.name.find('$', 1)));
    build_.extern_user = kernel_source_name(user);
  }

  void add_machine_facts(const call_node& root) {
    const cubin& image = *place_.image->machine;
    const machine_function& machine = image.functions.find(symbol_)->second;
    const bool is_relocatable = place_.object->host.is_relocatable_device_code;
    const resource_usage usage =
        is_relocatable ? code_.machine.linked_usage(place_, symbol_) : usage_of(machine);
    kernel_facts& facts = build_.facts;
    facts.registers = usage.registers;
    facts.barriers = usage.barriers;
    facts.local_bytes = clamped(usage.stack_bytes);
    facts.static_shared =
        is_relocatable ? clamped(round_up(aligned_bytes_, extern_alignment_)) : machine.shared_bytes;
    // ptxas drops a variable whose every use it removes.
    build_.static_bytes = std::min<long long>(build_.static_bytes, facts.static_shared);

    // CUDA 12's cubins do not mark spills, so a frame that is larger than the PTX's variables counts as one.
    // A call also saves registers in the frame, so with calls that holds only if no register is left.
    build_.spills =
        usage.spills || (!image.marks_spills && machine.frame_bytes > root.leader->variable_bytes &&
                         (root.callees.empty() || machine.registers + 1 >= machine.register_cap));
  }

  linked_code& code_;
  object_image place_;
  const std::string& symbol_;
  const ptx_function& kernel_;
  kernel_build build_;
  std::set<std::pair<const void*, std::string_view>> seen_variables_;
  long long aligned_bytes_ = 0;
  long long extern_alignment_ = 1;
};

}  // namespace

std::shared_ptr<linked_code> link_architecture(object_files& objects, int sm) {
  return std::make_shared<linked_code>(objects, sm);
}

kernel_build make_build(linked_code& code, object_file& object, const device_image& image,
                        const std::string& symbol) {
  return build_reader(code, {&object, &image}, symbol).make();
}

}  // namespace preflight::detail::verify
