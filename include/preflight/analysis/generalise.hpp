// Finds the scalar arguments that a footprint does not depend on, such as the seed of curand_init.
#pragma once

#include <preflight/analysis/analyser.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline bool is_equivalent(const reach& a, const reach& b) {
  const auto key_of = [](const reach& r) {
    const witness low = r.lowest.value_or(witness{});
    const witness high = r.highest.value_or(witness{});
    return std::tuple(r.lowest.has_value(), r.highest.has_value(), low.begin, low.end, high.begin, high.end,
                      r.possible.low, r.possible.high);
  };
  const auto is_same_site = [](const site_range& x, const site_range& y) {
    return x.site == y.site && x.bytes.low == y.bytes.low && x.bytes.high == y.bytes.high;
  };
  return a.array.key() == b.array.key() && key_of(a) == key_of(b) &&
         (a.is_exact() ||
          std::equal(a.sites.begin(), a.sites.end(), b.sites.begin(), b.sites.end(), is_same_site));
}

// Whether two footprints give every launch the same verdicts.
inline bool is_equivalent(const footprint& a, const footprint& b) {
  const auto is_same_verdict = [](const site_verdict& x, const site_verdict& y) {
    return std::tie(x.at.site, x.result, x.check) == std::tie(y.at.site, y.result, y.check);
  };
  return std::tie(a.first_incomplete_block, a.failures_by_data, a.widened_loops) ==
             std::tie(b.first_incomplete_block, b.failures_by_data, b.widened_loops) &&
         std::equal(a.verdicts.begin(), a.verdicts.end(), b.verdicts.begin(), b.verdicts.end(),
                    is_same_verdict) &&
         std::equal(a.reaches.begin(), a.reaches.end(), b.reaches.begin(), b.reaches.end(),
                    [](const reach& x, const reach& y) { return is_equivalent(x, y); });
}

// A range that is not exact could hide what another value of a scalar does to the buffer.
inline bool has_inexact_buffer_range(const footprint& found) {
  return std::any_of(found.reaches.begin(), found.reaches.end(), [](const reach& each) {
    return each.array.kind != base_kind::variable && !each.is_exact();
  });
}

// Adds each such scalar to the launch's unknown values. The footprint that it returns then holds whatever
// they are. Those in `needed` are not tried, and those that do make a difference are added to it.
inline footprint generalised(const program& code, launch_inputs& launch, grouping groups, footprint found,
                             std::vector<argument_read>& needed) {
  constexpr int max_tries = 8;
  int tries = 0;
  for (const argument_read& read : std::vector(found.reads)) {
    const argument_kind kind = launch.arguments[read.argument].kind;
    if (kind == argument_kind::pointer || kind == argument_kind::span || is_among(read, needed)) continue;
    if (++tries > max_tries) break;
    launch.unknown_values.push_back(read);
    footprint general = analyse(code, launch, groups, found.widened_loops);
    if (is_equivalent(general, found)) {
      found = std::move(general);
    } else {
      launch.unknown_values.pop_back();
      needed.push_back(read);
    }
  }
  return found;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
