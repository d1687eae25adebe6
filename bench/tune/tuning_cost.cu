// What a tuned call costs, how long tuning takes, and how good its choice is.
#include <launch/against_chevrons.cuh>
#include <matvec/support/gpu.hpp>
#include <preflight/tune.hpp>

#include <cstdio>
#include <map>
#include <string>

namespace {

struct sized {
  sized(int given) : n(given) {}
  __host__ __device__ operator int() const { return n; }
  int n;
};

template <class Size, int Cycles>
__global__ void twice(const float* in, float* out, Size size) {
  for (const long long start = clock64(); Cycles > 0 && clock64() - start < Cycles;) {
  }
  if (const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x); i < size) out[i] = 2 * in[i];
}

// A batch's calls have 100 sizes, none of them tuned, and the grid and shared size change with each. The
// winner is not the first candidate, whose calls would skip the eligibility cache.
template <class Size>
class tuned_ways : public launch_ways {
 public:
  tuned_ways(bool own_stream, int floats) : launch_ways(own_stream, floats) {
    const auto options = [this](const float*, float*, int n) {
      return pf::options(pf::cover(n), pf::block<256>(), pf::shared<float>(floats_for(n)));
    };
    require(cudaFuncSetAttribute(twice<Size, 0>, cudaFuncAttributeMaxDynamicSharedMemorySize, 64 * 1024));
    bench::fill_random(x_.data(), x_.size(), 1);
    tuner_.add("slow", pf::kernel<twice<Size, 20000>, pf::extern_shared<float>>{}, options);
    tuner_.add("fast", pf::kernel<twice<Size, 0>, pf::extern_shared<float>>{}, options);
    for (const int n : {50, 500, 5000}) tuner_.tune(pf::buffer(x_), pf::buffer(y_), Size(n));
    for (int n = 0; n < batch; ++n) {
      if (tuner_.choice(x_.data(), y_.data(), Size(threads_for(n))) != "fast")
        throw pf::error(pf::status(pf::errc::descriptor, "the winner does not take every call."));
    }
  }

  void tuned(int n) const { tuner_.on(stream_)(x_.data(), y_.data(), Size(threads_for(n))); }
  void plain(int n) const {
    const int size = threads_for(n);
    twice<Size, 0>
        <<<(size + 255) / 256, 256, floats_for(size) * sizeof(float), stream_>>>(x_.data(), y_.data(), size);
  }

 private:
  bench::device_array<float> x_{5000};
  bench::device_array<float> y_{5000};
  pf::tuner<void(const float*, float*, Size)> tuner_{"twice"};
};

template <class Ways>
void add_tuned_call(const char* name) {
  add_way(name, against_chevrons<&Ways::tuned, &Ways::plain, Ways>);
}

// Each warp takes `Rows` rows, with `Depth` loads of each in flight.
template <int Rows, int Depth>
__global__ void __launch_bounds__(512, 1) warp_rows(const float4* a, const float4* x, float* y, int packs) {
  const int first = static_cast<int>(blockIdx.x * blockDim.y + threadIdx.y) * Rows;
  float sums[Rows] = {};
#pragma unroll Depth
  for (int i = static_cast<int>(threadIdx.x); i < packs; i += 32) {
    for (int r = 0; r < Rows; ++r) {
      const float4 entry = __ldg(a + static_cast<std::size_t>(first + r) * packs + i);
      const float4 factor = __ldg(x + i);
      sums[r] += entry.x * factor.x + entry.y * factor.y + entry.z * factor.z + entry.w * factor.w;
    }
  }
  for (int r = 0; r < Rows; ++r) {
    for (int distance = 16; distance > 0; distance /= 2) sums[r] += __shfl_xor_sync(~0U, sums[r], distance);
    if (threadIdx.x == 0) y[first + r] = sums[r];
  }
}

constexpr int side = 4096;

using product = void(const float4*, const float4*, float*, int);

struct variant {
  pf::kernel_ref<product> kernel;
  int rows;
  int warps;

  auto options() const { return pf::options(pf::grid(side / rows / warps), pf::block(32, warps)); }
};

template <int Rows, int... Depths>
void add_variants(std::map<std::string, variant>& all) {
  for (const int warps : {1, 2, 4, 8, 16}) {
    const std::string start = std::to_string(Rows) + " rows, " + std::to_string(warps) + " warps, depth ";
    (all.emplace(start + std::to_string(Depths), variant{pf::kernel<warp_rows<Rows, Depths>>{}, Rows, warps}),
     ...);
  }
}

// Each run tunes a new tuner, and then spends ten times as long on all its candidates alike.
void choose_among_50(benchmark::State& state) {
  std::map<std::string, variant> variants;
  add_variants<1, 1, 2, 4, 8, 16>(variants);
  add_variants<2, 1, 2, 4, 8, 16>(variants);
  const bench::device_array<float> data(side * side + side);
  const bench::device_array<float> sums(side);
  bench::fill_random(data.data(), data.size(), 1);
  constexpr int packs = side / 4;
  const pf::buffer a(reinterpret_cast<const float4*>(data.data()), side * packs);
  const pf::buffer x(a.data() + a.size(), packs);
  const pf::buffer y(sums);

  std::vector<double> seconds;
  std::vector<double> over_best;
  std::vector<double> all_times;
  while (state.KeepRunning()) {
    const auto start = std::chrono::steady_clock::now();
    pf::tuner<product> tuner("product");
    for (const auto& [name, each] : variants)
      tuner.add(name, each.kernel, [options = each.options()](auto...) { return options; });
    const pf::tuning result = tuner.tune(a, x, y, packs);
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    state.SetIterationTime(seconds.back());
    for (const pf::candidate_result& each : result.candidates()) each.status.throw_if_failed();

    const pf::timing_method exhaustive{true, 10 * seconds.back() / static_cast<double>(variants.size()), 0};
    double best = HUGE_VAL;
    double chosen = 0;
    for (const auto& [name, each] : variants) {
      all_times.push_back(
          pf::measure(exhaustive, each.kernel.configure(each.options()), a, x, y, packs).microseconds);
      best = std::min(best, all_times.back());
      if (name == result.best()) chosen = all_times.back();
    }
    over_best.push_back(chosen / best);
  }
  state.counters["longest_s"] = *std::max_element(seconds.begin(), seconds.end());
  state.counters["within_2%"] = static_cast<double>(
      std::count_if(over_best.begin(), over_best.end(), [](double ratio) { return ratio <= 1.02; }));
  state.counters["worst_over_best"] = *std::max_element(over_best.begin(), over_best.end());
  state.counters["fastest_us"] = *std::min_element(all_times.begin(), all_times.end());
  state.counters["median_us"] = median(all_times);
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  require(cudaFree(nullptr));
  // First, so that its first run also pays for loading the helper kernels.
  benchmark::RegisterBenchmark("choose_among_50", choose_among_50)
      ->Iterations(20)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
  add_tuned_call<tuned_ways<int>>("tuned_call");
  add_tuned_call<tuned_ways<sized>>("tuned_call_with_struct");
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const pf::error& error) {
  std::fprintf(stderr, "Nothing was timed: %s\n", error.what());
  return 1;
}
