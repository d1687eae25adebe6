// PREFLIGHT_TRACE: one line for each launch.
#pragma once

#include <preflight/driver/residency.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL PREFLIGHT_COLD inline void trace(const prepared_launch& plan) noexcept {
  const binding& bound = *plan.bound;
  const occupancy o = explain_occupancy(blocks_by_driver(bound, plan.shape), bound.kernel, bound.device,
                                        plan.shape.threads(), static_cast<int>(plan.shape.shared_bytes));
  text line;
  add_site(line, plan);
  add_shape(line, plan.shape, plan.stream);
  // One call, so that the lines of several threads do not mix.
  static_cast<void>(std::fprintf(
      stderr, "preflight: %s, device %d, occupancy %.0f%% (%d blocks per SM, limited by %s)\n", line.c_str(),
      bound.device.ordinal, 100 * o.fraction, o.blocks_per_sm, name_of(o.limited_by)));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
