// The body of a part. PART is its function's name.
#pragma once

#include <released/part.hpp>

#ifndef PART
#define PART new_part
#endif

namespace pf = preflight;

namespace {

#ifdef __CUDACC__
__global__ void count_threads(int* out) { *out = static_cast<int>(blockDim.x); }
#else
void count_threads(int* /*out*/) {}
#endif

void launch(int threads, int floats, int* out, cudaStream_t stream) {
  const pf::kernel_ref<void(int*), pf::extern_shared<float>> chosen = count_threads;
  const auto searched = chosen.configure(pf::fill_device(), pf::auto_block(), pf::shared<float>(floats));
  if (searched.occupancy().blocks_per_sm == 0) throw pf::error(searched.status());
  pf::kernel<count_threads, pf::extern_shared<float>>{}
      .configure(pf::cover(threads), pf::block(threads), pf::shared<float>(floats))
      .on(stream)(out);
}

pf::status diagnose(cudaError_t code) { return pf::diagnose(code); }

}  // namespace

// NOLINTNEXTLINE(misc-definitions-in-headers): one source of each library includes this
part PART() { return {reinterpret_cast<const void*>(count_threads), launch, diagnose}; }
