// The stencil's compiled kernels, and every tile in which one of them can take a problem.
#pragma once

#include <preflight/matvec/stencil/shapes.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// clang-format off
inline constexpr stencil_kernel stencil_kernels[] = {
    {stencil_engine::cells, 128, 1}, {stencil_engine::cells, 128, 2}, {stencil_engine::cells, 128, 3},
    {stencil_engine::cells, 64, 4},  {stencil_engine::cells, 128, 4}, {stencil_engine::cells, 128, 5},
    {stencil_engine::cells, 128, 6}, {stencil_engine::cells, 96, 7},

    {stencil_engine::tensor_fragments, 32, 8},  {stencil_engine::tensor_fragments, 64, 8},
    {stencil_engine::tensor_fragments, 32, 9},  {stencil_engine::tensor_fragments, 32, 16},
    {stencil_engine::tensor_fragments, 48, 16}, {stencil_engine::tensor_fragments, 32, 17},
    {stencil_engine::tensor_fragments, 16, 24}, {stencil_engine::tensor_fragments, 32, 32},
    {stencil_engine::tensor_fragments, 16, 40}, {stencil_engine::tensor_fragments, 16, 48},
    {stencil_engine::tensor_fragments, 16, 56}, {stencil_engine::tensor_fragments, 16, 32},

    {stencil_engine::plain_fragments, 32, 16},
};
// clang-format on

/// A lane has too few registers for more sums in double, and plain fragments only spare floats the
/// conversion.
constexpr bool is_compiled(const stencil_kernel& kernel, int element_bytes) {
  if (element_bytes == sizeof(float)) return true;
  return kernel.engine == stencil_engine::tensor_fragments ||
         (kernel.engine == stencil_engine::cells && kernel.slots * kernel.outputs <= 384);
}

/// Whether the kernel can take the problem here, without wasting much of its work.
constexpr bool suits(const stencil_kernel& kernel, const stencil_problem& problem, const gpu_facts& gpu) {
  const int b = problem.b;
  if (!is_compiled(kernel, problem.element_bytes)) return false;
  if (!kernel.in_fragments()) return kernel.outputs == b;

  const bool sums_in_double =
      problem.element_bytes == sizeof(double) || (gpu.has_fast_doubles && gpu.has_double_fragments());
  if (kernel.engine == stencil_engine::plain_fragments) return !sums_in_double;
  if (!sums_in_double) return false;
  const int computed = round_up(b, kernel.outputs);
  const int least = round_up(b, fragment_outputs);
  if (kernel.outputs % fragment_outputs != 0)
    return gpu.has_double_fragments() && computed < least && b <= 2 * kernel.outputs;
  if (kernel.outputs == fragment_outputs) return b <= 3 * fragment_outputs;
  return computed <=
         least + (b > 32 || (b > kernel.outputs && kernel.skips_fragment()) ? fragment_outputs : 0);
}

/// Whether the weights may lie in shared memory whole, for a chunk of 0, or else take turns in chunks of this
/// size.
constexpr bool suits_weights(const stencil_tile& tile, const stencil_problem& problem, int budget) {
  const int input_bytes = problem.b * problem.element_bytes;
  const int depth = problem.count * problem.b;
  if (tile.chunk == 0) return depth * input_bytes <= budget / 5 * 4;
  if (!tile.kernel.in_fragments() || tile.chunk >= depth || depth * input_bytes < budget / 4) return false;
  // Each turn costs a handover, so only the two largest chunks that fit are tried.
  const int largest = budget / 8 * 5 / (2 * input_bytes);
  return tile.chunk <= largest && 4 * tile.chunk > smaller(largest, most_chunk_inputs);
}

constexpr bool suits_warps(const stencil_tile& tile, int element_bytes, int blocks_per_sm) {
  const stencil_kernel& kernel = tile.kernel;
  const int warps = tile.warps + tile.fetchers;
  const int busy = blocks_per_sm * (tile.warps + (tile.chunk > 0 ? tile.fetchers : 0));
  return warps <= kernel.most_warps() && blocks_per_sm * warps <= kernel.resident_warps(element_bytes) &&
         busy >= (blocks_per_sm == 1 ? 2 : 3) * warp_schedulers;
}

/// Blocks that start together on an SM would all load, then all compute, then all store. So each waits about
/// as long as the one before it takes to load.
constexpr stencil_stagger stagger_for(const stencil_geometry& geometry, int element_bytes, int sms,
                                      int blocks_per_sm) {
  constexpr int bytes_per_cycle = 12;
  constexpr int most_cycles = 2800;
  return {
      smaller(geometry.staged_rows * geometry.staged_row_size * element_bytes / bytes_per_cycle, most_cycles),
      static_cast<unsigned>(blocks_per_sm * sms), divisor(sms)};
}

template <class Visit>
void for_each_shape(const stencil_tile& unshaped, const stencil_problem& problem, const gpu_facts& gpu,
                    int blocks_per_sm, const Visit& visit) {
  for (stencil_tile tile : shapes_of(unshaped, problem, gpu, blocks_per_sm)) {
    if (tile.rows == 0) continue;
    const int tasks = count_tasks(tile.kernel, tile.rows * tile.cols, problem.b);
    // A warp sees each chunk once, so it has one task.
    if (tile.chunk > 0) tile.warps = tasks;
    if (tile.warps >= tasks + warp_schedulers && tile.warps > 2 * warp_schedulers) continue;
    const stencil_geometry geometry = lay_out(problem, tile);
    if (spans_of(problem, tile, geometry).bytes(problem.element_bytes) + span_padding_bytes >
        static_cast<std::size_t>(gpu.shared_per_block))
      continue;
    if (tile.fetches_in_bulk && geometry.staged_rows > tile.fetchers * warp_lanes) continue;
    if (!tile.fetches_in_bulk && blocks_per_sm > 1)
      tile.stagger = stagger_for(geometry, problem.element_bytes, gpu.sms, blocks_per_sm);
    visit(tile);
  }
}

/// Calls visit(tile) at least once.
template <class Visit>
void for_each_tile(const stencil_problem& problem, const gpu_facts& gpu, const Visit& visit) {
  for (const stencil_kernel& kernel : stencil_kernels) {
    if (!suits(kernel, problem, gpu)) continue;
    stencil_tile tile{kernel};
    for (const int blocks_per_sm : {1, 2, 3, 4, 6}) {
      for (const int chunk : {0, most_chunk_inputs, 64, 32, 16}) {
        tile.chunk = chunk;
        if (!suits_weights(tile, problem, shared_budget(gpu, blocks_per_sm))) continue;
        for (const bool in_bulk : {false, true}) {
          const bool has_fetchers = in_bulk || chunk > 0;
          if ((in_bulk && !gpu.has_bulk_copies()) || (has_fetchers && blocks_per_sm > 2)) continue;
          tile.fetches_in_bulk = in_bulk;
          for (tile.warps = warp_schedulers; tile.warps <= kernel.most_warps(); tile.warps += 2) {
            // Chunks limit a tile to one task for each warp, so there two fetchers may give way to two more.
            const bool is_crowded = chunk > 0 && tile.warps + 2 == kernel.most_warps();
            tile.fetchers = is_crowded ? 2 : has_fetchers ? bulk_fetchers / blocks_per_sm : 0;
            if ((is_crowded || tile.warps % warp_schedulers == 0) &&
                suits_warps(tile, problem.element_bytes, blocks_per_sm))
              for_each_shape(tile, problem, gpu, blocks_per_sm, visit);
          }
        }
      }
    }
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
