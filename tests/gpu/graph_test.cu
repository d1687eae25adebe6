// Plans in stream capture and as graph nodes.
#include <gpu/kernels.cuh>
#include <support/gpu.hpp>

#include <cstddef>
#include <thread>

namespace {

__global__ void append_digit(int* number, int digit) { *number = *number * 10 + digit; }

constexpr pf::kernel<append_digit> appending{};

TEST_CASE("a kernel's first use is inside a capture, on a new thread too") {
  const device_array<unsigned long long> total;
  const owned_stream stream;
  owned_graph captured(stream, [&] {
    pf::kernel<add_shared_size, pf::extern_shared<std::byte>>{}.configure(
        pf::grid(1), pf::auto_block(), pf::shared<std::byte>(60000), pf::min_occupancy(0.01),
        stream)(total.get());
    std::thread([&] {
      const auto plan = pf::kernel<count_threads>{}.configure(pf::grid(1), pf::block(5));
      CHECK(plan.on(stream).try_launch(total.get()).ok());
    }).join();
    CHECK(!appending.configure(pf::grid(0), pf::block(1), stream));
  });
  CHECK(captured.node_count() == 2);
  CHECK(total.first() == 0);
  captured.run();
  captured.run();
  CHECK(total.first() == 2 * 60005);
}

TEST_CASE("nodes run in the order of their dependencies, and take new arguments") {
  const device_array<int> number;
  const auto plan = appending.configure(pf::grid(1), pf::block(1));
  const auto empty = appending.configure(pf::cover(0), pf::block(1));
  owned_graph built;
  cudaGraphNode_t first = plan.add_node(built.graph, {}, number.get(), 1);
  cudaGraphNode_t gap = empty.add_node(built.graph, {first}, number.get(), 9);
  cudaGraphNode_t last =
      plan.add_node(built.graph, std::vector<cudaGraphNode_t>{first, gap}, number.get(), 2);
  built.run();
  CHECK(number.first() == 12);

  plan.update_node(built.instance, last, number.get(), 3);
  built.run();
  CHECK(number.first() == 1213);

  empty.update_node(built.instance, first, number.get(), 9);
  empty.update_node(built.instance, gap, number.get(), 9);
  built.run();
  plan.update_node(built.instance, first, number.get(), 4);
  built.run();
  CHECK(number.first() == 1213343);
  expect_refusal(plan.try_update_node(built.instance, gap, number.get(), 9), pf::errc::argument,
                 {"no kernel node"});
}

TEST_CASE("an update can change the sizes") {
  const device_array<unsigned long long> total;
  constexpr pf::kernel<add_shared_size, pf::extern_shared<std::byte>> sizing{};
  owned_graph built;
  cudaGraphNode_t node = sizing.configure(pf::grid(1), pf::block(1), pf::shared<std::byte>(10))
                             .add_node(built.graph, {}, total.get());
  built.run();
  sizing.configure(pf::grid(2), pf::block(1), pf::shared<std::byte>(60000))
      .update_node(built.instance, node, total.get());
  built.run();
  CHECK(total.first() == 120010);
}

TEST_CASE("a refusal leaves the graph as it was") {
  const device_array<int> number;
  const auto plan = appending.configure(pf::grid(1), pf::block(1));
  owned_graph built;
  owned_graph other;
  cudaGraphNode_t stranger = plan.add_node(other.graph, {}, number.get(), 1);
  cudaGraphNode_t node = nullptr;
  expect_refusal(
      appending.configure(pf::grid(1), pf::block(2000)).try_add_node(node, built.graph, {}, number.get(), 1),
      pf::errc::block, {});
  expect_refusal(plan.try_add_node(node, built.graph, {}, number.get(), pf::narrow(1e10)), pf::errc::argument,
                 {"argument 2"});
  expect_refusal(plan.try_add_node(node, built.graph, {stranger}, number.get(), 1), pf::errc::cuda,
                 {"belongs to the graph"});
  expect_refusal(plan.try_add_node(node, nullptr, {}, number.get(), 1), pf::errc::argument, {"null"});
  CHECK(node == nullptr);
  CHECK(built.node_count() == 0);
}

}  // namespace
