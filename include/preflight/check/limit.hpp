// pf::occupancy and pf::limit.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// The resource that keeps more blocks from being resident on an SM.
enum class limit {
  threads,        ///< The warps that an SM can hold.
  blocks,         ///< The blocks that an SM can hold.
  registers,      ///< The SM's register file.
  shared_memory,  ///< The SM's shared memory, or the part that a carveout leaves.
  barriers,       ///< The SM's barriers.
};

/// Returns the enumerator's name, such as "shared_memory". Never throws or waits.
template <class = void>  // so that a program's own to_string(limit) is preferred, and not ambiguous
PREFLIGHT_INLINE constexpr const char* to_string(limit resource) noexcept {
  switch (resource) {
    case limit::threads:
      return "threads";
    case limit::blocks:
      return "blocks";
    case limit::registers:
      return "registers";
    case limit::shared_memory:
      return "shared_memory";
    case limit::barriers:
      return "barriers";
  }
  return "unknown";
}

/// How much of a launch is resident on one SM at once.
struct occupancy {
  int blocks_per_sm = 0;              ///< Resident blocks.
  int warps_per_sm = 0;               ///< Resident warps.
  double fraction = 0;                ///< Resident warps over the most that an SM can hold.
  limit limited_by = limit::threads;  ///< The limiting resource; the first, if several tie.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
