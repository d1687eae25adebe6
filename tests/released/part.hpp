// A shared library that launches, built once with a release's headers and once with today's.
#pragma once

#include <preflight/preflight.cuh>

struct part {
  const void* stub;
  // Writes the block's threads to `out`, or throws pf::error.
  void (*launch)(int threads, int floats, int* out, cudaStream_t stream);
  preflight::status (*diagnose)(cudaError_t code);
};

part old_part();
part new_part();
