// The facts of a kernel on one architecture, taken over everything that it calls.
#pragma once

#include <set>

#include "verify/judge/unit.hpp"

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
  bool spills = false;
  std::set<std::string> gaps;  // what could not be followed, each a sentence about the kernel
};

class call_walker {
 public:
  call_walker(unit_list& units, unit& home, const device_image& image)
      : units_(units),
        image_(image),
        is_relocatable_(home.host.is_relocatable_device_code),
        homes_{{&image, &home}} {}

  kernel_build walk(const std::string& symbol) && {
    const ptx_function& kernel = image_.ptx->functions.find(symbol)->second;
    build_.sm = image_.sm;
    build_.architecture = image_.architecture;
    build_.launch_bound = kernel.launch_bound;
    build_.required_block = {kernel.required_block[0], kernel.required_block[1], kernel.required_block[2]};
    visit(image_, symbol, kernel);
    build_.facts.static_shared = clamped(aligned_bytes_);
    build_.has_machine_code = image_.machine != nullptr;
    if (build_.has_machine_code) {
      add_machine_facts(symbol);
    } else {
      build_.gaps.insert("is built as PTX only, so its registers and stack are left to the driver");
      // ptxas moves small arrays to registers, but never one of this size.
      if (kernel.local_bytes > max_local_bytes) build_.facts.local_bytes = clamped(kernel.local_bytes);
    }
    build_.facts.max_threads = threads_by_registers(build_.facts.registers, architecture_facts(build_.sm));
    if (kernel.launch_bound > 0) {
      build_.facts.max_threads = std::min(build_.facts.max_threads, clamped(kernel.launch_bound));
    }
    return std::move(build_);
  }

 private:
  static int clamped(long long value) { return static_cast<int>(std::min(value, 1LL << 30)); }

  // The driver supplies these, and they use no shared memory.
  static bool is_system_call(std::string_view name) {
    return name == "vprintf" || name == "malloc" || name == "free" || name == "__assertfail" ||
           starts_with(name, "__cuda_syscall") || starts_with(name, "cudaGraph");
  }

  // The image of another file that the device linker would take `name` from.
  template <class Defines>
  const device_image* link(Defines defines) {
    for (unit& other : units_) {
      if (!is_relocatable_ || !other.host.is_relocatable_device_code) continue;
      const device_image* best = nullptr;
      for (const device_image& image : other.images()) {
        if (image.sm <= image_.sm && defines(*image.ptx)) best = &image;
      }
      if (!best) continue;
      homes_[best] = &other;
      return best;
    }
    return nullptr;
  }

  const device_image* image_defining(const device_image& caller, const std::string& name) {
    if (caller.ptx->functions.count(name) != 0) return &caller;
    return link([&](const ptx_module& ptx) {
      const auto found = ptx.functions.find(name);
      return found != ptx.functions.end() && !found->second.is_local;
    });
  }

  void visit(const device_image& image, const std::string& name, const ptx_function& function) {
    if (const auto [state, is_new] = is_open_.emplace(&function, true); !is_new) {
      if (state->second) {
        build_.gaps.insert(
            joined("recurses through ", written_name(name), ", so its stack has no known bound"));
      }
      return;
    }
    const bool is_callee = is_open_.size() > 1;
    const auto place = [&] { return is_callee ? joined(" in ", written_name(name)) : ""; };
    if (function.calls_indirectly) {
      build_.gaps.insert(
          joined("makes an indirect call", place(), ", which may use any shared memory or stack"));
    }
    if (function.grows_stack) {
      build_.gaps.insert(joined("calls alloca", place(), ", so its stack has no known bound"));
    }
    variable_bytes_ += round_up(function.local_bytes, 16LL);
    for (const shared_variable& variable : function.own_shared) add_shared(variable, is_callee ? name : "");
    for (const shared_variable* variable : function.file_shared) add_shared(*variable, is_callee ? name : "");
    if (!build_.extern_array.empty() && !build_.extern_home) build_.extern_home = homes_[&image];

    for (const std::string& callee : function.calls) {
      if (const device_image* const home = image_defining(image, callee)) {
        visit(*home, callee, home->ptx->functions.find(callee)->second);
      } else if (is_relocatable_ && !is_system_call(callee)) {
        build_.gaps.insert(joined("calls ", written_name(callee), ", whose code was not found"));
      }
    }
    is_open_[&function] = false;
  }

  void add_shared(const shared_variable& variable, const std::string& user) {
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

  void add_machine_facts(const std::string& symbol) {
    const machine_function& machine = image_.machine->functions.find(symbol)->second;
    kernel_facts& facts = build_.facts;
    facts.barriers = 0;
    facts.local_bytes = clamped(is_relocatable_ ? deepest_stack(image_, symbol) : machine.stack_bytes);
    add_function_facts(machine);
    facts.static_shared =
        is_relocatable_ ? clamped(round_up(aligned_bytes_, extern_alignment_)) : machine.shared_bytes;
    // ptxas drops a variable whose every use it removes.
    build_.static_bytes = std::min<long long>(build_.static_bytes, facts.static_shared);

    // CUDA 12's cubins do not mark spills, so a frame that is larger than the PTX's variables is taken for
    // one. A call also saves registers in the frame, so with calls that holds only if no register is left.
    if (!image_.machine->marks_spills && machine.frame_bytes > variable_bytes_) {
      build_.spills = build_.spills || is_open_.size() == 1 || machine.registers + 1 >= machine.register_cap;
    }
  }

  void add_function_facts(const machine_function& machine) {
    build_.facts.registers = std::max(build_.facts.registers, machine.registers);
    build_.facts.barriers = std::max(build_.facts.barriers, machine.barriers);
    build_.spills = build_.spills || machine.spills;
  }

  // The largest sum of frames along a chain of calls. The device linker adds these up for relocatable code,
  // but a static library is judged before any link.
  long long deepest_stack(const device_image& image, const std::string& name) {
    if (!image.machine) return 0;
    const auto found = image.machine->functions.find(name);
    if (found == image.machine->functions.end()) return 0;
    const machine_function& function = found->second;
    if (const auto [known, is_new] = stacks_.emplace(&function, 0); !is_new) return known->second;
    add_function_facts(function);
    long long deepest = 0;
    for (const std::string& callee : function.calls) {
      const device_image* const home =
          image.machine->functions.count(callee) != 0 ? &image : image_defining(image, callee);
      if (home) deepest = std::max(deepest, deepest_stack(*home, callee));
    }
    return stacks_[&function] = function.frame_bytes + deepest;
  }

  unit_list& units_;
  const device_image& image_;
  bool is_relocatable_;
  std::map<const device_image*, unit*> homes_;
  kernel_build build_;
  std::map<const void*, long long> is_open_;  // each function reached, and whether it is still being visited
  std::map<const void*, long long> stacks_;
  std::set<std::pair<const void*, std::string>> seen_variables_;
  long long aligned_bytes_ = 0;
  long long extern_alignment_ = 1;
  long long variable_bytes_ = 0;
};

}  // namespace preflight::detail::verify
