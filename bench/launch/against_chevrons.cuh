// Measures the host time of a launch relative to <<<>>>. Short batches alternate, so that drift affects both.
#pragma once

#include <benchmark/benchmark.h>
#include <launch/launch_ways.cuh>

#include <algorithm>
#include <chrono>
#include <vector>

// A batch stays well under the depth of a stream's queue, even with checked mode's markers.
inline constexpr int batch = 100;

template <auto Way, class Ways>
double seconds_per_launch(const Ways& ways) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < batch; ++i) (ways.*Way)(i);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  ways.wait();
  return taken.count() / batch;
}

inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

template <auto Way, auto Baseline, class Ways = launch_ways>
void against_chevrons(benchmark::State& state) {
  const Ways ways(state.range(0) != 0, static_cast<int>(state.range(1)) * 256);
  std::vector<double> ratios;
  std::vector<double> baselines;
  for (const auto& round : state) {
    static_cast<void>(round);
    const bool baseline_first = ratios.size() % 2 == 0;
    double baseline = baseline_first ? seconds_per_launch<Baseline>(ways) : 0;
    const double measured = seconds_per_launch<Way>(ways);
    if (!baseline_first) baseline = seconds_per_launch<Baseline>(ways);
    state.SetIterationTime(measured);
    ratios.push_back(measured / baseline);
    baselines.push_back(baseline);
  }
  state.counters["over_chevrons"] = median(ratios);
  state.counters["chevrons_us"] = median(baselines) * 1e6;
}

inline void add_way(const char* name, void (*measure)(benchmark::State&)) {
  benchmark::RegisterBenchmark(name, measure)
      ->ArgNames({"own_stream", "shared_kb"})
      ->Args({0, 1})
      ->Args({1, 1})
      ->Args({1, 60})
      ->Iterations(600)
      ->UseManualTime();
}
