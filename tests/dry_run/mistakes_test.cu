// Mistakes of size from public reports, each beside its right twin. It is built with -G too.
#include <cassert>

#include "dry_run/fits.hpp"

namespace {

auto on_h100(int blocks, int threads) {
  return pf::options(pf::grid(blocks), pf::block(threads), pf::profile(90));
}
auto floats(long long count) { return pf::pretend<float>(count); }

template <auto Kernel, class... Given>
pf::dry_report run(int blocks, int threads, Given... given) {
  return pf::dry_run(pf::kernel<Kernel>{}, on_h100(blocks, threads), given...);
}

template <auto Kernel, class T, class... Given>
pf::dry_report run_with_shared(int threads, int count, Given... given) {
  return pf::dry_run(pf::kernel<Kernel, pf::extern_shared<T>>{},
                     pf::options(on_h100(1, threads), pf::shared<T>(count)), given...);
}

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void stage_query(const float* query, float* out, int d) {
  extern __shared__ float staged[];
  for (int i = 0; i < d && threadIdx.x == 0; ++i) staged[i] = query[i];
  __syncthreads();
  out[threadIdx.x] = staged[0];
}

TEST_CASE("one thread fills more shared memory than the launch gives") {
  expect_refusal(
      run_with_shared<stage_query, float>(32, 3, floats(12), floats(32), 12).status(),
      pf::errc::shared_memory,
      {"stage_query at mistakes_test.cu:", "thread (0, 0, 0) of block (0, 0, 0) would write bytes ",
       " to 47 of extern shared memory, "
       "which has 12 B (3 float). The launch needs at least 12 float."});
  expect_clean(run_with_shared<stage_query, float>(32, 12, floats(12), floats(32), 12));
}

TEST_CASE("shared memory is sized for another type") {
  expect_refusal(run_with_shared<stage_query, short>(32, 12, floats(12), floats(32), 12).status(),
                 pf::errc::shared_memory, {"at least 24 short"});
  expect_clean(run_with_shared<stage_query, short>(32, 24, floats(12), floats(32), 12));
}

__global__ void unguarded(float* out) { out[own_index()] = 1; }

TEST_CASE("a kernel has no guard") {
  const pf::dry_report report = run<unguarded>(2, 64, floats(90));
  expect_refusal(report.status(), pf::errc::pointer,
                 {"thread (63, 0, 0) of block (1, 0, 0) would write bytes 508 to 511 of argument 1, which "
                  "has 360 B (90 float).",
                  "at least 128 float"});
  CHECK((report.reach(1).begin == 0 && report.reach(1).end == 512 && report.reach(2).end == 0));
#if defined(HAS_SOURCE_LINES)
  expect_refusal(report.status(), pf::errc::pointer, {"See mistakes_test.cu:"});
#endif
  expect_clean(run<unguarded>(2, 64, floats(128)));
}

__global__ void aligns_its_tile(float* out) {
  extern __shared__ char bytes[];
  const std::size_t address = (reinterpret_cast<std::size_t>(bytes) + 16 + 127) / 128 * 128;
  auto* const tile = reinterpret_cast<float*>(address);  // NOLINT(performance-no-int-to-ptr)
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x];
}

TEST_CASE("a shared size leaves out the padding") {
  expect_refusal(run_with_shared<aligns_its_tile, char>(32, 16 + 128, floats(32)).status(),
                 pf::errc::shared_memory, {"at least 256 char"});
  expect_clean(run_with_shared<aligns_its_tile, char>(32, 256, floats(32)));
}

template <class Index>
__global__ void clear_rows(float* out, int cols) {
  const Index row = static_cast<int>(blockIdx.x);
  for (int col = threadIdx.x; col < cols; col += blockDim.x) out[row * cols + col] = 0;
}

TEST_CASE("an index overflows an int") {
  expect_refusal(run<clear_rows<int>>(262144, 256, floats(262144LL * 8960), 8960).status(), pf::errc::pointer,
                 {"bytes -", "negative offset", "overflows 32 bits"});
  expect_clean(run<clear_rows<long long>>(262144, 256, floats(262144LL * 8960), 8960));
}

// __ldg keeps the load whole: Clang splits a plain copy in two.
__global__ void read_wide(const int* in, int4* out) { *out = __ldg(reinterpret_cast<const int4*>(in)); }

TEST_CASE("a pointer is read as a wider type") {
  const auto ints = pf::pretend<int>(8);
  expect_refusal(run<read_wide>(1, 1, ints.data() + 1, pf::pretend<int4>(1)).status(), pf::errc::pointer,
                 {"argument 1", "needs 16 B alignment"});
  expect_clean(run<read_wide>(1, 1, ints.data() + 4, pf::pretend<int4>(1)));
}

struct problem {
  int n;
  const float* in;
  float* out;
};

__global__ void copy_problem(float scale, problem p) {
  if (own_index() < p.n) p.out[own_index()] = scale * p.in[own_index()];
}

TEST_CASE("a struct holds a short or a null pointer") {
  const auto with = [](float* out) {
    return run<copy_problem>(4, 32, 1.0F, problem{100, floats(100).data(), out});
  };
  expect_refusal(with(floats(99).data()).status(), pf::errc::pointer,
                 {"the pointer at byte 16 of argument 2", "396 B", "400 B"});
  expect_refusal(with(nullptr).status(), pf::errc::pointer,
                 {"the pointer at byte 16 of argument 2, which is null"});
  expect_clean(with(floats(100).data()));
}

__global__ void partial_sums(float* partial) {
  if (threadIdx.x == 0) partial[blockIdx.x] = 1;
}

TEST_CASE("a grid that fills the device outgrows its scratch space") {
  const auto on = [](int sm_count) {
    return pf::dry_run(pf::kernel<partial_sums>{},
                       pf::options(pf::fill_device(), pf::block(1024), pf::profile(90, sm_count)),
                       floats(32));
  };
  expect_refusal(on(88).status(), pf::errc::pointer, {"block (175, 0, 0)", "at least 176 float"});
  expect_clean(on(16));
}

__global__ void strided(float* out, unsigned n) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(out + i, 1);
}

TEST_CASE("a stride or a counter wraps, and the loop never ends") {
  expect_refusal(run<strided>(1 << 22, 1024, floats(1000), 1000U).status(), pf::errc::argument,
                 {"never ends"});
  expect_refusal(run<strided>(2, 32, floats(~0U), ~0U).status(), pf::errc::argument, {"never ends"});
  expect_clean(run<strided>(1 << 21, 1024, floats(1000), 1000U));
}

__global__ void fixed_tile(float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = 1;
  __syncthreads();
  out[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

__global__ void two_spans(float* out, pf::shared_span<float> first, pf::shared_span<int> second) {
  first[threadIdx.x] = 1;
  second[threadIdx.x] = 2;
  __syncthreads();
  *out = first[0] + second[0];
}

TEST_CASE("a block outgrows a static array, or a span that has another behind it") {
  expect_refusal(run<fixed_tile>(1, 65, floats(65)).status(), pf::errc::shared_memory,
                 {"the shared array tile", "256 B"});
  expect_clean(run<fixed_tile>(1, 64, floats(64)));
  const auto with = [](int first) {
    return pf::dry_run(pf::kernel<two_spans>{},
                       pf::options(on_h100(1, 32), pf::shared<float>(first), pf::shared<int>(32)), floats(1));
  };
  expect_refusal(with(31).status(), pf::errc::shared_memory, {"shared_span 1", "at least 32 float"});
  expect_clean(with(32));
}

__global__ void insists(const float* in, int n, int trapping) {
  assert(n % 4 == 0);
  assert(in[0] > 0);
  if (own_index() == trapping) __trap();
}

TEST_CASE("an assert or a trap is refused where it is sure") {
  expect_refusal(run<insists>(9, 32, floats(1), 6, -1).status(), pf::errc::argument,
                 {"would fail the assert `n % 4 == 0`"});
  expect_refusal(run<insists>(9, 32, floats(1), 8, 100).status(), pf::errc::argument,
                 {"thread (4, 0, 0) of block (3, 0, 0) would reach a trap"});
  expect_clean(run<insists>(9, 32, floats(1), 8, 288));
}

__global__ void optional_output(float* out) {
  if (out) out[threadIdx.x] = 1;
}

__global__ void behind_data(const float* flags, float* out) {
  if (flags[threadIdx.x] > 0) out[threadIdx.x + 1000] = 1;
}

__global__ void gather(const int* places, const float* in, float* out) {
  out[threadIdx.x] = in[places[threadIdx.x]];
}

__global__ void from_one(float* biased) { biased[threadIdx.x + 1] = 1; }

TEST_CASE("what depends on data is a remark, and the rest is still checked") {
  expect_remark(run<behind_data>(1, 32, floats(32), floats(32)),
                "of argument 2, whose reach depends on data");
  expect_clean(run<behind_data>(1, 32, floats(32), floats(1032)));
  expect_remark(run<gather>(1, 32, pf::pretend<int>(32), floats(1), floats(32)),
                "of argument 2, whose reach depends on data");
  expect_refusal(run<gather>(1, 32, pf::pretend<int>(32), floats(1), floats(31)).status(), pf::errc::pointer,
                 {"argument 3"});
}

TEST_CASE("a null pointer passes if it is tested first, and a biased one if it leads to its array") {
  expect_clean(run<optional_output>(1, 32, nullptr));
  expect_refusal(run<unguarded>(1, 32, nullptr).status(), pf::errc::pointer, {"argument 1, which is null"});
  expect_clean(run<from_one>(1, 32, floats(32).data() - 1));
  expect_refusal(run<from_one>(1, 32, floats(32).data() - 1000).status(), pf::errc::pointer,
                 {"before its start"});
  expect_refusal(run<from_one>(1, 32, floats(32).data() - 2).status(), pf::errc::pointer,
                 {"before its start"});
}

__global__ void waits_first(float* out) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;");
#endif
  *out = 1;
}

TEST_CASE("a launch that overlaps its predecessor and never waits is refused") {
  const auto options = pf::options(on_h100(1, 1), pf::overlap_previous());
  expect_refusal(pf::dry_run(pf::kernel<unguarded>{}, options, floats(1)).status(), pf::errc::unsupported,
                 {"no griddepcontrol.wait"});
  expect_clean(pf::dry_run(pf::kernel<waits_first>{}, options, floats(1)));
}

void needs_one_each(pf::needs& need, pf::buffer<float> out) { need.length(out, 100); }

TEST_CASE("configure and the contract come first, and skip_dry_run leaves only them") {
  expect_refusal(run<unguarded>(1, 2048, floats(1)).status(), pf::errc::block, {"1024"});
  constexpr pf::kernel<unguarded, pf::contract<needs_one_each>, pf::skip_dry_run> exempt{};
  expect_refusal(pf::dry_run(exempt, on_h100(2, 64), floats(99)).status(), pf::errc::pointer, {"contract"});
  expect_remark(pf::dry_run(exempt, on_h100(2, 64), floats(100)), "skip_dry_run");
  expect_clean(pf::dry_run(pf::kernel<unguarded>{}, pf::options(pf::cover(0), pf::block(32), pf::profile(90)),
                           floats(0)));
}

TEST_CASE("a profile gives a launch's figures, and one that does not exist is refused") {
  const pf::dry_report report = pf::dry_run(
      pf::kernel_ref{fixed_tile}, pf::options(pf::cover(100), pf::block(64), pf::profile(90)), floats(64));
  expect_clean(report);
  CHECK((report.grid().x == 2 && report.block().x == 64 && report.static_shared_bytes() == 256 &&
         report.registers() > 0));
  CHECK(report.occupancy().blocks_per_sm == 32);
  expect_refusal(
      pf::dry_run(pf::kernel<unguarded>{}, pf::options(pf::grid(1), pf::block(1), pf::profile(91)), floats(1))
          .status(),
      pf::errc::argument, {"no profile for sm_91", "90, 100"});
}

}  // namespace
