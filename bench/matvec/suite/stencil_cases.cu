#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iterator>
#include <preflight/matvec.cuh>
#include <string>
#include <vector>

#include "matvec/suite/results.hpp"
#include "matvec/suite/stencil_peers.hpp"
#include "matvec/support/harness.hpp"

namespace pf = preflight;

namespace bench {
namespace {

constexpr double unknowns = 1e6;
constexpr double floor_flops_per_microsecond = 55e6;
constexpr int sizes_with_peers[] = {2, 4, 9, 16, 32, 64};

/// The 13 offsets with |row| + |col| <= 2, the centre first.
std::vector<pf::stencil_offset> diamond() {
  std::vector<pf::stencil_offset> offsets{{0, 0}};
  for (int row = -2; row <= 2; ++row) {
    for (int col = std::abs(row) - 2; col <= 2 - std::abs(row); ++col) {
      if (row != 0 || col != 0) offsets.push_back({row, col});
    }
  }
  return offsets;
}

constexpr int copy_threads = 256;
constexpr int pairs_per_thread = 4;

__global__ void copy_pairs(const double2* from, double2* to, int count) {
  const int first = blockIdx.x * copy_threads * pairs_per_thread + threadIdx.x;
  double2 held[pairs_per_thread] = {};
  for (int i = 0; i < pairs_per_thread; ++i) {
    if (first + i * copy_threads < count) held[i] = from[first + i * copy_threads];
  }
  for (int i = 0; i < pairs_per_thread; ++i) {
    if (first + i * copy_threads < count) to[first + i * copy_threads] = held[i];
  }
}

/// The faster of a kernel and cudaMemcpyAsync.
double time_plain_copy(pf::buffer<const double> x, pf::buffer<double> y) {
  const auto pairs = static_cast<int>(x.size() / 2);
  const auto by_kernel = [&](cudaStream_t on, const double* from, double* to) {
    pf::kernel<copy_pairs>{}.configure(pf::cover(pairs / pairs_per_thread + copy_threads),
                                       pf::block<copy_threads>(), on)(reinterpret_cast<const double2*>(from),
                                                                      reinterpret_cast<double2*>(to), pairs);
  };
  const auto by_cuda = [&](cudaStream_t on, const double* from, double* to) {
    return cudaMemcpyAsync(to, from, x.size() * sizeof(double), cudaMemcpyDeviceToDevice, on);
  };
  return std::min(pf::measure(by_kernel, x, y).microseconds, pf::measure(by_cuda, x, y).microseconds);
}

/// Both types get the same values, but for rounding.
template <class T>
struct stencil_data {
  stencil_data(int side, int b)
      : blocks(diamond().size() * b * b),
        x(static_cast<std::size_t>(side) * side * b),
        y(x.size()),
        stencil(side, side, b, diamond()) {
    fill_random(blocks.data(), blocks.size(), 3);
    fill_random(x.data(), x.size(), 1);
  }

  std::function<void(cudaStream_t, const T*, T*)> ours(bool overlaps = false) const {
    return [this, overlaps](cudaStream_t on, const T* from, T* to) {
      stencil(blocks.data(), from, to, on, pf::overlap_previous(overlaps));
    };
  }

  /// Checks a product against `expected`, and times it.
  template <class Product>
  double time(const char* who, const Product& product, const device_array<double>& expected) const {
    verify(who, product, expected);
    return pf::measure(product, pf::buffer<const T>(x), pf::buffer<T>(y)).microseconds;
  }

  template <class Product>
  void verify(const char* who, const Product& product, const device_array<double>& expected) const {
    poison(y.data(), y.size());
    product(stream(), x.data(), y.data());
    require_match(who, y.data(), expected);
  }

  device_array<T> blocks;
  device_array<T> x;
  device_array<T> y;
  pf::block_stencil<T> stencil;
};

/// Checks and times the stencil in double for one b, as one row of the benchmark.
class stencil_row {
 public:
  stencil_row(benchmark::State& state, int side, int b)
      : data(side, b),
        system{side, b, diamond(), data.blocks.data()},
        expected(reference_product(system, data.x.data())) {
    data.verify("block_stencil", data.ours(), expected);
    microseconds = microseconds_of(
        pf::run_benchmark(state, data.ours(), pf::buffer<const double>(data.x), pf::buffer<double>(data.y)));
  }

  double time(const char* who, const stencil_product& product) const {
    return data.time(who, product, expected);
  }

  const stencil_data<double> data;
  const stencil_system system;
  const device_array<double> expected;
  double microseconds = 0;
};

stencil_result compare_with_floor(benchmark::State& state, int side, int b) {
  const stencil_row row(state, side, b);
  const stencil_data<float> in_float(side, b);
  const double copy = time_plain_copy(pf::buffer<const double>(row.data.x), pf::buffer<double>(row.data.y));
  const double flops = 2.0 * static_cast<double>(row.system.unknowns() * row.system.offsets.size()) * b;
  const stencil_result result{b, row.microseconds,
                              in_float.time("block_stencil<float>", in_float.ours(), row.expected),
                              std::max(copy, flops / floor_flops_per_microsecond)};
  state.counters["TFLOP/s"] = flops / result.microseconds * 1e-6;
  state.counters["copy_us"] = copy;
  state.counters["over_floor"] = result.microseconds / result.floor_microseconds;
  state.counters["float_share"] = result.float_microseconds / result.microseconds;
  return result;
}

void compare_with_peers(benchmark::State& state, int side, int b) {
  const stencil_row row(state, side, b);
  state.counters["vs_cuBLAS"] = row.time("cuBLAS", shifted_cublas_products(row.system)) / row.microseconds;
  state.counters["vs_cuSPARSE"] = row.time("cuSPARSE", cusparse_bsr_product(row.system)) / row.microseconds;
  if (can_overlap())
    state.counters["by_overlap"] =
        row.microseconds / row.time("the overlapping stencil", row.data.ours(true));
}

template <class Body>
void add_case_for(const std::string& group, int b, Body body) {
  const auto side = static_cast<int>(std::lround(std::sqrt(unknowns / b)));
  add_case(group + "/" + std::to_string(side) + "x" + std::to_string(side) + "/b" + std::to_string(b),
           [=](benchmark::State& state) { body(state, side, b); });
}

}  // namespace

void add_stencil_cases(std::vector<stencil_result>& results) {
  for (int b = 2; b <= 64; ++b) {
    add_case_for("stencil", b, [&results](benchmark::State& state, int side, int its_b) {
      results.push_back(compare_with_floor(state, side, its_b));
    });
  }
  for (const int b : sizes_with_peers) add_case_for("stencil_peers", b, compare_with_peers);
}

}  // namespace bench
