// Tests configure's checks on a real device.
#include <gpu/kernels.cuh>
#include <support/gpu.hpp>

#include <cstddef>
#include <string>

namespace {

using counter = device_array<unsigned long long>;
constexpr pf::kernel<count_threads> counting{};
constexpr pf::kernel<add_shared_size, pf::extern_shared<std::byte>> sizing{};

__global__ void __launch_bounds__(256) bounded(int* out) { *out = 1; }

__global__ void static_and_extern(float* out) {
  __shared__ float fixed[4];
  extern __shared__ float flexible[];
  fixed[threadIdx.x % 4] = 1;
  flexible[threadIdx.x] = 2;
  __syncthreads();
  *out = fixed[3 - threadIdx.x % 4] + flexible[blockDim.x - 1 - threadIdx.x];
}

pf::status refusal_from_wrapper(pf::call_site at = {}) {
  return pf::kernel<count_threads>{}.configure(pf::grid(1), pf::block(0), at).status();
}

TEST_CASE("a call_site names the wrapper's caller") {
  const pf::status refusal = refusal_from_wrapper();
  const int line = __LINE__ - 1;
  expect_refusal(refusal, pf::errc::block, {"configure_test.cu:" + std::to_string(line) + ":"});
}

TEST_CASE("cover launches enough blocks, and nothing for empty input") {
  const counter count;
  const auto plan = counting.configure(pf::cover(1000, 3), pf::block(128, 2));
  expect_ok(plan.status());
  CHECK(plan.grid().x == 8);
  CHECK(plan.grid().y == 2);
  plan(count.get());
  counting.configure(pf::cover(0), pf::block(32))(count.get());
  CHECK(count.first() == 1024 * 4);
  CHECK(counting.configure(pf::cover(2147483647), pf::block(256)).grid().x == 8388608);
}

TEST_CASE("a refusal names the kernel, the call site and the numbers, and launches nothing") {
  const counter count;
  const auto plan = counting.configure(pf::grid(1), pf::block(33, 32));
  const std::string site = "count_threads at configure_test.cu:" + std::to_string(__LINE__ - 1) + ": ";
  CHECK(!plan);
  expect_refusal(plan.status(), pf::errc::block, {site, "1056", "1024"});
  expect_refusal(plan.try_launch(count.get()), pf::errc::block, {site});
  expect_refusal(thrown_by([&] { plan(count.get()); }), pf::errc::block, {site});
  CHECK(count.first() == 0);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("grid and block limits") {
  expect_refusal(counting.configure(pf::grid(1), pf::block(1, 1, 71)).status(), pf::errc::block,
                 {"block.z", "64"});
  expect_refusal(counting.configure(pf::grid(1, 65536), pf::block(1)).status(), pf::errc::grid,
                 {"grid.y", "65535"});
  expect_refusal(counting.configure(pf::grid((1LL << 32) + 1), pf::block(1)).status(), pf::errc::grid,
                 {"4294967297"});
  expect_refusal(counting.configure(pf::grid(-1), pf::block(1)).status(), pf::errc::grid, {"-1"});
  expect_refusal(counting.configure(pf::grid(0), pf::block(1)).status(), pf::errc::grid, {"cover"});
  const counter count;
  counting.configure(pf::grid(1, 65535), pf::block(1, 1, 64))(count.get());
  CHECK(count.first() == 65535 * 64);
}

TEST_CASE("launch bounds and register limits give different errors") {
  expect_refusal(pf::kernel<bounded>{}.configure(pf::grid(1), pf::block(512)).status(), pf::errc::block,
                 {"__launch_bounds__(256)"});
  constexpr pf::kernel<many_registers<150>> heavy{};
  cudaFuncAttributes compiled{};
  REQUIRE_CUDA(cudaFuncGetAttributes(&compiled, many_registers<150>));
  expect_refusal(
      heavy.configure(pf::grid(1), pf::block(512)).status(), pf::errc::registers,
      {"many_registers", std::to_string(compiled.numRegs), std::to_string(compiled.maxThreadsPerBlock)});
  heavy.configure(pf::grid(1), pf::block(compiled.maxThreadsPerBlock))(nullptr, 0);
  pf::synchronize();
}

TEST_CASE("the opt-in is automatic and counts static memory too") {
  const device_array<float> out;
  constexpr pf::kernel<static_and_extern, pf::static_shared<float[4]>, pf::extern_shared<float>> both{};
  both.configure(pf::grid(1), pf::block(32), pf::shared<float>(49152 / 4))(out.get());
  CHECK(out.first() == 3);
  cudaFuncAttributes compiled{};
  REQUIRE_CUDA(cudaFuncGetAttributes(&compiled, static_and_extern));
  const std::size_t most = (shared_limit() - compiled.sharedSizeBytes) / 4;
  both.configure(pf::grid(1), pf::block(32), pf::shared<float>(most))(out.get());
  expect_refusal(both.configure(pf::grid(1), pf::block(32), pf::shared<float>(most + 1)).status(),
                 pf::errc::shared_memory, {"At most " + std::to_string(most) + " float elements fit"});
  pf::synchronize();
}

TEST_CASE("a plan survives the user lowering the opt-in") {
  const counter total;
  const auto plan = sizing.configure(pf::grid(1), pf::block(1), pf::shared<std::byte>(60000));
  plan(total.get());
  REQUIRE_CUDA(cudaFuncSetAttribute(add_shared_size, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
  CHECK(plan.occupancy().blocks_per_sm > 0);
  plan(total.get());
  REQUIRE_CUDA(cudaFuncSetAttribute(add_shared_size, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
  const owned_stream stream;
  owned_graph(stream, [&] { plan.on(stream)(total.get()); }).run();
  REQUIRE_CUDA(cudaFuncSetAttribute(add_shared_size, cudaFuncAttributeMaxDynamicSharedMemorySize, 100));
  sizing.configure(pf::grid(1), pf::block(1), pf::shared<std::byte>(1000), stream)(total.get());
  CHECK(total.first() == 181000);
}

TEST_CASE("a descriptor that understates its kernel is refused") {
  constexpr pf::kernel<static_and_extern, pf::static_shared<>, pf::extern_shared<float, pf::per_thread<1>>>
      no_static{};
  expect_refusal(no_static.configure(pf::grid(1), pf::block(32)).status(), pf::errc::descriptor,
                 {"static_shared"});
  expect_refusal(
      pf::kernel<local_array<100>, pf::max_local<64>>{}.configure(pf::grid(1), pf::block(1)).status(),
      pf::errc::descriptor, {"max_local<64>", "400"});
  expect_ok(pf::kernel<local_array<100>, pf::max_local<400>>{}.configure(pf::grid(1), pf::block(1)).status());
}

TEST_CASE("local memory: over the limit, and over what can be reserved") {
  expect_refusal(pf::kernel<local_array<307200>>{}.configure(pf::grid(1), pf::block(640)).status(),
                 pf::errc::local_memory, {"1228800", "512 KiB", "GB"});
  const device_array<int> data(2);
  const auto plan = pf::kernel<local_array<125000>>{}.configure(pf::grid(1), pf::block(1));
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  REQUIRE_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  const bool fits = 500000ULL * device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) *
                        device_attribute(cudaDevAttrMultiProcessorCount) <
                    total_bytes;
  const pf::status launched = plan.try_launch(data.get(), 0);
  if (!fits) expect_refusal(launched, pf::errc::local_memory, {"reserve", "500000"});
  pf::synchronize();
}

TEST_CASE("fill_device, auto_block and min_occupancy") {
  const auto filled = counting.configure(pf::fill_device(), pf::auto_block());
  CHECK(filled.occupancy().fraction == 1.0);
  CHECK(filled.grid().x ==
        filled.occupancy().blocks_per_sm * device_attribute(cudaDevAttrMultiProcessorCount));
  CHECK(pf::kernel<bounded>{}.configure(pf::grid(1), pf::auto_block()).block().x == 256);

  const auto bytes = pf::shared<std::byte>(shared_limit());
  const auto low = sizing.configure(pf::grid(1), pf::block(64), bytes);
  CHECK(low.occupancy().blocks_per_sm == 1);
  CHECK(low.occupancy().limited_by == pf::limit::shared_memory);
  expect_ok(sizing.configure(pf::grid(1), pf::block(64), bytes, pf::min_occupancy(low.occupancy().fraction))
                .status());
  expect_refusal(sizing.configure(pf::grid(1), pf::block(64), bytes, pf::min_occupancy(0.5)).status(),
                 pf::errc::occupancy, {"limited by shared memory"});
}

TEST_CASE("an unrelated pending error stays as it was") {
  const counter count;
  REQUIRE(cudaSetDevice(1000) == cudaErrorInvalidDevice);
  pf::kernel<local_array<3>>{}.configure(pf::grid(1), pf::block(1))(reinterpret_cast<int*>(count.get()), 0);
  CHECK(!counting.configure(pf::grid(0), pf::block(1)));
  pf::synchronize();
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
}

void host_function(int* /*out*/) {}

TEST_CASE("a function that is no kernel is refused") {
  expect_refusal(pf::kernel_ref<void(int*)>{host_function}.configure(pf::grid(1), pf::block(1)).status(),
                 pf::errc::image, {"no __global__ kernel"});
  CHECK(cudaGetLastError() == cudaSuccess);
}

}  // namespace
