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

// Adds a site that may lie outside its bounds. `if_allowed` is the reason for bytes that are allowed and not
// safe.
inline void add_if_unproved(const site_range& range, const array_id& array, const array_bounds& bounds,
                            unknown_reason if_allowed, site_verdicts& verdicts) {
  if (range.bytes.is_empty() || range.bytes.is_within(bounds.safe)) return;
  const unknown_reason reason = range.bytes.is_within(bounds.allowed)
                                    ? if_allowed
                                    : range.why_loose[range.bytes.low < bounds.allowed.low ? 0 : 1];
  verdicts.add_unknown(check_kind::bounds, reason, range.site, array);
}

// Adds each site of a reach that may lie outside its bounds.
inline void add_unproved_sites(const reach& touched, const array_bounds& bounds, site_verdicts& verdicts) {
  if (!verdicts.is_exhaustive() || touched.possible.is_within(bounds.safe)) return;
  const unknown_reason if_allowed =
      bounds.is_allocation ? unknown_reason::allocation : unknown_reason::layout;
  for (const site_range& each : touched.sites)
    add_if_unproved(each, touched.array, bounds, if_allowed, verdicts);
}

// Adds every site of a reach, for an array that has no bounds to check against.
inline void add_unbounded_sites(const reach& touched, unknown_reason reason, site_verdicts& verdicts) {
  if (!verdicts.is_exhaustive()) return;
  const bool is_only_data =
      !touched.sure_ends() && reason != unknown_reason::null_pointer && reason != unknown_reason::pool;
  for (const site_range& each : touched.sites) {
    if (!each.bytes.is_empty())
      verdicts.add_unknown(check_kind::bounds, is_only_data ? each.why_loose[1] : reason, each.site,
                           touched.array);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
