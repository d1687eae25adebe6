// How a dense product is cut into blocks: the choice that tuning makes, and the launch that follows from it.
#pragma once

#include <cstdint>
#include <preflight/matvec/arithmetic.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// A matrix as it lies in memory. A line is a row of a row-major matrix or a column of a column-major one.
struct dense_shape {
  std::int64_t lines = 0;
  std::int64_t length = 0;  // elements in a line
  std::int64_t pitch = 0;   // elements from one line to the next

  /// Elements from the first to just past the last.
  constexpr std::int64_t extent() const {
    return lines == 0 || length == 0 ? 0 : (lines - 1) * pitch + length;
  }
};

struct dense_problem {
  dense_shape shape;
  bool lines_are_rows = true;
  int element_bytes = 4;
  bool pointers_aligned = true;  // to 16 bytes: the matrix, and x if it is read in packs

  constexpr int pack() const { return pack_bytes / element_bytes; }
  constexpr std::int64_t outputs() const { return lines_are_rows ? shape.lines : shape.length; }
  constexpr std::int64_t line_packs() const { return divide_up(shape.length, pack()); }
  constexpr std::int64_t inputs() const { return lines_are_rows ? shape.length : shape.lines; }

  /// Lines this many apart lie at the same distance from a 16-byte boundary.
  constexpr int period() const {
    int lines = 1;
    while (shape.pitch % pack() * lines % pack() != 0) lines *= 2;
    return lines;
  }

  /// Whether some line starts or ends inside a pack.
  constexpr bool ragged() const { return !pointers_aligned || period() > 1 || shape.length % pack() != 0; }
};

enum class dense_kernel {
  rows,
  row_bundles,  // rows of a few packs
  ragged_rows,
  narrow_rows,
  columns,
  deep_columns,
  ragged_columns,
  narrow_columns,
};

/// One thread's loads in flight: `depth` along the sum, for each of `rows` rows or packs of rows.
struct thread_work {
  int rows;
  int depth;
};

constexpr thread_work work_of(dense_kernel kernel) {
  switch (kernel) {
    case dense_kernel::row_bundles:
      return {4, 1};
    case dense_kernel::narrow_rows:
      return {4, 4};
    case dense_kernel::narrow_columns:
      return {4, 8};
    case dense_kernel::deep_columns:
    case dense_kernel::ragged_columns:
      return {1, 8};
    default:
      return {1, 4};
  }
}

constexpr bool shares_out_columns(dense_kernel kernel) {
  return kernel == dense_kernel::columns || kernel == dense_kernel::deep_columns ||
         kernel == dense_kernel::ragged_columns;
}

inline constexpr int dense_kernel_threads = 512;

struct dense_tile {
  dense_kernel kernel = dense_kernel::rows;
  int threads = 0;
  int lanes = 0;   // threads side by side along a line; a power of two, except for ragged columns
  int splits = 1;  // blocks that share one sum
};

/// What a kernel needs to know of its tile, worked out once on the host.
struct dense_geometry {
  dense_shape shape;
  divisor lanes;
  int groups = 0;      // sets of `lanes` threads in a block
  int outputs = 0;     // elements of y that a block computes
  int table_rows = 0;  // partial sums of each, in shared memory

  // In each turn of the column kernels, every group of every split takes one column.
  int turn_columns = 0;
  int full_turns = 0;
  int columns_left_over = 0;
  std::int64_t turn_bytes = 0;
  std::int64_t extent = 0;

  std::int64_t tiles = 0;  // blocks, not counting splits
  int scratch = 0;         // sums in shared memory
};

constexpr dense_geometry lay_out(const dense_problem& problem, const dense_tile& tile) {
  const dense_shape& shape = problem.shape;
  const int pack = problem.pack();
  dense_geometry geometry{shape, divisor(tile.lanes), tile.threads / tile.lanes};

  if (shares_out_columns(tile.kernel)) {
    const bool ragged = tile.kernel == dense_kernel::ragged_columns;
    // A thread keeps one sum per place in its pack, so all of its lines must be misaligned alike.
    geometry.groups -= geometry.groups % problem.period();
    // Misaligned lines slide by up to one pack, which the next tile reads again.
    const int covered = tile.lanes * pack - (ragged ? pack - 1 : 0);
    geometry.outputs = shape.length <= covered ? static_cast<int>(shape.length) : covered / pack * pack;
    geometry.table_rows = ragged ? geometry.groups : tile.threads / larger(tile.lanes, warp_lanes);
    geometry.scratch = tile.threads * (pack + 1);
    geometry.turn_columns = tile.splits * geometry.groups;
    geometry.full_turns = static_cast<int>(shape.lines / geometry.turn_columns);
    geometry.columns_left_over = static_cast<int>(shape.lines % geometry.turn_columns);
    geometry.turn_bytes = geometry.turn_columns * shape.pitch * problem.element_bytes;
    geometry.extent = shape.extent();
  } else {
    geometry.outputs = geometry.groups * work_of(tile.kernel).rows;
    if (tile.lanes > warp_lanes || tile.splits > 1) {
      geometry.table_rows = divide_up(tile.lanes, warp_lanes);
      geometry.scratch = tile.threads + geometry.outputs * geometry.table_rows;
    }
  }
  geometry.tiles = divide_up(problem.outputs(), geometry.outputs);
  return geometry;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
