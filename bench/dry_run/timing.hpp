// What the dry run's benchmarks share.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <vector>

inline std::vector<double> all_new_shapes;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline double at_share(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

inline void report_new_shapes(benchmark::State& state, const std::vector<double>& seconds) {
  if (seconds.empty()) return;
  state.counters["median_ms"] = 1e3 * at_share(seconds, 0.5);
  state.counters["worst_ms"] = 1e3 * at_share(seconds, 1);
  all_new_shapes.insert(all_new_shapes.end(), seconds.begin(), seconds.end());
}

// These need a GPU.
void add_products();
