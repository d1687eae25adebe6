// Tests each limit at the last value that passes and the first that fails.
#include <check/profile.hpp>

#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace {

using pf::block;
using pf::errc;
using pf::grid;

void expect_boundary(const resolved_launch& inside, const resolved_launch& outside, errc code,
                     std::initializer_list<std::string> phrases) {
  expect_ok(inside.status);
  expect_refusal(outside.status, code, phrases);
}

TEST_CASE("block size limits") {
  const profile on;
  const auto with = [&](auto... sizes) { return on(grid(1), block(sizes...)); };
  expect_boundary(with(1), with(0), errc::block, {"block.x is 0"});
  expect_boundary(with(1, 1, 1), with(1, -1, -1), errc::block, {"block.y is -1"});
  expect_boundary(with(1024), with(1025), errc::block, {"block.x of 1025", "1024"});
  expect_boundary(with(1, 1024), with(1, 1025), errc::block, {"block.y of 1025"});
  expect_boundary(with(1, 1, 64), with(1, 1, 65), errc::block, {"block.z of 65", "64"});
  expect_boundary(with(32, 32), with(33, 32), errc::block, {"1056 threads in all", "1024"});
  expect_boundary(with(32), with((1LL << 32) + 32), errc::block, {"4294967328"});
}

TEST_CASE("the descriptor's block bounds") {
  const auto with = [](const detail::description& d, auto... sizes) {
    return profile{d}(grid(1), block(sizes...));
  };
  expect_boundary(with(traits<pf::max_threads<256>>, 16, 16), with(traits<pf::max_threads<256>>, 257),
                  errc::block, {"max_threads<256>", "has 256"});
  expect_boundary(with(traits<pf::min_threads<64>>, 64), with(traits<pf::min_threads<64>>, 63), errc::block,
                  {"min_threads<64>", "has 64"});
  expect_boundary(with(traits<pf::threads_multiple_of<32>>, 96),
                  with(traits<pf::threads_multiple_of<32>>, 97), errc::block, {"multiple of 32", "has 96"});
  expect_boundary(with(traits<pf::threads_power_of_two>, 128), with(traits<pf::threads_power_of_two>, 96),
                  errc::block, {"power of two", "has 64"});
  expect_boundary(with(traits<pf::exact_block<16, 4>>, 16, 4), with(traits<pf::exact_block<16, 4>>, 4, 16),
                  errc::block, {"16 x 4 x 1"});
  CHECK(profile{traits<pf::exact_block<16, 4>>}(grid(1)).shape.block.y == 4);
}

TEST_CASE("launch bounds and registers") {
  profile on;
  on.kernel.max_threads = 256;
  expect_boundary(on(grid(1), block(256)), on(grid(1), block(257)), errc::block, {"__launch_bounds__(256)"});
  on.kernel.registers = 160;
  on.kernel.max_threads = 384;
  expect_boundary(on(grid(1), block(384)), on(grid(1), block(512)), errc::registers,
                  {"160 registers", "has 384 threads"});
}

TEST_CASE("grid and cover") {
  const profile on;
  const auto with = [&](auto size) { return on(size, block(256, 2)); };
  expect_boundary(with(grid(1)), with(grid(0)), errc::grid, {"grid.x is 0", "cover"});
  expect_boundary(with(grid(INT_MAX)), with(grid(INT_MAX + 1LL)), errc::grid, {"2147483648", "2147483647"});
  expect_boundary(with(grid(1, 65535)), with(grid(1, 65536)), errc::grid, {"grid.y of 65536", "65535"});
  expect_boundary(with(grid(1, 1, 65535)), with(grid(1, 1, 65536)), errc::grid, {"grid.z"});
  expect_boundary(with(grid(1)), with(grid(UINT64_MAX)), errc::grid, {"18446744073709551615"});
  expect_boundary(with(pf::cover(0)), with(pf::cover(-1)), errc::grid, {"-1"});
  expect_boundary(with(pf::cover(INT_MAX * 256LL)), with(pf::cover(INT_MAX * 256LL + 1)), errc::grid,
                  {"at most 549755813632"});
  expect_boundary(with(pf::cover(1, 131070)), with(pf::cover(1, 131071)), errc::grid, {"grid.y"});
  expect_boundary(with(pf::cover(0, UINT64_MAX)), on(pf::cover(UINT64_MAX), block(1)), errc::grid,
                  {"18446744073709551615"});
  CHECK(with(pf::cover(INT_MAX)).shape.grid.x == 8388608);
  CHECK(with(pf::cover(5, 0)).shape.empty());
}

TEST_CASE("shared memory") {
  profile on{traits<pf::extern_shared<float>>, {16, 4096}, detail::architecture_facts(86)};
  const auto with = [&](auto count) { return on(grid(1), block(32), pf::shared<float>(count)); };
  expect_boundary(with(24320), with(31744), errc::shared_memory,
                  {"131072 B of shared memory (126976 extern + 4096 static) is over the 101376 B",
                   "At most 24320 float elements fit."});
  expect_boundary(with(24320), with(24321), errc::shared_memory, {});
  expect_boundary(with(0), with(-1), errc::shared_memory, {"negative"});
  expect_boundary(with(1), with(1ULL << 62), errc::shared_memory, {"18446744073709551616 extern"});

  on.described = traits<pf::extern_shared<double, pf::per_thread<16>>, pf::threads_multiple_of<32>>;
  expect_boundary(on(grid(1), block(736)), on(grid(1), block(768)), errc::shared_memory,
                  {"At most 736 threads"});
  CHECK(on(grid(1), pf::auto_block()).shape.shared_bytes == 736 * 128);
}

TEST_CASE("spans are laid out at their alignments") {
  const profile on{spans<pf::shared_span<char, 1>, pf::shared_span<double, 8>, pf::shared_span<int, 128>>};
  const auto with = [&](int doubles) {
    return on(grid(1), block(1), pf::shared<char>(3), pf::shared<double>(doubles), pf::shared<int>(1));
  };
  CHECK(with(15).shape.shared_bytes == 132);
  CHECK(with(16).shape.shared_bytes == 260);
  expect_refusal(
      on(grid(1), block(1), pf::shared<char>(300000), pf::shared<double>(40000), pf::shared<int>(1)).status,
      errc::shared_memory, {"More than one span must shrink"});
  struct alignas(64) line {};
  CHECK(profile{spans<pf::shared_span<char>, pf::shared_span<line>>}(grid(1), block(1), pf::shared<char>(1),
                                                                     pf::shared<line>(1))
            .shape.shared_bytes == 128);
  // The padding from the end of static shared memory to an aligned address counts too.
  const profile behind_static{spans<pf::shared_span<int, 128>>, {16, 16}};
  CHECK(behind_static(grid(1), block(1), pf::shared<int>(1)).shape.shared_bytes == 116);
  expect_boundary(with(29039), with(29040), errc::shared_memory,
                  {"At most 29039 double elements fit in span 2"});
}

TEST_CASE("static shared memory and local memory against the descriptor") {
  const auto with_static = [](int bytes) {
    return profile{traits<pf::static_shared<char[10]>>, {16, bytes}}(grid(1), block(1));
  };
  for (const int padded : {0, 10, 16, 32, 1024}) expect_ok(with_static(padded).status);
  expect_boundary(with_static(1024), with_static(1025), errc::descriptor, {"10 B", "1025 B"});
  expect_boundary(with_static(16), with_static(40), errc::descriptor, {});

  const auto with_local = [](const detail::description& d, int bytes) {
    return profile{d, {16, 0, bytes}}(grid(1), block(640));
  };
  expect_boundary(with_local(traits<pf::max_local<64>>, 64), with_local(traits<pf::max_local<64>>, 65),
                  errc::descriptor, {"max_local<65>"});
  expect_boundary(with_local(traits<>, 524288), with_local(traits<>, 1228800), errc::local_memory,
                  {"1228800", "512 KiB", "332.2 GB"});
}

TEST_CASE("occupancy") {
  const profile on;
  const auto with = [&](double least) { return on(grid(1), block(32), pf::min_occupancy(least)); };
  expect_boundary(with(0.5), with(0.51), errc::occupancy, {"at most 0.5", "limited by blocks"});
  for (const double nonsense : {-0.1, 1.1, 50.0, std::nan("")})
    expect_boundary(with(0), with(nonsense), errc::occupancy, {"from 0 to 1"});
  CHECK(detail::compute_occupancy({64}, on.device, 256, 0).limited_by == pf::limit::registers);
  CHECK(detail::compute_occupancy({16}, on.device, 256, 0).limited_by == pf::limit::threads);
  CHECK(detail::compute_occupancy({16}, on.device, 256, 60000).limited_by == pf::limit::shared_memory);
}

TEST_CASE("cooperative launch, clusters and overlap") {
  profile on{traits<pf::cooperative>};
  expect_boundary(on(grid(132, 8), block(256)), on(grid(1057), block(256)), errc::cooperative,
                  {"1057", "1056"});
  on.described = traits<>;
  const auto with = [&](int blocks, int size) { return on(grid(blocks), block(32), pf::cluster(size)); };
  expect_boundary(with(8, 4), with(10, 4), errc::cluster, {"Use 8 or 12"});
  expect_boundary(with(8, 8), with(9, 9), errc::cluster, {"over the 8"});
  expect_boundary(with(8, 1), with(8, 0), errc::cluster, {"cluster.x is 0"});
  CHECK(on(pf::cover(129), block(32), pf::cluster(4)).shape.grid.x == 8);

  on.kernel.compiled_for = 90;
  const resolved_launch modern = on(grid(1), block(1), pf::overlap_previous());
  on.kernel.compiled_for = 89;
  expect_boundary(modern, on(grid(1), block(1), pf::overlap_previous()), errc::unsupported, {"compute_89"});
  on.device = detail::architecture_facts(80);
  expect_boundary(with(8, 1), with(8, 2), errc::unsupported, {"sm_90"});
}

}  // namespace
