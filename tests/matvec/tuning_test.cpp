// What the kernels assume of the tiles that tuning gives them, over shapes far larger than a test can run.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <iterator>
#include <preflight/matvec/dense_tuning.hpp>
#include <preflight/matvec/stencil_tuning.hpp>
#include <random>
#include <set>

using namespace preflight::detail::linalg;

namespace {

std::int64_t random_size(double most, std::mt19937& random) {
  return std::llround(std::pow(most, static_cast<double>(random() % 1001) / 1000));
}

dense_problem random_problem(std::mt19937& random) {
  dense_shape shape{random_size(1e10, random)};
  shape.length = random_size(1e10 / static_cast<double>(shape.lines), random);
  if (random() % 2 == 0) shape.length = round_up(shape.length, 8);
  shape.pitch = shape.length + (random() % 2 == 0 ? 0 : random_size(100, random));
  return {shape, random() % 2 == 0, 2 << random() % 3, random() % 8 != 0};
}

}  // namespace

TEST_CASE("every dense shape gets a tile that covers it, and every rule is used") {
  std::mt19937 random(1);
  std::set<const dense_rule*> used;
  for (int i = 0; i < 50000; ++i) {
    const dense_problem problem = random_problem(random);
    const auto sms = static_cast<int>(random_size(200, random));
    INFO(problem.shape.lines, " lines of ", problem.shape.length, ", pitch ", problem.shape.pitch);
    const dense_rule& rule = find_rule(problem, sms);
    used.insert(&rule);
    const dense_tile tile = tile_by_rule(problem, rule, sms);
    const dense_geometry geometry = lay_out(problem, tile);

    REQUIRE(tile.threads <= dense_kernel_threads);
    REQUIRE(tile.threads % warp_lanes == 0);
    REQUIRE(geometry.groups > 0);
    REQUIRE((tile.kernel == dense_kernel::ragged_columns || tile.lanes == power_of_two_up(tile.lanes)));
    REQUIRE(geometry.tiles * geometry.outputs >= problem.outputs());
    REQUIRE(geometry.tiles <= INT32_MAX);
    REQUIRE((tile.splits == 1 || geometry.table_rows > 0));
    constexpr int most_workspace_bytes = 4 << 20;
    REQUIRE(
        (tile.splits == 1 || geometry.tiles * tile.splits * geometry.outputs * 8 <= most_workspace_bytes));
  }
  CHECK(used.size() == std::size(row_rules) + std::size(ragged_row_rules) + std::size(column_rules) +
                           std::size(ragged_column_rules));
}

TEST_CASE("a pair of cells shares its taps, and applies each block once to each cell") {
  stencil_problem problem{100, 100, 4, sizeof(double), 0, {}};
  for (int row = -2; row <= 2; ++row) {
    for (int col = std::abs(row) - 2; col <= 2 - std::abs(row); ++col)
      problem.offsets[problem.count++] = {row, col};
  }
  const stencil_tile tile{64, 4, 1, 16, 16};
  CHECK(lay_out(problem, tile).tap_count == 18);

  problem.offsets[problem.count++] = {0, 0};  // a repeat needs taps of its own
  const stencil_geometry geometry = lay_out(problem, tile);
  CHECK(geometry.tap_count == 20);
  for (const int cell : {0, 1}) {
    std::multiset<int> blocks;
    for (const stencil_tap& tap : geometry.taps) blocks.insert(tap.blocks[cell]);
    for (int k = 0; k < problem.count; ++k) CHECK(blocks.count(k) == 1);
  }
}

TEST_CASE("a divisor is exact up to its stated limit") {
  for (const int by : {1, 2, 3, 7, 33, 64, 511, 4099, 33280}) {
    const auto last = static_cast<int>(smaller<std::int64_t>(INT32_MAX / by, 70000));
    int exact = 0;
    while (exact < last && divisor(by).quotient(exact) == exact / by) ++exact;
    CHECK(exact == last);
  }
}
