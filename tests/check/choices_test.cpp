// Tests occupancy, auto_block's choices, and the block sizes that error messages suggest.
#include <check/profile.hpp>

#include <cuda_occupancy.h>

#include <random>

namespace {

// Returns cuda_occupancy.h's blocks per SM, or -1 if the toolkit does not know the architecture.
int toolkit_blocks_per_sm(const detail::kernel_facts& kernel, const detail::device_facts& device, int threads,
                          int bytes) {
  cudaOccDeviceProp properties;
  properties.computeMajor = device.sm / 10;
  properties.computeMinor = device.sm % 10;
  properties.maxThreadsPerBlock = device.threads_per_block;
  properties.maxThreadsPerMultiprocessor = device.threads_per_sm;
  properties.regsPerBlock = device.registers_per_block;
  properties.regsPerMultiprocessor = device.registers_per_sm;
  properties.warpSize = detail::warp_size;
  properties.sharedMemPerBlock = device.shared_without_opt_in;
  properties.sharedMemPerMultiprocessor = device.shared_per_sm;
  properties.numSms = 1;
  properties.sharedMemPerBlockOptin = device.shared_per_block;
  properties.reservedSharedMemPerBlock = device.reserved_shared;
  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = device.threads_per_block;
  function.numRegs = kernel.registers;
  function.sharedSizeBytes = kernel.static_shared;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = device.shared_per_block - kernel.static_shared;
  function.numBlockBarriers = kernel.barriers;
  cudaOccDeviceState state;
  state.carveoutConfig = kernel.shared_carveout;
  cudaOccResult result{};
  const cudaOccError failed =
      cudaOccMaxActiveBlocksPerMultiprocessor(&result, &properties, &function, &state, threads, bytes);
  return failed == CUDA_OCC_SUCCESS && result.blockLimitBlocks == device.blocks_per_sm
             ? result.activeBlocksPerMultiprocessor
             : -1;
}

TEST_CASE("occupancy matches cuda_occupancy.h") {
  std::mt19937 random(5);
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  int compared = 0;
  for (const detail::device_facts& each : detail::architectures) {
    const detail::device_facts device = detail::architecture_facts(each.sm);
    for (int round = 0; round < 5000; ++round) {
      detail::kernel_facts kernel{1 + below(255), below(1 << below(15))};
      kernel.barriers = below(4) == 0 ? below(17) : 1;
      kernel.shared_carveout = below(3) == 0 ? below(101) : -1;
      const int threads = 1 + below(1 << (5 + below(6)));
      const int bytes = below(1 << below(19));
      const int expected = toolkit_blocks_per_sm(kernel, device, threads, bytes);
      if (expected < 0) continue;
      ++compared;
      INFO("sm_", each.sm, ", round ", round);
      REQUIRE(detail::compute_occupancy(kernel, device, threads, bytes).blocks_per_sm == expected);
    }
  }
  CHECK(compared >= 30000);
}

TEST_CASE("a launch's carveout gives the blocks that were measured on an H100") {
  const int measured[][3] = {{0, 0, 32},     {3000, 3, 2},     {3000, 10, 8},  {3000, 25, 25},
                             {20000, 10, 1}, {20000, 15, 3},   {12000, 30, 7}, {20000, 50, 6},
                             {20000, 75, 9}, {20000, 100, 11}, {70000, 50, 1}, {70000, 75, 2}};
  for (const auto& [bytes, percent, blocks] : measured)
    CHECK(detail::compute_occupancy({16}, detail::h100_facts(), 64, bytes, percent).blocks_per_sm == blocks);
}

TEST_CASE("auto_block spreads a small cover over all SMs, and otherwise maximises occupancy") {
  const profile on;
  const auto threads = [&](auto grid) { return on(grid, pf::auto_block()).shape.threads(); };
  CHECK(threads(pf::cover(8192)) == 32);
  CHECK(threads(pf::cover(1)) == 32);
  CHECK(threads(pf::cover(1 << 24)) == 1024);
  CHECK(threads(pf::cover(100, 100000)) == 128);
  CHECK(threads(pf::grid(2)) == 1024);
  CHECK(threads(pf::fill_device()) == 1024);
  CHECK(on(pf::cover(0), pf::auto_block()).shape.empty());
  expect_refusal(on(pf::cover(-1), pf::auto_block()).status, pf::errc::grid, {"negative"});

  for (long long n = 132 * 32; n < 3000000; n += n / 7) {
    const detail::launch_shape shape = on(pf::cover(n), pf::auto_block()).shape;
    const long long busiest = (shape.grid.x + 131LL) / 132 * shape.threads();
    INFO(n);
    CHECK(shape.grid.x >= 132);
    CHECK(busiest <= (n / 132 + 64) * 8 / 7);
  }
  const profile bounded{traits<pf::min_threads<100>, pf::threads_power_of_two>};
  CHECK(bounded(pf::cover(8192), pf::auto_block()).shape.threads() == 128);
}

TEST_CASE("a required block is chosen, and any other is refused") {
  profile on{traits<pf::extern_shared<float, pf::per_thread<1>>>};
  on.kernel.required_block[0] = 64;
  on.kernel.required_block[1] = 2;
  on.kernel.required_block[2] = 1;
  for (const resolved_launch& each : {on(pf::cover(640), pf::auto_block()),
                                      on(pf::cover(640), pf::block(64, 2)), on(pf::grid(10), pf::block(1))}) {
    expect_ok(each.status);
    CHECK((each.shape.block.x == 64 && each.shape.block.y == 2 && each.shape.grid.x == 10 &&
           each.shape.shared_bytes == 512));
  }
  expect_refusal(on(pf::grid(1), pf::block(128)).status, pf::errc::block,
                 {"128 x 1 x 1", "requires 64 x 2 x 1"});
  on.described = traits<pf::max_threads<64>>;
  expect_refusal(on(pf::grid(1), pf::auto_block()).status, pf::errc::block, {"change the descriptor"});
  on.described = traits<pf::exact_block<128>>;
  expect_refusal(on(pf::grid(1)).status, pf::errc::block, {"change the descriptor"});
}

TEST_CASE("the block that a message suggests is valid") {
  profile on;
  expect_refusal(on(pf::grid(1), pf::block(2, 2, 71)).status, pf::errc::block,
                 {"block.z can be 64", "256 threads"});
  expect_refusal(on(pf::grid(1), pf::block(1, 1, 71)).status, pf::errc::block, {"has 64 threads"});
  expect_refusal(on(pf::grid(1), pf::block(2000, 4)).status, pf::errc::block, {"block.x can be 256"});
  expect_refusal(on(pf::grid(1), pf::block(2000, 2000)).status, pf::errc::block, {"other axes must change"});
  on.described = traits<pf::extern_shared<float, pf::per_thread<100>>>;
  expect_refusal(on(pf::grid(1), pf::block(2000)).status, pf::errc::block, {"has 581 threads"});
  expect_ok(on(pf::grid(1), pf::block(581)).status);
}

TEST_CASE("to_string names error codes and limits") {
  CHECK(std::string(to_string(pf::errc::shared_memory)) == "shared_memory");
  CHECK(std::string(pf::to_string(pf::limit::registers)) == "registers");
}

}  // namespace
