// The dry run against CUDA's own allocations. Run with PREFLIGHT_CHECK=1. Each launch that passes also runs.
#include <cooperative_groups.h>
#include <preflight/nvrtc.hpp>
#include <support/gpu.hpp>
#include <support/images.hpp>
#include <support/mapping_driver.hpp>

#include <cuda/std/mdspan>
#include <cuda/std/span>

#include "dry_run/fits.hpp"

namespace {

__device__ long long own_index() { return 1LL * blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void fill(float* out, long long first, long long n) {
  if (own_index() < n) out[first + own_index()] = 1;
}

template <auto Kernel, class... Given>
pf::status run(long long threads, const Given&... given) {
  const pf::status launched =
      pf::kernel<Kernel>{}.configure(pf::cover(threads), pf::block(128)).try_launch(given...);
  pf::synchronize();
  return launched;
}

template <class Pointer>
pf::status fill_with(const Pointer& out, long long n, long long first = 0) {
  return run<fill>(n, out, first, n);
}

__device__ float symbol[1000];

TEST_CASE("each kind of allocation has just the bytes that were asked for") {
  constexpr std::size_t bytes = 1000 * sizeof(float);
  float* kinds[5] = {};
  REQUIRE_CUDA(cudaMalloc(&kinds[0], bytes));
  REQUIRE_CUDA(cudaMallocManaged(&kinds[1], bytes));
  REQUIRE_CUDA(cudaMallocHost(&kinds[2], bytes));
  REQUIRE_CUDA(cudaMallocAsync(&kinds[3], bytes, nullptr));
  REQUIRE_CUDA(cudaGetSymbolAddress(reinterpret_cast<void**>(&kinds[4]), symbol));
  for (float* const& each : kinds) {
    INFO("kind ", &each - kinds);
    expect_ok(fill_with(each, 1000));
    expect_clean(
        pf::dry_run(pf::kernel<fill>{}, pf::options(pf::cover(1000), pf::block(128)), each, 0, 1000));
    expect_refusal(fill_with(each, 1001), pf::errc::pointer,
                   {"4000 B (1000 float) left in its allocation", "1001 float, or 4004 B"});
    expect_refusal(fill_with(pf::buffer(each, 1001), 1), pf::errc::pointer, {"longer than its allocation"});
  }
}

TEST_CASE("an overrun into the next allocation is refused, whatever its length") {
  for (const long long count : {128, 1 << 18, 1 << 19, 1 << 20}) {
    INFO(count);
    const device_array<float> first(count), second(count), third(count);
    for (const long long wanted : {count + 1, 2 * count, 3 * count, 8 * count})
      expect_refusal(fill_with(first.get(), wanted), pf::errc::pointer, {"left in its allocation"});
    CHECK(second.first() == 0);
  }
}

__global__ void fill_doubles(double* out, std::size_t n) {
  if (static_cast<std::size_t>(own_index()) < n) out[own_index()] = 1;
}

__global__ void fill_and_end(float* out, int n) {
  if (own_index() < n) out[own_index()] = 1;
  if (own_index() == 0) out[n] = 2;
}

TEST_CASE(
    "a count of elements given for bytes, and a last element of its own, are refused beside a neighbour") {
  const device_array<char> first(1024), neighbour(1 << 16);
  expect_refusal(run<fill_doubles>(1024, reinterpret_cast<double*>(first.get()), 1024), pf::errc::pointer,
                 {"1024 B", "8192 B"});
  expect_refusal(run<fill_and_end>(256, reinterpret_cast<float*>(first.get()), 256), pf::errc::pointer,
                 {"257 float"});
  expect_ok(run<fill_and_end>(256, reinterpret_cast<float*>(first.get()), 255));
}

TEST_CASE("the start of an allocation is not taken for the end of the one before it") {
  const device_array<float> first(128), second(128), third(128);
  REQUIRE(second.get() == first.get() + 128);
  for (const long long start : {0, -1}) {
    const pf::status refused = fill_with(second.get(), 130, start);
    CHECK(refused.code() == pf::errc::pointer);
    CHECK_MESSAGE(std::string(refused.message()).find("has 0 B") == std::string::npos,
                  std::string(refused.message()));
  }
}

__global__ void gather(const float* in, const int* places, float* out) {
  out[own_index()] = in[places[own_index()] + 1];
}

__global__ void tally(const int* keys, int* counts, const int* weights, bool is_weighted) {
  atomicAdd(counts + keys[own_index()], is_weighted ? weights[own_index()] : 1);
}

TEST_CASE("behind loaded indices, a pointer may count from 1, and a stale one may go unused") {
  const device_array<float> in(16 << 20), out(128);
  const device_array<int> zeros(128), counts(1);
  expect_ok(run<gather>(128, in.get() - 1, zeros.get(), out.get()));
  const int* const freed = device_array<int>(16 << 20).get() + (4 << 20);
  expect_ok(run<tally>(128, zeros.get(), counts.get(), freed, false));
  expect_refusal(run<tally>(128, zeros.get(), counts.get(), freed, true), pf::errc::pointer,
                 {"argument 3", "freed"});
}

TEST_CASE("inside a pool, only a buffer shows that it is short") {
  const device_array<float> pool(5 << 20);
  expect_ok(fill_with(pool.get() + 1024, 1024));
  expect_refusal(fill_with(pf::buffer(pool.get() + 1024, 1023), 1024), pf::errc::pointer,
                 {"at least 1024 float"});
}

__global__ void fill_range(float* begin, const float* end) {
  for (float* at = begin + threadIdx.x; at < end; at += blockDim.x) *at = 1;
}

__global__ void copy_across(float* base, int offset) { base[offset + threadIdx.x] = base[threadIdx.x]; }

__global__ void fill_batch(float* first, long long stride) { first[blockIdx.x * stride + threadIdx.x] = 1; }

TEST_CASE("an end pointer, a biased pointer and an offset to another allocation pass") {
  const device_array<float> first(128), second(128);
  const long long apart = second.get() - first.get();
  expect_ok(run<fill_range>(1, first.get(), first.get() + 128));
  expect_refusal(run<fill_range>(1, first.get(), first.get() + 129), pf::errc::pointer, {"argument 1"});
  for (const long long bias : {1LL, 1LL << 20, 1LL << 36})
    expect_ok(fill_with(first.get() - bias, 128, bias));
  expect_ok(fill_with(first.get(), 128, apart));
  // The same bytes could be an overrun into a neighbour, so they are not proved.
  expect_remark(
      pf::dry_run(pf::kernel<fill>{}, pf::options(pf::grid(1), pf::block(128)), first.get(), apart, 128),
      "own allocation");
  expect_ok(run<fill_batch>(256, first.get(), apart));
  expect_ok(run<fill_batch>(256, second.get(), -apart));
  expect_ok(run<copy_across>(128, first.get(), pf::narrow(apart)));
  const device_array<float> far(1 << 22);
  expect_ok(run<fill_batch>(256, first.get(), far.get() - first.get()));
}

TEST_CASE("a range that is mapped in pieces is one array, up to its first hole") {
  const mapping_driver calls;
  constexpr long long piece = 2 << 20;
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  char* start = nullptr;
  REQUIRE_CUDA(calls.reserve(&start, 4 * piece, 0, 0, 0));
  for (int i = 0; i < 3; ++i) {
    CUmemGenericAllocationHandle memory = 0;
    REQUIRE_CUDA(calls.create(&memory, piece, &kind, 0));
    REQUIRE_CUDA(calls.map(start + i * piece, piece, 0, memory, 0));
  }
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  REQUIRE_CUDA(calls.set_access(start, 3 * piece, &access, 1));
  auto* const floats = reinterpret_cast<float*>(start);
  constexpr long long count = 3 * piece / sizeof(float);
  expect_ok(fill_with(floats, count));
  expect_ok(fill_with(pf::buffer(floats, count), count));
  expect_refusal(fill_with(floats, count + 1), pf::errc::pointer, {"not mapped"});

  const auto dry_run_of = [&](long long n) {
    return pf::dry_run(pf::kernel<fill>{}, pf::options(pf::cover(n), pf::block(128)), floats, 0, n);
  };
  expect_clean(dry_run_of(count));
  REQUIRE_CUDA(calls.unmap(start + piece, piece));
  CHECK(!is_all_proved(dry_run_of(count)));
  expect_clean(dry_run_of(count / 3));
}

TEST_CASE("a capture survives a refusal, and its own allocations pass at any size") {
  const owned_stream stream;
  const device_array<float> outside(100);
  for (const long long count : {1000, 5000000, 300, 70000, 5000001}) {
    INFO(count);
    const auto plan = pf::kernel<fill>{}.configure(pf::cover(count), pf::block(128), stream);
    owned_graph captured(stream, [&] {
      float* own = nullptr;
      REQUIRE_CUDA(cudaMallocAsync(&own, count * sizeof(float), stream));
      expect_ok(plan.try_launch(own, 0, count));
      expect_ok(plan.try_launch(pf::buffer(own, count), 0, count));
      expect_refusal(plan.try_launch(pf::buffer(own, count - 1), 0, count), pf::errc::pointer, {"at least"});
      expect_refusal(plan.try_launch(outside.get(), 0, count), pf::errc::pointer, {"400 B"});
      REQUIRE_CUDA(cudaFreeAsync(own, stream));
    });
    CHECK(captured.node_count() == 4);
    captured.run();
    pf::synchronize();
  }
}

struct problem {
  int n;
  float* out;
};
using span = cuda::std::span<float>;
using matrix = cuda::std::mdspan<float, cuda::std::dextents<int, 2>>;

__global__ void fill_problem(problem p) {
  if (own_index() < p.n) p.out[own_index()] = 1;
}
__global__ void fill_span(span all, int n) {
  if (own_index() < n) all.data()[own_index()] = 1;
}
__global__ void fill_corner(matrix all) { all(all.extent(0) - 1, all.extent(1) - 1) = 1; }

TEST_CASE("a struct, a span or an mdspan holds a host, freed or short pointer") {
  const device_array<float> live(256);
  float* const freed = device_array<float>(16 << 20).get() + (4 << 20);
  expect_ok(run<fill_problem>(256, problem{256, live.get()}));
  expect_refusal(run<fill_problem>(257, problem{257, live.get()}), pf::errc::pointer,
                 {"the pointer at byte 8 of argument 1", "1024 B"});
  expect_refusal(run<fill_problem>(256, problem{256, freed}), pf::errc::pointer,
                 {"the pointer at byte 8 of argument 1", "freed"});
  std::vector<float> on_host(256);
  if (device_attribute(cudaDevAttrPageableMemoryAccess) == 0)
    expect_refusal(run<fill_problem>(256, problem{256, on_host.data()}), pf::errc::pointer,
                   {"at byte 8 of argument 1", "pageable"});

  expect_ok(run<fill_span>(256, span(live.get(), 256), 256));
  expect_refusal(run<fill_span>(1, span(live.get(), 257), 1), pf::errc::pointer,
                 {"argument 1", "longer than its allocation"});
  expect_refusal(run<fill_span>(256, span(live.get(), 255), 256), pf::errc::pointer,
                 {"at byte 0 of argument 1", "256 float"});
  expect_refusal(run<fill_span>(1, span(freed, 256), 1), pf::errc::pointer, {"argument 1", "freed"});
  expect_ok(run<fill_corner>(1, matrix(live.get(), 16, 16)));
  expect_refusal(run<fill_corner>(1, matrix(live.get(), 16, 17)), pf::errc::pointer,
                 {"argument 1", "longer than its allocation"});
  expect_refusal(run<fill_corner>(1, matrix(freed, 16, 16)), pf::errc::pointer, {"argument 1", "freed"});
}

__global__ void copy_or_clear(const float* in, float* out, int n) {
#if __CUDA_ARCH__ >= 800
  __shared__ float staged[128];
  const auto to = static_cast<unsigned>(__cvta_generic_to_shared(staged + threadIdx.x));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;\ncp.async.wait_all;" ::"r"(to),
               "l"(in + threadIdx.x), "r"(own_index() < n ? 4 : 0)
               : "memory");
  out[threadIdx.x] = staged[threadIdx.x];
#endif
}

__global__ void read_neighbour(float* out) {
#if __CUDA_ARCH__ >= 900
  extern __shared__ float own[];
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = blockIdx.x;
  cluster.sync();
  out[own_index()] =
      cluster.map_shared_rank(own, (cluster.block_rank() + 1) % cluster.num_blocks())[threadIdx.x];
  cluster.sync();
#endif
}

TEST_CASE("a copy of no bytes, and another block's shared memory, pass") {
  const device_array<float> in(100), out(128);
  expect_ok(run<copy_or_clear>(128, in.get(), out.get(), 100));
  expect_refusal(run<copy_or_clear>(128, in.get(), out.get(), 101), pf::errc::pointer, {"argument 1"});
  const auto with = [&](int count) {
    return pf::kernel<read_neighbour, pf::extern_shared<float>>{}
        .configure(pf::grid(4), pf::block(32), pf::cluster(4), pf::shared<float>(count))
        .try_launch(out.get());
  };
  expect_refusal(with(31), pf::errc::shared_memory, {"at least 32 float"});
  expect_ok(with(32));
  CHECK(out.first() == 1);
}

TEST_CASE("kernels from an image or from source, and their variables") {
  const device_array<float> out(1);
  for (const char* format : {"ptx", "fatbin"}) {
    const auto plan = pf::library::from_file(image_path(format))
                          .get<void(float*, float)>("set")
                          .configure(pf::grid(1), pf::block(1));
    expect_ok(plan.try_launch(out.get(), 1.0F));
    expect_refusal(plan.try_launch(pf::buffer(out.get(), 0), 1.0F), pf::errc::pointer, {"at least 1 float"});
  }
  const auto from_cubin = pf::library::from_file(image_path("cubin")).get<void(float*, float)>("set");
  expect_refusal(
      pf::dry_run(from_cubin, pf::options(pf::grid(1), pf::block(1)), pf::pretend<float>(1), 1.0F).status(),
      pf::errc::image, {"no PTX"});

  const pf::library compiled = pf::compile(
      "__device__ float table[10]; namespace ns { __constant__ float steps[3] = {1, 2, 3}; } __managed__ int "
      "seen[7];\n"
      "__global__ void step(float* out) { if (blockIdx.x + 1 == gridDim.x) "
      "out[threadIdx.x] = ns::steps[blockIdx.x] + table[threadIdx.x % 10] + seen[0]; }",
      {{"-lineinfo"}, {}, {}});
  const auto with = [&](int blocks, int threads) {
    return compiled.get<void(float*)>("step")
        .configure(pf::grid(blocks), pf::block(threads))
        .try_launch(compiled.global<float>("table"));
  };
  CHECK((compiled.global<float>("ns::steps").size() == 3 && compiled.global<int>("seen").size() == 7));
  expect_refusal(thrown_by([&] { compiled.global<float>("absent"); }), pf::errc::image, {"absent"});
  expect_refusal(with(3, 11), pf::errc::pointer, {"at least 11 float", ":2."});
  expect_refusal(with(4, 10), pf::errc::pointer, {"the variable steps"});
  expect_ok(with(3, 10));
  pf::synchronize();
}

TEST_CASE("dry_run on the GPU takes real and pretended memory, and launches nothing") {
  const device_array<float> out(100);
  const auto options = pf::options(pf::cover(100), pf::block(32));
  const pf::dry_report report = pf::dry_run(pf::kernel<fill>{}, options, out.get(), 0, 100);
  expect_clean(report);
  CHECK((report.reach(1).end == 400 && report.occupancy().blocks_per_sm > 0 && out.first() == 0));
  expect_clean(pf::dry_run(pf::kernel<fill>{}, options, pf::pretend<float>(100), 0, 100));
  CHECK(!pf::dry_run(pf::kernel<fill>{}, options, pf::pretend<float>(99), 0, 100));
  CHECK(!pf::dry_run(pf::kernel<fill>{}, options, out.get(), 1, 100));
}

}  // namespace
