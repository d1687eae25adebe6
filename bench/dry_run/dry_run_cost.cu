// Host time of the dry run on real kernels: for a shape that is new, which needs no GPU, and in a checked
// launch whose shape was seen before, over the same launch with pf::skip_dry_run. Run with PREFLIGHT_CHECK=1.
#include <dry_run/shapes.cuh>
#include <matvec/sweep/tiled_matvec.cuh>
#include <preflight/dry_run/call.hpp>

#include <cstdio>
#include <random>
#include <vector>

#include "dry_run/timing.hpp"

namespace pf = preflight;

namespace {

constexpr int longest_side = 20000;
constexpr int seen_side = 32;  // small, so that the GPU keeps ahead of the host

// `launch(use, a, b, rows, cols)` calls `use(options, arguments...)`.
template <class Descriptor, class Launch>
void time_new_shapes(benchmark::State& state, const Launch& launch) {
  const auto in = pf::pretend<float>(4LL * longest_side * longest_side);
  const auto out = pf::pretend<float>(4LL * longest_side * longest_side);
  std::mt19937 random(1);
  int checked_whole = 0;
  const auto run = [&](int rows, int cols) {
    launch(
        [&](const auto& options, const auto&... arguments) {
          const pf::dry_report report =
              pf::dry_run(Descriptor{}, pf::options(options, pf::profile(90)), arguments...);
          if (!report) state.SkipWithError(report.status().message());
          checked_whole += report.complete() ? 1 : 0;
        },
        in, out, rows, cols);
  };
  state.counters["first_ms"] = 1e3 * seconds_of([&] { run(seen_side, seen_side); });
  checked_whole = 0;
  std::vector<double> seconds;
  for (const auto& round : state) {
    static_cast<void>(round);
    const auto rows = static_cast<int>(64 + random() % (longest_side - 64));
    const auto cols = static_cast<int>(64 + random() % (longest_side - 64));
    seconds.push_back(seconds_of([&] { run(rows, cols); }));
    state.SetIterationTime(seconds.back());
  }
  state.counters["checked_whole"] = checked_whole / static_cast<double>(state.max_iterations);
  report_new_shapes(state, seconds);
}

// Short batches of the two take turns, so that drift hits both.
template <class Descriptor, class Skipping, class Launch, class Memory>
void time_seen_shape(benchmark::State& state, const Launch& launch, const Memory& a, const Memory& b) {
  const auto batch = [&](auto descriptor) {
    double seconds = 0;
    launch(
        [&](const auto& options, const auto&... arguments) {
          const auto plan = descriptor.configure(options);
          seconds = seconds_of([&] {
            for (int i = 0; i < 100; ++i) plan(arguments...);
          });
        },
        a, b, seen_side, seen_side);
    pf::synchronize();
    return seconds / 100;
  };
  std::vector<double> ratios;
  for (const auto& round : state) {
    static_cast<void>(round);
    const bool baseline_first = ratios.size() % 2 == 0;
    double baseline = baseline_first ? batch(Skipping{}) : 0;
    const double measured = batch(Descriptor{});
    if (!baseline_first) baseline = batch(Skipping{});
    state.SetIterationTime(measured);
    ratios.push_back(measured / baseline);
  }
  state.counters["over_checked"] = at_share(ratios, 0.5);
}

float* device_memory[2] = {};  // null with no GPU
constexpr int device_floats = 4 * seen_side * seen_side;

template <auto Kernel, class... Traits, class Launch>
void add(const std::string& name, Launch launch) {
  using descriptor = pf::kernel<Kernel, Traits...>;
  using skipping = pf::kernel<Kernel, pf::skip_dry_run, Traits...>;
  const auto add_case = [&](const char* kind, auto measure) {
    benchmark::RegisterBenchmark((kind + name).c_str(), measure)
        ->Iterations(200)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  };
  add_case("new_shape/", [=](benchmark::State& state) { time_new_shapes<descriptor>(state, launch); });
  if (!device_memory[1]) return;
  add_case("seen_shape/pointers/", [=](benchmark::State& state) {
    time_seen_shape<descriptor, skipping>(state, launch, device_memory[0], device_memory[1]);
  });
  add_case("seen_shape/buffers/", [=](benchmark::State& state) {
    time_seen_shape<descriptor, skipping>(state, launch, pf::buffer(device_memory[0], device_floats),
                                          pf::buffer(device_memory[1], device_floats));
  });
}

__global__ void gather(const float* x, const int* places, float* y) {
  y[threadIdx.x] = x[places[threadIdx.x]];
}

// Batches take turns here too. Each is short enough to fit in the stream's queue.
void time_guarded_launch(benchmark::State& state) {
  float* const x = device_memory[0];
  float* const y = device_memory[1];
  const auto* const places = reinterpret_cast<const int*>(x);
  cudaMemset(x, 0, 32 * sizeof(int));
  const auto plan = pf::kernel<gather>().configure(pf::grid(1), pf::block(32));
  const auto batch = [](const auto& launch) {
    pf::synchronize();
    return seconds_of([&] {
             for (int i = 0; i < 100; ++i) launch();
           }) /
           100;
  };
  std::vector<double> ratios;
  for (const auto& round : state) {
    static_cast<void>(round);
    const double plain = batch([&] { gather<<<1, 32>>>(x, places, y); });
    const double guarded = batch([&] { plan(x, places, y); });
    state.SetIterationTime(guarded);
    ratios.push_back(guarded / plain);
  }
  state.counters["over_plain"] = at_share(ratios, 0.5);
}

auto linear(int threads) { return pf::options(pf::cover(threads), pf::block(256)); }
auto blocks(int count) { return pf::options(pf::grid(count), pf::block(256)); }
int tiles(int length, int tile) { return (length + tile - 1) / tile; }

void add_all() {
  if (device_memory[1])
    benchmark::RegisterBenchmark("guarded_launch", time_guarded_launch)
        ->Iterations(400)
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  using shared = pf::extern_shared<float>;
  add<shapes::elementwise>("elementwise",
                           [](auto use, auto a, auto b, int m, int n) { use(linear(m * n), a, b, m * n); });
  add<shapes::grid_stride<int>>(
      "grid_stride", [](auto use, auto a, auto b, int m, int n) { use(blocks(132), a, b, m * n); });
  add<shapes::vectors_and_tail>("vectors_and_tail", [](auto use, auto a, auto b, int m, int n) {
    use(linear(m * n / 4), a, b, m * n);
  });
  add<shapes::persistent_tiles>("persistent_tiles",
                                [](auto use, auto a, auto b, int m, int n) { use(blocks(132), a, b, m, n); });
  add<shapes::transpose>("transpose", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(pf::grid(tiles(n, 32), tiles(m, 32)), pf::block(32, 8)), a, b, m, n);
  });
  add<shapes::laplacian>("laplacian", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(pf::cover(n, m, 3), pf::block(16, 4, 4)), a, b, n, m, 3);
  });
  add<shapes::warp_per_row>("warp_per_row",
                            [](auto use, auto a, auto b, int m, int n) { use(linear(32 * m), a, b, m, n); });
  add<shapes::block_per_row, shared>("block_per_row", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(blocks(m), pf::shared<float>(256)), a, b, n);
  });
  add<shapes::halo, shared>("halo", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(linear(m * n), pf::shared<float>(270)), a, b, m * n, 7);
  });
  add<shapes::convolution>("convolution", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(pf::cover(n, m), pf::block(32, 8)), a, b, m, n, 3);
  });
  add<shapes::tiled_product>("tiled_product", [](auto use, auto a, auto b, int /*m*/, int n) {
    use(pf::options(pf::cover(n, n), pf::block(16, 16)), a, b, n);
  });
  add<shapes::grouped_tiles>("grouped_tiles", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(pf::grid(tiles(m, 16) * tiles(n, 16)), pf::block(16, 16)), a, b, m, n);
  });
  add<bench::tiled_matvec<8, 2, 4096>>("tiled_matvec", [](auto use, auto a, auto b, int m, int n) {
    use(pf::options(blocks(tiles(m, 16)), pf::shared<float4>(1024)), a, a, b, m, n / 4 * 4);
  });
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  for (float*& each : device_memory) {
    if (cudaMalloc(&each, device_floats * sizeof(float)) != cudaSuccess) each = nullptr;
  }
  if (!device_memory[1]) std::printf("No GPU, so no launch is timed.\n");
  add_all();
  if (device_memory[1]) add_products();
  benchmark::RunSpecifiedBenchmarks();
  if (!all_new_shapes.empty())
    std::printf("All new shapes: median %.3f ms, worst %.1f ms\n", 1e3 * at_share(all_new_shapes, 0.5),
                1e3 * at_share(all_new_shapes, 1));
  return 0;
}
