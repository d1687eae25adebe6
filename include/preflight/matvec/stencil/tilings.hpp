// The stencil's compiled kernels, and the tiles in which they can run a problem.
#pragma once

#include <array>
#include <preflight/matvec/gpu.hpp>
#include <preflight/matvec/stencil/tile.hpp>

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

    {stencil_engine::fma_fragments, 32, 16},
};
// clang-format on

// For double, larger cell kernels would spill, and FMA fragments would save no conversion.
constexpr bool is_compiled(const stencil_kernel& kernel, int element_bytes) {
  if (element_bytes == sizeof(float)) return true;
  return kernel.engine == stencil_engine::tensor_fragments ||
         (kernel.engine == stencil_engine::cells && kernel.slots * kernel.outputs <= 384);
}

// Whether the kernel can run the problem on this GPU without wasting much of its work.
constexpr bool suits(const stencil_kernel& kernel, const stencil_problem& problem, const gpu_facts& gpu) {
  const int b = problem.b;
  if (!is_compiled(kernel, problem.element_bytes)) return false;
  if (!kernel.in_fragments()) return kernel.outputs == b;

  const bool sums_in_double =
      problem.element_bytes == sizeof(double) || (gpu.has_fast_doubles && gpu.has_double_fragments());
  if (kernel.engine == stencil_engine::fma_fragments) return !sums_in_double;
  if (!sums_in_double) return false;
  const int computed = round_up(b, kernel.outputs);
  const int least = round_up(b, fragment_outputs);
  if (kernel.outputs % fragment_outputs != 0)
    return gpu.has_double_fragments() && computed < least && b <= 2 * kernel.outputs;
  if (kernel.outputs == fragment_outputs) return b <= 3 * fragment_outputs;
  return computed <=
         least + (b > 32 || (b > kernel.outputs && kernel.skips_fragment()) ? fragment_outputs : 0);
}

// Whether the weights fit in shared memory: all at once for a chunk of 0, or else streamed in chunks.
constexpr bool suits_weights(const stencil_tile& tile, const stencil_problem& problem, int budget) {
  const int input_bytes = problem.b * problem.element_bytes;
  const int depth = problem.count * problem.b;
  if (tile.chunk == 0) return depth * input_bytes <= budget / 5 * 4;
  if (!tile.kernel.in_fragments() || tile.chunk >= depth || depth * input_bytes < budget / 4) return false;
  // Each chunk costs a round of barriers, so only the two largest sizes that fit are tried.
  const int largest = budget / 8 * 5 / (2 * input_bytes);
  return tile.chunk <= largest && 4 * tile.chunk > min_of(largest, max_chunk_inputs);
}

constexpr bool suits_warps(const stencil_tile& tile, int element_bytes, int blocks_per_sm) {
  const stencil_kernel& kernel = tile.kernel;
  const int warps = tile.warps + tile.producers;
  const int busy = blocks_per_sm * (tile.warps + (tile.chunk > 0 ? tile.producers : 0));
  return warps <= kernel.max_warps() && blocks_per_sm * warps <= kernel.resident_warps(element_bytes) &&
         busy >= (blocks_per_sm == 1 ? 2 : 3) * warp_schedulers;
}

// The shared memory that CUDA reserves for each thread block.
inline constexpr int reserved_shared_bytes = 1024;

// The most that aligning the kernel's shared spans adds.
inline constexpr int span_padding_bytes = 64;

inline constexpr int max_tile_cols = 4096;

constexpr int shared_budget(const gpu_facts& gpu, int blocks_per_sm) {
  return blocks_per_sm == 1 ? gpu.shared_per_block
                            : gpu.shared_per_sm / blocks_per_sm - reserved_shared_bytes;
}

// Returns the best tall, square and wide versions of `tile`, with `blocks_per_sm` resident; one with no rows
// does not exist. They are computed to divide the field evenly between the SMs: a product often has one tile
// for each SM, so no fixed list of sizes would do.
inline std::array<stencil_tile, 3> shapes_of(stencil_tile tile, const stencil_problem& problem,
                                             const gpu_facts& gpu, int blocks_per_sm) {
  const stencil_kernel& kernel = tile.kernel;
  const stencil_halo halo = halo_of(problem);
  const int b = problem.b;
  tile.rows = tile.cols = 1;
  stencil_spans fixed = spans_of(problem, tile, lay_out(problem, tile));
  fixed.field = fixed.barriers = 0;
  const int field_bytes = shared_budget(gpu, blocks_per_sm) -
                          static_cast<int>(fixed.bytes(problem.element_bytes)) - span_padding_bytes;
  const int max_cells = tile.chunk > 0 ? tile.warps / divide_up(b, kernel.outputs) * kernel.slots : INT32_MAX;
  // A cell's index in y is counted from its tile's first, in 32 bits.
  const int addressable = static_cast<int>(1 + INT32_MAX / 2 / (problem.cols * b));
  // The cost of loading a cell, relative to computing it.
  const double load_share = 4.0 * problem.element_bytes / max_of(problem.count * b, 1);

  std::array<stencil_tile, 3> best{};
  std::array<double, 3> least{};
  for (int cols = 1; cols <= min_of<std::int64_t>(problem.cols + cols / 16, max_tile_cols);
       cols += 1 + cols / 16) {
    const std::int64_t across = divide_up(problem.cols, cols);
    tile.cols = static_cast<int>(divide_up(problem.cols, across));
    const int staged_cols = halo.left + tile.cols + halo.right;
    const int row_bytes = staged_cols * b * problem.element_bytes + (b % 16 == 0 ? 64 : 152);
    int max_rows = min_of(field_bytes / row_bytes, max_staged_rows) - halo.above - halo.below;
    max_rows = min_of(max_rows, min_of(max_cells / tile.cols, addressable));
    int band = band_rows(kernel, b);
    if (kernel.in_fragments() && (problem.rows < band || (max_rows < band && cols <= 4))) band = 1;
    if (max_rows < band) break;

    const std::int64_t at_once = std::int64_t{gpu.sms} * blocks_per_sm;
    const std::int64_t tile_count =
        round_up(across * divide_up(problem.rows, max_rows / band * band), at_once);
    tile.rows = round_up(static_cast<int>(divide_up(problem.rows, tile_count / across)), band);

    const int tasks =
        round_up(count_tasks(kernel, tile.rows * tile.cols, b), blocks_per_sm == 1 ? warp_schedulers : 1);
    const double work = static_cast<double>(divide_up(count_tiles(problem, tile), gpu.sms)) *
                        (1.0 * tasks * kernel.slots * kernel.outputs / b +
                         load_share * (halo.above + tile.rows + halo.below) * (staged_cols + 8.0 / b));
    const int form = 3 * tile.cols < 2 * tile.rows ? 0 : tile.cols < 2 * tile.rows ? 1 : 2;
    if (best[form].rows > 0 && work >= least[form]) continue;
    best[form] = tile;
    least[form] = work;
  }
  return best;
}

// Blocks that start together on an SM would all load, then all compute, then all store. So each is delayed
// by about the time that the previous one takes to load.
constexpr stencil_stagger stagger_for(const stencil_geometry& geometry, int element_bytes, int sms,
                                      int blocks_per_sm) {
  constexpr int bytes_per_cycle = 12;
  constexpr int max_cycles = 2800;
  return {
      min_of(geometry.staged_rows * geometry.staged_row_size * element_bytes / bytes_per_cycle, max_cycles),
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
    if (tile.uses_bulk_copies && geometry.staged_rows > tile.producers * warp_lanes) continue;
    if (!tile.uses_bulk_copies && blocks_per_sm > 1)
      tile.stagger = stagger_for(geometry, problem.element_bytes, gpu.sms, blocks_per_sm);
    visit(tile);
  }
}

// Calls visit(tile) at least once.
template <class Visit>
void for_each_tile(const stencil_problem& problem, const gpu_facts& gpu, const Visit& visit) {
  for (const stencil_kernel& kernel : stencil_kernels) {
    if (!suits(kernel, problem, gpu)) continue;
    stencil_tile tile{kernel};
    for (const int blocks_per_sm : {1, 2, 3, 4, 6}) {
      for (const int chunk : {0, max_chunk_inputs, 64, 32, 16}) {
        tile.chunk = chunk;
        if (!suits_weights(tile, problem, shared_budget(gpu, blocks_per_sm))) continue;
        for (const bool bulk : {false, true}) {
          const bool has_producers = bulk || chunk > 0;
          if ((bulk && !gpu.has_bulk_copies()) || (has_producers && blocks_per_sm > 2)) continue;
          tile.uses_bulk_copies = bulk;
          for (tile.warps = warp_schedulers; tile.warps <= kernel.max_warps(); tile.warps += 2) {
            // Streaming limits a tile to one task for each warp, so two producers may give way to consumers.
            const bool is_crowded = chunk > 0 && tile.warps + 2 == kernel.max_warps();
            tile.producers = is_crowded ? 2 : has_producers ? bulk_producers / blocks_per_sm : 0;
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
