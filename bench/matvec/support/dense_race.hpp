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

/// A random matrix, two random vectors to multiply it by, and room for the product.
template <class T>
struct dense_data {
  explicit dense_data(matrix_shape its_shape)
      : shape(its_shape),
        a(shape.size()),
        x{device_array<T>(shape.cols), device_array<T>(shape.cols)},
        y(shape.rows) {
    fill_random(a.data(), a.size(), 1);
    fill_random(x[0].data(), x[0].size(), 2);
    fill_random(x[1].data(), x[1].size(), 3);
  }

  matrix_shape shape;
  device_array<T> a;
  device_array<T> x[2];
  device_array<T> y;
};

/// Checks `product(stream, a, x, y)`, which must queue y = A x, then times it and fills in the row.
template <class T, class Product>
dense_times race_dense(benchmark::State& state, const dense_data<T>& data, const Product& product) {
  const auto vendor = [&](cudaStream_t on, const T* a, const T* x, T* y) {
    cublas_product(on, data.shape, a, x, y);
  };
  const device_array<double> expected = reference_product(data.shape, data.a.data(), data.x[0].data());
  const auto verify = [&](const char* who, const auto& way) {
    poison(data.y.data(), data.y.size());
    way(stream(), data.a.data(), data.x[0].data(), data.y.data());
    require_match(who, data.y.data(), expected);
  };
  verify("the kernel", product);
  verify("cuBLAS", vendor);

  // Only the matrix is cold. The vectors take turns, since writing what y already holds was seen to cost
  // less.
  const auto on_matrix = [&](const auto& way) {
    return [&data, &way, turn = 0](cudaStream_t on, const T* a) mutable {
      way(on, a, data.x[turn ^= 1].data(), data.y.data());
    };
  };
  const preflight::buffer<const T> matrix(data.a);
  dense_times times{microseconds_of(preflight::run_benchmark(state, on_matrix(product), matrix)),
                    preflight::measure(on_matrix(vendor), matrix).microseconds, 0};
  times.read = times.product * state.counters["of_read"];
  state.counters["vs_cuBLAS"] = times.cublas / times.product;
  return times;
}

}  // namespace bench
