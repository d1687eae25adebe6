// The block stencil as NVIDIA's libraries would apply it, and a plain reference.
#pragma once

#include <cstddef>
#include <functional>
#include <preflight/matvec/stencil/problem.hpp>
#include <vector>

#include "matvec/support/gpu.hpp"

namespace bench {

/// A stencil on a square field.
struct stencil_system {
  int side;
  int b;
  std::vector<preflight::stencil_offset> offsets;
  const double* blocks;  // on the device

  std::size_t unknowns() const { return static_cast<std::size_t>(side) * side * b; }
};

/// Enqueues y = A x.
using stencil_product = std::function<void(cudaStream_t on, const double* x, double* y)>;

/// One batched matrix product per offset. The first offset must be {0, 0}.
stencil_product shifted_cublas_products(const stencil_system& system);

/// Stores the whole matrix in block sparse row form.
stencil_product cusparse_bsr_product(const stencil_system& system);

device_array<double> reference_product(const stencil_system& system, const double* x);

}  // namespace bench
