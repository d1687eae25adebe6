// Simple float64 reference kernels. Nothing is timed until it agrees with one.
#pragma once

#include <cstdint>

#include "matvec/support/gpu.hpp"

namespace bench {

/// A matrix with no padding.
struct matrix_shape {
  std::int64_t rows;
  std::int64_t cols;
  bool row_major;

  std::size_t size() const { return static_cast<std::size_t>(rows * cols); }
};

/// A x. T is float, double or __nv_bfloat16.
template <class T>
device_array<double> reference_product(matrix_shape shape, const T* a, const T* x);

/// Throws, naming `who`, unless every element of y is as near to `expected` as T's precision allows.
template <class T>
void require_match(const char* who, const T* y, const device_array<double>& expected);

}  // namespace bench
