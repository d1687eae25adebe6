// How a block stencil is divided into tiles, and how a tile is laid out in shared memory.
//
// A thread block takes one tile, as an implicit GEMM: [cells] x [taps * b] gathered from the field, times
// [taps * b] x [b] weights from the blocks. A tap is one of the stencil's offsets. The GEMM is divided into
// tasks, each for one warp: some slots (its rows) by a panel of outputs (its columns). Slots number the cells
// from the top, in bands of a few rows, so the first tasks can start while the last rows are still loading.
#pragma once

#include <cstddef>
#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>
#include <preflight/matvec/stencil/problem.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The M, N and K of an FP64 MMA.
inline constexpr int fragment_slots = 16;
inline constexpr int fragment_outputs = 8;
inline constexpr int fragment_depth = 4;

inline constexpr int warp_schedulers = 4;  // in an SM

// With bulk copies, each lane of the producer warps copies one row.
inline constexpr int bulk_producers = 4;
inline constexpr int max_staged_rows = bulk_producers * warp_lanes;

// The bytes that a block keeps in flight: enough to use its SM's share of the bandwidth.
inline constexpr int bulk_window_bytes = 20 * 1024;

inline constexpr int max_chunk_inputs = 128;

enum class stencil_engine {
  cells,             // each lane computes whole cells, and b is a constant
  tensor_fragments,  // on the FP64 tensor cores, from sm_80 on
  fma_fragments,     // the same layout with ordinary FMAs
};

// A compiled kernel. `slots` by `outputs` is the shape of one warp's task.
struct stencil_kernel {
  stencil_engine engine;
  int slots;
  int outputs;

  constexpr bool in_fragments() const { return engine != stencil_engine::cells; }
  // Whether a cell's last task leaves out a fragment that lies past its outputs.
  constexpr bool skips_fragment() const {
    return in_fragments() && (outputs == 16 || outputs == 24 || outputs == 32);
  }
  // The most warps that a thread block can have without spilling registers.
  constexpr int max_warps() const {
    if (!in_fragments()) return 16;
    // An output left over after the fragments takes about as many registers as ten inside them.
    const int sums = slots * (outputs + outputs % fragment_outputs * 9);
    if (sums <= 544 && slots <= 32 && outputs <= 24) return 24;
    return sums <= 640 ? 20 : sums <= 896 ? 16 : 12;
  }
  // The warps that fit in an SM, by the registers that the kernel takes.
  constexpr int resident_warps(int element_bytes) const {
    if (in_fragments()) return max_warps();
    if (element_bytes == sizeof(double)) return outputs == 1 ? 28 : 16;
    return outputs <= 3 ? 32 : outputs == 4 ? 24 : 20;
  }
  constexpr int max_threads() const { return max_warps() * warp_lanes; }
  constexpr bool operator==(const stencil_kernel& other) const {
    return engine == other.engine && slots == other.slots && outputs == other.outputs;
  }
};

// The same values for device code, which cannot call host functions.
template <stencil_engine Engine, int Slots, int Outputs>
struct kernel_constants {
  static constexpr int max_threads = stencil_kernel{Engine, Slots, Outputs}.max_threads();
  static constexpr bool skips_fragment = stencil_kernel{Engine, Slots, Outputs}.skips_fragment();
};

// Delays between the starts of the first thread blocks on each SM.
struct stencil_stagger {
  int cycles = 0;  // between two starts
  unsigned blocks = 0;
  divisor sms;
};

struct stencil_tile {
  stencil_kernel kernel{};
  int rows = 0;  // of cells
  int cols = 0;
  int warps = 0;      // consumer warps, which compute
  int producers = 0;  // warps that only load
  int chunk = 0;      // inputs in each streamed chunk of weights, a multiple of 4; 0 keeps all resident
  bool uses_bulk_copies = false;
  stencil_stagger stagger{};

  constexpr int threads() const { return (warps + producers) * warp_lanes; }
};

// A tile along one axis, in cells.
struct axis_span {
  int own;    // cells in the field; none for a tile past its end
  int first;  // first to end: the cells of the tile and its halo that are in the field
  int end;
};

// The tiling of the rows or the columns. It lets a block find its position in 32-bit arithmetic.
struct tiled_axis {
  int tile = 0;
  int before = 0;  // the halo
  int after = 0;
  int last_tile = 0;  // its index
  int in_last = 0;

  constexpr tiled_axis() = default;
  constexpr tiled_axis(std::int64_t cells, int per_tile, int halo_before, int halo_after)
      : tile(per_tile),
        before(halo_before),
        after(halo_after),
        last_tile(static_cast<int>((cells - 1) / per_tile)),
        in_last(static_cast<int>((cells - 1) % per_tile) + 1) {}

  __host__ __device__ constexpr axis_span span_of(int index) const {
    // No halo reaches further than this many tiles.
    constexpr int far = max_stencil_reach + 1;
    const int ahead = in_last + min_of(last_tile - index, far) * tile;
    return {min_of(ahead, tile), max_of(before - min_of(index, far) * tile, 0),
            ahead > 0 ? before + min_of(ahead, tile + after) : 0};
  }
};

// The kernel's parameters for its tile, computed once on the host. Sizes count elements.
struct stencil_geometry {
  std::int64_t field_pitch = 0;
  std::int64_t tile_pitch = 0;   // from a tile's first element to that of the one below
  std::int64_t halo_offset = 0;  // from the halo's first element to the tile's
  tiled_axis down;
  tiled_axis across;
  int staged_rows = 0;
  int staged_row_size = 0;
  int row_pitch = 0;
  bool uses_bulk_copies = false;
  int window = 0;  // rows in flight at once
  stencil_stagger stagger;

  divisor b;
  int warps = 0;
  int tasks = 0;
  divisor panels;  // tasks side by side across a cell's outputs
  int slots = 0;
  int band_rows = 0;
  int down_bits = 0;  // 2^down_bits slots run down a band before they go right
  int slots_apart = 0;
  divisor band_slots;

  int tap_count = 0;
  int depth = 0;  // inputs of a cell
  int chunk = 0;
  int weight_pitch = 0;
  int weight_buffer = 0;                 // the stride between the two buffers of streamed weights
  int shifts[max_stencil_offsets] = {};  // from address_of(slot) to each tap's cell
  std::int64_t field_size = 0;
};

constexpr std::int64_t count_tiles(const stencil_problem& problem, const stencil_tile& tile) {
  return divide_up(problem.rows, tile.rows) * divide_up(problem.cols, tile.cols);
}

// Half a warp reads four elements from each of four cells, with no bank conflict if the cells are an odd
// multiple of 4 elements apart. If b is a multiple of 8, no cells of one row are, so a band has four rows.
constexpr int band_rows(const stencil_kernel& kernel, int b) {
  return !kernel.in_fragments() ? kernel.slots / warp_lanes : b % 8 == 0 ? 4 : 1;
}

constexpr int count_tasks(const stencil_kernel& kernel, int cells, int b) {
  return divide_up(cells, kernel.slots) * divide_up(b, kernel.outputs);
}

constexpr stencil_geometry lay_out(const stencil_problem& problem, const stencil_tile& tile) {
  const stencil_halo halo = halo_of(problem);
  const int b = problem.b;
  stencil_geometry geometry;
  geometry.field_size = problem.rows * problem.cols * b;
  geometry.field_pitch = problem.cols * b;
  geometry.tile_pitch = tile.rows * geometry.field_pitch;
  geometry.halo_offset = halo.above * geometry.field_pitch + halo.left * b;
  geometry.down = {problem.rows, tile.rows, halo.above, halo.below};
  geometry.across = {problem.cols, tile.cols, halo.left, halo.right};
  geometry.staged_rows = halo.above + tile.rows + halo.below;
  geometry.staged_row_size = (halo.left + tile.cols + halo.right) * b;
  geometry.uses_bulk_copies = tile.uses_bulk_copies;
  geometry.stagger = tile.stagger;
  geometry.window =
      round_up(max_of(2, bulk_window_bytes / (geometry.staged_row_size * problem.element_bytes)),
               max_of(tile.producers, 1));

  geometry.b = divisor(b);
  geometry.warps = tile.warps;
  geometry.tasks = count_tasks(tile.kernel, tile.rows * tile.cols, b);
  geometry.panels = divisor(divide_up(b, tile.kernel.outputs));
  const int band = tile.rows % band_rows(tile.kernel, b) == 0 ? band_rows(tile.kernel, b) : 1;
  const int down = tile.kernel.in_fragments() ? band : 1;
  geometry.band_rows = band;
  geometry.down_bits = log2_up(down);
  geometry.band_slots = divisor(down * tile.cols);
  geometry.slots = tile.rows / band * geometry.band_slots.value;
  geometry.slots_apart = b % 2 != 0 ? 4 : b % 4 != 0 ? 2 : 1;

  // Rows are padded so that slots stay free of bank conflicts where they wrap to the next row, and then a
  // little more, so that each row has the same offset from a 16-byte boundary as in x.
  const int bank_cycle = 128 / problem.element_bytes;
  const int pack = pack_bytes / problem.element_bytes;
  geometry.row_pitch = down > 1 ? geometry.staged_row_size + 4
                                : tile.cols * b + round_up((halo.left + halo.right) * b, bank_cycle);
  while ((geometry.field_pitch - geometry.row_pitch) % pack != 0) ++geometry.row_pitch;

  geometry.tap_count = problem.count;
  geometry.depth = problem.count * b;
  if (tile.kernel.in_fragments()) {
    geometry.chunk = tile.chunk > 0 ? tile.chunk : round_up(max_of(geometry.depth, 1), fragment_depth);
    geometry.weight_pitch = geometry.chunk | 4;
    geometry.weight_buffer = tile.chunk > 0 ? b * geometry.weight_pitch : 0;
  }
  for (int k = 0; k < problem.count; ++k) {
    const stencil_offset offset = problem.offsets[k];
    geometry.shifts[k] = (halo.above + offset.row) * geometry.row_pitch + (halo.left + offset.col) * b;
  }
  return geometry;
}

// The elements in each of the kernel's shared spans.
struct stencil_spans {
  int field;
  int weights;
  int sources;
  int barriers;

  constexpr std::size_t bytes(std::size_t element_bytes) const {
    return (field + weights) * element_bytes + sources * sizeof(int) + barriers * sizeof(std::uint64_t);
  }
};

constexpr stencil_spans spans_of(const stencil_problem& problem, const stencil_tile& tile,
                                 const stencil_geometry& geometry) {
  const int b = problem.b;
  const int pack = pack_bytes / problem.element_bytes;
  const int buffers = tile.chunk > 0 ? 2 : 1;
  const bool in_fragments = tile.kernel.in_fragments();
  return {geometry.staged_rows * geometry.row_pitch + pack,
          in_fragments ? buffers * b * geometry.weight_pitch : problem.count * round_up(b * b, pack),
          buffers * geometry.weight_pitch, tile.uses_bulk_copies ? geometry.staged_rows : 0};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
