// What a launch touches. It holds for any launch of the same shape and scalars, whatever its buffers'
// lengths.
#pragma once

#include <preflight/dry_run/follow/events.hpp>

#include <set>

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
  bool is_exact = true;  // else an approximate float leaves the address open, and it goes at least this far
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

  bool is_possible() const { return low.furthest || high.furthest || low.beyond || high.beyond; }

  struct ends {
    const witness& low;
    const witness& high;
  };

  // The two accesses that enclose what is surely touched. None where approximate addresses pass each other.
  std::optional<ends> sure_ends() const {
    if (!low.furthest || !high.furthest || low.furthest->begin > high.furthest->begin) return std::nullopt;
    return ends{*low.furthest, *high.furthest};
  }
};

struct footprint {
  std::vector<reach> reaches;      // one for each origin, or for each of its sites
  std::optional<witness> failure;  // of an assert, a trap or a rule
  std::optional<witness> endless;
  std::optional<witness> misaligned;
  std::optional<witness> missing_rank;  // `begin` is the rank
  std::vector<std::uint32_t> unjudged;  // sites that are not followed, or whose search was cut short
  bool is_spent = false;                // the program was not followed to its end
  bool hides_accesses = false;  // some may be missing from `reaches`, or counted from the wrong origin
  bool has_open_loop = false;
  int failures_by_data = 0;                     // asserts and traps that only data could rule out
  std::vector<std::uint32_t> doubted_operands;  // sites whose alignment, rank or rule depends on data
  std::set<block_id> abandoned_loops;
  std::vector<argument_read> reads;
  long long work = 0;  // of following the program
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
