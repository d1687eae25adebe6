// Programmatic dependent launch, from the kernel's side.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime.h>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Waits for the kernel before this one, and must come before any use of x or y. It returns at once unless
/// the launch has overlap_previous. The next kernel is let in only now: any sooner, it could read a matrix
/// that the kernel before this one is still writing.
__device__ inline void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
