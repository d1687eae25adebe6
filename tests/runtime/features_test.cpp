// Tests clusters, attributes and graphs.
#include <preflight/preflight.cuh>
#include <runtime/fake_cuda.hpp>
#include <support/expect.hpp>

namespace {

void any(int* /*out*/) {}
void in_pairs(long* /*out*/) {}

pf::detail::kernel_facts with_cluster_of_two() {
  pf::detail::kernel_facts facts{16};
  facts.cluster[0] = 2;
  facts.cluster[1] = facts.cluster[2] = 1;
  return facts;
}

const fake::kernel compiled_any{reinterpret_cast<const void*>(any), "any"};
const fake::kernel compiled_in_pairs{reinterpret_cast<const void*>(in_pairs), "in_pairs",
                                     with_cluster_of_two()};

template <class... Options>
auto with_ints(int count, const Options&... options) {
  cudaSetDevice(fake::large);
  return pf::kernel<any, pf::extern_shared<int>>{}.configure(pf::block(128), pf::shared<int>(count),
                                                             options...);
}

auto carveout(int percent) {
  cudaLaunchAttribute attribute{};
  attribute.id = static_cast<cudaLaunchAttributeID>(pf::detail::carveout_attribute);
  std::memcpy(&attribute.val, &percent, sizeof(percent));
  return pf::attribute(attribute);
}

TEST_CASE("clusters") {
  const auto plan = with_ints(0, pf::fill_device(), pf::cluster(16));
  CHECK(plan.grid().x == 22 * 16 * 6);
  plan(nullptr);
  CHECK(fake::last_launch().attributes.at(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim.x == 16);
  expect_refusal(with_ints(0, pf::grid(32), pf::cluster(32)).status(), pf::errc::cluster, {"over the 16"});
  expect_refusal(with_ints(0, pf::grid(10), pf::cluster(4)).status(), pf::errc::cluster, {"Use 8 or 12"});

  // Configure twice, since a kernel with its own cluster size must stay off the fast path.
  for (int pass = 0; pass < 2; ++pass) {
    CHECK(pf::kernel<in_pairs>{}.configure(pf::cover(96), pf::block(32)).grid().x == 4);
    expect_refusal(pf::kernel<in_pairs>{}.configure(pf::grid(3), pf::block(32)).status(), pf::errc::cluster,
                   {"no multiple"});
  }
  cudaSetDevice(fake::small);
  expect_refusal(plan.try_launch(nullptr), pf::errc::unsupported, {"no clusters"});
}

TEST_CASE("a carveout affects every residency calculation") {
  CHECK(with_ints(5000, pf::fill_device(), carveout(100)).grid().x == 11 * 132);
  const auto plan = with_ints(5000, pf::fill_device(), carveout(10));
  CHECK((plan.grid().x == 132 && plan.occupancy().blocks_per_sm == 1));
  CHECK(plan.occupancy().limited_by == pf::limit::shared_memory);
  plan(nullptr);
  CHECK(fake::last_launch().attributes.count(pf::detail::carveout_attribute) == 1);

  const auto clustered = with_ints(5000, pf::fill_device(), pf::cluster(4), carveout(10));
  CHECK((clustered.grid().x == 20 * 6 && clustered.shared_bytes() == 20000));
  expect_refusal(with_ints(5000, pf::grid(1), carveout(10), pf::min_occupancy(0.5)).status(),
                 pf::errc::occupancy, {"limited by shared memory"});
  expect_refusal(pf::kernel<any, pf::cooperative, pf::extern_shared<int>>{}
                     .configure(pf::grid(133), pf::block(128), pf::shared<int>(5000), carveout(10))
                     .status(),
                 pf::errc::cooperative, {"over the 132"});
  expect_refusal(with_ints(0, pf::grid(1), carveout(101)).status(), pf::errc::shared_memory,
                 {"101", "0 to 100"});
}

TEST_CASE("a device-updatable node's handle reaches the caller") {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeDeviceUpdatableKernelNode;
  attribute.val.deviceUpdatableKernelNode.deviceUpdatable = 1;
  const cudaGraphDeviceNode_t& handle = attribute.val.deviceUpdatableKernelNode.devNode;
  const auto plan = with_ints(0, pf::grid(1), pf::options(pf::attribute(attribute)));
  CHECK(!handle);
  plan(nullptr);
  CHECK(handle);
  const void* const added = plan.add_node(fake::graph(), {}, nullptr);
  CHECK(added == static_cast<const void*>(handle));
}

TEST_CASE("nodes get a plan's sizes, attributes and edges") {
  const auto plan = with_ints(20000, pf::grid(6), pf::cluster(2), pf::overlap_previous());
  cudaGraphNode_t empty = with_ints(0, pf::cover(0)).add_node(fake::graph(), {}, nullptr);
  cudaGraphNode_t first = plan.add_node(fake::graph(), {empty}, nullptr);
  cudaGraphNode_t second = plan.add_node(fake::graph(), {empty, first}, nullptr);
  const fake::node& node = fake::node_of(second);
  CHECK(fake::node_of(empty).type == CU_GRAPH_NODE_TYPE_EMPTY);
  CHECK((node.parameters.gridDimX == 6 && node.parameters.sharedMemBytes == 80000));
  CHECK(node.attributes.at(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim.x == 2);
  CHECK(node.edges.at(&fake::node_of(empty)) == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT);
  CHECK(node.edges.at(&fake::node_of(first)) == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);

  with_ints(0, pf::cover(0)).update_node(fake::instance(), second, nullptr);
  CHECK(!node.is_enabled);
  with_ints(1, pf::grid(8), pf::cluster(2)).update_node(fake::instance(), second, nullptr);
  CHECK((node.is_enabled && node.parameters.gridDimX == 8));
  expect_refusal(with_ints(1, pf::grid(8)).try_update_node(fake::instance(), second, nullptr),
                 pf::errc::argument, {"cannot change"});

  cudaGraphNode_t refused = nullptr;
  expect_refusal(plan.try_add_node(refused, fake::graph(), {first, first}, nullptr), pf::errc::cuda,
                 {"named once"});
  expect_refusal(plan.try_add_node(refused, nullptr, {}, nullptr), pf::errc::argument, {"graph is null"});
  CHECK(!refused);
}

}  // namespace
