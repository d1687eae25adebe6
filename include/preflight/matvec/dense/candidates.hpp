// The dense tiles that product_tuner times.
#pragma once

#include <preflight/matvec/dense/rules.hpp>
#include <string>
#include <vector>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Calls visit(config) for each block size and split of each compiled kernel that suits the problem.
template <class Visit>
void for_each_config(const dense_problem& problem, const gpu_facts& gpu, const Visit& visit) {
  for (const dense_kernel& kernel : dense_kernels) {
    if (!kernel.suits(problem) || (kernel.reduction == split_reduction::cluster && !gpu.has_clusters()))
      continue;
    if (kernel.is_lean()) {
      visit(dense_config{kernel, lean_threads(kernel.is_ragged(), kernel.lanes), kernel.lanes, 0});
      continue;
    }
    for (int threads = 128; threads <= max_dense_threads; threads *= 2) {
      const int max_lanes = kernel.is_narrow() ? warp_lanes : threads;
      for (int lanes = kernel.is_ragged() ? 4 : 1; lanes <= max_lanes; lanes *= 2) {
        for (const int blocks_per_sm : {1, 2, 3, 4, 8, 16, 32}) {
          visit(dense_config{kernel, threads, lanes,
                             kernel.reduction == split_reduction::none ? 0 : blocks_per_sm});
          if (kernel.reduction == split_reduction::none) break;
        }
      }
    }
  }
}

// False for a tile that leaves most of the GPU idle, or reads lines in pieces that are too short.
constexpr bool is_promising(const dense_problem& problem, const dense_tile& tile, int sms) {
  const dense_kernel& kernel = tile.kernel;
  if (kernel.family == dense_family::narrow_columns)
    return problem.inputs() <= 512 && problem.outputs() >= 128 * sms;
  const std::int64_t rounds = count_rounds(problem, tile);
  if (kernel.is_lean() && tile.lanes * kernel.depth > 4 * problem.line_packs()) return false;
  if (kernel.family == dense_family::narrow_rows && (rounds > 8 || !problem.ragged())) return false;

  const std::int64_t blocks = lay_out(problem, tile).tiles * tile.splits;
  const std::int64_t bytes_per_sm = problem.bytes() / sms;
  const int load_bytes = kernel.is_narrow() ? problem.element_bytes : pack_bytes;
  const std::int64_t in_flight = blocks * tile.threads * kernel.rows * kernel.depth * load_bytes / sms;
  // A few SMs finish a small matrix in less time than a reduction through global memory costs.
  constexpr int max_small_bytes = 2 << 20;
  const bool is_small =
      problem.bytes() <= max_small_bytes && rounds <= 4 * tile.splits && blocks >= max_cluster_blocks / 2;
  if (is_small && kernel.reduction != split_reduction::global && tile.lanes <= 2 * problem.line_packs())
    return true;
  const bool fills_gpu = in_flight >= min_of<std::int64_t>(bytes_per_sm / 3, 14000) &&
                         blocks >= min_of<std::int64_t>(bytes_per_sm / 256, 3 * sms / 4);
  const int min_row_lanes = rounds <= 8 ? 1 : rounds <= 32 ? 32 : 64;
  const int min_column_lanes = bytes_per_sm < 300000 ? 2 : 8;
  const int min_lanes = problem.lines_are_rows ? min_row_lanes : min_column_lanes;
  return fills_gpu && tile.lanes >= min_of<std::int64_t>(min_lanes, problem.line_packs());
}

// Tuning files store this name, so its form must not change.
inline std::string name_of(const dense_tile& tile) {
  const dense_kernel& kernel = tile.kernel;
  std::string name = kernel.is_narrow() ? "narrow " : kernel.is_ragged() ? "ragged " : "";
  if (kernel.is_lean()) name = "lean " + name;
  name += std::to_string(kernel.rows) + " x " + std::to_string(kernel.depth) + ", " +
          std::to_string(tile.lanes) + " of " + std::to_string(tile.threads) + " threads";
  if (tile.splits == 1) return name;
  return name + (kernel.reduction == split_reduction::cluster ? ", cluster of " : ", split in ") +
         std::to_string(tile.splits);
}

// The built-in choice comes first. The list may have duplicates.
inline std::vector<dense_tile> candidates_for(const dense_problem& problem, const gpu_facts& gpu) {
  std::vector<dense_tile> tiles{choose_tile(problem, gpu)};
  for_each_config(problem, gpu, [&](const dense_config& config) {
    const dense_tile tile = make_tile(config, problem, gpu.sms);
    if (is_promising(problem, tile, gpu.sms)) tiles.push_back(tile);
  });
  return tiles;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
