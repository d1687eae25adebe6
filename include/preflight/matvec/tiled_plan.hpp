// A product's launch plan for one tile.
#pragma once

#include <preflight/matvec/call.hpp>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// tunable.cuh specialises this for each product.
template <class Product>
struct tunable;

// `Kernels` is dense_kernels_of<T> or stencil_kernels_of<T>.
template <class Kernels>
class tiled_plan {
 public:
  tiled_plan() = default;

  tiled_plan(const typename Kernels::problem_type& problem, const typename Kernels::tile_type& tile,
             const gpu_facts& gpu, call_site at = {})
      : geometry_(lay_out(problem, tile)) {
    Kernels::with_launch(problem, tile, [&](const auto& descriptor, const auto& sizes) {
      plain_ = descriptor.configure(sizes, cudaStreamLegacy, overlap_previous(false), at);
      overlapping_ = descriptor.configure(sizes, cudaStreamLegacy, overlap_previous(gpu.has_overlap()), at);
    });
    plain_.status().throw_if_failed();
  }

  template <class... Arguments>
  void launch(const product_call& call, const Arguments&... arguments) const {
    (call.overlaps ? overlapping_ : plain_).on(call.stream).at(call.checker.site)(arguments..., geometry_);
  }

 private:
  decltype(lay_out(typename Kernels::problem_type(), typename Kernels::tile_type())) geometry_;
  typename Kernels::reference::plan_type plain_;
  typename Kernels::reference::plan_type overlapping_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
