// Built in many ways. Each build has kernels of the same names, which write one element more than the last's.
#include "dry_run/finding/part.hpp"

#ifndef NUMBER
#define NUMBER 0
#endif

namespace {

__global__ void hidden_fill(float* out) { out[threadIdx.x + NUMBER] = 1; }

}  // namespace

static __global__ void static_fill(float* out) { out[threadIdx.x + NUMBER] = 1; }

template <>
built_part part<NUMBER>() {
  return {pf::kernel<hidden_fill>{}, pf::kernel<static_fill>{}};
}
