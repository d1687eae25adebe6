// One dense product against cuBLAS and a plain read of its matrix.
#pragma once

#include <preflight/benchmark.hpp>

#include "matvec/support/cublas.hpp"
#include "matvec/support/harness.hpp"
#include "matvec/support/reference.hpp"

namespace bench {

/// Microseconds per call.
struct dense_times {
  double product;
  double cublas;
  double read;
};

/// A random matrix and vector, and room for their product.
template <class T>
struct dense_data {
  explicit dense_data(matrix_shape its_shape)
      : shape(its_shape), a(shape.size()), x(shape.cols), y(shape.rows) {
    fill_random(a.data(), a.size(), 1);
    fill_random(x.data(), x.size(), 2);
  }

  matrix_shape shape;
  device_array<T> a;
  device_array<T> x;
  device_array<T> y;
};

/// Checks `product(stream, a, x, y)`, which must queue y = A x, then times it and fills in the row.
template <class T, class Product>
dense_times race_dense(benchmark::State& state, const dense_data<T>& data, const Product& product) {
  const auto vendor = [&](cudaStream_t on, const T* a, const T* x, T* y) {
    cublas_product(on, data.shape, a, x, y);
  };
  const device_array<double> expected = reference_product(data.shape, data.a.data(), data.x.data());
  const auto verify = [&](const char* who, const auto& way) {
    poison(data.y.data(), data.y.size());
    way(stream(), data.a.data(), data.x.data(), data.y.data());
    require_match(who, data.y.data(), expected);
  };
  verify("the kernel", product);
  verify("cuBLAS", vendor);

  // Only the matrix is a buffer, and so cold: a solver's vectors are in the cache.
  const auto on_matrix = [&](const auto& way) {
    return [&data, &way](cudaStream_t on, const T* a) { way(on, a, data.x.data(), data.y.data()); };
  };
  const preflight::buffer<const T> matrix(data.a);
  dense_times times{microseconds_of(preflight::run_benchmark(state, on_matrix(product), matrix)),
                    preflight::measure(on_matrix(vendor), matrix).microseconds, 0};
  times.read = times.product * state.counters["of_read"];
  state.counters["vs_cuBLAS"] = times.cublas / times.product;
  return times;
}

}  // namespace bench
