// The view of one launch that checked mode and the trace receive.
#pragma once

#include <preflight/check/launch_shape.hpp>
#include <preflight/driver/cache.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The context of `bound` must be current.
struct PREFLIGHT_LOCAL watched_launch {
  const driver& calls;
  kernel_state& kernel;
  const binding& bound;
  const description& described;
  const launch_shape& shape;
  cudaStream_t stream;
  call_site site;
  void* const* arguments;
  bool is_for_graph;  // captured or added as a node, so it does not run now
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
