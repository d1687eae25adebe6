// pf::run_benchmark: pf::measure under Google Benchmark. In CMake, link preflight::benchmark.
#pragma once

#include <preflight/dry_run.hpp>
#include <preflight/tune/measure.hpp>

#include <benchmark/benchmark.h>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline void report(benchmark::State& state, const measurement& made) {
  const double seconds = made.taken.microseconds * 1e-6;
  // Without UseManualTime() Google Benchmark reads the host's clock, and a State does not say which it is.
  // So each iteration also waits on the host for as long as one call took on the GPU.
  const stopwatch clock;
  while (state.KeepRunningBatch(state.max_iterations)) {
    const double total = seconds * static_cast<double>(state.max_iterations);
    state.SetIterationTime(total);
    while (clock.seconds() < total) {
    }
  }
  if (made.bytes != 0) {
    state.counters["GB/s"] = static_cast<double>(made.bytes) / seconds * 1e-9;
    state.counters["of_read"] = made.read_microseconds / made.taken.microseconds;
  }
  if (made.occupancy != 0) state.counters["occupancy"] = made.occupancy;
  if (!made.taken.remark.empty()) state.SetLabel(made.taken.remark);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The body of a benchmark: times a plan, a tuner or a callable as pf::measure does, and gives `state` that
/// time, with the counters "GB/s" of the buffers, "of_read" for the share of a plain read's rate, and a
/// launch's "occupancy". On a pf::error the benchmark is skipped with its message, and the timing has no
/// samples. It throws no pf::error, but a callable's own exceptions pass through. It waits as pf::measure
/// does, and then spins on the host for the reported time of each iteration.
template <class Work, class... Given>
timing run_benchmark(benchmark::State& state, const timing_method& method, Work&& work,
                     Given&&... arguments) {
  try {
    const detail::tune::measurement made =
        detail::tune::measure_any(method, true, work, static_cast<Given&&>(arguments)...);
    detail::tune::report(state, made);
    return made.taken;
  } catch (const error& failure) {
    state.SkipWithError(failure.what());
    return {0, 0, 0, false, failure.what()};
  }
}

/// The same with pf::cold.
template <class Work, class... Given,
          std::enable_if_t<!std::is_same_v<std::decay_t<Work>, timing_method>, int> = 0>
timing run_benchmark(benchmark::State& state, Work&& work, Given&&... arguments) {
  return preflight::run_benchmark(state, cold, work, static_cast<Given&&>(arguments)...);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
