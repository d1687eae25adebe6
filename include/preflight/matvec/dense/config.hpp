// A config is a tile that is not yet fitted to a matrix or a GPU. Each rule names one; the tuner tries many.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

struct dense_config {
  dense_kernel kernel;
  int threads;
  int lanes;          // an upper bound; a short line gets fewer
  int blocks_per_sm;  // sums are split between blocks until there are this many
};

// More splits would leave the reducing block too many sums to add up.
inline constexpr int max_global_splits = 1024;

constexpr int choose_lanes(const dense_problem& problem, const dense_config& config) {
  const std::int64_t packs = problem.line_packs();
  const int depth = config.kernel.depth;
  const auto at_most = [&](std::int64_t lanes) {
    return static_cast<int>(min_of<std::int64_t>(power_of_two_up(lanes), config.lanes));
  };
  switch (config.kernel.family) {
    case dense_family::lean_rows:
    case dense_family::lean_ragged_rows:
      return config.kernel.lanes;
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
  // The strips have equal widths, each with one more lane for the shift of a misaligned column.
  const std::int64_t for_whole_line = divide_up(problem.shape.length + problem.pack() - 1, problem.pack());
  if (for_whole_line <= config.lanes) return static_cast<int>(for_whole_line);
  return static_cast<int>(divide_up(packs, divide_up(packs, config.lanes - 1))) + 1;
}

// The iterations of a thread's main loop, if its sum is not split.
constexpr std::int64_t count_rounds(const dense_problem& problem, const dense_tile& tile) {
  const int depth = tile.kernel.depth;
  if (tile.kernel.divides_columns())
    return divide_up(problem.inputs(), lay_out(problem, tile).groups * depth);
  return divide_up(tile.kernel.is_narrow() ? problem.inputs() : problem.line_packs(), tile.lanes * depth);
}

constexpr std::int64_t max_splits(const dense_problem& problem, const dense_tile& unsplit) {
  if (unsplit.kernel.reduction == split_reduction::cluster) return max_cluster_blocks;
  const dense_geometry geometry = lay_out(problem, unsplit);
  if (unsplit.kernel.reduction == split_reduction::none || geometry.tiles > max_workspace_tiles) return 1;
  return min_of<std::int64_t>(workspace_slot_bytes / problem.sum_bytes() / geometry.outputs / geometry.tiles,
                              max_global_splits);
}

constexpr dense_tile make_tile(const dense_config& config, const dense_problem& problem, int sms) {
  // In these kernels, a block needs at least one line of each misalignment.
  const bool mixes_alignments = config.kernel.family == dense_family::ragged_columns ||
                                (config.kernel.family == dense_family::ragged_rows && config.kernel.rows > 1);
  dense_config fitted = config;
  if (mixes_alignments) fitted.lanes = min_of(config.lanes, max_dense_threads / problem.period());
  dense_tile tile{config.kernel, config.threads, choose_lanes(problem, fitted)};
  tile.threads =
      max_of(tile.threads, round_up((mixes_alignments ? problem.period() : 1) * tile.lanes, warp_lanes));

  const std::int64_t tiles = lay_out(problem, tile).tiles;
  const auto fills_gpu = [&](std::int64_t splits) { return 4 * tiles * splits >= 3 * sms; };
  std::int64_t wanted = std::int64_t{config.blocks_per_sm} * sms / tiles;
  if (constexpr int large = 4 << 20; problem.bytes() > large && !fills_gpu(wanted)) ++wanted;
  wanted = min_of(wanted, count_rounds(problem, tile));
  tile.splits = static_cast<int>(max_of<std::int64_t>(min_of(wanted, max_splits(problem, tile)), 1));
  // A workspace slot has room for more splits if the tiles are narrower.
  const bool lacks_room =
      tile.kernel.reduction == split_reduction::global && tile.splits < wanted && !fills_gpu(tile.splits);
  if (lacks_room && tile.kernel.divides_columns() && fitted.lanes > 4) {
    fitted.lanes /= 2;
    return make_tile(fitted, problem, sms);
  }
  if (tile.splits == 1) tile.kernel.reduction = split_reduction::none;
  return tile;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
