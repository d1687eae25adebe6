// Times one dense product beside cuBLAS and a plain read of its matrix.
#pragma once

#include <functional>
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

/// Enqueues y = A x.
template <class T>
using dense_product = std::function<void(cudaStream_t on, const T* a, const T* x, T* y)>;

/// A random matrix and vector, and room for their product.
template <class T>
struct dense_data {
  explicit dense_data(matrix_shape its_shape)
      : shape(its_shape), a(shape.size()), x(shape.cols), y(shape.rows) {
    fill_random(a.data(), a.size(), 1);
    fill_random(x.data(), x.size(), 2);
  }

  /// Throws, naming `who`, unless the product agrees with float64.
  void verify(const char* who, const dense_product<T>& product) const {
    poison(y.data(), y.size());
    product(stream(), a.data(), x.data(), y.data());
    require_match(who, y.data(), reference_product(shape, a.data(), x.data()));
  }

  /// Microseconds per call.
  double time(const dense_product<T>& product, preflight::timing_method method = preflight::cold) const {
    return preflight::measure(method, on_matrix(product), preflight::buffer<const T>(a)).microseconds;
  }

  /// Like time(), but also reports it as the benchmark's row.
  double run(benchmark::State& state, const dense_product<T>& product) const {
    return microseconds_of(
        preflight::run_benchmark(state, on_matrix(product), preflight::buffer<const T>(a)));
  }

  matrix_shape shape;
  device_array<T> a;
  device_array<T> x;
  device_array<T> y;

 private:
  // Only the matrix is a buffer, and so cold: a solver's vectors are in the cache.
  std::function<void(cudaStream_t, const T*)> on_matrix(const dense_product<T>& product) const {
    return [this, &product](cudaStream_t on, const T* copy) { product(on, copy, x.data(), y.data()); };
  }
};

/// Checks `product`, then times it and fills in the row.
template <class T, class Product>
dense_times benchmark_dense(benchmark::State& state, const dense_data<T>& data, const Product& product) {
  const auto vendor = [&](cudaStream_t on, const T* a, const T* x, T* y) {
    cublas_product(on, data.shape, a, x, y);
  };
  data.verify("the kernel", product);
  data.verify("cuBLAS", vendor);
  dense_times times{data.run(state, product), data.time(vendor), 0};
  times.read = times.product * state.counters["of_read"];
  state.counters["vs_cuBLAS"] = times.cublas / times.product;
  return times;
}

}  // namespace bench
