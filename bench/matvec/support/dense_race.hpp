// One dense product against cuBLAS and a plain read of its matrix.
#pragma once

#include <benchmark/benchmark.h>

#include "matvec/support/cold_race.hpp"
#include "matvec/support/cublas.hpp"
#include "matvec/support/reference.hpp"

namespace bench {

/// Seconds per call.
struct dense_times {
  double product;
  double cublas;
  double read;
};

/// Checks `product(a, x, y)`, which must queue y = A x on stream(), then times it and fills in the row.
template <class T, class Product>
dense_times race_dense(benchmark::State& state, matrix_shape shape, const Product& product) {
  const std::size_t bytes = shape.size() * sizeof(T);
  require_room(bytes);
  T* const first_matrix = fill_cold_pool<T>();
  const device_array<T> x(shape.cols);
  const device_array<T> y(shape.rows);
  fill_random(x.data(), x.size(), 2);

  const cold_job ours = [&](void* a) { product(static_cast<const T*>(a), x.data(), y.data()); };
  const cold_job vendor = [&](void* a) {
    cublas_product(shape, static_cast<const T*>(a), x.data(), y.data());
  };
  const cold_job read = [&](void* a) { plain_read(a, bytes); };

  const device_array<double> expected = reference_product(shape, first_matrix, x.data());
  const auto verify = [&](const char* who, const cold_job& job) {
    poison(y.data(), y.size());
    job(first_matrix);
    require_match(who, y.data(), expected);
  };
  verify("the kernel", ours);
  verify("cuBLAS", vendor);

  dense_times times{};
  while (state.KeepRunning()) {
    const std::vector<double> seconds = cold_race(bytes, {ours, vendor, read});
    times = {seconds[0], seconds[1], seconds[2]};
    state.SetIterationTime(times.product);
  }
  state.counters["GB/s"] = static_cast<double>(bytes) / times.product * 1e-9;
  state.counters["of_read"] = times.read / times.product;
  state.counters["vs_cuBLAS"] = times.cublas / times.product;
  return times;
}

}  // namespace bench
