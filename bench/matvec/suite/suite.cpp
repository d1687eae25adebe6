// Runs pf::matvec and pf::block_stencil against their baselines, and sums up each group.
#include "matvec/suite/suite.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include "matvec/suite/results.hpp"
#include "matvec/support/harness.hpp"

namespace bench {
namespace {

/// Prints the geometric mean and the range of `ratio` over the results that are `wanted`, if there are any.
template <class Result, class Wanted, class Ratio>
void summarise(const std::string& what, const std::vector<Result>& results, Wanted wanted, Ratio ratio) {
  std::vector<double> ratios;
  double logs = 0;
  for (const Result& result : results) {
    if (wanted(result)) logs += std::log(ratios.emplace_back(ratio(result)));
  }
  if (ratios.empty()) return;
  const auto [least, most] = std::minmax_element(ratios.begin(), ratios.end());
  std::printf("%-52s %5zu %8.3f %8.3f %8.3f\n", what.c_str(), ratios.size(),
              std::exp(logs / static_cast<double>(ratios.size())), *least, *most);
}

void summarise(const suite_results& results, const std::vector<dense_peer>& peers) {
  std::printf("\n%-52s %5s %8s %8s %8s\n", "", "cases", "geomean", "least", "most");
  for (const bool standard : {true, false}) {
    const std::string group = standard ? "dense: " : "other: ";
    const auto in_group = [&](const dense_result& each) { return each.standard == standard; };
    summarise(group + "share of a plain read", results.dense, in_group,
              [](const dense_result& each) { return each.microseconds.read / each.microseconds.product; });
    summarise(group + "cuBLAS's share of a plain read", results.dense, in_group,
              [](const dense_result& each) { return each.microseconds.read / each.microseconds.cublas; });
    summarise(group + "speed over cuBLAS", results.dense, in_group,
              [](const dense_result& each) { return each.microseconds.cublas / each.microseconds.product; });
  }
  for (const dense_peer& peer : peers) {
    summarise(
        std::string("peers: speed over ") + peer.name, results.peers,
        [&](const peer_result& each) { return each.peer == peer.name; },
        [](const peer_result& each) { return each.speed_over; });
  }
  const auto has_b = [](int most) { return [=](const stencil_result& each) { return each.b <= most; }; };
  const auto float_share = [](const stencil_result& each) {
    return each.float_microseconds / each.microseconds;
  };
  summarise("stencil: double's time over its floor", results.stencil, has_b(64),
            [](const stencil_result& each) { return each.microseconds / each.floor_microseconds; });
  summarise("stencil: float's time over double's", results.stencil, has_b(64), float_share);
  summarise("stencil: the same for b up to 8", results.stencil, has_b(8), float_share);
}

}  // namespace
}  // namespace bench

int run_matvec_suite(int argc, char** argv, const dense_peer* peers, int peer_count) {
  benchmark::Initialize(&argc, argv);
  const std::string chart_path = bench::take_chart_flag(argc, argv).value_or("");
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  if (const auto why = bench::why_no_gpu()) {
    std::printf("No GPU (%s), so nothing was measured and no chart was drawn.\n", why->c_str());
    return 0;
  }

  const std::vector<dense_peer> all_peers(peers, peers + peer_count);
  bench::suite_results results;
  bench::add_dense_cases(results.dense);
  bench::add_stencil_cases(results.stencil);
  bench::add_overlap_cases();
  bench::add_peer_cases(all_peers, results.peers);
  const bool passed = bench::run_cases();
  bench::summarise(results, all_peers);
  if (passed && !chart_path.empty()) bench::draw_chart(chart_path, bench::gpu_name(), results);
  std::fflush(stdout);
  return passed ? 0 : 1;
}
