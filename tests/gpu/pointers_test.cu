// Tests checked mode's pointer validation. Run with PREFLIGHT_CHECK=1.
#include <support/gpu.hpp>
#include <support/mapping_driver.hpp>

#include <vector>

namespace {

__global__ void ignore(int /*first*/, const double* /*second*/) {}
__global__ void set_one(double* out) { *out = 1; }
__global__ void allocate(double** out) { *out = static_cast<double*>(malloc(64)); }
__device__ double symbol[4];
__constant__ double constant[4];

pf::status launch_with(const void* pointer, cudaStream_t stream = nullptr) {
  return pf::kernel<ignore>{}
      .configure(pf::grid(1), pf::block(1), stream)
      .try_launch(0, static_cast<const double*>(pointer));
}

void* junk() { return reinterpret_cast<void*>(0xdeadbeef000); }  // NOLINT(performance-no-int-to-ptr)

// This case runs first, since a pool survives a reset, and the heap's address depends on whether one exists.
TEST_CASE("freed pool memory is refused, and the heap passes, whatever the heap's size") {
  for (const std::size_t megabytes : {4096, 16}) {
    for (const bool pool_first : {false, true}) {
      INFO(megabytes, " MB, pool first: ", pool_first);
      REQUIRE_CUDA(cudaDeviceReset());
      void* pooled = nullptr;
      if (pool_first) REQUIRE_CUDA(cudaMallocAsync(&pooled, 1 << 20, nullptr));
      REQUIRE_CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, megabytes << 20));
      const device_array<double*> allocated;
      pf::kernel<allocate>{}.configure(pf::grid(1), pf::block(1))(allocated.get());
      if (!pool_first) REQUIRE_CUDA(cudaMallocAsync(&pooled, 1 << 20, nullptr));
      expect_ok(launch_with(allocated.first()));
      REQUIRE_CUDA(cudaFreeAsync(pooled, nullptr));
      pf::synchronize();
      expect_refusal(launch_with(static_cast<char*>(pooled) + 4096), pf::errc::pointer, {"freed"});
    }
  }
}

TEST_CASE("invalid pointers are refused, and the context survives") {
  const device_array<double> live(1000);
  void* freed = nullptr;
  REQUIRE_CUDA(cudaMalloc(&freed, 64 << 20));
  REQUIRE_CUDA(cudaFree(freed));
  expect_refusal(launch_with(static_cast<char*>(freed) + 4096), pf::errc::pointer,
                 {"ignore at pointers_test.cu", "argument 2", "freed"});
  expect_refusal(launch_with(junk()), pf::errc::pointer, {"argument 2 (0xdeadbeef000)", "junk"});
  expect_refusal(launch_with(reinterpret_cast<char*>(live.get()) + 4), pf::errc::pointer,
                 {"misaligned", "8 B"});

  const std::vector<double> pageable(100);
  MESSAGE("pageable access: ", device_attribute(cudaDevAttrPageableMemoryAccess));
  if (device_attribute(cudaDevAttrPageableMemoryAccess) != 0) {
    expect_ok(launch_with(pageable.data()));
  } else {
    expect_refusal(launch_with(pageable.data()), pf::errc::pointer, {"argument 2", "pageable host memory"});
  }
  pf::kernel<set_one>{}.configure(pf::grid(1), pf::block(1))(live.get());
  CHECK(live.first() == 1);
}

TEST_CASE("a small allocation that was freed, beside a live one") {
  const device_array<double> live(3);
  void* freed = nullptr;
  REQUIRE_CUDA(cudaMalloc(&freed, 24));
  REQUIRE_CUDA(cudaFree(freed));
  expect_refusal(launch_with(freed), pf::errc::pointer, {"freed"});
}

TEST_CASE("every kind of valid pointer passes") {
  expect_ok(launch_with(nullptr));
  for (const std::size_t count : {3, 1 << 18, 1 << 22}) {
    const device_array<double> array(count);
    expect_ok(launch_with(array.get() + count));
  }
  void* memory = nullptr;
  REQUIRE_CUDA(cudaMallocHost(&memory, 4096));
  expect_ok(launch_with(memory));
  expect_ok(launch_with(static_cast<char*>(memory) + 4096));
  REQUIRE_CUDA(cudaMallocManaged(&memory, 4096));
  expect_ok(launch_with(memory));
  REQUIRE_CUDA(cudaMallocAsync(&memory, 4096, nullptr));
  expect_ok(launch_with(memory));
  REQUIRE_CUDA(cudaGetSymbolAddress(&memory, symbol));
  expect_ok(launch_with(memory));
  REQUIRE_CUDA(cudaGetSymbolAddress(&memory, constant));
  expect_ok(launch_with(memory));
  pf::synchronize();
}

TEST_CASE("memory from malloc in a kernel passes") {
  const device_array<double*> allocated;
  pf::kernel<allocate>{}.configure(pf::grid(1), pf::block(1))(allocated.get());
  expect_ok(launch_with(allocated.first()));
}

TEST_CASE("mapped memory needs access") {
  REQUIRE_CUDA(cudaSetDevice(0));
  const mapping_driver calls;
  constexpr std::size_t piece = 2 << 20;
  CUmemAllocationProp kind{};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  char* start = nullptr;
  REQUIRE_CUDA(calls.reserve(&start, 2 * piece, 0, 0, 0));
  for (const std::size_t offset : {std::size_t{0}, piece}) {
    CUmemGenericAllocationHandle memory = 0;
    REQUIRE_CUDA(calls.create(&memory, piece, &kind, 0));
    REQUIRE_CUDA(calls.map(start + offset, piece, 0, memory, 0));
  }
  expect_refusal(launch_with(start), pf::errc::pointer, {"argument 2", "cuMemSetAccess"});
  const CUmemAccessDesc access{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
  REQUIRE_CUDA(calls.set_access(start, piece, &access, 1));
  expect_ok(launch_with(start));
  expect_ok(launch_with(start + piece));  // the end of the first piece
  expect_refusal(launch_with(start + piece + 8), pf::errc::pointer, {"cuMemSetAccess"});
}

TEST_CASE("checked mode never invalidates a capture, and graph memory passes during and after it") {
  // After the reset, checked mode creates its journal inside the capture.
  REQUIRE_CUDA(cudaDeviceReset());
  const owned_stream stream;
  const owned_stream other;
  void* memory = nullptr;
  owned_graph captured(stream, [&] {
    REQUIRE_CUDA(cudaMallocAsync(&memory, 4096, stream));
    expect_ok(launch_with(memory, stream));
    expect_ok(launch_with(nullptr, other));
    expect_refusal(launch_with(junk(), stream), pf::errc::pointer, {"junk"});
  });
  CHECK(captured.node_count() == 2);
  captured.run();
  expect_ok(launch_with(memory));
  pf::synchronize();
}

TEST_CASE("journal slots are reused") {
  for (int i = 0; i < 50000; ++i) REQUIRE(launch_with(nullptr).ok());
  pf::synchronize();
  expect_refusal(pf::diagnose(cudaErrorIllegalAddress), pf::errc::kernel_fault,
                 {"No checked launch was running"});
}

}  // namespace
