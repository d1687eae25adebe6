// What a launch touches. It holds for any launch of the same shape and scalars, whatever its buffers'
// lengths.
#pragma once

#include <preflight/dry_run/follow/events.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

// A thread that surely does something.
struct witness {
  unsigned thread[3] = {};
  unsigned block[3] = {};
  std::uint32_t site = 0;
  origin from;  // this and the rest are for an access
  wide begin = 0;
  wide end = 0;
};

// How far an access may go, where that is further than any surely does.
struct doubt {
  std::uint32_t site = 0;
  wide offset = 0;          // of its first byte on the low side, and of its end on the high side
  bool is_by_data = false;  // else the search was cut short
};

struct side {
  std::optional<witness> furthest;
  std::optional<doubt> beyond;
};

struct reach {
  origin from;
  side low;
  side high;
};

struct footprint {
  std::vector<reach> reaches;      // one for each origin, or for each of its sites
  std::optional<witness> failure;  // of an assert or a trap
  std::optional<witness> endless;
  std::optional<witness> misaligned;
  std::vector<std::uint32_t> unjudged;  // sites that are not followed, or whose search was cut short
  bool is_spent = false;                // the program was not followed to its end
  std::vector<argument_read> reads;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
