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

/// A dense_shape in 8 bytes. It counts packs, or elements if the problem is ragged.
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
  constexpr int sum_bytes() const { return larger(element_bytes, 4); }
  constexpr std::int64_t outputs() const { return lines_are_rows ? shape.lines : shape.length; }
  constexpr std::int64_t line_packs() const { return divide_up(shape.length, pack()); }
  constexpr std::int64_t inputs() const { return lines_are_rows ? shape.length : shape.lines; }
  constexpr std::int64_t bytes() const { return shape.lines * shape.length * element_bytes; }

  /// Lines this many apart lie at the same distance from a 16-byte boundary.
  constexpr int period() const {
    int lines = 1;
    while (shape.pitch % pack() * lines % pack() != 0) lines *= 2;
    return lines;
  }

  /// Whether some line starts or ends inside a pack.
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

/// Where the blocks that share a sum bring their parts together.
enum class meeting_place { none, cluster, mailboxes };

/// The depth at which the aligned lean kernel has no loop. That saves 0.05 us, but limits a row's length.
inline constexpr int one_round_depth = 4;

/// The threads in a block of a lean kernel.
__host__ __device__ constexpr int lean_threads(bool ragged, int lanes) {
  return ragged ? larger(lanes, 128) : 256;
}

/// One thread's loads in flight are `depth` along the sum, for each of `rows` rows or packs of rows.
struct dense_kernel {
  dense_family family;
  int rows;
  int depth;
  meeting_place meeting = meeting_place::none;
  int lanes = 0;  // of lean rows; the other kernels take any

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
  constexpr bool shares_out_columns() const {
    return family == dense_family::columns || family == dense_family::ragged_columns;
  }
  constexpr bool suits(const dense_problem& problem) const {
    if (is_lean() && !problem.has_lean_shape()) return false;
    if (family == dense_family::lean_rows && depth == one_round_depth && problem.line_packs() > lanes * depth)
      return false;
    const bool by_columns = shares_out_columns() || family == dense_family::narrow_columns;
    return by_columns != problem.lines_are_rows && (is_narrow() || is_ragged() == problem.ragged());
  }
  constexpr bool operator==(const dense_kernel& other) const {
    return family == other.family && rows == other.rows && depth == other.depth && meeting == other.meeting &&
           lanes == other.lanes;
  }
};

/// In a block: those that multiply, and with them the warp that finds a tile's mailboxes.
inline constexpr int most_dense_threads = 512;
inline constexpr int dense_kernel_threads = most_dense_threads + warp_lanes;

/// How many partial sums a thread fetches before it waits for any.
inline constexpr int sums_at_once = 8;

inline constexpr int most_cluster_blocks = 8;  // more are not portable
inline constexpr int most_mail_tiles = 256;
inline constexpr int mail_room_bytes = 127 * 1024;

/// Sums at the start of a block's scratch, whose room holds a barrier or a mail_pass.
inline constexpr int scratch_header = 4;

struct dense_tile {
  dense_kernel kernel{};
  int threads = 0;  // that multiply
  int lanes = 0;    // threads side by side along a line; a power of two, except for ragged columns
  int splits = 1;   // blocks that share one sum

  constexpr int all_threads() const {
    return threads + (kernel.meeting == meeting_place::mailboxes ? warp_lanes : 0);
  }
};

/// How a block adds up the columns of a table. Spare threads help with a tall one, each with a share of its
/// rows.
struct table_plan {
  std::int16_t rows = 0;
  std::int16_t share = 0;
  std::int16_t column_bits = 0;  // of a helper's index
  std::int16_t parts = 0;        // sums that the helpers' warps leave of a column
};

constexpr table_plan plan_table(int rows, int columns, int threads) {
  const int bits = log2_up(columns);
  // A short table does not repay the helpers' barrier.
  const int helpers =
      rows <= 2 * sums_at_once ? 1 : clamped(threads >> bits, 1, divide_up(rows, sums_at_once));
  const int share = divide_up(rows, helpers);
  const int parts = divide_up(divide_up(rows, larger(share, 1)) << bits, larger(1 << bits, warp_lanes));
  using small = std::int16_t;
  return {static_cast<small>(rows), static_cast<small>(share), static_cast<small>(bits),
          static_cast<small>(parts)};
}

/// What a kernel needs to know of its tile, worked out once on the host. The order matters: each 64-byte line
/// of the parameters that a kernel reads costs it 0.06 us. `lean` shares the first line with the call's
/// arguments, and the fields up to `posted` fill the second.
struct dense_geometry {
  lean_shape lean;

  dense_shape shape;
  std::int64_t step_elements = 0;  // from one of a thread's lines to its next
  divisor lanes;
  table_plan own;
  std::uint16_t outputs = 0;     // elements of y that a block computes
  std::uint16_t table_size = 0;  // the block's partial sums, in shared memory
  std::uint16_t row_stride = 0;  // between the rows of one group
  std::uint16_t groups = 0;      // sets of `lanes` threads in a block
  int full_turns = 0;            // in which every group of every split takes one column
  int columns_left_over = 0;

  table_plan posted;
  int scratch = 0;  // sums in shared memory
  std::int64_t a_size = 0;
  std::int64_t x_size = 0;
  std::int64_t y_size = 0;
  std::int64_t tiles = 0;  // blocks, not counting splits
};

/// A warp's rows are adjacent where they can be. The rows of a group share packs of x, so they are aligned
/// alike.
constexpr int row_stride_of(const dense_problem& problem, const dense_tile& tile) {
  if (tile.kernel.rows == 1) return 1;
  return larger(warp_lanes / tile.lanes, tile.kernel.is_ragged() ? problem.period() : 1);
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
  if (tile.kernel.shares_out_columns()) {
    const bool ragged = tile.kernel.is_ragged();
    // A thread keeps one sum per place in its pack, so all of its lines must be misaligned alike.
    groups -= groups % problem.period();
    // Misaligned lines slide by up to one pack, which the next tile reads again.
    const int covered = tile.lanes * pack - (ragged ? pack - 1 : 0);
    outputs = shape.length <= covered ? static_cast<int>(shape.length) : covered / pack * pack;
    table_rows = ragged ? groups : tile.threads / larger(tile.lanes, warp_lanes);
    table = (ragged ? tile.threads : table_rows * tile.lanes) * pack;
    const int turn_columns = tile.splits * groups;
    geometry.full_turns = static_cast<int>(shape.lines / turn_columns);
    geometry.columns_left_over = static_cast<int>(shape.lines % turn_columns);
    geometry.step_elements = turn_columns * shape.pitch;
  } else {
    geometry.row_stride = in_16_bits(row_stride_of(problem, tile));
    geometry.step_elements = geometry.row_stride * shape.pitch;
    if (tile.lanes > warp_lanes || tile.splits > 1) table_rows = divide_up(tile.lanes, warp_lanes);
    table = outputs * table_rows;
  }
  geometry.groups = in_16_bits(groups);
  geometry.outputs = in_16_bits(outputs);
  geometry.table_size = in_16_bits(table);
  geometry.own = plan_table(table_rows, outputs, tile.threads);
  geometry.posted = plan_table(tile.splits, outputs, tile.threads);
  const int inbox = tile.kernel.meeting == meeting_place::cluster ? tile.splits * outputs : 0;
  if (table > 0) geometry.scratch = scratch_header + table + tile.all_threads() + inbox;
  // The lean ragged kernel interleaves its groups over runs of rows, so the last run needs all its groups.
  const int run = tile.kernel.family == dense_family::lean_ragged_rows ? tile.kernel.rows * pack : 1;
  geometry.tiles = divide_up(round_up(problem.outputs(), run), geometry.outputs);
  return geometry;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
