// pf::matvec and pf::block_stencil against NVIDIA's libraries. Takes Google Benchmark's flags, and
// --chart=FILE to draw the results.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "matvec/suite/results.hpp"
#include "matvec/support/harness.hpp"

namespace {

void summarise(const char* group, const std::vector<bench::dense_result>& results, bool standard) {
  int cases = 0;
  double log_share = 0;
  double log_ratio = 0;
  double worst_ratio = HUGE_VAL;
  for (const bench::dense_result& result : results) {
    if (result.standard != standard) continue;
    const bench::dense_times& microseconds = result.microseconds;
    ++cases;
    log_share += std::log(microseconds.read / microseconds.product);
    log_ratio += std::log(microseconds.cublas / microseconds.product);
    worst_ratio = std::min(worst_ratio, microseconds.cublas / microseconds.product);
  }
  if (cases == 0) return;
  std::printf(
      "\n%s, geometric means of %d cases: %.3f of the read's rate (cuBLAS: %.3f), %.3f times cuBLAS. "
      "Worst case: %.3f times cuBLAS.\n",
      group, cases, std::exp(log_share / cases), std::exp((log_share - log_ratio) / cases),
      std::exp(log_ratio / cases), worst_ratio);
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const std::string chart_path = bench::take_chart_flag(argc, argv).value_or("");
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  if (const auto why = bench::why_no_gpu()) {
    std::printf("No GPU (%s), so nothing was measured and no chart was drawn.\n", why->c_str());
    return 0;
  }

  std::vector<bench::dense_result> dense;
  std::vector<bench::stencil_result> stencil;
  bench::add_dense_cases(dense);
  bench::add_stencil_cases(stencil);
  const bool passed = bench::run_cases();
  summarise("dense", dense, true);
  summarise("other", dense, false);
  if (passed && !chart_path.empty()) bench::draw_chart(chart_path, bench::gpu_name(), dense, stencil);
  return passed ? 0 : 1;
}
