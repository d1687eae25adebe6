// The descriptors of the dense kernels, and the options that launch a tile.
#pragma once

#include <iterator>
#include <preflight/matvec/dense/columns.cuh>
#include <preflight/matvec/dense/lean.cuh>
#include <preflight/matvec/dense/narrow.cuh>
#include <preflight/matvec/dense/rows.cuh>
#include <preflight/matvec/dense/rules.hpp>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// The kernels take a call's arguments in the same order, so argument numbers in messages are the caller's.
template <class T>
class dense_kernels_of {
  using sum = sum_type<T>;

  static void needs_of(needs& need, sum /*alpha*/, buffer<const T> a, buffer<const T> x, sum /*beta*/,
                       buffer<T> y, const dense_geometry& geometry) {
    need.length(a, geometry.a_size);
    need.length(x, geometry.x_size);
    need.length(y, geometry.y_size);
  }

  // nvcc cannot match contract<needs_of> between two templates unless it has a name.
  using length_contract = contract<&needs_of>;
  using block_bound = max_threads<dense_kernel_threads>;

  template <auto Kernel>
  using descriptor =
      kernel<Kernel, block_bound, threads_multiple_of<warp_lanes>, extern_shared<sum>, length_contract>;

 public:
  using problem_type = dense_problem;
  using tile_type = dense_tile;
  using reference = kernel_ref<void(sum, const T*, const T*, sum, T*, dense_geometry), block_bound,
                               threads_multiple_of<warp_lanes>, extern_shared<sum>, length_contract>;

  // Calls use(descriptor, options).
  template <class Use>
  static void with_launch(const dense_problem& problem, const dense_tile& tile, const Use& use) {
    const dense_geometry geometry = lay_out(problem, tile);
    const auto sizes =
        options(grid(geometry.tiles, tile.splits), block(tile.all_threads()), shared<sum>(geometry.scratch));
    if (tile.kernel.reduction == split_reduction::cluster) {
      use(find(tile.kernel), options(sizes, cluster(1, tile.splits)));
    } else {
      use(find(tile.kernel), sizes);
    }
  }

 private:
  // Returns an empty reference if the kernel is not compiled.
  template <std::size_t Index = 0>
  static reference find(const dense_kernel& wanted) {
    if constexpr (Index == std::size(dense_kernels)) {
      return {};
    } else {
      constexpr dense_kernel each = dense_kernels[Index];
      if (!(each == wanted)) return find<Index + 1>(wanted);
      if constexpr (each.family == dense_family::lean_rows) {
        return descriptor<multiply_lean_rows<T, each.lanes, each.depth>>{};
      } else if constexpr (each.family == dense_family::lean_ragged_rows) {
        return descriptor<multiply_lean_ragged_rows<T, each.lanes, each.rows, each.depth>>{};
      } else if constexpr (each.family == dense_family::narrow_rows) {
        return descriptor<multiply_narrow_rows<T, each.rows, each.depth>>{};
      } else if constexpr (each.family == dense_family::narrow_columns) {
        return descriptor<multiply_narrow_columns<T, each.rows, each.depth>>{};
      } else if constexpr (each.divides_columns()) {
        return descriptor<multiply_columns<T, each.depth, each.is_ragged(), each.reduction>>{};
      } else {
        return descriptor<multiply_rows<T, each.rows, each.depth, each.is_ragged(), each.reduction>>{};
      }
    }
  }
};

// y = beta y, for a product with no columns or alpha = 0. The unused parameters keep the argument numbers.
template <class T>
__global__ void scale_vector(sum_type<T> /*alpha*/, const T* /*a*/, const T* /*x*/, sum_type<T> beta, T* y,
                             std::int64_t size) {
  const std::int64_t index = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  wait_for_previous_kernel();
  if (index < size) y[index] = round_to<T>(scaled_y(beta, y + index));
}

template <class T>
void scaling_needs(needs& need, sum_type<T> /*alpha*/, buffer<const T> /*a*/, buffer<const T> /*x*/,
                   sum_type<T> /*beta*/, buffer<T> y, std::int64_t size) {
  need.length(y, size);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
