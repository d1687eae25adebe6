// One element too few is caught in each shape of kernel, and just enough passes. It is built with -G too.
#include "dry_run/fits.hpp"
#include "dry_run/shapes.cuh"

namespace {

// `count` is just what the kernel needs of extern shared memory.
template <auto Kernel, class T = float, class Options, class... Scalars>
void fits_shared(const Options& options, int count, long long in, long long out, Scalars... scalars) {
  fits_exactly<Kernel, float, float, pf::extern_shared<T>>(pf::options(options, pf::shared<T>(count)), in,
                                                           out, scalars...);
  const pf::dry_report report = pf::dry_run(pf::kernel<Kernel, pf::extern_shared<T>>{},
                                            pf::options(options, pf::shared<T>(count - 1), pf::profile(90)),
                                            pf::pretend<float>(in), pf::pretend<float>(out), scalars...);
  expect_refusal(report.status(), pf::errc::shared_memory,
                 {"of extern shared memory", "at least " + std::to_string(count) + " "});
  CHECK(report.shared_reach().end == count * static_cast<long long>(sizeof(T)));
}

auto linear(long long threads, int block = 256) { return pf::options(pf::cover(threads), pf::block(block)); }
auto blocks(int count, int block = 256) { return pf::options(pf::grid(count), pf::block(block)); }

}  // namespace

TEST_CASE("guarded elementwise kernels, also with idle blocks") {
  for (const int n : {1, 255, 256, 1000, 1 << 30}) {
    fits_exactly<shapes::elementwise>(linear(n), n, n, n);
    fits_exactly<shapes::elementwise>(linear(n + 100000LL, 96), n, n, n);
  }
}

TEST_CASE("grid-stride and persistent loops, of up to millions of iterations") {
  for (const int n : {5, 33791, 1000003, 2000000011}) {
    for (const int count : {1, 132, 1056}) {
      fits_exactly<shapes::grid_stride<int>>(blocks(count), n, n, n);
      fits_exactly<shapes::grid_stride<unsigned>>(blocks(count), n, n, n);
      fits_exactly<shapes::grid_stride<std::size_t>>(blocks(count), 5LL * n, 5LL * n, 5ULL * n);
      fits_exactly<shapes::chunks, float, float, pf::allow_races>(blocks(count), n, (n + 2LL) / 3, n);
    }
  }
  fits_exactly<shapes::persistent_tiles>(blocks(132), 1001 * 777, 1001 * 777, 1001, 777);
  fits_exactly<shapes::persistent_tiles>(blocks(7), 30011 * 4099, 30011 * 4099, 30011, 4099);
  fits_exactly<shapes::walks_a_pointer>(blocks(3, 64), 192 * 1000003, 192, 1000003);
  fits_exactly<shapes::triangle>(linear(3000), 3000 * 3001 / 2, 3000, 3000);
  fits_shared<shapes::staged_ring>(blocks(1, 128), 3 * 128, 128 * 1000000, 128, 1000000);
}

TEST_CASE("ragged tiles in two and three dimensions") {
  for (const auto& [rows, cols] : {std::pair(1000, 777), std::pair(33, 4097), std::pair(64, 64)}) {
    const int all = rows * cols;
    fits_exactly<shapes::transpose>(
        pf::options(pf::grid((cols + 31) / 32, (rows + 31) / 32), pf::block(32, 8)), all, all, rows, cols);
    fits_exactly<shapes::laplacian>(pf::options(pf::cover(cols, rows, 19), pf::block(16, 4, 4)), all * 19,
                                    all * 19, cols, rows, 19);
    fits_exactly<shapes::tiled_product>(pf::options(pf::cover(cols, cols), pf::block(16, 16)), cols * cols,
                                        cols * cols, cols);
  }
  fits_exactly<shapes::strided_copy>(linear(7 * 90 * 33), 6 + 89 * 8 + 32 * 1000 + 1, 7 * 90 * 33,
                                     7 * 90 * 33, shapes::layout{3, {7, 90, 33}, {1, 8, 1000}});
}

TEST_CASE("a warp or a block for each row") {
  for (const auto& [rows, cols] : {std::pair(1001, 777), std::pair(5, 1000003), std::pair(70001, 3)}) {
    fits_exactly<shapes::warp_per_row>(linear(32LL * rows), rows * cols, rows, rows, cols);
    fits_shared<shapes::block_per_row>(blocks(rows, 128), 128, rows * cols, rows, cols);
  }
}

TEST_CASE("permuted block indices") {
  for (const int n : {1000, 100003, 50000017}) fits_exactly<shapes::permuted_blocks>(linear(n), n, n, n);
  for (int rows = 5; rows < 30000; rows += rows / 3) {
    for (int cols = 7; cols < 30000; cols += cols / 2)
      fits_exactly<shapes::grouped_tiles>(
          pf::options(pf::grid((rows + 15) / 16 * ((cols + 15) / 16)), pf::block(16, 16)), rows * cols,
          rows * cols, rows, cols);
  }
}

TEST_CASE("halos") {
  for (const int radius : {1, 7, 300})
    fits_shared<shapes::halo>(linear(100003), 256 + 2 * radius, 100003, 100003, 100003, radius);
  for (const int size : {3, 11})
    fits_exactly<shapes::convolution>(pf::options(pf::cover(777, 1000), pf::block(32, 8)), 777000,
                                      (1001 - size) * (778 - size), 1000, 777, size);
}

TEST_CASE("vector accesses, atomics, cp.async, ldmatrix and wmma") {
  for (const int n : {4096, 100003}) {
    fits_exactly<shapes::vectors_and_tail>(linear(n / 4), n, n, n);
    fits_exactly<shapes::atomic_bins>(linear(n), n, 97, n, 97);
    fits_exactly<shapes::async_copy>(linear(n, 128), n, (n + 3) / 4, n);
  }
  fits_shared<shapes::matrix_rows, unsigned char>(blocks(1, 32), 15 * 48 + 16, 32, 32, 48);
  fits_exactly<shapes::tensor_cores, __half>(pf::options(pf::grid(5, 5), pf::block(32)), 80 * 4096, 80 * 80,
                                             80, 4096);
}

TEST_CASE("indices that pass through a shuffle, a float or a call") {
  fits_exactly<shapes::through_shuffle>(linear(32 * 1001), 32 * 1001, 32 * 1001, 1001);
  fits_exactly<shapes::through_float>(linear(100000), 37500, 100000, 100000, 0.375F);
  fits_exactly<shapes::through_calls>(linear(1001 * 777), 1001 * 777, 1000 * 800 + 777, 1001, 777, 800);
}
