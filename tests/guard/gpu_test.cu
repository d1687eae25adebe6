// Guards on the GPU, in checked mode. Each mistake has a twin that is right.
#include <cooperative_groups.h>
#include <cuda_pipeline.h>

#include <algorithm>

#include "guard/gpu.cuh"
#include "guard/kernels.cuh"

namespace by_data {

constexpr auto pointer = pf::errc::pointer;

TEST_CASE("an index just outside an embedding table") {
  const on_gpu table(counting<float>(300 * width));
  const device_array<float> out(3 * width);
  const auto plan = pf::kernel<embed>().configure(pf::grid(3), pf::block(width));
  const on_gpu rows(ints{0, 299, 7});
  plan(table.get(), rows.get(), out.get());
  expect_ok(after_wait());
  CHECK(out.read()[width + 1] == 299 * width + 1);

  rows.set({0, 300, 7});
  plan(table.get(), rows.get(), out.get());
  expect_stopped(pointer, {"embed at gpu_test.cu:", "of block (1, 0, 0) tried to read bytes 38",
                           "of argument 1, which has 38400 B (9600 float)", "kernels.cuh:12", "and 31 more"});
  CHECK(out.read()[width + 1] == 0);
  CHECK(out.read()[2 * width] == 7 * width);

  rows.set({0, 1, -1});
  plan(table.buffer(), rows.get(), out.get());
  REQUIRE_CUDA(cudaDeviceSynchronize());
  expect_refusal(plan.try_launch(table.get(), rows.get(), out.get()), pointer,
                 {"block (2, 0, 0)", "before its start", "an earlier launch"});
  expect_ok(after_wait());
}

TEST_CASE("a value past the bins of a histogram") {
  ints values = counting(256);
  const on_gpu given(values);
  const device_array<int> counts(256);
  const auto plan = pf::kernel<histogram, pf::static_shared<int[256], int[256]>>().configure(one_block(256));
  plan(given.get(), counts.get());
  expect_ok(after_wait());
  CHECK(counts.read() == ints(256, 1));
  values[5] = 256;
  given.set(values);
  plan(given.get(), counts.get());
  expect_stopped(pf::errc::shared_memory,
                 {"thread (5, 0, 0)", "update bytes 1024 to 1027 of the shared array bins"});
}

TEST_CASE("a cursor that steps past its end does not hang") {
  const on_gpu records(ints{1, 0, 2, 0, 0});
  const device_array<int> count;
  const auto plan = pf::kernel<count_records>().configure(one_block(1));
  plan(records.get(), 5, count.get());
  expect_ok(after_wait());
  CHECK(count.first() == 2);
  records.set({1, 0, 3, 0, 0});
  plan(records.get(), 5, count.get());
  expect_stopped(pointer, {"read bytes 24 to 27 of argument 1, which has 20 B"});
}

TEST_CASE("a row whose pitch misaligns its stores") {
  const device_array<char> rows(960);
  const on_gpu chosen(ints{3});
  const auto plan = pf::kernel<clear_row>().configure(one_block(5));
  plan(rows.get(), chosen.get(), 96);
  expect_ok(after_wait());
  plan(rows.get(), chosen.get(), 92);
  expect_stopped(pointer, {"tried to write", "misaligned", "16 B alignment"});
}

TEST_CASE("a struct holds a pointer of any kind of memory, until that is freed") {
  int* all[4] = {};
  REQUIRE_CUDA(cudaMalloc(all, 8));
  REQUIRE_CUDA(cudaMallocHost(all + 1, 8));
  REQUIRE_CUDA(cudaMallocManaged(all + 2, 8));
  REQUIRE_CUDA(cudaMallocAsync(all + 3, 8, nullptr));
  for (int i = 0; i < 4; ++i) REQUIRE_CUDA(cudaMemcpy(all[i] + 1, &i, 4, cudaMemcpyDefault));
  const on_gpu holders(std::vector<holder>{{all[0]}, {all[1]}, {all[2]}, {all[3]}});
  const device_array<int> out(4);
  const auto plan = pf::kernel<through_holder>().configure(one_block(4));
  plan(holders.get(), out.get());
  expect_ok(after_wait());
  CHECK(out.read() == counting(4));

  REQUIRE_CUDA(cudaFree(all[0]));
  plan(holders.get(), out.get());
  expect_stopped(pointer, {"thread (0, 0, 0)", "was freed"});
  holders.set({{all[1]}, {all[1]}, {nullptr}});
  plan(holders.get(), out.get());
  expect_stopped(pointer, {"thread (2, 0, 0)", "null pointer"});
  holders.set({{all[1]}, {all[2] + 1}, {all[1]}});
  plan(holders.get(), out.get());
  expect_stopped(pointer, {"thread (1, 0, 0)", "past the end of an allocation of 8 B"});
}

TEST_CASE("a tree that is too deep for its stack") {
  const device_array<int> count;
  const auto plan = pf::kernel<count_nodes>().configure(one_block(1));
  plan(on_gpu(comb<ints>(32)).get(), count.get());
  expect_ok(after_wait());
  CHECK(count.first() == 63);
  plan(on_gpu(comb<ints>(33)).get(), count.get());
  expect_stopped(pf::errc::local_memory, {"write bytes 128 to 131", "local", "which has 128 B"});
}

TEST_CASE("a recursive callee") {
  const on_gpu children(comb<ints>(12));
  const device_array<int> sums(2);
  const on_gpu weights(counting(23));
  const auto plan = pf::kernel<sum_tree>().configure(one_block(1));
  sum_tree<<<1, 1>>>(children.get(), weights.get(), sums.get());
  plan(children.get(), weights.get(), sums.get() + 1);
  expect_ok(after_wait());
  CHECK(sums.read()[0] == sums.read()[1]);
  plan(children.get(), pf::buffer(weights.get(), 22), sums.get());
  expect_stopped(pointer, {"read bytes 88 to 91 of argument 2"});
}

TEST_CASE("a copy shares the kernel's variables, and guards them") {
  const on_gpu slots(ints{7, 2});
  const auto plan = pf::kernel<use_variables>().configure(one_block(1));
  for (const int factor : {10, 100}) {
    REQUIRE_CUDA(cudaMemcpyToSymbol(factors, &factor, 4, 28));
    plan(slots.get());
  }
  expect_ok(after_wait());
  int total = 0;
  REQUIRE_CUDA(cudaMemcpyFromSymbol(&total, totals, 4, 8));
  CHECK(total == 110);
  slots.set({8, 2});
  plan(slots.get());
  expect_stopped(pointer, {"read bytes 32 to 35", "factors, which has 32 B"});
  slots.set({0, -1});
  plan(slots.get());
  expect_stopped(pointer, {"update bytes -4 to -1", "totals"});
}

__global__ void hold_variables(holder* holders) {
  holders[threadIdx.x].values = threadIdx.x == 0 ? factors : totals;
}

TEST_CASE("a loaded pointer may lead to a variable") {
  const int value = 5;
  REQUIRE_CUDA(cudaMemcpyToSymbol(factors, &value, 4, 4));
  REQUIRE_CUDA(cudaMemcpyToSymbol(totals, &value, 4, 4));
  const device_array<holder> holders(2);
  const device_array<int> out(2);
  hold_variables<<<1, 2>>>(holders.get());
  pf::kernel<through_holder>().configure(one_block(2))(holders.get(), out.get());
  expect_ok(after_wait());
  CHECK(out.read() == ints{5, 5});
}

TEST_CASE("alone: the exit reports what nothing else has" * doctest::skip()) {
  const auto* const holders = new device_array<holder>;  // freeing it would wait
  const auto* const out = new device_array<int>;
  expect_ok(pf::kernel<through_holder>().configure(one_block(1)).try_launch(holders->get(), out->get()));
}

// The last thread is to set the flag that all wait for.
__global__ void wait_for_flag(volatile int* flags, const int* slot) {
  if (blockIdx.x == 0 && threadIdx.x == 63) flags[*slot] = 1;
  while (threadIdx.x < 32 && flags[3] == 0) {
  }
  __syncthreads();
}

// A load that gives 0 would lead round for ever.
__global__ void walk_list(const int* next, int* length) {
  int steps = 0;
  for (int at = 0; at >= 0; at = next[at]) ++steps;
  length[threadIdx.x] = steps;
}

TEST_CASE("an access that is not made leaves no thread waiting") {
  const on_gpu flags(ints(4));
  const on_gpu slot(ints{1 << 28});
  const auto plan = pf::kernel<wait_for_flag, pf::allow_races>().configure(pf::grid(8), pf::block(64));
  plan(flags.get(), slot.get());
  expect_stopped(pointer, {"thread (63, 0, 0)", "tried to write"});
  slot.set({3});
  plan(flags.get(), slot.get());
  expect_ok(after_wait());

  const device_array<int> lengths(256);
  const auto walk = pf::kernel<walk_list>().configure(one_block(256));
  walk(on_gpu(ints{1, 2, -1}).get(), lengths.get());
  expect_ok(after_wait());
  CHECK(lengths.first() == 3);
  walk(on_gpu(ints{1, 2, 1 << 28}).get(), lengths.get());
  expect_stopped(pointer, {"tried to read"});
}

__global__ void repeat_wrongly(const int* slot, int* values, long long trips) {
  for (long long i = 0; i < trips; ++i) {
    if (i % 3 == threadIdx.x) atomicAdd(values + *slot, 1);
  }
}

// The barrier waits for the copy's bytes.
__global__ void wait_for_copy([[maybe_unused]] const float4* in, [[maybe_unused]] const int* chosen,
                              [[maybe_unused]] float4* out) {
#if __CUDA_ARCH__ >= 900
  __shared__ float4 copied;
  __shared__ unsigned long long state;
  const auto barrier = static_cast<unsigned>(__cvta_generic_to_shared(&state));
  if (threadIdx.x == 0) {
    asm volatile(
        "mbarrier.init.shared.b64 [%0], 1;\nfence.proxy.async;\nmbarrier.arrive.expect_tx.shared.b64 _, "
        "[%0], 16;\n"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%1], [%2], 16, [%0];" ::"r"(
            barrier),
        "r"(static_cast<unsigned>(__cvta_generic_to_shared(&copied))), "l"(in + *chosen)
        : "memory");
  }
  __syncthreads();
  asm volatile(
      "{\n.reg .pred p;\nwait: mbarrier.try_wait.parity.shared.b64 p, [%0], 0;\n@!p bra wait;\n}" ::"r"(
          barrier)
      : "memory");
  out[threadIdx.x] = copied;
#endif
}

TEST_CASE("nor does a long loop of bad accesses, or a bulk copy that is not made") {
  const device_array<int> values(4);
  pf::kernel<repeat_wrongly>().configure(one_block(1))(on_gpu(ints{4}).get(), values.get(), 1LL << 40);
  expect_stopped(pointer, {"tried to update bytes 16 to 19"});

  const on_gpu in(counting<float>(8));
  const device_array<float4> out(64);
  const auto plan = pf::kernel<wait_for_copy>().configure(one_block(64));
  plan(reinterpret_cast<const float4*>(in.get()), on_gpu(ints{1}).get(), out.get());
  expect_ok(after_wait());
  CHECK(out.first().w == 7);
  plan(reinterpret_cast<const float4*>(in.get()), on_gpu(ints{2}).get(), out.get());
  expect_stopped(pointer, {"read bytes 32 to 47"});
}

extern __shared__ float4 stage[];

__global__ void copy_chosen(const float4* in, const int* chosen, float4* out) {
  __pipeline_memcpy_async(stage + chosen[1], in + chosen[0], sizeof(float4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  *out = stage[chosen[1]];
}

TEST_CASE("an asynchronous copy, into shared memory that needs an opt-in") {
  const on_gpu in(counting<float>(40));
  const device_array<float4> out;
  const on_gpu chosen(ints{9, 3999});
  const auto plan =
      pf::kernel<copy_chosen, pf::extern_shared<float4>>().configure(one_block(1), pf::shared<float4>(4000));
  const auto* const fours = reinterpret_cast<const float4*>(in.get());
  plan(fours, chosen.get(), out.get());
  expect_ok(after_wait());
  CHECK(out.first().w == 39);
  chosen.set({10, 0});
  plan(fours, chosen.get(), out.get());
  expect_stopped(pointer, {"read bytes 160 to 175"});
  chosen.set({0, 4000});
  plan(fours, chosen.get(), out.get());
  expect_stopped(pf::errc::shared_memory, {"write bytes 64000 to 64015"});
}

__global__ void sum_rows(const int* starts, const int* columns, const float* values, const float* x,
                         float* y) {
  float sum = 0;
  for (int i = starts[threadIdx.x]; i < starts[threadIdx.x + 1]; ++i) sum += values[i] * x[columns[i]];
  y[threadIdx.x] = sum;
}

TEST_CASE("a loop's last element, and each one before it, is checked") {
  const device_array<float> y(2);
  const on_gpu x(counting<float>(50));
  const on_gpu values(std::vector<float>(50, 0.5F));
  const on_gpu columns(counting(50));
  const on_gpu starts(ints(3));
  const auto plan = pf::kernel<sum_rows>().configure(one_block(2));
  for (int length = 2; length <= 50; ++length) {
    INFO(length);
    starts.set({0, 1, length});
    plan(starts.get(), pf::buffer(columns.get(), length), pf::buffer(values.get(), length),
         pf::buffer(x.get(), length), y.get());
    expect_ok(after_wait());
    CHECK(y.read()[1] == static_cast<float>(length * (length - 1)) / 4);
    plan(starts.get(), columns.get(), pf::buffer(values.get(), length - 1), x.get(), y.get());
    expect_stopped(pointer, {"thread (1, 0, 0)", "bytes " + std::to_string(4 * length - 4), "argument 3"});
  }
  for (int wrong = 1; wrong < 50; ++wrong) {
    ints given = counting(50);
    given[wrong] = wrong % 2 == 0 ? 50 : -1;
    columns.set(given);
    plan(starts.get(), columns.get(), values.get(), x.get(), y.get());
    expect_stopped(pointer, {"argument 4", "stopped that access."});
    CHECK(y.read()[1] == static_cast<float>(50 * 49 - 2 * wrong) / 4);
  }
  starts.set({0, 1, INT_MAX});
  plan(starts.get(), columns.get(), values.get(), x.get(), y.get());
  expect_stopped(pointer, {"thread (1, 0, 0)"});
}

__global__ void two_steps(const int* order, int* values) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const int other = values[order[i]];
  cooperative_groups::this_grid().sync();
  values[i] = other;
}

TEST_CASE("a cooperative grid that fills the GPU") {
  const int count = device_attribute(cudaDevAttrMultiProcessorCount) * 1024;
  ints reversed = counting(count);
  std::reverse(reversed.begin(), reversed.end());
  const on_gpu order(reversed);
  const on_gpu values(counting(count));
  const auto plan = pf::kernel<two_steps, pf::cooperative>().configure(pf::grid(count / 256), pf::block(256));
  plan(order.get(), values.get());
  expect_ok(after_wait());
  CHECK(values.read() == reversed);
  order.set({count});
  plan(order.get(), values.get());
  expect_stopped(pointer, {"thread (0, 0, 0) of block (0, 0, 0)"});
}

__global__ void read_neighbour([[maybe_unused]] const int* chosen, [[maybe_unused]] int* out) {
#if __CUDA_ARCH__ >= 900
  __shared__ int own[32];
  const auto cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = static_cast<int>(100 * blockIdx.x + threadIdx.x);
  cluster.sync();
  if (threadIdx.x == 0) out[blockIdx.x] = cluster.map_shared_rank(own, chosen[0])[chosen[1]];
  cluster.sync();
#endif
}

TEST_CASE("another block's shared memory") {
  const on_gpu chosen(ints{1, 31});
  const device_array<int> out(4);
  const auto plan = pf::kernel<read_neighbour, pf::static_shared<int[32]>>().configure(
      pf::grid(4), pf::block(32), pf::cluster(2));
  plan(chosen.get(), out.get());
  expect_ok(after_wait());
  CHECK(out.read() == ints{131, 131, 331, 331});
  for (const ints& wrong : {ints{1, 32}, ints{2, 0}}) {
    chosen.set(wrong);
    plan(chosen.get(), out.get());
    expect_stopped(pf::errc::shared_memory, {"tried to read", "and 3 more"});
  }
}

struct PREFLIGHT_LOCAL node_driver : pf::detail::driver_table {
  PREFLIGHT_DRIVER_FUNCTION(get_kernel, "cuGraphKernelNodeGetParams", CUgraphNode,
                            CUDA_KERNEL_NODE_PARAMS_v2*);
  PREFLIGHT_DRIVER_FUNCTION(update, "cuGraphExecKernelNodeSetParams", CUgraphExec, CUgraphNode,
                            const CUDA_KERNEL_NODE_PARAMS_v2*);
};

TEST_CASE("a graph is guarded on each replay, and follows updates") {
  const on_gpu table(counting<float>(300 * width));
  const on_gpu rows(ints{299});
  const device_array<float> out(width);
  const owned_stream stream;
  const auto plan = pf::kernel<embed>().configure(one_block(width), static_cast<cudaStream_t>(stream));
  owned_graph captured(stream, [&] { plan(table.get(), rows.get(), out.get()); });
  for (const int row : {299, 300, 5, 300, 300}) {
    rows.set({row});
    captured.run();
    row == 300 ? expect_stopped(pointer, {"embed at gpu_test.cu", "38400 B", "31 more"})
               : expect_ok(after_wait());
  }

  owned_graph built;
  cudaGraphNode_t node = plan.add_node(built.graph, {}, table.get(), rows.get(), out.get());
  built.run();
  expect_stopped(pointer, {"38400 B"});
  const on_gpu longer(counting<float>(301 * width));
  plan.update_node(built.instance, node, longer.get(), rows.get(), out.get());
  built.run();
  expect_ok(after_wait());
  CHECK(out.first() == 300 * width);
  plan.update_node(built.instance, node, pf::buffer(longer.get(), 10), rows.get(), out.get());
  built.run();
  expect_stopped(pointer, {"which has 40 B"});

  // CUDA's own update leaves the bounds stale, and the node then runs unguarded.
  const node_driver graphs;
  CUDA_KERNEL_NODE_PARAMS_v2 given = {};
  REQUIRE_CUDA(graphs.get_kernel(node, &given));
  *static_cast<float**>(given.kernelParams[0]) = longer.get();
  REQUIRE_CUDA(graphs.update(built.instance, node, &given));
  built.run();
  expect_ok(after_wait());
  CHECK(out.first() == 300 * width);
}

TEST_CASE("memory that a graph allocates, or whose free is already enqueued") {
  const device_array<int> out;
  const owned_stream stream;
  const auto work = [&] {
    int* values = nullptr;
    holder* held = nullptr;
    REQUIRE_CUDA(cudaMallocAsync(&values, 8, stream));
    REQUIRE_CUDA(cudaMallocAsync(&held, sizeof(holder), stream));
    REQUIRE_CUDA(cudaMemsetAsync(values, 1, 8, stream));
    static holder given;
    given = {values};
    REQUIRE_CUDA(cudaMemcpyAsync(held, &given, sizeof(holder), cudaMemcpyHostToDevice, stream));
    pf::kernel<through_holder>().configure(one_block(1), static_cast<cudaStream_t>(stream))(held, out.get());
    REQUIRE_CUDA(cudaFreeAsync(values, stream));
    REQUIRE_CUDA(cudaFreeAsync(held, stream));
  };
  work();
  expect_ok(after_wait());
  owned_graph captured(stream, work);
  for (int replay = 0; replay < 2; ++replay) captured.run();
  expect_ok(after_wait());
  CHECK(out.first() == 0x01010101);
}

struct link {
  link* next;
};

__global__ void extend(link** head, int count) {
  for (int i = 0; i < count; ++i) *head = new link{*head};
}

__global__ void count_links(link* const* head, int* count) {
  for (const link* at = *head; at; at = at->next) ++*count;
}

TEST_CASE("a list through thousands of allocations, and through the device's heap") {
  std::vector<link*> links(3000);
  link* last = nullptr;
  for (link*& each : links) {
    REQUIRE_CUDA(cudaMalloc(&each, sizeof(link)));
    REQUIRE_CUDA(cudaMemcpy(each, static_cast<void*>(&last), sizeof(link), cudaMemcpyHostToDevice));
    last = each;
  }
  const on_gpu head(std::vector{last});
  const device_array<int> count;
  pf::kernel<extend>().configure(one_block(1))(head.get(), 100);
  pf::kernel<count_links>().configure(one_block(1))(head.get(), count.get());
  expect_ok(after_wait());
  CHECK(count.first() == 3100);
  for (link* const each : links) REQUIRE_CUDA(cudaFree(each));
}

__device__ int twice(int x) { return 2 * x; }
__device__ int thrice(int x) { return 3 * x; }
__device__ int (*const operations[])(int) = {twice, thrice};

__global__ void apply_chosen(const int* chosen, int* values) { values[chosen[1]] = operations[chosen[0]](7); }

TEST_CASE("a kernel that can have no copy runs itself") {
  const device_array<int> values(2);
  pf::kernel<apply_chosen>().configure(one_block(1))(on_gpu(ints{1, 1}).get(), values.get());
  expect_ok(after_wait());
  CHECK(values.read() == ints{0, 21});
}

}  // namespace by_data
