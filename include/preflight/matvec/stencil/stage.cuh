// Stages a tile of the field in shared memory, and maps its cells to addresses there and in y.
#pragma once

#include <cstdint>
#include <preflight/matvec/pack.cuh>
#include <preflight/matvec/stencil/async_copy.cuh>
#include <preflight/matvec/stencil/tile.hpp>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// Some of a block's warps, numbered from zero.
struct warp_range {
  int warp;
  int warps;

  __device__ int thread() const { return warp * warp_lanes + threadIdx.x % warp_lanes; }
  __device__ int threads() const { return warps * warp_lanes; }
};

// A position within a tile.
struct cell {
  int row;
  int col;
};

// This thread block's tile. Its rows are staged with their halo, and with zeros outside the field.
template <class T>
class staged_tile {
  static constexpr int pack = pack_size<T>;

 public:
  __device__ staged_tile(const stencil_geometry& geometry, const T* x, T* y, T* shared_field,
                         mbarrier* barriers)
      : geometry_(geometry), x_(x), barriers_(barriers) {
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
    // Each staged element then has the same offset from a 16-byte boundary as in an aligned x.
    staged_ = shared_field + (origin_ & (pack - 1));
  }

  // Whether load_with_bulk_copies loads the rows. Otherwise load_with_cp_async does.
  __device__ bool uses_bulk_copies() const { return geometry_.uses_bulk_copies && misalignment(x_) == 0; }

  // The producer warps call this. Each lane copies one row, which has its own mbarrier.
  __device__ void load_with_bulk_copies(warp_range producers) const {
    const int row = threadIdx.x % warp_lanes * producers.warps + producers.warp;
    const bool has_row = uses_bulk_copies() && row < geometry_.staged_rows;
    const element_range packs = packs_of(row);
    const unsigned bytes = (packs.end - packs.begin) * sizeof(T);
    const shared_address to = target(row, packs.begin);
    const T* const from = source(row, packs.begin);
    const auto prepare = [&] {
      init_mbarrier(barriers_ + row);
      if (is_inside(row) && packs.end - packs.begin < end_element_ - first_element_) {
#pragma unroll
        for (int i = 1; i < pack; ++i) {
          const int past = packs.end - packs.begin + i - 1;
          if (packs.begin - i >= first_element_) start_copy<sizeof(T)>(to - i * sizeof(T), from - i);
          if (packs.begin + past < end_element_) start_copy<sizeof(T)>(to + past * sizeof(T), from + past);
        }
        expect_copies(barriers_ + row);
      }
      expect_bytes(barriers_ + row, bytes);
    };
    // A warp initialises barriers one after another, so the first rows' go first.
    if (has_row && row < geometry_.window) {
      prepare();
      if (bytes > 0) start_bulk_copy(to, from, bytes, barriers_ + row);
    }
    __syncwarp();
    if (has_row && row >= geometry_.window) prepare();
    __syncwarp();
    barrier_arrive<named_barrier::staged>(blockDim.x);
    if (!uses_bulk_copies()) return;
    // Only a window of rows is in flight. If all were, they would arrive together and delay the first task.
#pragma unroll 1
    for (int next = geometry_.window + producers.warp; next < geometry_.staged_rows;
         next += producers.warps) {
      wait_mbarrier(barriers_ + (next - geometry_.window));
      if (row == next && bytes > 0) start_bulk_copy(to, from, bytes, barriers_ + row);
    }
  }

  // The consumer warps call this.
  __device__ void load_with_cp_async() const {
    const int lane = threadIdx.x % warp_lanes;
#pragma unroll 1
    for (int row = first_row_ + threadIdx.x / warp_lanes; row < end_row_; row += geometry_.warps) {
      const element_range packs =
          misalignment(x_) == 0 ? packs_of(row) : element_range{end_element_, end_element_};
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

  // The consumer warps call this.
  __device__ void zero_fill_outside() const {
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

  // An out-of-range slot maps to an out-of-range row.
  __device__ cell cell_of(int slot) const {
    const int band = geometry_.band_slots.quotient(slot);
    const int in_band = slot - band * geometry_.band_slots.value;
    return {band * geometry_.band_rows + (in_band & ((1 << geometry_.down_bits) - 1)),
            in_band >> geometry_.down_bits};
  }

  // How many of the tile's rows are in the field from this cell down. Zero or less for a cell outside it.
  __device__ int rows_from(cell at) const { return at.col < cols_ ? rows_ - at.row : 0; }

  // The whole warp waits for the rows that these slots read. False if none of the slots is in the field.
  __device__ bool wait_for_slots(int first, int count) const {
    const int top = geometry_.band_slots.quotient(first) * geometry_.band_rows;
    if (top >= rows_) return false;
    if (!uses_bulk_copies()) return true;
    const int bottom = (geometry_.band_slots.quotient(first + count - 1) + 1) * geometry_.band_rows;
    const int end = geometry_.staged_rows - max_of(geometry_.down.tile - bottom, 0);
#pragma unroll 1
    for (int row = top + threadIdx.x % warp_lanes; row < end; row += warp_lanes)
      wait_mbarrier(barriers_ + row);
    __syncwarp();
    return true;
  }

  // The shared address of the top left of a slot's halo. Out-of-range slots are clamped to the last.
  __device__ const T* address_of(int slot) const {
    const cell at = cell_of(min_of(slot, geometry_.slots - 1));
    return staged_ + (at.row * geometry_.row_pitch + at.col * geometry_.b.value);
  }

  // The tile's first output.
  __device__ T* y() const { return y_; }

  // The index in y() of a cell's first output. Hugely negative for a cell outside the tile or the field.
  __device__ int output_of(cell at) const {
    return rows_from(at) > 0 ? at.row * static_cast<int>(geometry_.field_pitch) + at.col * geometry_.b.value
                             : INT32_MIN;
  }

 private:
  struct element_range {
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

  // The elements of a staged row that are whole packs of x. Less than a pack is left over on each side.
  __device__ element_range packs_of(int row) const {
    const int inside = end_element_ - first_element_;
    const int head = min_of(-misalignment(source(row, first_element_)) & (pack - 1), inside);
    const int begin = first_element_ + head;
    return {begin, is_inside(row) ? begin + ((inside - head) & -pack) : begin};
  }

  const stencil_geometry& geometry_;
  const T* x_;
  mbarrier* barriers_;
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
