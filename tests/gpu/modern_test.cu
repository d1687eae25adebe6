// Cooperative launches, clusters, overlap and attributes. Needs sm_90.
#include <cooperative_groups.h>
#include <support/gpu.hpp>

#include <cstddef>
#include <string>

namespace {

// Every block adds one, and reads the total after the grid barrier.
__global__ void meet(unsigned* arrived_and_seen) {
  if (threadIdx.x == 0) atomicAdd(arrived_and_seen, 1);
  cooperative_groups::this_grid().sync();
  arrived_and_seen[1] = arrived_and_seen[0];
}

__device__ unsigned blocks_in_cluster() {
  unsigned blocks = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
#endif
  return blocks;
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define CLUSTER_DIMS(...) __cluster_dims__(__VA_ARGS__)
#define BLOCK_SIZE(...) __block_size__(__VA_ARGS__)
#else
#define BLOCK_SIZE(...)
#define CLUSTER_DIMS(...)
#endif

__global__ void any_cluster(unsigned* out) { *out = blocks_in_cluster(); }
#ifdef __NVCC__  // Clang puts no cluster size in its PTX
__global__ void CLUSTER_DIMS(2, 2, 1) cluster_of_4(unsigned* out) { *out = blocks_in_cluster(); }
__global__ void CLUSTER_DIMS(16, 1, 1) cluster_of_16(unsigned* out) { *out = blocks_in_cluster(); }
__global__ void CLUSTER_DIMS() cluster_required(unsigned* out) { *out = blocks_in_cluster(); }
#endif

__global__ void after_previous(unsigned* count) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  ++*count;
}

constexpr pf::kernel<meet, pf::cooperative> meeting{};
constexpr pf::kernel<any_cluster> clustered{};

cudaLaunchAttribute cluster_attribute(unsigned x) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {x, 1, 1};
  return attribute;
}

TEST_CASE("a cooperative grid must be resident") {
  const device_array<unsigned> counts(2);
  const auto full = meeting.configure(pf::fill_device(), pf::block(256));
  full(counts.get());
  CHECK(counts.read()[1] == full.grid().x);
  expect_refusal(meeting.configure(pf::grid(full.grid().x + 1), pf::block(256)).status(),
                 pf::errc::cooperative, {std::to_string(full.grid().x)});
}

TEST_CASE("a cluster must divide the grid and fit") {
  const device_array<unsigned> out;
  expect_refusal(clustered.configure(pf::grid(10), pf::block(32), pf::cluster(4)).status(), pf::errc::cluster,
                 {"Use 8 or 12"});
  expect_refusal(clustered.configure(pf::grid(32), pf::block(32), pf::cluster(32)).status(),
                 pf::errc::cluster, {"over the"});
  CHECK(clustered.configure(pf::cover(33), pf::block(32), pf::cluster(4)).grid().x == 4);
  for (const unsigned size : {1U, 3U, 8U, 16U}) {
    const auto plan = clustered.configure(pf::fill_device(), pf::block(32), pf::cluster(size));
    if (size == 16 && device_sm() != 90) continue;
    plan(out.get());
    CHECK(out.first() == size);
  }
}

TEST_CASE("configure accepts exactly the clusters that CUDA launches") {
  const device_array<unsigned> out;
  unsigned* argument = out.get();
  void* arguments[] = {static_cast<void*>(&argument)};
  constexpr pf::kernel<any_cluster, pf::extern_shared<std::byte>> any{};
  constexpr pf::kernel<any_cluster, pf::extern_shared<std::byte>, pf::cooperative> together{};
  for (const int shared : {0, shared_limit() / 2 - 1024, shared_limit()}) {
    for (const unsigned threads : {32U, 1024U}) {
      for (unsigned size = 1; size <= 18; ++size) {
        INFO("cluster ", size, ", threads ", threads, ", shared ", shared);
        const auto bytes = pf::shared<std::byte>(shared);
        const auto plan = any.configure(pf::grid(size * 2), pf::block(threads), pf::cluster(size), bytes);
        const auto full = together.configure(pf::fill_device(), pf::block(threads), pf::cluster(size), bytes);
        cudaLaunchAttribute attributes[2] = {cluster_attribute(size), {}};
        attributes[1].id = cudaLaunchAttributeCooperative;
        attributes[1].val.cooperative = 1;
        const auto cuda_launches = [&](unsigned blocks, unsigned attribute_count) {
          const cudaLaunchConfig_t config{blocks,  threads,    static_cast<std::size_t>(shared),
                                          nullptr, attributes, attribute_count};
          const cudaError_t result =
              cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(any_cluster), arguments);
          static_cast<void>(cudaGetLastError());
          return result == cudaSuccess;
        };
        CHECK(static_cast<bool>(plan) == cuda_launches(size * 2, 1));
        if (!plan) continue;
        CHECK(full.try_launch(out.get()).ok());
        CHECK(!cuda_launches(full.grid().x + size, 2));
      }
    }
  }
  pf::synchronize();
}

#ifdef __NVCC__
TEST_CASE("a kernel with __cluster_dims__") {
  const device_array<unsigned> out;
  constexpr pf::kernel<cluster_of_4> fixed{};
  fixed.configure(pf::grid(4, 2), pf::block(32))(out.get());
  CHECK(out.first() == 4);
  fixed.configure(pf::fill_device(), pf::block(32), pf::cluster(2, 2))(out.get());
  expect_refusal(fixed.configure(pf::grid(4, 3), pf::block(32)).status(), pf::errc::cluster, {"grid.y of 3"});
  expect_refusal(fixed.configure(pf::grid(4, 2), pf::block(32), pf::cluster(4)).status(), pf::errc::cluster,
                 {"__cluster_dims__"});
  expect_refusal(pf::kernel<cluster_required>{}.configure(pf::grid(6), pf::block(32)).status(),
                 pf::errc::cluster, {"must be given cluster"});
  pf::kernel<cluster_required>{}.configure(pf::grid(6), pf::block(32), pf::cluster(3))(out.get());
  CHECK(out.first() == 3);
  if (device_sm() != 90) return;
  pf::kernel<cluster_of_16>{}.configure(pf::cover(1), pf::block(32))(out.get());
  CHECK(out.first() == 16);
}
#endif

#if CUDART_VERSION >= 13000 && defined(__NVCC__)
__global__ void BLOCK_SIZE((64, 1, 1), (2, 1, 1)) fixed_block(unsigned* threads) { atomicAdd(threads, 1); }

TEST_CASE("the grid counts blocks under __block_size__ too") {
  const device_array<unsigned> threads;
  const auto plan = pf::kernel<fixed_block, pf::exact_block<64>>{}.configure(pf::grid(6));
  plan(threads.get());
  owned_graph built;
  plan.add_node(built.graph, {}, threads.get());
  built.run();
  CHECK(threads.first() == 2 * 6 * 64);
}
#endif

TEST_CASE("attributes reach the launch, and get the same checks as the matching options") {
  cudaLaunchAttribute priority{};
  priority.id = cudaLaunchAttributePriority;
  priority.val.priority = -1;
  const device_array<unsigned> out;
  const owned_stream stream;
  const auto plan = clustered.configure(pf::grid(4), pf::block(32), pf::attribute(priority),
                                        pf::attribute(cluster_attribute(2)), stream);
  owned_graph captured(stream, [&] { plan(out.get()); });
  cudaGraphNode_t nodes[2] = {};
  std::size_t count = 1;
  REQUIRE_CUDA(cudaGraphGetNodes(captured.graph, nodes, &count));
  nodes[1] = plan.add_node(captured.graph, {nodes[0]}, out.get());
  for (cudaGraphNode_t node : nodes) {
    cudaLaunchAttributeValue value{};
    REQUIRE_CUDA(cudaGraphKernelNodeGetAttribute(node, cudaLaunchAttributePriority, &value));
    CHECK(value.priority == -1);
  }
  captured.run();
  CHECK(out.first() == 2);
  for (cudaGraphNode_t node : nodes) plan.update_node(captured.instance, node, out.get());
  expect_refusal(
      clustered.configure(pf::grid(4), pf::block(32)).try_update_node(captured.instance, nodes[1], out.get()),
      pf::errc::argument, {"cluster"});
  expect_refusal(
      clustered.configure(pf::grid(3), pf::block(32), pf::attribute(cluster_attribute(2))).status(),
      pf::errc::cluster, {});
}

TEST_CASE("overlap, clusters and cooperative launch combine on a stream, in a capture and as nodes") {
  const device_array<unsigned> count;
  const owned_stream stream;
  const auto overlapping = pf::kernel<after_previous>{}.configure(pf::grid(1), pf::block(1), pf::cluster(1),
                                                                  pf::overlap_previous(), stream);
  const auto twice = [&] { overlapping(count.get()), overlapping(count.get()); };
  twice();
  pf::synchronize(stream);
  owned_graph(stream, twice).run();
  owned_graph built;
  overlapping.add_node(built.graph, {overlapping.add_node(built.graph, {}, count.get())}, count.get());
  built.run();
  CHECK(count.first() == 6);

  const device_array<unsigned> counts(2);
  const auto all = meeting.configure(pf::fill_device(), pf::block(64), pf::cluster(2), stream);
  all(counts.get());
  pf::synchronize(stream);
  owned_graph(stream, [&] { all(counts.get()); }).run();
  owned_graph with_node;
  all.add_node(with_node.graph, {}, counts.get());
  with_node.run();
  CHECK(counts.read()[1] == 3 * all.grid().x);
  // This kernel never waits for the previous launch, which has already finished.
  pf::kernel<meet, pf::cooperative, pf::skip_dry_run>{}.configure(
      pf::grid(2), pf::block(64), pf::overlap_previous(), stream)(counts.get());
  CHECK(counts.read()[1] == 3 * all.grid().x + 2);
}

}  // namespace
