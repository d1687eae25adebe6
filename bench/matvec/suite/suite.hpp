// The suite as a C function, so that peers.py can run it in a process that has Triton and PyTorch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

extern "C" {

/// Another product of a row-major matrix of floats, or of bf16 if its elements have 2 bytes.
struct dense_peer {
  const char* name;
  int variants;  // the fastest for each shape is its time

  /// Enqueues y = A x. False if it cannot.
  bool (*launch)(int variant, cudaStream_t stream, int element_bytes, std::int64_t rows, std::int64_t cols,
                 const void* a, const void* x, void* y);
};

/// Takes Google Benchmark's flags, and --chart=FILE to draw the results. Returns the exit status.
int run_matvec_suite(int argc, char** argv, const dense_peer* peers, int peer_count);
}
