// How a dense product is divided into blocks: the tile that tuning chooses, and the geometry that follows.
#pragma once

#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// A matrix's storage. A line is a row of a row-major matrix, or a column of a column-major one.
struct dense_shape {
  std::int64_t lines = 0;
  std::int64_t length = 0;  // elements in a line
  std::int64_t pitch = 0;   // elements from one line to the next

  // Elements from the first to just past the last.
  constexpr std::int64_t extent() const {
    return lines == 0 || length == 0 ? 0 : (lines - 1) * pitch + length;
  }
};

// A dense_shape in 8 bytes, for the lean kernels. It counts packs, or elements if the problem is ragged.
struct lean_shape {
  std::uint32_t lines = 0;
  std::uint16_t length = 0;
  std::uint16_t pitch = 0;
};

struct dense_problem {
  dense_shape shape;
  bool lines_are_rows = true;
  int element_bytes = 4;
  bool pointers_aligned = true;  // to 16 bytes: the matrix, and x if it is read in packs

  constexpr int pack() const { return pack_bytes / element_bytes; }
  constexpr int sum_bytes() const { return max_of(element_bytes, 4); }
  constexpr std::int64_t outputs() const { return lines_are_rows ? shape.lines : shape.length; }
  constexpr std::int64_t line_packs() const { return divide_up(shape.length, pack()); }
  constexpr std::int64_t inputs() const { return lines_are_rows ? shape.length : shape.lines; }
  constexpr std::int64_t bytes() const { return shape.lines * shape.length * element_bytes; }

  // Lines this many apart have the same offset from a 16-byte boundary.
  constexpr int period() const {
    int lines = 1;
    while (shape.pitch % pack() * lines % pack() != 0) lines *= 2;
    return lines;
  }

  // A problem is ragged if some line starts or ends inside a pack.
  constexpr bool ragged() const { return !pointers_aligned || period() > 1 || shape.length % pack() != 0; }

  constexpr int lean_unit() const { return ragged() ? 1 : pack(); }
  constexpr bool has_lean_shape() const {
    return shape.lines <= INT32_MAX && shape.pitch / lean_unit() <= UINT16_MAX;
  }
};

enum class dense_family {
  rows,
  ragged_rows,
  narrow_rows,
  columns,
  ragged_columns,
  narrow_columns,
  lean_rows,
  lean_ragged_rows
};

// How the blocks that split one sum (split-K) combine their parts: see cluster.cuh and global_reduction.cuh.
enum class split_reduction { none, cluster, global };

// The depth at which the aligned lean kernel has no loop. That saves 0.05 us, but limits a row's length.
inline constexpr int one_round_depth = 4;

// The threads in a block of a lean kernel.
__host__ __device__ constexpr int lean_threads(bool ragged, int lanes) {
  return ragged ? max_of(lanes, 128) : 256;
}

// A compiled kernel. A thread has `depth` loads in flight for each of its `rows` rows, or packs of rows.
struct dense_kernel {
  dense_family family;
  int rows;
  int depth;
  split_reduction reduction = split_reduction::none;
  int lanes = 0;  // fixed for a lean kernel; 0 for the others, which take any

  constexpr bool is_narrow() const {
    return family == dense_family::narrow_rows || family == dense_family::narrow_columns;
  }
  constexpr bool is_ragged() const {
    return family == dense_family::ragged_rows || family == dense_family::ragged_columns ||
           family == dense_family::lean_ragged_rows;
  }
  constexpr bool is_lean() const {
    return family == dense_family::lean_rows || family == dense_family::lean_ragged_rows;
  }
  constexpr bool divides_columns() const {
    return family == dense_family::columns || family == dense_family::ragged_columns;
  }
  constexpr bool suits(const dense_problem& problem) const {
    if (is_lean() && !problem.has_lean_shape()) return false;
    if (family == dense_family::lean_rows && depth == one_round_depth && problem.line_packs() > lanes * depth)
      return false;
    const bool by_columns = divides_columns() || family == dense_family::narrow_columns;
    return by_columns != problem.lines_are_rows && (is_narrow() || is_ragged() == problem.ragged());
  }
  constexpr bool operator==(const dense_kernel& other) const {
    return family == other.family && rows == other.rows && depth == other.depth &&
           reduction == other.reduction && lanes == other.lanes;
  }
};

// A block's compute threads, and those plus the warp that acquires a workspace slot.
inline constexpr int max_dense_threads = 512;
inline constexpr int dense_kernel_threads = max_dense_threads + warp_lanes;

// How many partial sums a thread loads before it waits for any.
inline constexpr int sums_at_once = 8;

inline constexpr int max_cluster_blocks = 8;  // the largest portable cluster
inline constexpr int max_workspace_tiles = 256;
inline constexpr int workspace_slot_bytes = 127 * 1024;

// The start of a block's scratch holds an mbarrier or a slot_claim. This is its size, counted in sums.
inline constexpr int scratch_header = 4;

struct dense_tile {
  dense_kernel kernel{};
  int threads = 0;  // compute threads
  int lanes = 0;    // threads side by side along a line; a power of two, except for ragged columns
  int splits = 1;   // blocks that share one sum

  constexpr int all_threads() const {
    return threads + (kernel.reduction == split_reduction::global ? warp_lanes : 0);
  }
};

// How a block sums the columns of a table. For a tall table, spare threads each take a share of its rows.
struct column_sum_plan {
  std::int16_t rows = 0;
  std::int16_t share = 0;
  std::int16_t column_bits = 0;  // the low bits of a thread's index, which give its column
  std::int16_t parts = 0;        // partial sums of a column after the warp-level step
};

constexpr column_sum_plan plan_column_sums(int rows, int columns, int threads) {
  const int bits = log2_up(columns);
  // For a short table, sharing the rows saves less than its barrier costs.
  const int sharers =
      rows <= 2 * sums_at_once ? 1 : clamped(threads >> bits, 1, divide_up(rows, sums_at_once));
  const int share = divide_up(rows, sharers);
  const int parts = divide_up(divide_up(rows, max_of(share, 1)) << bits, max_of(1 << bits, warp_lanes));
  using small = std::int16_t;
  return {static_cast<small>(rows), static_cast<small>(share), static_cast<small>(bits),
          static_cast<small>(parts)};
}

// A kernel's parameters for its tile, computed once on the host. The order matters: each 64-byte line of
// parameters that a kernel reads costs it 0.06 us. `lean` shares the first line with the call's arguments,
// and the fields before `global_plan` fill the second.
struct dense_geometry {
  lean_shape lean;

  dense_shape shape;
  std::int64_t step_elements = 0;  // from one of a thread's lines to its next
  divisor lanes;
  column_sum_plan local_plan;
  std::uint16_t outputs = 0;     // elements of y that a block computes
  std::uint16_t table_size = 0;  // the block's partial sums, in shared memory
  std::uint16_t row_stride = 0;  // between the rows of one group
  std::uint16_t groups = 0;      // sets of `lanes` threads in a block
  int full_steps = 0;            // in which every group of every split has a column
  int columns_left_over = 0;

  column_sum_plan global_plan;
  int scratch = 0;  // sums in shared memory
  std::int64_t a_size = 0;
  std::int64_t x_size = 0;
  std::int64_t y_size = 0;
  std::int64_t tiles = 0;  // blocks, not counting splits
};

// A warp's rows are adjacent where possible. A group's rows share packs of x, so need equal misalignment.
constexpr int row_stride_of(const dense_problem& problem, const dense_tile& tile) {
  if (tile.kernel.rows == 1) return 1;
  return max_of(warp_lanes / tile.lanes, tile.kernel.is_ragged() ? problem.period() : 1);
}

constexpr dense_geometry lay_out(const dense_problem& problem, const dense_tile& tile) {
  const dense_shape& shape = problem.shape;
  const int pack = problem.pack();
  dense_geometry geometry;
  geometry.shape = shape;
  geometry.a_size = shape.extent();
  geometry.x_size = problem.inputs();
  geometry.y_size = problem.outputs();
  geometry.lanes = divisor(tile.lanes);
  const auto in_16_bits = [](std::int64_t count) { return static_cast<std::uint16_t>(count); };
  if (problem.has_lean_shape())
    geometry.lean = {static_cast<std::uint32_t>(shape.lines), in_16_bits(shape.length / problem.lean_unit()),
                     in_16_bits(shape.pitch / problem.lean_unit())};

  int groups = tile.threads / tile.lanes;
  int outputs = groups * tile.kernel.rows;
  int table = 0;
  int table_rows = 0;
  if (tile.kernel.divides_columns()) {
    const bool ragged = tile.kernel.is_ragged();
    // A thread keeps one sum for each element of its pack, so all its lines need the same misalignment.
    groups -= groups % problem.period();
    // Misaligned lines are shifted by up to one pack, which the next tile reads again.
    const int covered = tile.lanes * pack - (ragged ? pack - 1 : 0);
    outputs = shape.length <= covered ? static_cast<int>(shape.length) : covered / pack * pack;
    table_rows = ragged ? groups : tile.threads / max_of(tile.lanes, warp_lanes);
    table = (ragged ? tile.threads : table_rows * tile.lanes) * pack;
    const int step_columns = tile.splits * groups;
    geometry.full_steps = static_cast<int>(shape.lines / step_columns);
    geometry.columns_left_over = static_cast<int>(shape.lines % step_columns);
    geometry.step_elements = step_columns * shape.pitch;
  } else {
    geometry.row_stride = in_16_bits(row_stride_of(problem, tile));
    geometry.step_elements = geometry.row_stride * shape.pitch;
    if (tile.lanes > warp_lanes || tile.splits > 1) table_rows = divide_up(tile.lanes, warp_lanes);
    table = outputs * table_rows;
  }
  geometry.groups = in_16_bits(groups);
  geometry.outputs = in_16_bits(outputs);
  geometry.table_size = in_16_bits(table);
  geometry.local_plan = plan_column_sums(table_rows, outputs, tile.threads);
  geometry.global_plan = plan_column_sums(tile.splits, outputs, tile.threads);
  const int received = tile.kernel.reduction == split_reduction::cluster ? tile.splits * outputs : 0;
  if (table > 0) geometry.scratch = scratch_header + table + tile.all_threads() + received;
  // The lean ragged kernel interleaves its groups over runs of rows, so the last run needs all its groups.
  const int run = tile.kernel.family == dense_family::lean_ragged_rows ? tile.kernel.rows * pack : 1;
  geometry.tiles = divide_up(round_up(problem.outputs(), run), geometry.outputs);
  return geometry;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
