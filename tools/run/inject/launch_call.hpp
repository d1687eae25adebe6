// A launch as the program asked for it, whichever of CUDA's functions it called.
#pragma once

#include <preflight/check/launch_shape.hpp>

#include <cuda.h>

namespace preflight::detail::run {

struct launch_call {
  const void* handle = nullptr;  // a CUfunction or a CUkernel; null for a call of the runtime's
  launch_shape shape;
  bool has_sizes = false;  // CUPTI does not give them for every call
  bool has_cluster = false;
  bool may_change_cluster = false;  // a preferred size leaves the choice to the GPU
  bool is_node = false;
  CUcontext context = nullptr;  // that a node names, if any
  cudaStream_t stream = nullptr;
  void** arguments = nullptr;
  void** extra = nullptr;                  // may hold all arguments in one buffer
  const CUlaunchConfig* config = nullptr;  // of cuLaunchKernelEx
};

}  // namespace preflight::detail::run
