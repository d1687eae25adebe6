// Which tile a dense product gets. The tables come from sweeps over about forty shapes on an H100.
#pragma once

#include <cstdint>
#include <preflight/matvec/dense_tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// The first rule whose three limits all hold is used.
struct dense_rule {
  std::int64_t line_packs;  // 16-byte packs in a line
  std::int64_t lines;
  std::int64_t kib_per_sm;  // the matrix's size over the GPU's

  dense_kernel kernel;
  int threads;
  int lanes;          // at most; a short line gets fewer
  int blocks_per_sm;  // sums are split between blocks until there are this many
};

inline constexpr std::int64_t any = INT64_MAX;

// clang-format off
inline constexpr dense_rule row_rules[] = {
    // packs lines  KiB  kernel                       threads lanes blocks
    {     4,   any,  any, dense_kernel::row_bundles,     128,    4,  0},
    {     6,   any,  any, dense_kernel::rows,            128,    2,  0},
    {     8,   any,  any, dense_kernel::row_bundles,     256,    8,  0},
    {  2048,   any,   32, dense_kernel::rows,            256,  256,  0},
    {  8192,   any,   64, dense_kernel::rows,            256,  256,  2},
    {  8192,   any,  any, dense_kernel::rows,            128,  256,  2},
    {   any,     8,  any, dense_kernel::rows,            256,  256,  4},
    {   any,   512,  any, dense_kernel::rows,            256,  128, 32},
    {   any,   any,  any, dense_kernel::rows,            256,  256,  0},
};

inline constexpr dense_rule ragged_row_rules[] = {
    {    20,   any,  any, dense_kernel::narrow_rows,     128,   16,  0},
    {    40,   any,  any, dense_kernel::narrow_rows,     128,   32,  0},
    {   any,  1024,  any, dense_kernel::ragged_rows,     128,   64,  6},
    {  1024,   any,  128, dense_kernel::ragged_rows,     128,   32,  0},
    {   128,   any,  any, dense_kernel::ragged_rows,     128,    8,  0},
    {   256,   any,  any, dense_kernel::ragged_rows,     128,   16,  0},
    {  1024,   any,  any, dense_kernel::ragged_rows,     128,   32,  0},
    {  2048,   any,  any, dense_kernel::ragged_rows,     128,   64,  0},
    {   any,   any,  any, dense_kernel::ragged_rows,     128,  128,  0},
};

inline constexpr dense_rule column_rules[] = {
    {   any,     3,  any, dense_kernel::narrow_columns,  128,    1,  0},
    {   any,     8,  any, dense_kernel::columns,         128,  128,  0},
    {  1024,   512,  any, dense_kernel::deep_columns,    256,    4,  0},
    {   512,  1024,  any, dense_kernel::deep_columns,    512,    4,  0},
    {  1024,   any,   80, dense_kernel::deep_columns,    256,    8,  2},
    {  1024,   any,  any, dense_kernel::deep_columns,    512,   16,  1},
    {  4096,   512,  any, dense_kernel::deep_columns,    256,   16,  0},
    {  2048,   any,  any, dense_kernel::deep_columns,    256,   16,  2},
    {  4096,   any, 3072, dense_kernel::deep_columns,    256,   16,  2},
    { 65536,   any, 3072, dense_kernel::deep_columns,    128,   16,  4},
    { 65536,   any,  any, dense_kernel::columns,         512,   16, 16},
    {   any,    64,  any, dense_kernel::columns,         128,   32,  0},
    {131072,   any,  any, dense_kernel::columns,         128,   16,  0},
    {   any,   any,  any, dense_kernel::deep_columns,    128,  128,  0},
};

inline constexpr dense_rule ragged_column_rules[] = {
    {   any,    16,  any, dense_kernel::narrow_columns,  128,    1,  0},
    {     2,   any,  any, dense_kernel::ragged_columns,  256,    2,  2},
    {    64,   any,  any, dense_kernel::ragged_columns,  512,    8,  1},
    {  8192,   512,  any, dense_kernel::ragged_columns,  128,    8,  0},
    {   any,    64,  any, dense_kernel::narrow_columns,  128,    1,  0},
    { 32768,   512,  any, dense_kernel::ragged_columns,  128,   16,  0},
    {   any,   512,  any, dense_kernel::narrow_columns,  128,    1,  0},
    {   any,   any,  320, dense_kernel::ragged_columns,  256,   16,  2},
    {  2048,   any,  640, dense_kernel::ragged_columns,  512,   32,  1},
    {  4096,   any, 2048, dense_kernel::ragged_columns,  512,   63,  1},
    {   any,  2048,  any, dense_kernel::ragged_columns,  256,   32,  2},
    {   any,   any,  any, dense_kernel::ragged_columns,  512,   63,  4},
};
// clang-format on

/// More would leave the last block too many sums to collect.
inline constexpr int max_splits = 1024;

constexpr const dense_rule& find_rule(const dense_problem& problem, int sms) {
  const dense_shape& shape = problem.shape;
  const std::int64_t kib_per_sm = shape.lines * shape.length * problem.element_bytes / 1024 / sms;
  const dense_rule* rule = problem.lines_are_rows ? (problem.ragged() ? ragged_row_rules : row_rules)
                                                  : (problem.ragged() ? ragged_column_rules : column_rules);
  while (problem.line_packs() > rule->line_packs || shape.lines > rule->lines ||
         kib_per_sm > rule->kib_per_sm)
    ++rule;
  return *rule;
}

constexpr int choose_lanes(const dense_problem& problem, const dense_rule& rule) {
  const std::int64_t packs = problem.line_packs();
  const int depth = work_of(rule.kernel).depth;
  const auto at_most = [&](std::int64_t lanes) {
    return static_cast<int>(smaller<std::int64_t>(power_of_two_up(lanes), rule.lanes));
  };
  if (rule.kernel == dense_kernel::narrow_rows) return at_most(divide_up(problem.shape.length, depth));
  if (problem.lines_are_rows) return at_most(divide_up(packs, depth));
  if (rule.kernel != dense_kernel::ragged_columns) return at_most(packs);

  // Strips of equal width, each with one more lane for the slide.
  const std::int64_t for_whole_line = divide_up(problem.shape.length + problem.pack() - 1, problem.pack());
  if (for_whole_line <= rule.lanes + 1) return static_cast<int>(for_whole_line);
  return static_cast<int>(divide_up(packs, divide_up(packs, rule.lanes))) + 1;
}

constexpr dense_tile tile_by_rule(const dense_problem& problem, const dense_rule& rule, int sms) {
  dense_tile tile{rule.kernel, rule.threads, choose_lanes(problem, rule)};
  // A block holds at least one line of each alignment.
  const int groups = rule.kernel == dense_kernel::ragged_columns ? problem.period() : 1;
  tile.threads = larger(tile.threads, round_up(groups * tile.lanes, warp_lanes));

  // Every split gets at least one full round of loads.
  const dense_geometry unsplit = lay_out(problem, tile);
  const int depth = work_of(tile.kernel).depth;
  const std::int64_t rounds = problem.lines_are_rows ? problem.line_packs() / (tile.lanes * depth)
                                                     : divide_up(problem.shape.lines, unsplit.groups * depth);
  const std::int64_t wanted = smaller(std::int64_t{rule.blocks_per_sm} * sms / unsplit.tiles, rounds);
  tile.splits = static_cast<int>(clamped<std::int64_t>(wanted, 1, max_splits));
  return tile;
}

constexpr dense_tile choose_tile(const dense_problem& problem, int sms) {
  return tile_by_rule(problem, find_rule(problem, sms), sms);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
