// How a block stencil is cut into tiles, and where a tile's data lies in shared memory.
//
// A tile is a matrix product: [cells] x [taps * b] gathered from the field, times [taps * b] x [b] from the
// blocks. Each warp computes a few fragments of 16 slots by 8 outputs, the shape of a tensor core. A slot is
// one cell, or for b <= 4 a pair: a cell and the one below it, which share most of their inputs.
#pragma once

#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>
#include <preflight/matvec/stencil_problem.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

inline constexpr int stencil_kernel_threads = 512;

inline constexpr int fragment_slots = 16;
inline constexpr int fragment_outputs = 8;
inline constexpr int fragment_depth = 4;

__host__ __device__ constexpr int cells_per_slot(int warp_outputs) {
  return 2 * warp_outputs == fragment_outputs ? 2 : 1;
}

struct stencil_tile {
  int warp_slots = 0;    // what one warp computes,
  int warp_outputs = 0;  // and how much of each cell
  int panels = 1;        // warps side by side across a cell's outputs
  int rows = 0;          // cells in the tile
  int cols = 0;          //
  int passes = 1;        // turns that the stencil's blocks take in shared memory
  int fetchers = 0;      // warps that fetch the next tile; with none, a thread block takes only one

  constexpr int stack() const { return cells_per_slot(warp_outputs); }
  constexpr int computing_warps() const { return divide_up(rows / stack() * cols, warp_slots) * panels; }
  constexpr int threads() const { return (computing_warps() + fetchers) * warp_lanes; }
  constexpr int buffers() const { return fetchers > 0 ? 2 : 1; }
};

/// One cell that a slot reads.
struct alignas(4) stencil_tap {
  static constexpr std::uint8_t unused = 255;
  static constexpr int max_shift = 65535;

  std::uint16_t shift = 0;                    // from the slot's place in the tile to its staged input
  std::uint8_t blocks[2] = {unused, unused};  // the block that each of the slot's cells applies to it
};

/// What the kernel needs to know of its tile, worked out once on the host. Sizes count elements.
struct stencil_geometry {
  std::int64_t field_rows = 0;
  std::int64_t field_cols = 0;
  std::int64_t field_pitch = 0;
  divisor b;

  int tile_rows = 0;
  divisor tile_cols;
  unsigned tiles_down = 0;
  unsigned tiles_across = 0;
  unsigned stride_down = 0;  // from one of a thread block's tiles to its next
  unsigned stride_across = 0;
  int computing_threads = 0;
  divisor sms;
  int stagger = 0;  // cycles between the starts of an SM's thread blocks
  divisor panels;
  int outputs = 0;  // of each slot, per thread block; gridDim.y blocks cover b

  int above = 0;
  int left = 0;
  int staged_rows = 0;
  divisor staged_row_size;  // without padding
  int cell_pitch = 0;
  int row_pitch = 0;
  int buffer_size = 0;
  int weight_pitch = 0;

  int tap_count = 0;
  int resident = 0;  // taps whose blocks are in shared memory at once
  stencil_tap taps[2 * max_stencil_offsets];
};

constexpr std::int64_t count_tiles(const stencil_problem& problem, const stencil_tile& tile) {
  return divide_up(problem.rows, tile.rows) * divide_up(problem.cols, tile.cols);
}

constexpr int count_slices(const stencil_geometry& geometry) {
  return divide_up(geometry.b.value, geometry.outputs);
}

constexpr std::size_t shared_bytes_of(const stencil_tile& tile, const stencil_geometry& geometry,
                                      std::size_t element_bytes) {
  const int elements = tile.buffers() * geometry.buffer_size + geometry.outputs * geometry.weight_pitch;
  return elements * element_bytes + geometry.weight_pitch * sizeof(int);
}

/// Tap k is offset k of a slot's first cell. Its second cell shares those where it can, and adds the rest.
constexpr void add_taps(stencil_geometry& geometry, const stencil_problem& problem, int stack) {
  for (int cell = 0; cell < stack; ++cell) {
    for (int k = 0; k < problem.count; ++k) {
      const stencil_offset offset = problem.offsets[k];
      const auto shift =
          static_cast<std::uint16_t>((geometry.above + cell + offset.row) * geometry.row_pitch +
                                     (geometry.left + offset.col) * geometry.cell_pitch);
      int tap = cell == 0 ? k : 0;
      while (tap < geometry.tap_count &&
             (geometry.taps[tap].shift != shift || geometry.taps[tap].blocks[cell] != stencil_tap::unused)) {
        ++tap;
      }
      geometry.tap_count = larger(geometry.tap_count, tap + 1);
      geometry.taps[tap].shift = shift;
      geometry.taps[tap].blocks[cell] = static_cast<std::uint8_t>(k);
    }
  }
}

constexpr stencil_geometry lay_out(const stencil_problem& problem, const stencil_tile& tile) {
  const stencil_halo halo = halo_of(problem);
  const int b = problem.b;
  stencil_geometry geometry;
  geometry.field_rows = problem.rows;
  geometry.field_cols = problem.cols;
  geometry.field_pitch = problem.cols * b;
  geometry.b = divisor(b);

  geometry.tile_rows = tile.rows;
  geometry.tile_cols = divisor(tile.cols);
  geometry.tiles_down = static_cast<unsigned>(divide_up(problem.rows, tile.rows));
  geometry.tiles_across = static_cast<unsigned>(divide_up(problem.cols, tile.cols));
  geometry.computing_threads = tile.computing_warps() * warp_lanes;
  geometry.panels = divisor(tile.panels);
  geometry.outputs = tile.stack() > 1 ? fragment_outputs : smaller(tile.panels * tile.warp_outputs, b);

  geometry.above = halo.above;
  geometry.left = halo.left;
  geometry.staged_rows = halo.above + tile.rows + halo.below;
  geometry.staged_row_size = divisor((halo.left + tile.cols + halo.right) * b);

  // Half a warp reads four elements from each of four places, which miss each other's banks when they are an
  // odd multiple of 4 apart. Rows are padded so that this also holds where a fragment wraps to the next row.
  constexpr int bank_cycle = 16;
  geometry.cell_pitch = b % 8 == 0 ? b + 4 : b;
  geometry.row_pitch =
      tile.cols * geometry.cell_pitch + round_up((halo.left + halo.right) * geometry.cell_pitch, bank_cycle);
  geometry.buffer_size = round_up(geometry.staged_rows * geometry.row_pitch, 4);

  add_taps(geometry, problem, tile.stack());
  geometry.resident = larger(1, divide_up(geometry.tap_count, tile.passes));
  geometry.weight_pitch = round_up(geometry.resident * b, fragment_depth) | 4;
  return geometry;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
