// PREFLIGHT_TRACE: prints one line for each launch.
#pragma once

#include <preflight/driver/residency.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Completes and prints `line`, which holds the kernel and its call site. `extra` may be null.
PREFLIGHT_COLD inline void trace(text& line, const watched_launch& launch, const attribute_store* extra,
                                 const text& remarks) noexcept {
  const binding& bound = launch.bound;
  const launch_shape& shape = launch.shape;
  const auto bytes = static_cast<int>(shape.shared_bytes);
  const occupancy o =
      shape.carveout != no_carveout
          ? extra->carveout_occupancy(bound.kernel, bound.device, shape.threads(), bytes, shape.carveout)
          : explain_occupancy(query_blocks_per_sm(bound, shape), bound.kernel, bound.device, shape.threads(),
                              bytes);
  launch_snapshot snapshot;
  take_snapshot(snapshot, launch);
  add_shape(line, snapshot);
  // A single fprintf keeps the lines of several threads from interleaving.
  static_cast<void>(
      std::fprintf(stderr, "preflight: %s, device %d, occupancy %.0f%% (%d blocks per SM, limited by %s)\n%s",
                   line.c_str(), bound.device.ordinal, 100 * o.fraction, o.blocks_per_sm,
                   name_of(o.limited_by), remarks.c_str()));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
