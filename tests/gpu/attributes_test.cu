// Tests attributes that change residency or return a handle, and CUDA handles as arguments. Needs sm_90.
#include <cooperative_groups.h>
#include <support/gpu.hpp>

#include <cuda/stream_ref>

namespace {

// Sets counts[0] to the most blocks that ran on one SM at once. The other elements are per-SM counters.
__global__ void count_resident(int* counts) {
  if (threadIdx.x == 0) {
    unsigned sm = 0;
    asm("mov.u32 %0, %%smid;" : "=r"(sm));
    atomicMax(counts, atomicAdd(counts + 1 + sm, 1) + 1);
    for (const long long start = clock64(); clock64() - start < 300000;) {
    }
    atomicSub(counts + 1 + sm, 1);
  }
  __syncthreads();
}

__global__ void meet(int* count) {
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicAdd(count, 1);
}

__global__ void keep_handles(cudaGraphDeviceNode_t node, cudaGraphExec_t graph, int* out) {
  *out = static_cast<int>(node != nullptr) + static_cast<int>(graph != nullptr);
}

auto carveout(int percent) {
  cudaLaunchAttribute attribute{};
  attribute.id = static_cast<cudaLaunchAttributeID>(pf::detail::carveout_attribute);
  std::memcpy(&attribute.val, &percent, sizeof(percent));
  return pf::attribute(attribute);
}

// CUDA 12.4 has no such attribute.
TEST_SUITE("a carveout" * doctest::skip(CUDART_VERSION < 12050)) {
  TEST_CASE("gives the blocks per SM that run") {
    const int sms = device_attribute(cudaDevAttrMultiProcessorCount);
    for (const int bytes : {0, 100, 1000, 3000, 7200, 12000, 20000, 31000, 40000, 70000, 120000}) {
      for (int percent = 0; percent <= 100; percent += 5) {
        const device_array<int> counts(1024);
        const auto plan = pf::kernel<count_resident, pf::extern_shared<char>>{}.configure(
            pf::grid(32 * sms), pf::block(64), pf::shared<char>(bytes), carveout(percent));
        plan(counts.get());
        CHECK_MESSAGE(plan.occupancy().blocks_per_sm == counts.first(), bytes, " B at ", percent, "%");
      }
    }
  }

  TEST_CASE("sizes a cooperative grid that can synchronise, with and without clusters") {
    constexpr pf::kernel<meet, pf::cooperative, pf::extern_shared<int>> together{};
    for (const int percent : {0, 10, 15, 40, 100}) {
      const auto options =
          pf::options(pf::fill_device(), pf::block<128>(), pf::shared<int>(5000), carveout(percent));
      for (const auto& plan : {together.configure(options), together.configure(options, pf::cluster(4))}) {
        const device_array<int> count;
        plan(count.get());
        CHECK(count.first() == plan.grid().x);
      }
    }
  }
}

TEST_CASE("a device-updatable node's handle comes back, and handles pass as arguments") {
  const device_array<int> out;
  const owned_stream stream;
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeDeviceUpdatableKernelNode;
  attribute.val.deviceUpdatableKernelNode.deviceUpdatable = 1;
  const cudaGraphDeviceNode_t& handle = attribute.val.deviceUpdatableKernelNode.devNode;
  const auto one_thread = pf::options(pf::grid(1), pf::block(1), cuda::stream_ref(stream));
  const auto updatable = pf::kernel<keep_handles>{}.configure(one_thread, pf::attribute(attribute));

  owned_graph captured(stream, [&] { updatable(nullptr, nullptr, out.get()); });
  cudaGraphDeviceNode_t from_capture = handle;
  CHECK(from_capture != nullptr);
  captured.run();
  const owned_graph built;
  updatable.add_node(built.graph, {}, nullptr, nullptr, out.get());
  CHECK((handle != nullptr && handle != from_capture));

  pf::synchronize();
  pf::kernel<keep_handles>{}.configure(one_thread)(from_capture, captured.instance, out.get());
  pf::synchronize(cuda::stream_ref(stream));
  CHECK(out.first() == 2);
}

}  // namespace
