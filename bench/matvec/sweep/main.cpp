// Sweeps a tiled matrix-vector kernel over its tile shapes. Takes Google Benchmark's flags.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "matvec/support/dense_race.hpp"
#include "matvec/support/harness.hpp"
#include "matvec/sweep/variant.hpp"

namespace {

struct best_variant {
  std::string name;
  bench::dense_times seconds{};
};

void time_variant(benchmark::State& state, const bench::variant& variant, int size,
                  std::map<int, best_variant>& best) {
  const bench::planned_variant planned = variant.plan(size, size, bench::stream());
  const bench::dense_times seconds = bench::race_dense<float>(state, {size, size, true}, planned.launch);
  state.counters["occupancy"] = planned.occupancy.fraction;
  state.SetLabel(std::string("occupancy limited by ") + to_string(planned.occupancy.limited_by));
  if (best.count(size) == 0 || seconds.product < best[size].seconds.product)
    best[size] = {variant.name, seconds};
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const std::vector<bench::variant> variants = bench::all_variants();
  if (const auto why = bench::why_no_gpu()) {
    std::printf("No GPU (%s), so nothing is timed.\n", why->c_str());
    bench::print_plans_without_gpu(variants);
    return 0;
  }

  std::map<int, best_variant> best;
  for (const int size : bench::sweep_sizes) {
    for (const bench::variant& variant : variants) {
      bench::add_case(std::to_string(size) + "x" + std::to_string(size) + "/" + variant.name,
                      [&, size](benchmark::State& state) { time_variant(state, variant, size, best); });
    }
  }
  const bool passed = bench::run_cases();

  std::printf("\n");
  for (const auto& [size, winner] : best) {
    std::printf("Best at %d x %d: %s, %.1f us (cuBLAS %.1f us, plain read %.1f us)\n", size, size,
                winner.name.c_str(), winner.seconds.product * 1e6, winner.seconds.cublas * 1e6,
                winner.seconds.read * 1e6);
  }
  return passed ? 0 : 1;
}
