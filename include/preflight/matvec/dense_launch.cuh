// Turns a tile into a checked plan for one of the dense kernels.
#pragma once

#include <cstdint>
#include <functional>
#include <preflight/matvec/dense_columns.cuh>
#include <preflight/matvec/dense_narrow.cuh>
#include <preflight/matvec/dense_rows.cuh>
#include <preflight/matvec/dense_tuning.hpp>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

template <class T>
struct dense_launch {
  std::function<void(const dense_operands<T>&, cudaStream_t)> run;
  std::int64_t mailboxes = 0;  // the workspace that it needs
};

/// Apart from the kernel's type, so that kernels with the same parameters share this code.
template <class T, class Plan>
dense_launch<T> keep_plan(const Plan& plan, const dense_geometry& geometry) {
  if (!plan) throw error(plan.status());
  const auto run = [plan, geometry](const dense_operands<T>& operands, cudaStream_t stream) {
    plan.on(stream)(operands, geometry);
  };
  const std::int64_t splits = plan.grid().y;
  return {run, splits > 1 ? geometry.tiles * splits * geometry.outputs : 0};
}

template <class T, auto Kernel, class... Shared>
dense_launch<T> plan_dense_kernel(const dense_tile& tile, const dense_geometry& geometry, Shared... scratch) {
  using descriptor = kernel<Kernel, max_threads<dense_kernel_threads>, threads_multiple_of<warp_lanes>>;
  return keep_plan<T>(descriptor{}.configure(grid(geometry.tiles, tile.splits), block(tile.threads),
                                             cudaStreamLegacy, scratch...),
                      geometry);
}

template <class T, dense_kernel Kernel>
dense_launch<T> plan_dense_as(const dense_tile& tile, const dense_geometry& geometry) {
  constexpr int rows = work_of(Kernel).rows;
  constexpr int depth = work_of(Kernel).depth;
  constexpr bool ragged = Kernel == dense_kernel::ragged_rows || Kernel == dense_kernel::ragged_columns;
  if constexpr (Kernel == dense_kernel::narrow_rows) {
    return plan_dense_kernel<T, multiply_narrow_rows<T, rows, depth>>(tile, geometry);
  } else if constexpr (Kernel == dense_kernel::narrow_columns) {
    return plan_dense_kernel<T, multiply_narrow_columns<T, rows, depth>>(tile, geometry);
  } else if constexpr (shares_out_columns(Kernel)) {
    return plan_dense_kernel<T, multiply_columns<T, depth, ragged>>(tile, geometry,
                                                                    shared<sum_type<T>>(geometry.scratch));
  } else {
    return plan_dense_kernel<T, multiply_rows<T, rows, depth, ragged>>(tile, geometry,
                                                                       shared<sum_type<T>>(geometry.scratch));
  }
}

template <class T>
dense_launch<T> plan_dense(const dense_problem& problem, const dense_tile& tile) {
  const dense_geometry geometry = lay_out(problem, tile);
  switch (tile.kernel) {
    case dense_kernel::rows:
      return plan_dense_as<T, dense_kernel::rows>(tile, geometry);
    case dense_kernel::row_bundles:
      return plan_dense_as<T, dense_kernel::row_bundles>(tile, geometry);
    case dense_kernel::ragged_rows:
      return plan_dense_as<T, dense_kernel::ragged_rows>(tile, geometry);
    case dense_kernel::narrow_rows:
      return plan_dense_as<T, dense_kernel::narrow_rows>(tile, geometry);
    case dense_kernel::columns:
      return plan_dense_as<T, dense_kernel::columns>(tile, geometry);
    case dense_kernel::deep_columns:
      return plan_dense_as<T, dense_kernel::deep_columns>(tile, geometry);
    case dense_kernel::ragged_columns:
      return plan_dense_as<T, dense_kernel::ragged_columns>(tile, geometry);
    case dense_kernel::narrow_columns:
      break;
  }
  return plan_dense_as<T, dense_kernel::narrow_columns>(tile, geometry);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
