// A fault destroys the context, so CTest runs each case in its own process, set up through the environment.
#undef NDEBUG
#include <support/gpu.hpp>

#include <cassert>
#include <cstdlib>
#include <string>
#include <thread>

namespace {

enum fault_kind { illegal, misaligned, assertion, trap, no_fault };

__device__ void spin(long long cycles) {
  const long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

__global__ void innocent(int* count, long long cycles) {
  spin(cycles);
  atomicAdd(count, 1);
}

__global__ void guilty(int* data, fault_kind kind, int tag, float weight) {
  spin(1000000);
  if (kind == illegal) data[1LL << 40] = tag;
  if (kind == misaligned)
    *reinterpret_cast<volatile float*>(reinterpret_cast<char*>(data) + tag % 2) = weight;
  assert(kind != assertion);
  if (kind == trap) __trap();
}

__global__ void past_span(int* out, int index, pf::shared_span<int> span) { *out = span[index]; }

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  REQUIRE_MESSAGE(value, "set ", std::string(name));
  return value;
}

bool mentions(const pf::status& status, const char* phrase) {
  return std::string(status.message()).find(phrase) != std::string::npos;
}

const auto one_thread = [](const auto& kernel) { return kernel.configure(pf::grid(1), pf::block(1)); };

TEST_CASE("named") {
  const auto kind = static_cast<fault_kind>(std::stoi(setting("FAULT_KIND")));
  const int position = std::stoi(setting("FAULT_POSITION"));
  const int stream_count = std::stoi(setting("FAULT_STREAMS"));
  const device_array<int> data(4);
  const owned_stream streams[3];
  const auto harmless = one_thread(pf::kernel<innocent>{});
  constexpr pf::kernel<guilty, pf::extern_shared<int>> guilty_kernel{};
  const auto harmful = guilty_kernel.configure(pf::grid(1), pf::block(2), pf::shared<int>(16));
  const std::string site = " guilty at fault_test.cu:" + std::to_string(__LINE__ - 1);

  // The first launch is slow, so that a queue builds up behind it.
  for (int i = 0; i < 3000; ++i) {
    cudaStream_t stream = streams[i % stream_count];
    const pf::status launched = i == position
                                    ? harmful.on(stream).try_launch(data.get(), kind, -77, 0.5F)
                                    : harmless.on(stream).try_launch(data.get(), i == 0 ? 20000000 : 0);
    if (!launched.ok()) break;
  }
  const pf::status reports[] = {thrown_by([] { pf::synchronize(); }),
                                thrown_by([&] { pf::synchronize(streams[0]); }),
                                pf::diagnose(cudaDeviceSynchronize()), harmless.try_launch(data.get(), 0),
                                one_thread(pf::kernel<innocent>{}).try_launch(nullptr, 0)};
  for (const pf::status& report : reports) {
    expect_refusal(
        report, pf::errc::kernel_fault,
        {site, "grid (1, 1, 1), block (2, 1, 1), 64 B", "-77, 0.5)", "context is lost", "compute-sanitizer"});
    if (stream_count == 1) CHECK(!mentions(report, "innocent at"));
  }
}

TEST_CASE("every running launch is listed") {
  const device_array<int> data(4);
  const owned_stream streams[2];
  const auto harmless = one_thread(pf::kernel<innocent>{}).on(streams[0]);
  const auto harmful = one_thread(pf::kernel<guilty>{}).on(streams[1]);
  // A kernel's first launch may wait for the whole device, to make room for its stack.
  harmful(data.get(), no_fault, 1, 0.0F);
  harmless(data.get(), 4000000000LL);
  for (int i = 0; i < 300; ++i) harmless.on(streams[1])(data.get(), 0);
  harmful(data.get(), illegal, 1, 0.0F);
  const pf::status report = thrown_by([] { pf::synchronize(); });
  MESSAGE(std::string(report.message()));
  expect_refusal(report, pf::errc::kernel_fault, {"These 2 launches", "guilty at", "4000000000"});
}

TEST_CASE("outside") {
  const device_array<int> data(4);
  const owned_stream stream;
  const auto harmless = one_thread(pf::kernel<innocent>{}).on(stream);
  owned_graph captured(stream,
                       [&] { one_thread(pf::kernel<guilty>{}).on(stream)(data.get(), illegal, 1, 0.0F); });
  REQUIRE_CUDA(cudaGraphInstantiate(&captured.instance, captured.graph, 0));
  harmless(data.get(), 20000000);
  if (setting("FAULT_SOURCE") == "graph") {
    REQUIRE_CUDA(cudaGraphLaunch(captured.instance, stream));
  } else {
    guilty<<<1, 1, 0, stream>>>(data.get(), static_cast<fault_kind>(std::stoi(setting("FAULT_SOURCE"))), 1,
                                0.0F);
  }
  static_cast<void>(harmless.try_launch(data.get(), 0));
  const pf::status report = thrown_by([] { pf::synchronize(); });
  expect_refusal(report, pf::errc::kernel_fault, {"outside preflight or inside a graph"});
  CHECK(!mentions(report, "innocent"));
  CHECK(mentions(report, "captured in graphs or added to them, the latest first:\n  guilty at"));
}

TEST_CASE("a span index out of range") {
  const device_array<int> out;
  const auto plan = pf::kernel<past_span>{}.configure(pf::grid(1), pf::block(1), pf::shared<int>(8));
  plan(out.get(), 7);
  pf::synchronize();
  plan(out.get(), 8);
  expect_refusal(thrown_by([] { pf::synchronize(); }), pf::errc::kernel_fault,
                 {"cudaErrorAssert", "past_span at"});
}

TEST_CASE("unchecked") {
  const device_array<int> data(4);
  const auto harmless = one_thread(pf::kernel<innocent>{});
  one_thread(pf::kernel<guilty>{})(data.get(), illegal, 1, 0.0F);
  const pf::status reports[] = {
      pf::diagnose(cudaDeviceSynchronize()), harmless.try_launch(data.get(), 0),
      pf::kernel<past_span>{}.configure(pf::grid(1), pf::block(1), pf::shared<int>(8)).status()};
  for (const pf::status& report : reports) {
    expect_refusal(report, pf::errc::kernel_fault, {"launched earlier", "PREFLIGHT_CHECK=1"});
    CHECK(report.cuda_error() == cudaErrorIllegalAddress);
  }
}

TEST_CASE("a buffer freed after the capture") {
  const device_array<int> kept;
  const owned_stream stream;
  int* freed = nullptr;
  REQUIRE_CUDA(cudaMalloc(&freed, 64 << 20));
  const auto plan = one_thread(pf::kernel<innocent>{}).on(stream);
  owned_graph captured(stream, [&] {
    plan(freed, 11);
    plan(kept.get(), 22);
  });
  captured.run();
  REQUIRE_CUDA(cudaFree(freed));
  captured.run();
  const pf::status report = thrown_by([] { pf::synchronize(); });
  MESSAGE(std::string(report.message()));
  expect_refusal(report, pf::errc::kernel_fault,
                 {"innocent at fault_test.cu", "[argument 1: freed since], 11)", "0, 22)"});
}

// CTest looks for the report on stderr.
TEST_CASE("the program's own error macro sees the fault") {
  const auto fault = [] {
    one_thread(pf::kernel<guilty>{})(nullptr, illegal, 1, 0.0F);
    CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  };
  setting("FAULT_EXIT") == "thread" ? std::thread(fault).join() : fault();
  if (setting("FAULT_EXIT") != "reset") return;
  cudaDeviceReset();
  std::exit(1);
}

TEST_CASE("a wait that is not preflight's leaves a short list with the launch in it") {
  const device_array<int> data(4);
  const auto harmless = one_thread(pf::kernel<innocent>{});
  const auto harmful = one_thread(pf::kernel<guilty>{});
  harmful(data.get(), no_fault, 1, 0.0F);
  harmless(data.get(), 200000000);
  for (int i = 0; i < 600; ++i) harmful(data.get(), i == 500 ? illegal : no_fault, i, 0.0F);
  const pf::status report = pf::diagnose(cudaDeviceSynchronize());
  expect_refusal(report, pf::errc::kernel_fault, {"may have been running", ", 500, 0)", "pf::synchronize"});
  CHECK((!mentions(report, ", 468, 0)") && !mentions(report, ", 532, 0)")));
}

}  // namespace
