// What is known of a kernel, for each context that it has been used in.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/check/passed_blocks.hpp>
#include <preflight/driver/entry_points.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A kernel in one context. Only its mutable members change once it is in the list.
struct binding {
  binding* next = nullptr;
  unsigned long long context_id = 0;
  CUkernel handle = nullptr;
  CUfunction function = nullptr;
  mutable bool opted_in = false;  // to large shared memory, unless the user has lowered it since
  kernel_facts kernel;
  device_facts device;
  mutable passed_blocks passed;
  char name[128] = {};  // for checked mode, which cannot ask the driver after a fault
};

struct kernel_state {
  // These run in the shared library that owns the kernel: only its cudart knows the kernel's stub.
  // `find` sets the binding's function, and its handle and required block where it knows them.
  CUresult (*find)(const kernel_state& self, binding& found);
  void (*add_name)(const kernel_state& self, text& out);
  const void* key = nullptr;  // the kernel's stub, or its loaded_kernel
  bool is_loaded = false;
  bool is_named_by_cuda = false;  // `add_name` needs the driver
  unsigned long long identity =
      0;  // the dry run's number for it, which unlike an address is never used again
  binding* bindings = nullptr;
  // For a loaded kernel: makes a graph own its library. With no graph, that is the one which `stream` is
  // captured into.
  void (*keep_for_graph)(const kernel_state& self, CUgraph graph, CUstream stream) = nullptr;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
