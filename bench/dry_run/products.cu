// Host time of a checked call of each product with a shape that is new. These are the largest kernels here.
#include <preflight/matvec.cuh>

#include <memory>
#include <random>

#include "dry_run/timing.hpp"

namespace pf = preflight;

namespace {

constexpr int longest_side = 8192;

// `time_call(rows, cols, a, x, y)` gives the time of one call.
template <class Call>
void add(const char* name, Call time_call) {
  const auto measure = [=](benchmark::State& state) {
    constexpr std::size_t count = std::size_t{longest_side} * longest_side;
    float* a = nullptr;
    if (cudaMalloc(&a, 3 * count * sizeof(float)) != cudaSuccess)
      return state.SkipWithError("The GPU is out of memory.");
    const std::unique_ptr<float, cudaError_t (*)(void*)> owner(a, cudaFree);
    std::mt19937 random(1);
    const auto any_side = [&] { return static_cast<int>(64 + random() % (longest_side - 64)); };
    const auto time_one = [&] {
      const int rows = any_side();
      const double seconds = time_call(rows, any_side(), a, a + count, a + 2 * count);
      pf::synchronize();
      return seconds;
    };
    // The first use of each tile also loads its kernel and reads its PTX.
    for (int i = 0; i < 400; ++i) time_one();
    std::vector<double> seconds;
    for (const auto& round : state) {
      static_cast<void>(round);
      seconds.push_back(time_one());
      state.SetIterationTime(seconds.back());
    }
    report_new_shapes(state, seconds);
  };
  benchmark::RegisterBenchmark(name, measure)
      ->Iterations(200)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

template <class Layout>
auto dense(Layout layout) {
  return [=](int rows, int cols, const float* a, const float* x, float* y) {
    const pf::matvec<float> product(rows, cols, layout);
    return seconds_of([&] { product(1.0F, a, x, 0.0F, y); });
  };
}

}  // namespace

void add_products() {
  add("new_shape/matvec_rows", dense(pf::row_major));
  add("new_shape/matvec_columns", dense(pf::col_major));
  add("new_shape/block_stencil", [](int rows, int cols, const float* blocks, const float* x, float* y) {
    const pf::block_stencil<float> stencil(rows / 8, cols / 8, 16,
                                           {{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}});
    return seconds_of([&] { stencil(blocks, x, y); });
  });
}
