#include "matvec/support/harness.hpp"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <utility>
#include <vector>

#include "matvec/support/gpu.hpp"

namespace bench {
namespace {

std::size_t longest_name = 0;
bool any_failed = false;

// Google Benchmark's own table would also show host time and iterations, which mean nothing here.
class table_reporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override {
    std::printf("%s. Each row is checked against float64, then timed on cold data.\n", gpu_name().c_str());
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.counters.empty() || run.run_type != Run::RT_Iteration) continue;
      print_heading(run);
      std::printf("%-*s %10.2f", name_width(), run.run_name.function_name.c_str(), run.GetAdjustedRealTime());
      for (const auto& [name, counter] : run.counters) {
        std::printf(" %11.*f", counter.value < 1000 ? 3 : 0, counter.value);
      }
      std::printf("  %s\n", run.report_label.c_str());
      std::fflush(stdout);
    }
  }

 private:
  static int name_width() { return static_cast<int>(longest_name); }

  void print_heading(const Run& run) {
    std::vector<std::string> columns;
    for (const auto& [name, counter] : run.counters) columns.push_back(name);
    if (columns == columns_) return;
    columns_ = columns;
    std::printf("\n%-*s %10s", name_width(), "", "us");
    for (const std::string& name : columns) std::printf(" %11s", name.c_str());
    std::printf("\n");
  }

  std::vector<std::string> columns_;
};

}  // namespace

std::optional<std::string> take_chart_flag(int& argc, char** argv) {
  const std::string flag = "--chart=";
  char** const found =
      std::find_if(argv + 1, argv + argc, [&](const std::string& each) { return each.rfind(flag, 0) == 0; });
  if (found == argv + argc) return std::nullopt;
  std::rotate(found, found + 1, argv + argc);
  return argv[--argc] + flag.size();
}

void add_case(const std::string& name, std::function<void(benchmark::State&)> body) {
  longest_name = std::max(longest_name, name.size());
  const auto guarded = [name, body = std::move(body)](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      any_failed = true;
      state.counters.clear();
      state.SkipWithError(error.what());
      std::printf("%s FAILED: %s\n", name.c_str(), error.what());
    }
  };
  // One iteration is already the median of several batches of many calls.
  benchmark::RegisterBenchmark(name.c_str(), guarded)
      ->UseManualTime()
      ->Iterations(1)
      ->Unit(benchmark::kMicrosecond);
}

double microseconds_of(const preflight::timing& taken) {
  if (taken.samples == 0) throw std::runtime_error(taken.remark);
  return taken.microseconds;
}

bool run_cases() {
  table_reporter table;
  const std::size_t selected = benchmark::RunSpecifiedBenchmarks(&table);
  benchmark::Shutdown();
  return selected > 0 && !any_failed;
}

}  // namespace bench
