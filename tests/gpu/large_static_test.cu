// Static shared memory over 48 KiB, which sm_90a allows.
#include <support/gpu.hpp>

namespace {

__global__ void reverse(int* out) {
  __shared__ int staged[16384];
  staged[threadIdx.x * 512] = static_cast<int>(threadIdx.x);
  __syncthreads();
  out[threadIdx.x] = staged[(31 - threadIdx.x) * 512];
}

TEST_CASE("large static shared memory launches with or without the trait, and with extern memory") {
  const device_array<int> out(96);
  pf::kernel<reverse>{}.configure(pf::grid(1), pf::block<32>())(out.get());
  const auto claimed =
      pf::kernel<reverse, pf::static_shared<int[16384]>>{}.configure(pf::fill_device(), pf::block<32>());
  claimed(out.get() + 32);
  pf::kernel<reverse, pf::extern_shared<int>>{}.configure(pf::grid(1), pf::block<32>(),
                                                          pf::shared<int>(20000))(out.get() + 64);
  CHECK(claimed.occupancy().blocks_per_sm == 3);
  const std::vector<int> values = out.read();
  CHECK((values[0] == 31 && values[32] == 31 && values[64] == 31));
}

}  // namespace
