// Bringing a tile of the field into shared memory, and finding its cells there and in y.
#pragma once

#include <cstdint>
#include <preflight/matvec/pack.cuh>
#include <preflight/matvec/stencil/async_copy.cuh>
#include <preflight/matvec/stencil/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// Some of a block's warps, numbered from zero.
struct crew {
  int warp;
  int warps;

  __device__ int thread() const { return warp * warp_lanes + threadIdx.x % warp_lanes; }
  __device__ int threads() const { return warps * warp_lanes; }
};

/// In a tile.
struct cell {
  int row;
  int col;
};

/// This thread block's tile. Its rows are staged with their halo, and with zeros outside the field.
template <class T>
class staged_tile {
  static constexpr int pack = pack_size<T>;

 public:
  __device__ staged_tile(const stencil_geometry& geometry, const T* x, T* y, T* room, arrival* arrivals)
      : geometry_(geometry), x_(x), arrivals_(arrivals) {
    const int b = geometry.b.value;
    const axis_span down = geometry.down.span_of(blockIdx.z * gridDim.y + blockIdx.y);
    const axis_span across = geometry.across.span_of(blockIdx.x);
    rows_ = down.own;
    cols_ = across.own;
    first_row_ = down.first;
    end_row_ = down.end;
    first_element_ = across.first * b;
    end_element_ = across.end * b;
    const std::int64_t corner = (blockIdx.z * gridDim.y + blockIdx.y) * geometry.tile_pitch +
                                std::uint64_t{blockIdx.x} * static_cast<unsigned>(geometry.across.tile * b);
    y_ = y + corner;
    origin_ = corner - geometry.halo_offset;
    // An element then lies as far from a 16-byte boundary as it does in an aligned x.
    staged_ = room + (origin_ & (pack - 1));
  }

  /// Whether fetch_in_bulk brings the rows, or else fetch_in_pieces.
  __device__ bool is_in_bulk() const { return geometry_.fetches_in_bulk && misalignment(x_) == 0; }

  /// For each warp that does not compute. A lane has one row, which reports to a barrier of its own.
  __device__ void fetch_in_bulk(crew fetchers) const {
    const int row = threadIdx.x % warp_lanes * fetchers.warps + fetchers.warp;
    const bool has_row = is_in_bulk() && row < geometry_.staged_rows;
    const stretch packs = packs_of(row);
    const unsigned bytes = (packs.end - packs.begin) * sizeof(T);
    const shared_address to = target(row, packs.begin);
    const T* const from = source(row, packs.begin);
    const auto prepare = [&] {
      set_up(arrivals_ + row);
      if (is_inside(row) && packs.end - packs.begin < end_element_ - first_element_) {
#pragma unroll
        for (int i = 1; i < pack; ++i) {
          const int past = packs.end - packs.begin + i - 1;
          if (packs.begin - i >= first_element_) start_copy<sizeof(T)>(to - i * sizeof(T), from - i);
          if (packs.begin + past < end_element_) start_copy<sizeof(T)>(to + past * sizeof(T), from + past);
        }
        expect_copies(arrivals_ + row);
      }
      expect_bytes(arrivals_ + row, bytes);
    };
    // A warp sets up barriers one after another, so those of the first rows go before the others.
    if (has_row && row < geometry_.window) {
      prepare();
      if (bytes > 0) start_bulk_copy(to, from, bytes, arrivals_ + row);
    }
    __syncwarp();
    if (has_row && row >= geometry_.window) prepare();
    __syncwarp();
    pass_by<checkpoint::staged>(blockDim.x);
    if (!is_in_bulk()) return;
    // Rows that are asked for together arrive together, and no task could start before the last.
#pragma unroll 1
    for (int next = geometry_.window + fetchers.warp; next < geometry_.staged_rows; next += fetchers.warps) {
      await_bytes(arrivals_ + (next - geometry_.window));
      if (row == next && bytes > 0) start_bulk_copy(to, from, bytes, arrivals_ + row);
    }
  }

  /// For the warps that compute.
  __device__ void fetch_in_pieces() const {
    const int lane = threadIdx.x % warp_lanes;
#pragma unroll 1
    for (int row = first_row_ + threadIdx.x / warp_lanes; row < end_row_; row += geometry_.warps) {
      const stretch packs = misalignment(x_) == 0 ? packs_of(row) : stretch{end_element_, end_element_};
#pragma unroll 1
      for (int element = packs.begin + lane * pack; element < packs.end; element += warp_lanes * pack)
        start_copy<pack_bytes, false>(target(row, element), source(row, element));
      const int packed = packs.end - packs.begin;
#pragma unroll 1
      for (int i = first_element_ + lane; i < end_element_ - packed; i += warp_lanes) {
        const int element = i < packs.begin ? i : i + packed;
        start_copy<sizeof(T)>(target(row, element), source(row, element));
      }
    }
  }

  /// For the warps that compute.
  __device__ void zero_the_outside() const {
    const int inside = end_element_ - first_element_;
    if (inside == geometry_.staged_row_size && end_row_ - first_row_ == geometry_.staged_rows) return;
#pragma unroll 1
    for (int row = threadIdx.x / warp_lanes; row < geometry_.staged_rows; row += geometry_.warps) {
      const int skipped = is_inside(row) ? inside : 0;
#pragma unroll 1
      for (int i = threadIdx.x % warp_lanes; i < geometry_.staged_row_size - skipped; i += warp_lanes)
        staged_[row * geometry_.row_pitch + (i < first_element_ ? i : i + skipped)] = 0;
    }
  }

  /// A slot past the last gets a row past the last.
  __device__ cell cell_of(int slot) const {
    const int band = geometry_.band_slots.quotient(slot);
    const int in_band = slot - band * geometry_.band_slots.value;
    return {band * geometry_.band_rows + (in_band & ((1 << geometry_.down_bits) - 1)),
            in_band >> geometry_.down_bits};
  }

  /// Cells of the field in this tile, from a cell downwards. Zero or less for one outside.
  __device__ int rows_from(cell at) const { return at.col < cols_ ? rows_ - at.row : 0; }

  /// For a whole warp: waits for the rows that these slots read. False if none of them is in the field.
  __device__ bool await_slots(int first, int count) const {
    const int top = geometry_.band_slots.quotient(first) * geometry_.band_rows;
    if (top >= rows_) return false;
    if (!is_in_bulk()) return true;
    const int bottom = (geometry_.band_slots.quotient(first + count - 1) + 1) * geometry_.band_rows;
    const int end = geometry_.staged_rows - larger(geometry_.down.tile - bottom, 0);
#pragma unroll 1
    for (int row = top + threadIdx.x % warp_lanes; row < end; row += warp_lanes) await_bytes(arrivals_ + row);
    __syncwarp();
    return true;
  }

  /// Where a slot's halo starts. A slot past the last repeats it.
  __device__ const T* place_of(int slot) const {
    const cell at = cell_of(smaller(slot, geometry_.slots - 1));
    return staged_ + (at.row * geometry_.row_pitch + at.col * geometry_.b.value);
  }

  /// The tile's first output.
  __device__ T* y() const { return y_; }

  /// The index in y() of a cell's first output. Far below zero for one outside the tile or the field.
  __device__ int output_of(cell at) const {
    return rows_from(at) > 0 ? at.row * static_cast<int>(geometry_.field_pitch) + at.col * geometry_.b.value
                             : INT32_MIN;
  }

 private:
  struct stretch {
    int begin;
    int end;
  };

  __device__ bool is_inside(int row) const { return row >= first_row_ && row < end_row_; }
  __device__ const T* source(int row, int element) const {
    return x_ + (origin_ + row * geometry_.field_pitch + element);
  }
  __device__ shared_address target(int row, int element) const {
    return address_in_shared(staged_) + (row * geometry_.row_pitch + element) * sizeof(T);
  }

  /// The elements of a staged row that are whole packs of x. Less than a pack of the field is left on each
  /// side.
  __device__ stretch packs_of(int row) const {
    const int inside = end_element_ - first_element_;
    const int head = smaller(-misalignment(source(row, first_element_)) & (pack - 1), inside);
    const int begin = first_element_ + head;
    return {begin, is_inside(row) ? begin + ((inside - head) & -pack) : begin};
  }

  const stencil_geometry& geometry_;
  const T* x_;
  arrival* arrivals_;
  T* staged_;
  T* y_;
  std::int64_t origin_;  // the index in x of the halo's first element
  int rows_;             // cells of the tile that are in the field
  int cols_;
  int first_row_;  // staged rows, and elements of each, that are in the field
  int end_row_;
  int first_element_;
  int end_element_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
