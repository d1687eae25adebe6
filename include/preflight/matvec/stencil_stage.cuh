// Bringing a tile of the field, and the stencil's blocks, into shared memory.
#pragma once

#include <cstdint>
#include <preflight/matvec/async_copy.cuh>
#include <preflight/matvec/pack.cuh>
#include <preflight/matvec/stencil_tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

struct field_place {
  std::int64_t row;
  std::int64_t col;
};

/// Whether every cell of an array can be copied in whole packs.
template <class T>
__device__ bool in_whole_packs(const T* array, int b) {
  return b % pack_size<T> == 0 && misalignment(array) == 0;
}

/// Some of a block's threads, numbered from zero.
struct crew {
  int index;
  int size;
};

/// A thread keeps its place in the row and walks down the tile, so a copy costs little more than two adds.
template <int Piece, class T>
__device__ void stage_field_in_pieces(const stencil_geometry& geometry, const T* x, field_place corner,
                                      T* staged, crew threads) {
  const int b = geometry.b.value;
  const int row_size = geometry.staged_row_size.value;
  const std::int64_t first_row = corner.row - geometry.above;
  const std::int64_t first_element = (corner.col - geometry.left) * b;
  const int top = static_cast<int>(larger<std::int64_t>(-first_row, 0));
  const unsigned height = smaller<std::int64_t>(geometry.field_rows - first_row, geometry.staged_rows) - top;
  const int rows_at_once = larger(1, geometry.staged_row_size.quotient(threads.size * Piece));

#pragma unroll 1
  for (int i = threads.index * Piece; i < rows_at_once * row_size; i += threads.size * Piece) {
    int row = geometry.staged_row_size.quotient(i);
    const int place = i - row * row_size;
    const std::int64_t element = first_element + place;
    const unsigned rows_inside = element >= 0 && element < geometry.field_pitch ? height : 0;
    const T* source = x + ((first_row + row) * geometry.field_pitch + element);
    shared_address target = address_in_shared(staged + row * geometry.row_pitch + place +
                                              geometry.b.quotient(place) * (geometry.cell_pitch - b));
#pragma unroll 1
    for (; row < geometry.staged_rows; row += rows_at_once) {
      const bool inside = static_cast<unsigned>(row - top) < rows_inside;
      start_copy<Piece * sizeof(T)>(target, inside ? source : x, inside);
      source += rows_at_once * geometry.field_pitch;
      target += rows_at_once * geometry.row_pitch * sizeof(T);
    }
  }
}

/// Starts to copy a tile and its halo, with zeros for the cells outside the field.
template <class T>
__device__ void stage_field(const stencil_geometry& geometry, const T* x, field_place corner, T* staged,
                            crew threads) {
  if (in_whole_packs(x, geometry.b.value)) {
    stage_field_in_pieces<pack_size<T>>(geometry, x, corner, staged, threads);
  } else {
    stage_field_in_pieces<1>(geometry, x, corner, staged, threads);
  }
}

template <int Piece, class T>
__device__ void stage_weights_in_pieces(const stencil_geometry& geometry, const T* blocks, int depth,
                                        T* weights) {
  const int b = geometry.b.value;
  const int first_output = blockIdx.y * geometry.outputs;
  const int outputs = smaller(geometry.outputs, b - first_output);
  const int rows_at_once = larger(1, static_cast<int>(blockDim.x) * Piece / larger(depth, 1));
#pragma unroll 1
  for (int i = threadIdx.x * Piece; i < rows_at_once * depth; i += blockDim.x * Piece) {
    int output = i / depth;
    const int k = i - output * depth;
    const T* source = blocks + ((first_output + output) * b + k + geometry.b.quotient(k) * (b * b - b));
    shared_address target = address_in_shared(weights + output * geometry.weight_pitch + k);
#pragma unroll 1
    for (; output < outputs; output += rows_at_once) {
      start_copy<Piece * sizeof(T)>(target, source);
      source += rows_at_once * b;
      target += rows_at_once * geometry.weight_pitch * sizeof(T);
    }
  }
}

/// For slots of two cells. A cell that does not use a tap has zero weights for it.
template <class T>
__device__ void stage_paired_weights(const stencil_geometry& geometry, const T* blocks, stencil_tap tap,
                                     int input, T* weights) {
  const int b = geometry.b.value;
#pragma unroll
  for (int row = 0; row < fragment_outputs; ++row) {
    const int block = tap.blocks[row / (fragment_outputs / 2)];
    const int output = row % (fragment_outputs / 2);
    const bool used = block != stencil_tap::unused && output < b;
    start_copy<sizeof(T)>(address_in_shared(weights + row * geometry.weight_pitch),
                          blocks + (used ? (block * b + output) * b + input : 0), used);
  }
}

/// Starts to copy the blocks of the resident taps from `first` on, side by side: weights[output][k]
/// multiplies the element that lies sources[k] bytes past a slot's place in the staged field.
template <bool Paired, class T>
__device__ void stage_weights(const stencil_geometry& geometry, const T* blocks, int first, T* weights,
                              int* sources) {
  const int b = geometry.b.value;
  const int depth = smaller(geometry.resident, geometry.tap_count - first) * b;
  if (!Paired && in_whole_packs(blocks, b)) {
    stage_weights_in_pieces<pack_size<T>>(geometry, blocks + first * b * b, depth, weights);
  } else if (!Paired) {
    stage_weights_in_pieces<1>(geometry, blocks + first * b * b, depth, weights);
  }
#pragma unroll 1
  for (int k = threadIdx.x; k < depth; k += blockDim.x) {
    const int index = geometry.b.quotient(k);
    const int input = k - index * b;
    const stencil_tap tap = geometry.taps[first + index];
    if (Paired) stage_paired_weights(geometry, blocks, tap, input, weights + k);
    sources[k] = (tap.shift + input) * static_cast<int>(sizeof(T));
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
