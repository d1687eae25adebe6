// The second half of the bounds check: a footprint against the lengths of one launch's arrays.
#pragma once

#include <preflight/analysis/footprint.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// Adds the witnesses of a reach that lie outside its bounds, and returns whether there are any.
inline bool add_bounds_violations(const reach& touched, const array_bounds& bounds, check_kind check,
                                  site_verdicts& verdicts) {
  const bool is_before = touched.lowest && touched.lowest->begin < bounds.allowed.low;
  const bool is_after = touched.highest && touched.highest->end > bounds.allowed.high;
  if (is_before) verdicts.add_violation(check, *touched.lowest, bounds);
  if (is_after) verdicts.add_violation(check, *touched.highest, bounds);
  return is_before || is_after;
}

// Adds each site of a reach that may lie outside its bounds.
inline void add_unproved_sites(const reach& touched, const array_bounds& bounds, site_verdicts& verdicts) {
  if (!verdicts.is_exhaustive() || touched.possible.is_within(bounds.safe)) return;
  for (const site_range& each : touched.sites) {
    if (each.bytes.is_empty() || each.bytes.is_within(bounds.safe)) continue;
    const unknown_reason reason = !each.bytes.is_within(bounds.allowed)
                                      ? each.why_loose[each.bytes.low < bounds.allowed.low ? 0 : 1]
                                  : bounds.is_allocation ? unknown_reason::allocation
                                                         : unknown_reason::layout;
    verdicts.add_unknown(check_kind::bounds, reason, each.site, touched.array);
  }
}

// Adds every site of a reach, for an array that has no bounds to check against.
inline void add_unbounded_sites(const reach& touched, unknown_reason reason, site_verdicts& verdicts) {
  if (!verdicts.is_exhaustive()) return;
  const bool is_only_data = !touched.sure_ends() && reason != unknown_reason::null_pointer;
  for (const site_range& each : touched.sites) {
    if (!each.bytes.is_empty())
      verdicts.add_unknown(check_kind::bounds, is_only_data ? each.why_loose[1] : reason, each.site,
                           touched.array);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
