// Checks what the kernels assume of their tiles, over shapes far larger than a test could run.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <preflight/matvec/dense/candidates.hpp>
#include <preflight/matvec/stencil/candidates.hpp>
#include <random>
#include <set>
#include <string>

#include "matvec/known_gpus.hpp"

using namespace preflight::detail::linalg;

namespace {

dense_problem random_problem(std::mt19937& random) {
  dense_shape shape{random_size(1e10, random)};
  shape.length = random_size(1e10 / static_cast<double>(shape.lines), random);
  if (random() % 2 == 0) shape.length = round_up(shape.length, 8);
  shape.pitch = shape.length + (random() % 2 == 0 ? 0 : random_size(100, random));
  return {shape, random() % 2 == 0, 2 << random() % 3, random() % 8 != 0};
}

stencil_problem random_stencil(std::mt19937& random) {
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  stencil_problem problem{
      random_size(1e9, random),   0, static_cast<int>(random_size(max_stencil_b, random)), 4 << up_to(1),
      up_to(max_stencil_offsets), {}};
  problem.cols = random_size(1e9 / static_cast<double>(problem.rows), random);
  if (up_to(1) == 0) std::swap(problem.rows, problem.cols);
  const int reach = up_to(max_stencil_reach);
  for (auto& offset : problem.offsets) offset = {up_to(2 * reach) - reach, up_to(2 * reach) - reach};
  return problem;
}

gpu_facts random_gpu(std::mt19937& random) {
  gpu_facts gpu = known_gpus[random() % std::size(known_gpus)];
  if (random() % 2 == 0) gpu.sms = static_cast<int>(random_size(200, random));
  return gpu;
}

void require_valid(const dense_problem& problem, const dense_tile& tile, const gpu_facts& gpu) {
  INFO(problem.shape.lines, " lines of ", problem.shape.length, ", pitch ", problem.shape.pitch, ": ",
       name_of(tile));
  const dense_geometry geometry = lay_out(problem, tile);
  REQUIRE(std::count(std::begin(dense_kernels), std::end(dense_kernels), tile.kernel) == 1);
  REQUIRE(tile.kernel.suits(problem));
  REQUIRE(tile.threads <= max_dense_threads);
  REQUIRE(tile.threads % warp_lanes == 0);
  REQUIRE(geometry.groups > 0);
  REQUIRE((tile.kernel.family == dense_family::ragged_columns || tile.lanes == power_of_two_up(tile.lanes)));
  REQUIRE(geometry.tiles * geometry.outputs >= problem.outputs());
  REQUIRE(geometry.tiles <= INT32_MAX);
  REQUIRE(geometry.scratch * problem.sum_bytes() <= gpu.shared_per_block);
  REQUIRE((tile.splits == 1) == (tile.kernel.reduction == split_reduction::none));
  if (tile.kernel.reduction == split_reduction::cluster) {
    REQUIRE(gpu.has_clusters());
    REQUIRE(tile.splits <= max_cluster_blocks);
  } else if (tile.kernel.reduction == split_reduction::global) {
    REQUIRE(geometry.tiles <= max_workspace_tiles);
    REQUIRE(geometry.tiles * tile.splits * geometry.outputs * problem.sum_bytes() <= workspace_slot_bytes);
  }
}

void require_valid(const stencil_problem& problem, const stencil_tile& tile, const gpu_facts& gpu) {
  INFO(problem.rows, " x ", problem.cols, " x ", problem.b, ", ", problem.count, " offsets, ",
       problem.element_bytes, " bytes, sm_", gpu.sm, ": ", name_of(tile));
  REQUIRE(tile.rows * tile.cols > 0);
  const stencil_geometry geometry = lay_out(problem, tile);
  REQUIRE(suits(tile.kernel, problem, gpu));
  REQUIRE(tile.threads() <= tile.kernel.max_threads());
  REQUIRE(spans_of(problem, tile, geometry).bytes(problem.element_bytes) + span_padding_bytes <=
          gpu.shared_per_block);
  REQUIRE((tile.chunk == 0 || (tile.warps == geometry.tasks && tile.producers > 0)));
  REQUIRE((!tile.uses_bulk_copies ||
           (gpu.has_bulk_copies() && geometry.staged_rows <= tile.producers * warp_lanes)));
  REQUIRE((tile.rows - 1) * geometry.field_pitch + std::int64_t{tile.cols} * problem.b <= INT32_MAX);
}

}  // namespace

TEST_CASE("every dense shape gets a tile that covers it, and every rule is used") {
  std::mt19937 random(1);
  std::set<const dense_rule*> used;
  for (int i = 0; i < 100000; ++i) {
    const dense_problem problem = random_problem(random);
    const gpu_facts gpu = random_gpu(random);
    used.insert(&find_rule(problem, gpu));
    require_valid(problem, choose_tile(problem, gpu), gpu);
  }
  CHECK(used.size() == std::size(sm_90_rules) + std::size(portable_rules));
}

TEST_CASE("a large dense matrix of any shape keeps most of an H100 busy") {
  std::mt19937 random(2);
  for (int i = 0; i < 100000; ++i) {
    const dense_problem problem = random_problem(random);
    if (problem.bytes() < (32 << 20)) continue;
    for (const gpu_facts& gpu : {h100, h100_from_old_ptx}) {
      const dense_tile tile = choose_tile(problem, gpu);
      INFO(problem.shape.lines, " lines of ", problem.shape.length, ": ", name_of(tile));
      REQUIRE(lay_out(problem, tile).tiles * tile.splits >= gpu.sms / 2);
    }
  }
}

TEST_CASE("the largest stencil gets a tile on every GPU") {
  for (const gpu_facts& gpu : known_gpus) {
    for (int b = 1; b <= max_stencil_b; ++b) {
      for (const int element_bytes : {4, 8}) {
        const stencil_problem problem{
            1000,
            1000,
            b,
            element_bytes,
            max_stencil_offsets,
            {{-max_stencil_reach, -max_stencil_reach}, {max_stencil_reach, max_stencil_reach}}};
        require_valid(problem, choose_tile(problem, gpu), gpu);
      }
    }
  }
}

TEST_CASE("a stencil of any shape gets a tile that fits") {
  std::mt19937 random(3);
  for (int i = 0; i < 3000; ++i) {
    const stencil_problem problem = random_stencil(random);
    const gpu_facts gpu = random_gpu(random);
    require_valid(problem, choose_tile(problem, gpu), gpu);
  }
}

TEST_CASE("a tuner's tiles are valid, and one name means one launch") {
  std::mt19937 random(4);
  for (int i = 0; i < 200; ++i) {
    const gpu_facts gpu = random_gpu(random);
    const dense_problem dense = random_problem(random);
    std::map<std::string, dense_kernel> dense_names;
    for (const dense_tile& tile : candidates_for(dense, gpu)) {
      require_valid(dense, tile, gpu);
      REQUIRE(dense_names.emplace(name_of(tile), tile.kernel).first->second == tile.kernel);
    }
    const stencil_problem stencil = random_stencil(random);
    std::map<std::string, int> stencil_names;
    for (const stencil_tile& tile : candidates_for(stencil, gpu)) {
      require_valid(stencil, tile, gpu);
      REQUIRE(stencil_names.emplace(name_of(tile), tile.stagger.cycles).first->second == tile.stagger.cycles);
    }
  }
}

TEST_CASE("a divisor is exact up to its stated limit") {
  for (const int by : {1, 2, 3, 7, 33, 64, 511, 4099, 33280}) {
    const auto last = static_cast<int>(min_of<std::int64_t>(INT32_MAX / by, 70000));
    int exact = 0;
    while (exact < last && divisor(by).quotient(exact) == exact / by) ++exact;
    CHECK(exact == last);
  }
}
