// The facts of a kernel on one architecture, summed over its call graph.
#pragma once

#include <preflight/check/facts.hpp>

#include "verify/read/object_file.hpp"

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
  std::string extern_array;                 // an extern shared array that it uses, if any
  std::string extern_user;                  // the device function that names it; empty for the kernel
  object_file* extern_object = nullptr;     // where that function is defined
  bool can_switch_off_extern = false;
  bool can_switch_off_sync = false;
  bool spills = false;
  bool always_traps = false;
  ptx_effects effects;
  std::set<std::string> unverified;  // why it is not verified; each completes "it ..."
};

// The call graphs of one architecture, which its kernels share.
struct linked_code;
std::shared_ptr<linked_code> link_architecture(object_files& objects, int sm);

kernel_build make_build(linked_code& code, object_file& object, const device_image& image,
                        const std::string& symbol);

}  // namespace preflight::detail::verify
