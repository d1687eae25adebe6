// pf::occupancy, and the pf::limit that it names.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// What keeps more blocks from being resident on an SM.
enum class limit {
  threads,        ///< The warps that an SM can hold.
  blocks,         ///< The blocks that an SM can hold.
  registers,      ///< Its register file.
  shared_memory,  ///< Its shared memory, or the part that a carveout leaves.
  barriers,       ///< Its barriers.
};

/// The enumerator's name, such as "shared_memory".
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
  double fraction = 0;                ///< Their share of the warps that an SM can hold.
  limit limited_by = limit::threads;  ///< Of several limits that tie, the first.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
