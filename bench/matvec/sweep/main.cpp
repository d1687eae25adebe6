// Sweeps a tiled matrix-vector kernel over its tile shapes. Takes Google Benchmark's flags, and --chart=FILE.
#include <unistd.h>

#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "matvec/support/dense_benchmark.hpp"
#include "matvec/support/harness.hpp"
#include "matvec/sweep/variant.hpp"

namespace pf = preflight;

namespace {

// The rows of one size that have run and were right.
struct passed_rows {
  std::vector<const bench::variant*> variants;
  bench::dense_times last{};
};

void time_variant(benchmark::State& state, const bench::variant& variant, int size,
                  std::map<int, passed_rows>& passed) {
  const pf::dry_report report = variant.dry_run(size, size, bench::dry_run_device::this_gpu);
  report.status().throw_if_failed();
  bench::sweep_tuner alone(variant.name);
  variant.add_to(alone);
  const auto product = [&](cudaStream_t on, const float* a, const float* x, float* y) {
    alone.on(on)(a, x, y, size, size);
  };
  const bench::dense_times times =
      bench::benchmark_dense(state, bench::dense_data<float>({size, size, true}), product);
  state.counters["occupancy"] = report.occupancy().fraction;
  state.SetLabel(std::string("occupancy limited by ") + to_string(report.occupancy().limited_by));
  passed[size].last = times;
  passed[size].variants.push_back(&variant);
}

// One line that is rewritten on a terminal, and a line for each kind of step elsewhere.
auto progress_line(int size) {
  return [size, last = std::string()](const pf::progress& now) mutable {
    const bool is_terminal = isatty(STDOUT_FILENO) != 0;
    if (!is_terminal && now.step == last) return;
    last = now.step;
    if (is_terminal) std::printf("\r\033[K");
    if (now.done < now.total)
      std::printf("Tuning %d x %d: %d of %d, %s %s%s", size, size, now.done, now.total, now.step,
                  now.candidate.c_str(), is_terminal ? "" : "\n");
    std::fflush(stdout);
  };
}

// False if the tuner rejects a variant.
bool report_best(const pf::tuning& result, const bench::dense_times& peers) {
  bool are_right = true;
  for (const pf::candidate_result& each : result.candidates()) {
    if (!each.status.ok()) std::printf("%s FAILED: %s\n", each.name.c_str(), each.status.message());
    are_right = are_right && each.status.ok();
    if (each.name != result.best()) continue;
    std::printf("Best at %lld x %lld: %s, %.1f us (cuBLAS %.1f us, plain read %.1f us)\n", result.sizes()[0],
                result.sizes()[1], each.name.c_str(), each.timing.microseconds, peers.cublas, peers.read);
  }
  return are_right;
}

// The rows were timed one after another. The tuner interleaves the closest, which is fairer.
bool pick_best(const std::map<int, passed_rows>& passed, const std::string& chart_path) {
  bool are_right = true;
  std::vector<pf::tuning> results;
  for (const auto& [size, rows] : passed) {
    bench::sweep_tuner tuner("tile sweep");
    tuner.tolerance<float>(1e-3);  // no stricter than the check against float64, which each has passed
    std::set<std::string> names;   // --benchmark_repetitions runs a row again
    for (const bench::variant* const each : rows.variants) {
      if (names.insert(each->name).second) each->add_to(tuner);
    }
    const bench::dense_data<float> data({size, size, true});
    results.push_back(tuner.on_progress(progress_line(size))
                          .on(bench::stream())
                          .tune(pf::buffer(data.a), pf::buffer(data.x), pf::buffer(data.y), size, size));
    are_right = report_best(results.back(), rows.last) && are_right;
  }
  pf::write_html(chart_path, results);
  std::printf("The chart is in %s\n", chart_path.c_str());
  return are_right;
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const std::string chart_path = bench::take_chart_flag(argc, argv).value_or(std::string(argv[0]) + ".html");
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  const std::vector<bench::variant> variants = bench::all_variants();
  if (const auto why = bench::why_no_gpu()) {
    std::printf("No GPU (%s), so nothing is timed.\n", why->c_str());
    bench::print_plans_without_gpu(variants);
    return 0;
  }

  std::map<int, passed_rows> passed;
  for (const int size : bench::sweep_sizes) {
    for (const bench::variant& variant : variants) {
      bench::add_case(std::to_string(size) + "x" + std::to_string(size) + "/" + variant.name,
                      [&, size](benchmark::State& state) { time_variant(state, variant, size, passed); });
    }
  }
  const bool rows_passed = bench::run_cases();
  std::printf("\n");
  return (passed.empty() || pick_best(passed, chart_path)) && rows_passed ? 0 : 1;
} catch (const std::exception& error) {
  std::printf("FAILED: %s\n", error.what());
  return 1;
}
