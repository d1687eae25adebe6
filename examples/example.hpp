// Helpers that all the examples share.
#pragma once

#include <preflight/preflight.cuh>

#include <cstddef>
#include <cstdio>

namespace pf = preflight;

inline void check(cudaError_t code) {
  if (code != cudaSuccess) throw pf::error(pf::diagnose(code));
}

// Allocates memory that both the host and the GPU can use. It is never freed.
template <class T>
T* filled(std::size_t count, T value) {
  void* memory = nullptr;
  check(cudaMallocManaged(&memory, count * sizeof(T)));
  T* const values = static_cast<T*>(memory);
  for (std::size_t i = 0; i < count; ++i) values[i] = value;
  return values;
}

// Prints an error and returns the exit status. With no GPU, that is the one that CTest shows as skipped.
inline int report(const pf::error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return error.status().code() == pf::errc::no_device ? 77 : 1;
}

inline int expect(double found, double wanted) {
  std::printf("%g (expected %g)\n", found, wanted);
  return found == wanted ? 0 : 1;
}
