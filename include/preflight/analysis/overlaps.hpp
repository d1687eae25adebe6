// The arguments of one launch that share memory. A footprint holds for any addresses, and races do not.
#pragma once

#include <preflight/analysis/footprint.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct overlap {
  std::uint32_t first;  // these two are among footprint::reaches
  std::uint32_t second;
  std::uint64_t distance;  // from the first's pointer to the second's
};

inline std::uint64_t pointer_of(const launch_inputs& launch, const array_id& array) {
  return launch.arguments[array.index].word_at(array.byte, 8);
}

// Only what is surely touched counts, since nothing else can give a witness.
inline std::vector<overlap> find_overlaps(const footprint& found, const launch_inputs& launch) {
  std::vector<overlap> all;
  for (std::size_t i = 0; i < found.argument_ranges.size(); ++i) {
    const argument_range& a = found.argument_ranges[i];
    for (std::size_t j = 0; j < i; ++j) {
      const argument_range& b = found.argument_ranges[j];
      if (!a.is_written && !b.is_written) continue;
      const std::uint64_t distance = pointer_of(launch, b.array) - pointer_of(launch, a.array);
      const wide shift = static_cast<std::int64_t>(distance);
      if (distance == 0 || (a.begin < b.end + shift && b.begin + shift < a.end))
        all.push_back({a.reach, b.reach, distance});
    }
  }
  return all;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
