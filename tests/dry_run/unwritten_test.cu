// need.filled, and races between arguments that overlap. It is built with -G too.
#include "dry_run/fits.hpp"
#include "dry_run/shapes.cuh"

namespace {

template <class... Scalars>
void fills_output(pf::needs& need, pf::buffer<const float> /*in*/, pf::buffer<float> out,
                  Scalars... /*scalars*/) {
  need.filled(out);
}

// The kernel takes (const float*, float*, scalars...).
template <auto Kernel, class Options, class... Scalars>
pf::dry_report filling(const Options& options, long long count, Scalars... scalars) {
  return pf::dry_run(pf::kernel<Kernel, pf::contract<fills_output<Scalars...>>>{},
                     pf::options(options, pf::profile(90)), pf::pretend<float>(1LL << 32),
                     pf::pretend<float>(count), scalars...);
}

void expect_first_hole(const pf::dry_report& report, long long element) {
  expect_refusal(report.status(), pf::errc::grid,
                 {"no thread would write element " + std::to_string(element) + " of argument 2,",
                  "That is the first such element."});
}

auto blocks_of_256(long long count) { return pf::options(pf::grid(count), pf::block(256)); }

__global__ void leaves_out(const float* in, float* out, int n, int period, int place) {
  if (const int i = shapes::global_index(); i < n && i % period != place) out[i] = in[i];
}

__global__ void pairs(const float* in, float* out, int n, int second) {
  const int i = 2 * shapes::global_index();
  if (i < n) out[i] = in[i];
  if (i + 1 < second) out[i + 1] = 0;
}

__global__ void pitched(const float* in, float* out, int rows, int cols, int pitch) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && shapes::global_index() < cols) out[row * pitch + shapes::global_index()] = in[row];
}

__global__ void if_positive(const float* in, float* out, int n) {
  if (const int i = shapes::global_index(); i < n && in[i] > 0) out[i] = 1;
}

__global__ void from_ahead(const float* in, float* out, int n, int ahead) {
  if (const int i = shapes::global_index(); i < n) out[i] = in[i + ahead] + 1;
}

void fills_stated_length(pf::needs& need, pf::buffer<const float> /*in*/, pf::buffer<float> out, int n) {
  need.filled(out);
  if (n != 7) need.length(out, n);
}

}  // namespace

TEST_CASE("a grid that stops short does not fill its output") {
  for (const int n : {1000, 1000000007}) {
    expect_first_hole(filling<shapes::elementwise>(blocks_of_256(n / 256), n, n), n / 256 * 256);
    expect_clean(filling<shapes::elementwise>(blocks_of_256(n / 256 + 1), n, n));
    expect_first_hole(filling<shapes::elementwise>(blocks_of_256(n / 256 + 1), n + 1, n), n);
    expect_clean(filling<shapes::grid_stride<int>>(blocks_of_256(132), n, n));
    expect_clean(filling<shapes::vectors_and_tail>(blocks_of_256(n / 1024 + 1), n, n));
  }
}

TEST_CASE("a hole is found wherever it is") {
  constexpr int n = 50000017;
  const auto whole = blocks_of_256(n / 256 + 1);
  expect_first_hole(filling<leaves_out>(whole, n, n, n, 31415926), 31415926);
  expect_first_hole(filling<leaves_out>(whole, n, n, 1000, 999), 999);
  expect_clean(filling<leaves_out>(whole, n, n, 1000, 1000));
  expect_clean(filling<pairs>(whole, n, n, n));
  expect_first_hole(filling<pairs>(whole, n, n, 7777777), 7777777);
  const auto tiles = pf::options(pf::cover(7001, 5003), pf::block(16, 16));
  expect_clean(filling<pitched>(tiles, 5003 * 7001, 5003, 7001, 7001));
  expect_first_hole(filling<pitched>(tiles, 5003 * 7001, 5003, 7000, 7001), 7000);
  expect_first_hole(filling<pitched>(tiles, 5003 * 7001, 5002, 7001, 7001), 5002LL * 7001);
}

TEST_CASE("tiles, rows and permuted blocks fill their output") {
  constexpr int rows = 1001, cols = 777, all = rows * cols;
  expect_clean(filling<shapes::transpose>(pf::options(pf::grid(25, 32), pf::block(32, 8)), all, rows, cols));
  expect_first_hole(
      filling<shapes::transpose>(pf::options(pf::grid(25, 31), pf::block(32, 8)), all, rows, cols), 992);
  expect_clean(filling<shapes::warp_per_row>(blocks_of_256(126), rows, rows, cols));
  expect_first_hole(filling<shapes::warp_per_row>(blocks_of_256(125), rows, rows, cols), 1000);
  expect_clean(
      filling<shapes::grouped_tiles>(pf::options(pf::grid(63 * 49), pf::block(16, 16)), all, rows, cols));
}

TEST_CASE("where data or a length is not known, whether it is filled is not either") {
  expect_remark(filling<if_positive>(blocks_of_256(4), 1000, 1000),
                "whether argument 2 is filled, since its writes depend on data");
  expect_refusal(filling<if_positive>(blocks_of_256(3), 1000, 1000).status(), pf::errc::grid,
                 {"element 768"});
  const auto with_pointer = [](int blocks, int n) {
    return pf::dry_run(pf::kernel<shapes::elementwise, pf::contract<fills_stated_length>>{},
                       pf::options(blocks_of_256(blocks), pf::profile(90)), pf::pretend<float>(2000),
                       pf::pretend<float>(2000).data(), n);
  };
  expect_clean(with_pointer(4, 1000));
  expect_first_hole(with_pointer(3, 1000), 768);
  expect_remark(with_pointer(1, 7), "its length is not known");
}

TEST_CASE("arguments race only in the launches where they overlap") {
  const auto memory = pf::pretend<float>(3000000);
  const auto run = [&](auto descriptor, int out_offset, int ahead) {
    return pf::dry_run(descriptor, pf::options(blocks_of_256(4000), pf::profile(90)), memory.data(),
                       memory.data() + out_offset, 1000000, ahead);
  };
  constexpr pf::kernel<from_ahead> kernel{};
  for (int round = 0; round < 2; ++round) {
    expect_refusal(run(kernel, 0, 1).status(), pf::errc::race,
                   {"of argument 1", "through argument 2", "The two arguments overlap"});
    expect_clean(run(kernel, 1, 1));
    expect_clean(run(kernel, 1000001, 1));
    expect_refusal(run(kernel, 600000, 1).status(), pf::errc::race, {"nothing orders those blocks"});
    expect_clean(run(kernel, 0, 0));
  }
  const pf::dry_report meant = run(pf::kernel<from_ahead, pf::allow_races>{}, 0, 1);
  expect_clean(meant);
  CHECK(meant.races().result == pf::sample_result::violated);
  CHECK(meant.blocks_sampled() >= 2);
  CHECK(run(pf::kernel<from_ahead, pf::allow_races>{}, 2000001, 1).status().code() == pf::errc::pointer);
}
