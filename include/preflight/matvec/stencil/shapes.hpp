// The shapes of tile that divide a field evenly between the SMs. A product often takes one tile for each, so
// no list of sizes would do.
#pragma once

#include <array>
#include <cstdint>
#include <preflight/matvec/gpu.hpp>
#include <preflight/matvec/stencil/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// What CUDA keeps of an SM's shared memory for each thread block.
inline constexpr int reserved_shared_bytes = 1024;

/// The most that aligning the kernel's shared spans adds.
inline constexpr int span_padding_bytes = 64;

inline constexpr int most_tile_cols = 4096;

constexpr int shared_budget(const gpu_facts& gpu, int blocks_per_sm) {
  return blocks_per_sm == 1 ? gpu.shared_per_block
                            : gpu.shared_per_sm / blocks_per_sm - reserved_shared_bytes;
}

/// The best tall, square and wide versions of `tile`, for `blocks_per_sm` of them at a time. One that does
/// not exist has no rows.
inline std::array<stencil_tile, 3> shapes_of(stencil_tile tile, const stencil_problem& problem,
                                             const gpu_facts& gpu, int blocks_per_sm) {
  const stencil_kernel& kernel = tile.kernel;
  const stencil_halo halo = halo_of(problem);
  const int b = problem.b;
  tile.rows = tile.cols = 1;
  stencil_spans fixed = spans_of(problem, tile, lay_out(problem, tile));
  fixed.field = fixed.arrivals = 0;
  const int room = shared_budget(gpu, blocks_per_sm) - static_cast<int>(fixed.bytes(problem.element_bytes)) -
                   span_padding_bytes;
  const int most_cells =
      tile.chunk > 0 ? tile.warps / divide_up(b, kernel.outputs) * kernel.slots : INT32_MAX;
  // A cell's index in y is counted from its tile's first, in 32 bits.
  const int addressable = static_cast<int>(1 + INT32_MAX / 2 / (problem.cols * b));
  // Fetching a cell, as a share of computing it.
  const double fetch_share = 4.0 * problem.element_bytes / larger(problem.count * b, 1);

  std::array<stencil_tile, 3> best{};
  std::array<double, 3> least{};
  for (int cols = 1; cols <= smaller<std::int64_t>(problem.cols + cols / 16, most_tile_cols);
       cols += 1 + cols / 16) {
    const std::int64_t across = divide_up(problem.cols, cols);
    tile.cols = static_cast<int>(divide_up(problem.cols, across));
    const int staged_cols = halo.left + tile.cols + halo.right;
    const int row_bytes = staged_cols * b * problem.element_bytes + (b % 16 == 0 ? 64 : 152);
    int most_rows = smaller(room / row_bytes, most_staged_rows) - halo.above - halo.below;
    most_rows = smaller(most_rows, smaller(most_cells / tile.cols, addressable));
    int band = band_rows(kernel, b);
    if (kernel.in_fragments() && (problem.rows < band || (most_rows < band && cols <= 4))) band = 1;
    if (most_rows < band) break;

    const std::int64_t at_once = std::int64_t{gpu.sms} * blocks_per_sm;
    const std::int64_t places = round_up(across * divide_up(problem.rows, most_rows / band * band), at_once);
    tile.rows = round_up(static_cast<int>(divide_up(problem.rows, places / across)), band);

    const int tasks =
        round_up(count_tasks(kernel, tile.rows * tile.cols, b), blocks_per_sm == 1 ? warp_schedulers : 1);
    const double work = static_cast<double>(divide_up(count_tiles(problem, tile), gpu.sms)) *
                        (1.0 * tasks * kernel.slots * kernel.outputs / b +
                         fetch_share * (halo.above + tile.rows + halo.below) * (staged_cols + 8.0 / b));
    const int form = 3 * tile.cols < 2 * tile.rows ? 0 : tile.cols < 2 * tile.rows ? 1 : 2;
    if (best[form].rows > 0 && work >= least[form]) continue;
    best[form] = tile;
    least[form] = work;
  }
  return best;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
