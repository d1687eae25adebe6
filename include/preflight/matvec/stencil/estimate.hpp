// The cost model that chooses a stencil's tile. docs/matvec.md says how the costs were fitted.
#pragma once

#include <cmath>
#include <preflight/matvec/stencil/tilings.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The costs that differ between the cell engine and the fragment engine.
struct engine_costs {
  double multiply;  // one multiply instruction, on one scheduler
  double load;      // 32 words from shared memory
  double task;
  double solo_slowdown;  // a task's slowdown with no other warp to hide its latency
  double cp_async_byte;  // each byte loaded by cp.async before the first task
  double later;          // the share of a later tile's prologue that other tiles do not hide
  double neighbour;      // the same for a tile that starts with the first
  double tile;
  double bulk;  // the latency of the first bulk copy
};

// Costs are in cycles of one SM.
struct stencil_costs {
  engine_costs cells;
  engine_costs fragments;
  double conversion;  // converting a fragment's floats to double
  double odd_output;  // an output left over after the fragments, for 8 cells
  double paired_output;
  double scalar_output;
  double x_byte;
  double y_byte;
  double row;
  double cp_async_round;  // one iteration of a warp's cp.async loop along a row
  double weight_byte;
  double later_weight_byte;  // on one producer warp
  double bulk_byte;          // before each scheduler has a task
  double later_bulk_byte;    // after those, until each warp has one
  double chunks;
  double chunk;
};

// clang-format off
inline constexpr stencil_costs sm_90_costs = {
    // multiply  load  task  alone   piece  later  neighbour  tile  bulk
    {    0.631, 0.403, 76.2,  9.49,  0.106, 0.219,       0.2,  414, 1680},
    {     1.48,  0.38,  135,  7.68, 0.0797, 0.428,     0.412, 1610,  270},
    0.479, 0.422, 0.265, 0.279, 0.00254, 0.0391, 46, 21.2, 0.018, 0.133, 0.055, 0.025, 776, 600};
// clang-format on

// Only sm_90 has fitted costs. Other GPUs differ most in their rate for doubles.
constexpr stencil_costs costs_on(const gpu_facts& gpu, int element_bytes) {
  stencil_costs costs = sm_90_costs;
  if (gpu.sm == 90 || element_bytes != sizeof(double)) return costs;
  const double slower = gpu.has_fast_doubles ? 2 : 32;
  costs.cells.multiply *= slower;
  costs.fragments.multiply *= slower;
  costs.odd_output *= slower;
  return costs;
}

// The time of two phases that overlap, though not perfectly.
inline double soft_max(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

// The SM cycles that one task takes.
constexpr double task_cycles(const stencil_problem& problem, const stencil_kernel& kernel,
                             const stencil_geometry& geometry, const stencil_costs& costs) {
  const int b = problem.b;
  const double words = problem.element_bytes / 4.0;
  const double storing =
      kernel.slots * min_of(kernel.outputs, b) * (b % 2 == 0 ? costs.paired_output : costs.scalar_output);
  if (!kernel.in_fragments()) {
    const double tap = b * b * kernel.slots / 128.0 * costs.cells.multiply +
                       (b * kernel.slots / 32.0 + b * b / 4.0) * costs.cells.load;
    return problem.count * words * tap + costs.cells.task + storing;
  }
  const int down = kernel.slots / 8;
  const int odd = kernel.outputs % fragment_outputs;
  // With four panels, the skipped fragments all fall to one scheduler, and so save no time.
  const bool skips = geometry.panels.value % warp_schedulers != 0 && kernel.skips_fragment() &&
                     round_up(b, kernel.outputs) - b >= fragment_outputs;
  const int whole = kernel.outputs / fragment_outputs;
  const double across = whole - (skips ? 1.0 / geometry.panels.value : 0);
  const int bank_conflicts = geometry.band_rows < band_rows(kernel, b) ? 2 : 1;
  const double step = down * across / 2 * costs.fragments.multiply + down * odd * costs.odd_output +
                      (down * bank_conflicts + across + odd) * words * costs.fragments.load +
                      (words == 1 ? (down + across) * costs.conversion : 0);
  return divide_up(geometry.depth, fragment_depth) * step + costs.fragments.task + storing;
}

inline double estimate_cycles(const stencil_problem& problem, const stencil_tile& tile,
                              const gpu_facts& gpu) {
  const stencil_costs costs = costs_on(gpu, problem.element_bytes);
  const engine_costs& engine = tile.kernel.in_fragments() ? costs.fragments : costs.cells;
  const stencil_geometry geometry = lay_out(problem, tile);
  const auto shared = static_cast<int>(spans_of(problem, tile, geometry).bytes(problem.element_bytes));
  const auto tiles = static_cast<double>(divide_up(count_tiles(problem, tile), gpu.sms));  // of one SM
  const double resident = clamped<double>(
      min_of(gpu.shared_per_sm / (shared + reserved_shared_bytes),
             tile.kernel.resident_warps(problem.element_bytes) / (tile.warps + tile.producers)),
      1, tiles);
  const double waves = std::ceil(tiles / resident);

  const double computing = task_cycles(problem, tile.kernel, geometry, costs) *
                           soft_max(std::ceil(tiles * geometry.tasks / warp_schedulers) * warp_schedulers,
                                    waves * divide_up(geometry.tasks, tile.warps) * engine.solo_slowdown);

  const int cell_bytes = problem.b * problem.element_bytes;
  const int row_bytes = geometry.staged_row_size * problem.element_bytes;
  const int first_inputs = tile.chunk > 0 ? tile.chunk : geometry.depth;
  const double transfer = tiles * (geometry.staged_rows * (row_bytes * costs.x_byte + costs.row) +
                                   tile.rows * tile.cols * cell_bytes * costs.y_byte +
                                   (geometry.depth - first_inputs) * cell_bytes * costs.later_weight_byte /
                                       max_of(tile.producers, 1));

  double start = engine.tile + first_inputs * cell_bytes * costs.weight_byte;
  if (tile.uses_bulk_copies) {
    const auto bytes_for = [&](int tasks) {
      const int cells = min_of(tasks, geometry.tasks) * tile.kernel.slots / geometry.panels.value;
      return (geometry.staged_rows - tile.rows + min_of(tile.rows, divide_up(cells, tile.cols))) * row_bytes;
    };
    const int first_bytes = bytes_for(warp_schedulers);
    start += engine.bulk + first_bytes * costs.bulk_byte +
             (bytes_for(tile.warps) - first_bytes) * costs.later_bulk_byte;
  } else {
    start += geometry.staged_rows * row_bytes * engine.cp_async_byte +
             divide_up(geometry.staged_rows, tile.warps) * divide_up(row_bytes, warp_lanes * pack_bytes) *
                 costs.cp_async_round;
  }
  if (tile.chunk > 0) start += costs.chunks + (divide_up(geometry.depth, tile.chunk) - 1) * costs.chunk;
  return soft_max(computing, transfer) +
         start * (1 + (waves - 1) * (resident > 1 ? engine.later : 1) + (resident - 1) * engine.neighbour);
}

inline stencil_tile choose_tile(const stencil_problem& problem, const gpu_facts& gpu) {
  stencil_tile best;
  double least = HUGE_VAL;
  for_each_tile(problem, gpu, [&](const stencil_tile& tile) {
    const double cycles = estimate_cycles(problem, tile, gpu);
    if (cycles >= least) return;
    best = tile;
    least = cycles;
  });
  return best;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
