// The block-stencil kernel. A thread block takes every gridDim.x-th tile of the field.
#pragma once

#include <cstdint>
#include <preflight/matvec/stencil_fragments.cuh>
#include <preflight/matvec/stencil_stage.cuh>
#include <preflight/matvec/stencil_tile.hpp>
#include <preflight/preflight.cuh>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Steps through a thread block's tiles without dividing again.
class tile_walk {
 public:
  __device__ explicit tile_walk(const stencil_geometry& geometry)
      : geometry_(geometry),
        row_(blockIdx.x / geometry.tiles_across),
        col_(blockIdx.x % geometry.tiles_across) {}

  __device__ bool done() const { return row_ >= geometry_.tiles_down; }

  __device__ field_place corner() const {
    return {std::int64_t{row_} * geometry_.tile_rows, std::int64_t{col_} * geometry_.tile_cols.value};
  }

  __device__ void advance() {
    row_ += geometry_.stride_down;
    col_ += geometry_.stride_across;
    if (col_ < geometry_.tiles_across) return;
    col_ -= geometry_.tiles_across;
    ++row_;
  }

 private:
  const stencil_geometry& geometry_;
  unsigned row_;
  unsigned col_;
};

/// Thread blocks are dealt to the SMs in rounds, so this spaces out those of one SM.
/// Only speed depends on it.
__device__ inline void await_turn(const stencil_geometry& geometry, unsigned began) {
  const unsigned delay = geometry.sms.quotient(blockIdx.y * gridDim.x + blockIdx.x) * geometry.stagger;
  while (static_cast<unsigned>(clock()) - began < delay) {
  }
}

/// Writes a lane's sums. `slots` are its slots' indices in the tile, and `first_output` its first in a cell.
template <class Share, class T>
__device__ void store_sums(const stencil_geometry& geometry, T* y, field_place corner,
                           const int (&slots)[Share::slots], int first_output,
                           const T (&sums)[Share::slots][Share::outputs]) {
  const int b = geometry.b.value;
  const unsigned rows = smaller<std::int64_t>(geometry.field_rows - corner.row, geometry.tile_rows);
  const unsigned cols = smaller<std::int64_t>(geometry.field_cols - corner.col, geometry.tile_cols.value);
  T* const tile_y = y + (corner.row * geometry.field_pitch + corner.col * b + first_output);

  // store(target, two neighbouring sums, how many of them the cell has room for)
  const auto store_pairs = [&](auto store) {
#pragma unroll
    for (int c = 0; c < Share::slots; ++c) {
      const unsigned slot_row = geometry.tile_cols.quotient(slots[c]);
      const unsigned col = slots[c] - slot_row * geometry.tile_cols.value;
      const unsigned row = slot_row * Share::stack + Share::cell_in_slot();
      T* const cell_y = tile_y + (row * geometry.field_pitch + col * b);
      const int room = row < rows && col < cols ? b - first_output : 0;
#pragma unroll
      for (int n = 0; n < Share::outputs; n += 2) {
        const int output = n / 2 * fragment_outputs;
        store(cell_y + output, sums[c][n], sums[c][(n + 1) % Share::outputs], room - output);
      }
    }
  };
  if (Share::in_fragments && b % 2 == 0 && misalignment(y) % 2 == 0) {
    using pair = std::conditional_t<sizeof(T) == sizeof(double), double2, float2>;
    store_pairs([](T* target, T first, T second, int room) {
      if (room > 0) *reinterpret_cast<pair*>(target) = {first, second};
    });
  } else {
    store_pairs([](T* target, T first, T second, int room) {
      if (room > 0) target[0] = first;
      if (Share::in_fragments && room > 1) target[1] = second;
    });
  }
}

/// Where there are more tiles than thread blocks, `field` holds two, and the last warps do nothing but fetch
/// the next: a warp that starts many copies stalls until most have arrived.
template <class T, int WarpSlots, int WarpOutputs>
__global__ void __launch_bounds__(stencil_kernel_threads, 1)
    apply_stencil(const T* blocks, const T* x, T* y, const __grid_constant__ stencil_geometry geometry,
                  shared_span<T> field, shared_span<T> weights, shared_span<int> sources) {
  using share = lane_share<WarpSlots, WarpOutputs>;
  constexpr bool paired = share::stack > 1;
  const auto began = static_cast<unsigned>(clock());
  tile_walk walk(geometry);
  if (geometry.stagger > 0) await_turn(geometry, began);
  const crew everyone{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)};
  const crew fetchers{everyone.index - geometry.computing_threads,
                      everyone.size - geometry.computing_threads};
  const bool all_resident = geometry.resident >= geometry.tap_count;
  stage_field(geometry, x, walk.corner(), field.data(), everyone);
  if (all_resident) stage_weights<paired>(geometry, blocks, 0, weights.data(), sources.data());

  const int b = geometry.b.value;
  const int warp = threadIdx.x / warp_lanes;
  const int slot_group = geometry.panels.quotient(warp);
  const int panel_output = (warp - slot_group * geometry.panels.value) * WarpOutputs;
  const int first_output = blockIdx.y * geometry.outputs + panel_output;
  const int lane_output = first_output + share::output(0) - share::cell_in_slot() * WarpOutputs;
  const bool computes = fetchers.index < 0 && first_output < b;

  int slots[share::slots];
  int places[share::slots];
#pragma unroll
  for (int c = 0; c < share::slots; ++c) {
    slots[c] = slot_group * WarpSlots + share::slot(c, geometry.cell_pitch);
    const int slot_row = geometry.tile_cols.quotient(slots[c]);
    const int col = slots[c] - slot_row * geometry.tile_cols.value;
    const int row = slot_row * share::stack;
    places[c] =
        row < geometry.tile_rows ? (row * geometry.row_pitch + col * geometry.cell_pitch) * sizeof(T) : 0;
  }

#pragma unroll 1
  for (int buffer = 0; !walk.done(); buffer = geometry.buffer_size - buffer) {
    const field_place corner = walk.corner();
    walk.advance();
    await_copies();
    if (fetchers.index >= 0 && !walk.done()) {
      stage_field(geometry, x, walk.corner(), field.data() + (geometry.buffer_size - buffer), fetchers);
    }

    T sums[share::slots][share::outputs] = {};
#pragma unroll 1
    for (int first = 0; first < geometry.tap_count; first += geometry.resident) {
      if (!all_resident) {
        if (first > 0) __syncthreads();
        stage_weights<paired>(geometry, blocks, first, weights.data(), sources.data());
        await_copies();
      }
      if (!computes) continue;
      const staged_operands<T> staged{field.data() + buffer,
                                      weights.data() + panel_output * geometry.weight_pitch,
                                      sources.data(),
                                      geometry.weight_pitch,
                                      paired ? fragment_outputs - 1 : b - 1 - first_output,
                                      smaller(geometry.resident, geometry.tap_count - first) * b};
      accumulate<share>(sums, staged, places);
      if constexpr (paired) redo_spoilt_pairs<share>(sums, staged, places, geometry);
    }
    if (computes) store_sums<share>(geometry, y, corner, slots, lane_output, sums);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
