// The facts of a kernel on one architecture, taken over everything that it calls.
#pragma once

#include "verify/judge/call_graph.hpp"
#include "verify/judge/machine_graph.hpp"

namespace preflight::detail::verify {

struct kernel_build {
  int sm = 0;
  std::string architecture;
  bool has_machine_code = false;  // without it, registers and the stack are not known
  kernel_facts facts;
  long long launch_bound = 0;
  extent required_block{0, 0, 0};
  std::vector<long long> static_variables;  // their bytes
  long long static_bytes = 0;               // without padding
  std::string extern_array;                 // one that it reaches, if any
  std::string extern_user;                  // the device function that names it; empty for the kernel
  unit* extern_home = nullptr;              // the file that does
  bool can_switch_off_extern = false;
  bool can_switch_off_sync = false;
  bool spills = false;
  bool always_traps = false;
  ptx_effects effects;
  std::set<std::string> gaps;  // what could not be followed, each a sentence about the kernel
};

// What the kernels of one architecture share.
struct linked_code {
  linked_code(unit_list& units, int sm) : linker(units, sm) {}

  device_linker linker;
  call_graph calls{linker};
  machine_graph machine{linker};
};

class build_maker {
 public:
  build_maker(linked_code& code, const placed_image& place, const std::string& symbol)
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
    const call_node& root = code_.calls.walk(place_, symbol_, [&](const call_node& node) { note(node); });
    build_.effects = root.head->effects;
    build_.always_traps = root.always_traps;
    build_.can_switch_off_extern = image.ptx->behaviours.at(&kernel_).can_switch_off_extern;
    build_.can_switch_off_sync = image.ptx->behaviours.at(&kernel_).can_switch_off_sync;
    build_.facts.static_shared = clamped(aligned_bytes_);
    build_.has_machine_code = image.machine != nullptr;
    if (build_.has_machine_code) {
      add_machine_facts(root);
    } else {
      build_.gaps.insert("is built as PTX only, so its registers and stack are left to the driver");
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

  void note(const call_node& node) {
    const ptx_function& function = *node.function;
    const std::string_view user = &function == &kernel_ ? "" : node.name;
    const auto place = [&] { return user.empty() ? "" : joined(" in ", written_name(user)); };
    std::set<std::string>& gaps = build_.gaps;
    if (node.recurses)
      gaps.insert(joined("recurses through ", written_name(node.name), ", so its stack has no known bound"));
    if (function.calls_indirectly)
      gaps.insert(joined("makes an indirect call", place(), ", which may use any shared memory or stack"));
    if (function.grows_stack)
      gaps.insert(joined("calls alloca", place(), ", so its stack has no known bound"));
    for (const std::string_view callee : node.missing_callees)
      gaps.insert(joined("calls ", written_name(callee), ", whose code was not found"));
    for (const shared_variable& variable : function.own_shared) add_shared(variable, user);
    for (const shared_variable* variable : function.file_shared) add_shared(*variable, user);
    if (!build_.extern_array.empty() && !build_.extern_home) build_.extern_home = node.place.home;
  }

  void add_shared(const shared_variable& variable, std::string_view user) {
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
    build_.extern_array = written_name(variable.name.substr(0, variable.name.find('$', 1)));
    build_.extern_user = written_name(user);
  }

  void add_machine_facts(const call_node& root) {
    const cubin& image = *place_.image->machine;
    const machine_function& machine = image.functions.find(symbol_)->second;
    const bool is_relocatable = place_.home->host.is_relocatable_device_code;
    const machine_figures figures =
        is_relocatable ? code_.machine.linked_figures(place_, symbol_) : figures_of(machine);
    kernel_facts& facts = build_.facts;
    facts.registers = figures.registers;
    facts.barriers = figures.barriers;
    facts.local_bytes = clamped(figures.stack_bytes);
    facts.static_shared =
        is_relocatable ? clamped(round_up(aligned_bytes_, extern_alignment_)) : machine.shared_bytes;
    // ptxas drops a variable whose every use it removes.
    build_.static_bytes = std::min<long long>(build_.static_bytes, facts.static_shared);

    // CUDA 12's cubins do not mark spills, so a frame that is larger than the PTX's variables is taken for
    // one. A call also saves registers in the frame, so with calls that holds only if no register is left.
    build_.spills =
        figures.spills || (!image.marks_spills && machine.frame_bytes > root.head->variable_bytes &&
                           (root.callees.empty() || machine.registers + 1 >= machine.register_cap));
  }

  linked_code& code_;
  placed_image place_;
  const std::string& symbol_;
  const ptx_function& kernel_;
  kernel_build build_;
  std::set<std::pair<const void*, std::string_view>> seen_variables_;
  long long aligned_bytes_ = 0;
  long long extern_alignment_ = 1;
};

}  // namespace preflight::detail::verify
