// A recipe is a kind of tile, apart from the matrix's size and the GPU's. Rules name one, and the tuner tries
// many.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

struct dense_recipe {
  dense_kernel kernel;
  int threads;
  int lanes;          // at most; a short line gets fewer
  int blocks_per_sm;  // sums are split between blocks until there are this many
};

/// More would leave the last block too many sums to collect.
inline constexpr int most_mail_splits = 1024;

constexpr int choose_lanes(const dense_problem& problem, const dense_recipe& recipe) {
  const std::int64_t packs = problem.line_packs();
  const int depth = recipe.kernel.depth;
  const auto at_most = [&](std::int64_t lanes) {
    return static_cast<int>(smaller<std::int64_t>(power_of_two_up(lanes), recipe.lanes));
  };
  switch (recipe.kernel.family) {
    case dense_family::lean_rows:
    case dense_family::lean_ragged_rows:
      return recipe.kernel.lanes;
    case dense_family::narrow_columns:
      return 1;
    case dense_family::narrow_rows:
      return at_most(divide_up(problem.shape.length, depth));
    case dense_family::rows:
    case dense_family::ragged_rows:
      return at_most(divide_up(packs, depth));
    case dense_family::columns:
      return at_most(packs);
    case dense_family::ragged_columns:
      break;
  }
  // Strips of equal width, each with one more lane for the slide.
  const std::int64_t for_whole_line = divide_up(problem.shape.length + problem.pack() - 1, problem.pack());
  if (for_whole_line <= recipe.lanes) return static_cast<int>(for_whole_line);
  return static_cast<int>(divide_up(packs, divide_up(packs, recipe.lanes - 1))) + 1;
}

/// How often a thread starts a full round of loads, if its sum is not split.
constexpr std::int64_t count_rounds(const dense_problem& problem, const dense_tile& tile) {
  const int depth = tile.kernel.depth;
  if (tile.kernel.shares_out_columns())
    return divide_up(problem.inputs(), lay_out(problem, tile).groups * depth);
  return divide_up(tile.kernel.is_narrow() ? problem.inputs() : problem.line_packs(), tile.lanes * depth);
}

constexpr std::int64_t most_splits(const dense_problem& problem, const dense_tile& unsplit) {
  if (unsplit.kernel.meeting == meeting_place::cluster) return most_cluster_blocks;
  const dense_geometry geometry = lay_out(problem, unsplit);
  if (unsplit.kernel.meeting == meeting_place::none || geometry.tiles > most_mail_tiles) return 1;
  return smaller<std::int64_t>(mail_room_bytes / problem.sum_bytes() / geometry.outputs / geometry.tiles,
                               most_mail_splits);
}

constexpr dense_tile tile_by(const dense_recipe& recipe, const dense_problem& problem, int sms) {
  // In these kernels, a block must hold a line of each alignment.
  const bool mixes = recipe.kernel.family == dense_family::ragged_columns ||
                     (recipe.kernel.family == dense_family::ragged_rows && recipe.kernel.rows > 1);
  dense_recipe fitted = recipe;
  if (mixes) fitted.lanes = smaller(recipe.lanes, most_dense_threads / problem.period());
  dense_tile tile{recipe.kernel, recipe.threads, choose_lanes(problem, fitted)};
  tile.threads = larger(tile.threads, round_up((mixes ? problem.period() : 1) * tile.lanes, warp_lanes));

  const std::int64_t tiles = lay_out(problem, tile).tiles;
  const auto fills_gpu = [&](std::int64_t splits) { return 4 * tiles * splits >= 3 * sms; };
  std::int64_t wanted = std::int64_t{recipe.blocks_per_sm} * sms / tiles;
  if (constexpr int large = 4 << 20; problem.bytes() > large && !fills_gpu(wanted)) ++wanted;
  wanted = smaller(wanted, count_rounds(problem, tile));
  tile.splits = static_cast<int>(larger<std::int64_t>(smaller(wanted, most_splits(problem, tile)), 1));
  // The mailboxes hold the sums of more blocks if each has fewer.
  const bool lacks_room =
      tile.kernel.meeting == meeting_place::mailboxes && tile.splits < wanted && !fills_gpu(tile.splits);
  if (lacks_room && tile.kernel.shares_out_columns() && fitted.lanes > 4) {
    fitted.lanes /= 2;
    return tile_by(fitted, problem, sms);
  }
  if (tile.splits == 1) tile.kernel.meeting = meeting_place::none;
  return tile;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
