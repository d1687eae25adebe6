// The descriptors of the stencil's kernels, and the options that launch a tile.
#pragma once

#include <iterator>
#include <preflight/matvec/stencil/estimate.hpp>
#include <preflight/matvec/stencil/kernel.cuh>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T>
class stencil_kernels_of {
  static void needs_of(needs& need, buffer<const T> blocks, buffer<const T> x, buffer<T> y,
                       const stencil_geometry& geometry, shared_span<T> /*field*/, shared_span<T> /*weights*/,
                       shared_span<int> /*sources*/, shared_span<mbarrier> /*barriers*/) {
    need.length(blocks, geometry.depth, geometry.b.value);
    need.length(x, geometry.field_size);
    need.length(y, geometry.field_size);
  }

  // nvcc cannot match contract<needs_of> between two templates unless it has a name.
  using length_contract = contract<&needs_of>;

 public:
  using problem_type = stencil_problem;
  using tile_type = stencil_tile;
  using reference = kernel_ref<void(const T*, const T*, T*, stencil_geometry, shared_span<T>, shared_span<T>,
                                    shared_span<int>, shared_span<mbarrier>),
                               threads_multiple_of<warp_lanes>, length_contract>;

  static const void* any_kernel() {
    constexpr stencil_kernel first = stencil_kernels[0];
    return reinterpret_cast<const void*>(&apply_stencil<T, first.engine, first.slots, first.outputs>);
  }

  // Calls use(descriptor, options).
  template <class Use>
  static void with_launch(const stencil_problem& problem, const stencil_tile& tile, const Use& use) {
    constexpr int max_grid_rows = 65535;
    const stencil_spans spans = spans_of(problem, tile, lay_out(problem, tile));
    const std::int64_t down = divide_up(problem.rows, tile.rows);
    const std::int64_t layers = divide_up(down, max_grid_rows);
    use(find(tile.kernel), options(grid(divide_up(problem.cols, tile.cols), divide_up(down, layers), layers),
                                   block(tile.threads()), shared<T>(spans.field), shared<T>(spans.weights),
                                   shared<int>(spans.sources), shared<mbarrier>(spans.barriers)));
  }

 private:
  // Returns an empty reference if the kernel is not compiled.
  template <std::size_t Index = 0>
  static reference find(const stencil_kernel& wanted) {
    if constexpr (Index == std::size(stencil_kernels)) {
      return {};
    } else {
      constexpr stencil_kernel each = stencil_kernels[Index];
      if constexpr (is_compiled(each, sizeof(T))) {
        if (each == wanted) {
          return kernel<apply_stencil<T, each.engine, each.slots, each.outputs>,
                        threads_multiple_of<warp_lanes>, length_contract>{};
        }
      }
      return find<Index + 1>(wanted);
    }
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
