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

  const device_array<double> x(system.unknowns());
  const device_array<double> y(system.unknowns());
  fill_random(x.data(), x.size(), 1);
  const device_array<double> expected = reference_product(system, x.data());
  const auto verified = [&](const char* who, stencil_product product) {
    poison(y.data(), y.size());
    product(stream(), x.data(), y.data());
    require_match(who, y.data(), expected);
    poison(y.data(), y.size());
    return product;
  };
  const stencil_product ours = verified(
      "block_stencil",
      [&](cudaStream_t on, const double* from, double* to) { stencil(blocks.data(), from, to, on); });
  const stencil_product by_cublas = verified("cuBLAS", shifted_cublas_products(system));
  const stencil_product by_cusparse = verified("cuSPARSE", cusparse_bsr_product(system));

  const preflight::buffer<const double> in(x);
  const preflight::buffer<double> out(y);
  const stencil_result result{side, b, microseconds_of(preflight::run_benchmark(state, ours, in, out)),
                              preflight::measure(by_cublas, in, out).microseconds,
                              preflight::measure(by_cusparse, in, out).microseconds};
  const auto size = static_cast<double>(system.unknowns());
  state.counters["TFLOP/s"] =
      2 * size * static_cast<double>(system.offsets.size()) * b / result.microseconds * 1e-6;
  state.counters["vs_cuBLAS"] = result.cublas_microseconds / result.microseconds;
  state.counters["vs_cuSPARSE"] = result.cusparse_microseconds / result.microseconds;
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
