// The driver functions that only guards need.
#pragma once

#include <preflight/driver/context.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// PTX that every supported driver loads on every GPU.
inline constexpr const char* empty_module = ".version 8.0\n.target sm_52\n.address_size 64\n";

// CUcheckpointLockArgs and, when all 0, CUcheckpointUnlockArgs. Headers before CUDA 12.8 have neither.
struct lock_arguments {
  unsigned timeout_ms = 0;
  unsigned reserved = 0;
  cuuint64_t more_reserved[7] = {};
};

struct PREFLIGHT_LOCAL guard_driver : driver_table {
  PREFLIGHT_DRIVER_FUNCTION(load_library, "cuLibraryLoadData", CUlibrary*, const void*, CUjit_option*, void**,
                            unsigned, CUlibraryOption*, void**, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(unload_library, "cuLibraryUnload", CUlibrary);
  PREFLIGHT_DRIVER_FUNCTION(kernel_in, "cuLibraryGetKernel", CUkernel*, CUlibrary, const char*);
  PREFLIGHT_DRIVER_FUNCTION(function_of, "cuKernelGetFunction", CUfunction*, CUkernel);
  PREFLIGHT_DRIVER_FUNCTION(module_of, "cuFuncGetModule", CUmodule*, CUfunction);
  PREFLIGHT_DRIVER_FUNCTION(variable_in, "cuModuleGetGlobal", CUdeviceptr*, size_t*, CUmodule, const char*);
  PREFLIGHT_DRIVER_FUNCTION(load_module, "cuModuleLoadData", CUmodule*, const void*);
  PREFLIGHT_DRIVER_FUNCTION(unload_module, "cuModuleUnload", CUmodule);
  PREFLIGHT_DRIVER_FUNCTION(synchronize, "cuCtxSynchronize", void);
  PREFLIGHT_DRIVER_FUNCTION(create_stream, "cuStreamCreate", CUstream*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(destroy_stream, "cuStreamDestroy", CUstream);
  PREFLIGHT_DRIVER_FUNCTION(create_graph, "cuGraphCreate", CUgraph*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(draw_graph, "cuGraphDebugDotPrint", CUgraph, const char*, unsigned);
  PREFLIGHT_DRIVER_FUNCTION(destroy_graph, "cuGraphDestroy", CUgraph);
  PREFLIGHT_DRIVER_FUNCTION(set_limit, "cuCtxSetLimit", CUlimit, size_t);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12080, lock_process, "cuCheckpointProcessLock", int, lock_arguments*);
  PREFLIGHT_OPTIONAL_FUNCTION_SINCE(12080, unlock_process, "cuCheckpointProcessUnlock", int, lock_arguments*);
};

PREFLIGHT_LOCAL inline const guard_driver& the_guard_driver() {
  static const guard_driver table;
  return table;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
