// pf::measure and pf::run_benchmark.
#include <preflight/benchmark.hpp>
#include <tune/gpu/common.cuh>

#include <algorithm>
#include <set>

namespace {

const auto launch_twice = [](cudaStream_t stream, const float* in, float* out, int n) {
  twice<0><<<(n + 127) / 128, 128, 0, stream>>>(in, out, n);
};

TEST_CASE("each timed call of an in-place kernel has fresh data, and the user's is left as it was") {
  const filled_array<float> data(ramp());
  const auto plan = pf::kernel<add_once<0>>{}.configure(pf::cover(length), pf::block<128>());
  for (const pf::timing_method& method : {pf::cold, pf::warm}) {
    const pf::timing taken = pf::measure(method, plan, data.all(), length);
    CHECK(taken.samples >= 3);
    CHECK(taken.microseconds > 0);
    CHECK(taken.is_cold == method.is_cold);
    CHECK(taken.remark.empty());
    CHECK(data.read() == ramp());
  }
}

TEST_CASE("a callable gets copies that overlap and are aligned as the user's are") {
  const filled_array<float> data(ramp());
  std::set<const float*> seen;
  const auto look = [&](cudaStream_t stream, const float* in, float* out, float* none) {
    CHECK(out == in + 1);
    CHECK(none == nullptr);
    CHECK((in - 3 - data.get()) % 128 == 0);
    seen.insert(in);
    launch_twice(stream, in, out, 1);
  };
  pf::measure(look, pf::buffer<const float>(data.get() + 3, 10), pf::buffer(data.get() + 4, 10),
              pf::buffer<float>());
  CHECK(seen.size() > 2);
  CHECK(seen.count(data.get() + 3) == 0);
}

struct bundle {
  int n;
  float* data;
};

__global__ void add_to_bundle(bundle all) {
  if (global_index() < all.n) all.data[global_index()] += 1;
}

TEST_CASE("memory behind a struct's pointer is copied too") {
  const filled_array<float> data(ramp());
  pf::measure(pf::kernel<add_to_bundle>{}.configure(pf::cover(length), pf::block<128>()),
              bundle{length - 8, data.get() + 8});
  CHECK(data.read() == ramp());
}

TEST_CASE("a call that cannot be captured is timed, with a remark") {
  const filled_array<float> data(ramp());
  const auto waits = [](cudaStream_t stream, float* values) {
    add_once<0><<<40, 128, 0, stream>>>(values, length);
    return cudaStreamSynchronize(stream);
  };
  CHECK(contains(pf::measure(waits, data.all()).remark, "cannot be captured"));
  CHECK(data.read() == ramp());
  REQUIRE_CUDA(cudaGetLastError());
}

TEST_CASE("work that cannot be measured gets an error that names the cause") {
  const filled_array<float> in(ramp());
  const filled_array<float> out(ramp());
  const auto refusal = [&](const auto& work, pf::buffer<float> to) {
    return thrown_by([&] { pf::measure(work, pf::buffer<const float>(in.all()), to, length); });
  };
  std::vector<float> on_host(length);
  expect_refusal(refusal(launch_twice, pf::buffer(on_host)), pf::errc::pointer,
                 {"argument 2", "host memory"});
  expect_refusal(refusal(launch_twice, {out.get(), 1 << 28}), pf::errc::pointer, {"argument 2", "longer"});
  expect_refusal(refusal(pf::kernel<twice<0>>{}.configure(pf::grid(1), pf::block(2000)), out.all()),
                 pf::errc::block, {"2000"});
  expect_refusal(refusal([](cudaStream_t, const float*, float*, int) {}, out.all()), pf::errc::argument,
                 {"no work on the stream"});
  const auto too_wide = [](cudaStream_t stream, const float* from, float* to, int n) {
    twice<0><<<1, 2000, 0, stream>>>(from, to, n);
  };
  CHECK(!refusal(too_wide, out.all()).ok());
  expect_refusal(
      thrown_by([&] { pf::measure(pf::timing_method{true, -1}, launch_twice, in.all(), out.all(), 1); }),
      pf::errc::argument, {"seconds"});
  expect_ok(refusal(launch_twice, out.all()));
}

TEST_CASE("sampling ends with the time budget, after three samples") {
  const filled_array<float> data(ramp());
  CHECK(pf::measure(pf::timing_method{true, 0, 0}, launch_twice, data.all(), data.all(), length).samples ==
        3);
}

// The runs of the benchmarks whose names match.
std::vector<benchmark::BenchmarkReporter::Run> runs_of(const char* filter) {
  struct collector : benchmark::BenchmarkReporter {
    bool ReportContext(const Context& /*context*/) override { return true; }
    void ReportRuns(const std::vector<Run>& some) override {
      runs.insert(runs.end(), some.begin(), some.end());
    }
    std::vector<Run> runs;
  } reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, filter);
  return reporter.runs;
}

TEST_CASE("run_benchmark gives Google Benchmark the time and the counters, or the error") {
  const filled_array<float> in(ramp());
  const filled_array<float> out(ramp());
  pf::timing taken;
  const auto add = [&](const char* name, int threads) {
    benchmark::RegisterBenchmark(name,
                                 [&, threads](benchmark::State& state) {
                                   const auto plan = pf::kernel<twice<0>>{}.configure(pf::cover(length),
                                                                                      pf::block(threads));
                                   taken = pf::run_benchmark(state, plan, in.all(), out.all(), length);
                                 })
        ->UseManualTime()
        ->Iterations(10)
        ->Unit(benchmark::kMicrosecond);
  };
  add("right", 256);
  add("refused", 2000);
  auto run = runs_of("right").at(0);
  CHECK(run.GetAdjustedRealTime() == doctest::Approx(taken.microseconds));
  CHECK(run.counters.at("GB/s").value == doctest::Approx(8e-3 * length / taken.microseconds));
  CHECK(run.counters.at("of_read").value > 0);
  CHECK(run.counters.at("occupancy").value == 1);
  CHECK(runs_of("refused").at(0).counters.empty());
  CHECK(contains(taken.remark, "2000"));
  benchmark::ClearRegisteredBenchmarks();
}

TEST_CASE("alone: measuring goes on after a reset of the device" * doctest::skip()) {
  for (int round = 0; round < 2; ++round) {
    REQUIRE_CUDA(cudaDeviceReset());
    const filled_array<float> data(ramp());
    CHECK(pf::measure(launch_twice, data.all(), data.all(), length).samples >= 3);
  }
}

TEST_CASE("alone: measuring within the memory that is free" * doctest::skip()) {
  constexpr std::size_t mebibyte = 1 << 20;
  const device_array<float> small(mebibyte / 4);
  const device_array<float> large(256 * mebibyte / 4);
  const pf::buffer<float> writable(small.get(), mebibyte / 4);
  const pf::buffer<float> big(large.get(), 256 * mebibyte / 4);
  pf::measure(launch_twice, writable, writable, length);
  std::size_t free = 0;
  std::size_t total = 0;
  REQUIRE_CUDA(cudaMemGetInfo(&free, &total));
  const device_array<char> the_rest(free - device_attribute(cudaDevAttrL2CacheSize));

  const pf::timing taken = pf::measure(launch_twice, writable, writable, length);
  CHECK(!taken.is_cold);
  CHECK(contains(taken.remark, "could not be made cold"));
  CHECK(pf::measure(launch_twice, pf::buffer<const float>(big), writable, length).samples >= 3);
  expect_refusal(thrown_by([&] { pf::measure(launch_twice, writable, big, length); }), pf::errc::cuda,
                 {"out of memory", "257 MiB"});
}

}  // namespace
