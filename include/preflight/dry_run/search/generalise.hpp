// Finds the scalar arguments that make no difference to a footprint, such as the seed of curand_init.
#pragma once

#include <preflight/dry_run/search/survey.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

inline bool says_the_same(const footprint& a, const footprint& b) {
  const auto key_of = [](const side& s) {
    return std::tuple(s.furthest.has_value(), s.furthest ? s.furthest->begin : 0,
                      s.furthest ? s.furthest->end : 0, s.beyond.has_value(),
                      s.beyond ? s.beyond->offset : 0);
  };
  const auto is_same_reach = [&](const reach& x, const reach& y) {
    return x.from.key() == y.from.key() && key_of(x.low) == key_of(y.low) && key_of(x.high) == key_of(y.high);
  };
  const auto rest_of = [](const footprint& f) {
    return std::tuple(f.failure.has_value(), f.endless.has_value(), f.misaligned.has_value(),
                      f.missing_rank.has_value(), f.is_spent, f.failures_by_data, f.abandoned_loops,
                      f.unjudged.size(), f.doubted_operands.size());
  };
  return rest_of(a) == rest_of(b) &&
         std::equal(a.reaches.begin(), a.reaches.end(), b.reaches.begin(), b.reaches.end(), is_same_reach);
}

// A doubt about a buffer could hide what another value of a scalar does to it.
inline bool doubts_a_buffer(const footprint& found) {
  return std::any_of(found.reaches.begin(), found.reaches.end(), [](const reach& each) {
    return each.from.kind != base_kind::variable && (each.low.beyond || each.high.beyond);
  });
}

// Adds each such scalar to the launch's unknown values. The footprint that it gives then holds whatever they
// are. Those in `needed` are not tried, and those that do make a difference are added to it.
inline footprint generalised(const program& code, launch_facts& launch, grouping groups, footprint found,
                             std::vector<argument_read>& needed) {
  constexpr int most_tries = 8;
  int tries = 0;
  for (const argument_read& read : std::vector(found.reads)) {
    const argument_kind kind = launch.arguments[read.argument].kind;
    if (kind == argument_kind::pointer || kind == argument_kind::span || is_among(read, needed)) continue;
    if (++tries > most_tries) break;
    launch.unknown_values.push_back(read);
    footprint general = survey(code, launch, groups, found.abandoned_loops);
    if (says_the_same(general, found)) {
      found = std::move(general);
    } else {
      launch.unknown_values.pop_back();
      needed.push_back(read);
    }
  }
  return found;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
