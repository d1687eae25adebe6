// Tests that monitoring launches preserves concurrency. This also runs in checked mode and under
// preflight-run.
#include <support/gpu.hpp>

namespace {

constexpr long long timeout_cycles = 10000000000;  // in cycles

// Waits for `expected` kernels to arrive. Increments counts[1] on a timeout.
__global__ void meet(int* counts, int expected) {
  atomicAdd(counts, 1);
  for (const long long start = clock64(); atomicAdd(counts, 0) < expected;) {
    if (clock64() - start > timeout_cycles) return static_cast<void>(atomicAdd(counts + 1, 1));
  }
}

// Waits for the host to set a flag. Sets flags[1] on a timeout.
__global__ void wait_for_host(volatile int* flags) {
  for (const long long start = clock64(); flags[0] == 0 && flags[1] == 0;) {
    if (clock64() - start > timeout_cycles) flags[1] = 1;
  }
}

TEST_CASE("kernels on 32 streams run together") {
  const device_array<int> counts(2), spare(2);
  const owned_stream streams[32];
  const auto plan = pf::kernel<meet>{}.configure(pf::grid(1), pf::block(1));
  plan(spare.get(), 0);
  pf::synchronize();
  for (const owned_stream& each : streams) plan.on(each)(counts.get(), 32);
  CHECK(counts.read() == std::vector<int>{32, 0});
}

TEST_CASE("a queue holds 95% of 1,022 launches behind a kernel that waits for the host") {
  const device_array<int> counts(2);
  int* flags = nullptr;
  REQUIRE_CUDA(cudaMallocHost(&flags, 2 * sizeof(int)));
  flags[0] = flags[1] = 0;
  const auto step = pf::kernel<meet>{}.configure(pf::grid(1), pf::block(1));
  step(counts.get(), 0);
  pf::kernel<wait_for_host>{}.configure(pf::grid(1), pf::block(1))(flags);
  for (int i = 0; i < 971; ++i) step(counts.get(), 0);
  *static_cast<volatile int*>(flags) = 1;
  CHECK(counts.first() == 972);
  CHECK(flags[1] == 0);
}

}  // namespace
