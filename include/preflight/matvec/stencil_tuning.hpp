// The tiles that are worth trying for a stencil, and an estimate of each one's time. A product takes only a
// few tiles per SM, so the best depends on how evenly the field divides, which no list of sizes could say.
#pragma once

#include <cstdint>
#include <preflight/matvec/stencil_tile.hpp>
#include <vector>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// What one warp computes. Each entry is one compiled kernel.
struct warp_shape {
  int slots;
  int outputs;
  int least_b;
  int most_b;
  int most_threads;  // in a thread block
};

// clang-format off
inline constexpr warp_shape warp_shapes[] = {
    // slots outputs least most threads
    {   256,      1,     1,   1,    512},
    {    64,      4,     2,   4,    192},
    {    64,      8,     5,   8,    512},
    {    32,     16,     9,  64,    512},
    {    16,     24,    17,  64,    512},
    {    16,     32,    25,  64,    512},
};
// clang-format on

/// In cycles of one SM, fitted to sweeps of tiles in double on an H100. Only their ratios matter.
struct stencil_costs {
  double multiply = 0.53;      // per cycle of the arithmetic units
  double shared_load = 0.4;    // per cycle of shared memory
  double step = 0.96;          // the latency that a step does not hide
  double round = 980;          // a barrier and the warps' skew
  double store = 5.7;          // per store instruction
  double split_sectors = 6.5;  // per row of a tile whose edges fall inside a memory sector
  double pass = 1400;          // a stop to change the resident blocks
  double crowding = 1.3;       // the first fill of each further thread block on an SM
  double fetch_drag = 0.032;   // the share of a fetch that the computing warps feel

  // Bytes per cycle.
  double field_rate = 13;
  double weight_rate = 21;
  double fetcher_rate = 2.2;  // for each warp
};

inline constexpr int warp_schedulers = 4;

/// More thread blocks than this on an SM only make the wait for the first tiles longer.
inline constexpr int most_fetching_blocks = 4;

/// The cycles by which an SM's thread blocks start apart: about the time that one tile takes to arrive. The
/// first then computes while the others load, and they never all store at once.
inline int stagger_cycles(const stencil_geometry& geometry, int element_bytes) {
  return smaller(geometry.staged_rows * geometry.staged_row_size.value * element_bytes / 12, 2800);
}

inline double estimate_cycles(const stencil_problem& problem, const stencil_tile& tile,
                              const stencil_geometry& geometry, int blocks_per_sm, int sms) {
  constexpr stencil_costs cost;
  const int b = problem.b;
  const std::int64_t tiles_per_sm = divide_up(count_tiles(problem, tile) * count_slices(geometry), sms);
  const std::int64_t at_once = smaller<std::int64_t>(tiles_per_sm, blocks_per_sm);
  const auto rounds = static_cast<double>(divide_up(tiles_per_sm, at_once));
  const auto tiles = static_cast<double>(tiles_per_sm);
  const auto first_tiles = static_cast<double>(at_once);

  // A step takes four inputs of every slot.
  const int steps = divide_up(geometry.tap_count * b, fragment_depth);
  const int across = divide_up(tile.warp_outputs, fragment_outputs);
  const int lane_slots = tile.warp_slots / (tile.warp_outputs > 1 ? 8 : warp_lanes);
  const bool tensor_cores = problem.element_bytes == sizeof(double) && tile.warp_outputs > 1;
  const int loads =
      tensor_cores ? 2 * (lane_slots + across) + 1 : problem.element_bytes * (lane_slots + across) + 8;
  const double warp_step = 2 * lane_slots * across * cost.multiply + loads * cost.shared_load;

  const int accesses = 1 + b % 2;  // an odd b is copied and stored one element at a time
  const int stores = lane_slots * across * tile.computing_warps() * accesses;
  const double edges = b % 4 == 0 ? 0 : tile.rows * cost.split_sectors;
  const double busy =
      tiles * (round_up(tile.computing_warps(), warp_schedulers) * steps * warp_step + edges) +
      rounds * (cost.round + steps * cost.step + stores * cost.store);

  const int later_passes = larger(1, divide_up(geometry.tap_count, geometry.resident)) - 1;
  const double field_bytes =
      1.0 * geometry.staged_rows * geometry.staged_row_size.value * problem.element_bytes;
  const double weight_bytes = 1.0 * geometry.outputs * geometry.tap_count * b * problem.element_bytes;
  const double weights = weight_bytes / cost.weight_rate + later_passes * cost.pass;
  const double fill = field_bytes / cost.field_rate + weights;
  if (tile.fetchers == 0) return first_tiles * fill + busy + (tiles - first_tiles) * fill / first_tiles;

  const double start = fill * (1 + (first_tiles - 1) * (rounds > 1 ? cost.crowding : 1));
  const double fetch = accesses * field_bytes / (tile.fetchers * cost.fetcher_rate);
  const double starved = (rounds - 1) * (larger(0.0, fetch - busy / rounds) + fetch * cost.fetch_drag);
  return start + busy + starved + (later_passes > 0 ? (tiles - first_tiles) * weights : 0);
}

/// Gives the tile the shape of at most `slots` slots that leaves the busiest SM the least to do.
inline stencil_tile fit_to_field(const stencil_problem& problem, stencil_tile tile, int slots, int sms) {
  const stencil_halo halo = halo_of(problem);
  stencil_tile best = tile;
  std::int64_t least = INT64_MAX;
  for (tile.cols = 1; tile.cols <= slots && tile.cols <= problem.cols; ++tile.cols) {
    const std::int64_t down = divide_up(problem.rows, slots / tile.cols * tile.stack());
    tile.rows = round_up(static_cast<int>(divide_up(problem.rows, down)), tile.stack());
    const int row_size = round_up((halo.left + tile.cols + halo.right) * problem.b, warp_lanes);
    const int staged_cells = (halo.above + tile.rows + halo.below) * row_size / problem.b;
    const std::int64_t work = divide_up(count_tiles(problem, tile), sms) * (2 * slots + staged_cells);
    if (work >= least) continue;
    least = work;
    best = tile;
  }
  return best;
}

/// Tiles of `slots` slots, in a few shapes, with and without fetchers.
inline std::vector<stencil_tile> tiles_of_size(const stencil_problem& problem, stencil_tile tile, int slots,
                                               int sms) {
  std::vector<stencil_tile> shapes{fit_to_field(problem, tile, slots, sms)};
  for (const int cols : {16, 32}) {
    tile.cols = cols;
    tile.rows = slots / cols * tile.stack();
    if (slots % cols == 0 && slots / cols >= 4 && slots / cols <= 32) shapes.push_back(tile);
  }

  std::vector<stencil_tile> tiles;
  for (stencil_tile shaped : shapes) {
    for (const int fetchers : {0, 2, 4}) {
      shaped.fetchers = fetchers;
      tiles.push_back(shaped);
    }
  }
  return tiles;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
