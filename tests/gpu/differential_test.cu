// Around every limit, configure accepts exactly what CUDA itself launches, and reports the same occupancy.
#include <gpu/kernels.cuh>
#include <support/gpu.hpp>

#include <cstddef>
#include <random>

namespace {

__global__ void plain(float* /*data*/, int /*rounds*/) {}

__global__ void __launch_bounds__(200) bounded(float* /*data*/, int /*rounds*/) {}

template <int Bytes>
__global__ void with_static(float* data, int rounds) {
  __shared__ volatile char bytes[Bytes];
  if (rounds == 0) return;
  bytes[rounds] = 1;
  data[0] = bytes[rounds - 1];
}

__global__ void with_barriers(float* /*data*/, int rounds) {
  if (rounds != 0) asm volatile("bar.sync 15, 32;");
}

using function = void (*)(float*, int);
const function kernels[] = {plain,
                            bounded,
                            with_static<10>,
                            with_static<20000>,
                            with_static<49152>,
                            with_barriers,
                            many_registers<40>,
                            many_registers<70>,
                            many_registers<150>,
                            many_registers<230>};

class generator {
 public:
  int between(int low, int high) { return std::uniform_int_distribution<int>(low, high)(random_); }
  int near(std::initializer_list<int> limits) {
    return std::max(0, limits.begin()[between(0, static_cast<int>(limits.size()) - 1)] + between(-1, 1));
  }

  dim3 block(int max_threads) {
    switch (between(0, 5)) {
      case 0:
        return near({1, 32, 1024, max_threads});
      case 1:
        return dim3(between(1, 34), between(1, 34));
      case 2:
        return dim3(between(1, 4), between(1, 5), near({1, 64}));
      case 3:
        return dim3(1, near({1024, max_threads}));
      default:
        return between(1, max_threads);
    }
  }

  dim3 grid() {
    switch (between(0, 15)) {
      case 0:
        return dim3(1, near({1, 65535}));
      case 1:
        return dim3(1, 1, near({1, 65535}));
      case 2:
        return between(0, 1) == 0 ? 0U : 2147483648U;
      default:
        return between(1, 9);
    }
  }

  int shared(int limit, int static_bytes) {
    switch (between(0, 3)) {
      case 0:
        return near({0, limit, limit - static_bytes, 49152, 49152 - static_bytes});
      case 1:
        return between(0, limit + limit / 8);
      default:
        return between(0, 12000);
    }
  }

 private:
  std::mt19937 random_{20261};
};

TEST_CASE("8000 seeded configurations") {
  generator random;
  const int limit = shared_limit();
  int accepted = 0;
  constexpr int rounds = 8000;
  for (int round = 0; round < rounds; ++round) {
    const int which = random.between(0, static_cast<int>(std::size(kernels)) - 1);
    const void* const stub = reinterpret_cast<const void*>(kernels[which]);
    cudaFuncAttributes compiled{};
    REQUIRE_CUDA(cudaFuncGetAttributes(&compiled, stub));
    const auto static_bytes = static_cast<int>(compiled.sharedSizeBytes);
    const dim3 grid = random.grid();
    const dim3 block = random.block(compiled.maxThreadsPerBlock);
    const int shared = random.shared(limit, static_bytes);
    INFO("kernel ", which, ", grid ", grid.x, " ", grid.y, " ", grid.z, ", block ", block.x, " ", block.y,
         " ", block.z, ", shared ", shared);

    // Reset the attribute to its default, so that preflight has to opt in itself.
    REQUIRE_CUDA(
        cudaFuncSetAttribute(stub, cudaFuncAttributeMaxDynamicSharedMemorySize, 49152 - static_bytes));
    const pf::kernel_ref<void(float*, int), pf::extern_shared<std::byte>> kernel{kernels[which]};
    const auto plan = kernel.configure(pf::grid(grid), pf::block(block), pf::shared<std::byte>(shared));
    INFO(std::string(plan.status().message()));
    if (plan) expect_ok(plan.try_launch(nullptr, 0));

    float* data = nullptr;
    int none = 0;
    void* arguments[] = {static_cast<void*>(&data), &none};
    REQUIRE_CUDA(
        cudaFuncSetAttribute(stub, cudaFuncAttributeMaxDynamicSharedMemorySize, limit - static_bytes));
    const bool launches = cudaLaunchKernel(stub, grid, block, arguments, shared, nullptr) == cudaSuccess;
    static_cast<void>(cudaGetLastError());
    REQUIRE(static_cast<bool>(plan) == launches);
    if (!launches) continue;

    ++accepted;
    int blocks = 0;
    REQUIRE_CUDA(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, stub, block.x * block.y * block.z, shared));
    REQUIRE(plan.occupancy().blocks_per_sm == blocks);
  }
  pf::synchronize();
  MESSAGE(accepted, " accepted");
  CHECK(accepted > rounds / 4);
  CHECK(accepted < rounds * 9 / 10);
}

TEST_CASE("auto_block keeps as many threads resident as CUDA's own choice") {
  for (const function kernel : kernels) {
    int grid = 0;
    int block = 0;
    REQUIRE_CUDA(cudaOccupancyMaxPotentialBlockSize(&grid, &block, kernel));
    const auto plan =
        pf::kernel_ref<void(float*, int)>{kernel}.configure(pf::fill_device(), pf::auto_block());
    CHECK(plan.grid().x * plan.block().x == static_cast<unsigned>(grid * block));
  }
}

TEST_CASE("barriers are reported when they limit occupancy") {
  const auto occupancy = pf::kernel<with_barriers>{}.configure(pf::grid(1), pf::block(32)).occupancy();
  CHECK(occupancy.limited_by == (device_sm() >= 90 ? pf::limit::barriers : pf::limit::blocks));
}

}  // namespace
