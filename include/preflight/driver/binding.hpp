// The cached state of a kernel, with one binding for each context that it has been used in.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/check/validated_block_cache.hpp>
#include <preflight/driver/entry_points.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A kernel's handle and properties in one context. Once in the list, only its mutable members change.
struct binding {
  binding* next = nullptr;
  unsigned long long context_id = 0;
  CUkernel handle = nullptr;
  CUfunction function = nullptr;
  mutable bool opted_in = false;  // to large shared memory; the user may have lowered it since
  kernel_facts kernel;
  device_facts device;
  mutable validated_block_cache passed;
  char name[128] = {};  // for checked mode, which cannot query the driver after a fault
};

struct kernel_state {
  // These two run in the shared library that owns the kernel, since only its cudart knows the kernel's stub.
  // `find` sets the binding's function, and also its handle and required block if they are known.
  CUresult (*find)(const kernel_state& self, binding& found);
  void (*add_name)(const kernel_state& self, text& out);
  const void* key = nullptr;  // the kernel's stub, or its loaded_kernel
  bool is_loaded = false;
  bool name_needs_driver = false;   // `add_name` calls the driver
  unsigned long long identity = 0;  // the dry run's cache key; unlike an address, it is never reused
  binding* bindings = nullptr;
  // For a loaded kernel: makes `graph`, or else the graph that `stream` is capturing, retain its library.
  void (*retain_for_graph)(const kernel_state& self, CUgraph graph, CUstream stream) = nullptr;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
