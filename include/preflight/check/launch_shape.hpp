// The resolved sizes and features of a launch.
#pragma once

#include <preflight/describe/request.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct launch_shape {
  dim3 grid{0, 0, 0};  // has a zero when there is nothing to launch
  dim3 block{0, 0, 0};
  dim3 cluster{0, 0, 0};  // zero when the launch has none
  unsigned shared_bytes = 0;
  int carveout = no_carveout;
  bool cooperative = false;
  bool overlap_previous = false;
  bool driver_counts_clusters = false;  // `grid` still counts blocks

  PREFLIGHT_COLD int threads() const { return static_cast<int>(block.x * block.y * block.z); }
  PREFLIGHT_COLD int cluster_blocks() const { return static_cast<int>(cluster.x * cluster.y * cluster.z); }
  PREFLIGHT_INLINE bool empty() const { return grid.x == 0 || grid.y == 0 || grid.z == 0; }
};

struct resolve_inputs;

// Returns the chosen block's thread count, or 0 if no block can run.
using block_search = int (*)(const resolve_inputs&);

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
