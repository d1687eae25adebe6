#include <cmath>
#include <cstdlib>
#include <preflight/matvec.cuh>
#include <string>
#include <vector>

#include "matvec/suite/results.hpp"
#include "matvec/suite/stencil_peers.hpp"
#include "matvec/support/harness.hpp"

namespace bench {
namespace {

constexpr double unknowns = 1e6;
constexpr int block_sizes[] = {2, 4, 5, 9, 11, 16, 20, 27, 32, 48, 64};

// The peers take milliseconds, so their graphs are kept short: 256 MB is still five times an H100's cache.
constexpr std::size_t peer_calls_per_graph = 16;

/// The 13 offsets with |row| + |col| <= 2, the centre first.
std::vector<preflight::stencil_offset> diamond() {
  std::vector<preflight::stencil_offset> offsets{{0, 0}};
  for (int row = -2; row <= 2; ++row) {
    for (int col = std::abs(row) - 2; col <= 2 - std::abs(row); ++col) {
      if (row != 0 || col != 0) offsets.push_back({row, col});
    }
  }
  return offsets;
}

stencil_result race_stencil(benchmark::State& state, int side, int b) {
  const device_array<double> blocks(diamond().size() * b * b);
  fill_random(blocks.data(), blocks.size(), 3);
  const stencil_system system{side, b, diamond(), blocks.data()};
  const preflight::block_stencil<double> stencil(side, side, b, system.offsets);

  // A piece of the pool holds x and then y, so both are cold.
  const std::size_t y_at = (system.unknowns() + 63) / 64 * 64;
  const std::size_t piece_bytes = 2 * y_at * sizeof(double);
  require_room(piece_bytes);
  double* const first_piece = fill_cold_pool<double>();
  const device_array<double> expected = reference_product(system, first_piece);

  std::vector<cold_job> jobs;
  const auto enter = [&](const char* who, const stencil_product& product) {
    jobs.emplace_back(
        [=](void* piece) { product(static_cast<double*>(piece), static_cast<double*>(piece) + y_at); });
    poison(first_piece + y_at, expected.size());
    jobs.back()(first_piece);
    require_match(who, first_piece + y_at, expected);
  };
  enter("block_stencil", [&](const double* x, double* y) { stencil(blocks.data(), x, y, stream()); });
  enter("cuBLAS", shifted_cublas_products(system));
  enter("cuSPARSE", cusparse_bsr_product(system));

  stencil_result result{};
  while (state.KeepRunning()) {
    const double seconds = cold_race(piece_bytes, {jobs[0]})[0];
    const std::vector<double> peers = cold_race(piece_bytes, {jobs[1], jobs[2]}, peer_calls_per_graph);
    result = {side, b, seconds, peers[0], peers[1]};
    state.SetIterationTime(result.seconds);
  }
  const auto size = static_cast<double>(system.unknowns());
  state.counters["GB/s"] = 2 * size * sizeof(double) / result.seconds * 1e-9;
  state.counters["TFLOP/s"] =
      2 * size * static_cast<double>(system.offsets.size()) * b / result.seconds * 1e-12;
  state.counters["vs_cuBLAS"] = result.cublas_seconds / result.seconds;
  state.counters["vs_cuSPARSE"] = result.cusparse_seconds / result.seconds;
  return result;
}

}  // namespace

void add_stencil_cases(std::vector<stencil_result>& results) {
  for (const int b : block_sizes) {
    const auto side = static_cast<int>(std::lround(std::sqrt(unknowns / b)));
    add_case("stencil/" + std::to_string(side) + "x" + std::to_string(side) + "/b" + std::to_string(b),
             [=, &results](benchmark::State& state) { results.push_back(race_stencil(state, side, b)); });
  }
}

}  // namespace bench
