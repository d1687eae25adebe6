// Host time of a launch, over that of <<<>>>. Short batches of the two take turns, so that drift hits both.
#include <benchmark/benchmark.h>
#include <launch/launch_ways.cuh>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

namespace {

// Well under the depth of a stream's queue, also with checked mode's markers.
constexpr int batch = 100;

template <launch_way Way>
double seconds_per_launch(const launch_ways& ways) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < batch; ++i) (ways.*Way)(i);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  ways.wait();
  return taken.count() / batch;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

template <launch_way Way, launch_way Baseline>
void against_chevrons(benchmark::State& state) {
  const launch_ways ways(state.range(0) != 0, static_cast<int>(state.range(1)) * 256);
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

void add(const char* name, void (*measure)(benchmark::State&)) {
  benchmark::RegisterBenchmark(name, measure)
      ->ArgNames({"own_stream", "shared_kb"})
      ->Args({0, 1})
      ->Args({1, 1})
      ->Args({1, 60})
      ->Iterations(600)
      ->UseManualTime();
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  require(cudaFree(nullptr));
  add("chevrons", against_chevrons<&launch_ways::chevrons, &launch_ways::chevrons>);
  add("bare_driver", against_chevrons<&launch_ways::bare_driver, &launch_ways::chevrons>);
  add("plan", against_chevrons<&launch_ways::plan, &launch_ways::chevrons>);
  add("buffers_and_contract", against_chevrons<&launch_ways::buffers_and_contract, &launch_ways::chevrons>);
  add("configure_and_launch",
      against_chevrons<&launch_ways::configure_resized, &launch_ways::chevrons_resized>);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const pf::error& error) {
  std::fprintf(stderr, "Nothing was timed: %s\n", error.what());
  return 1;
}
