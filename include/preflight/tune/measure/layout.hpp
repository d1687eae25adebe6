// How many copies of the data fit in free memory, and whether they are enough to keep it out of L2.
#pragma once

#include <preflight/support/compiler.hpp>

#include <algorithm>
#include <cstddef>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The bytes in one copy of the user's memory.
struct copy_sizes {
  std::size_t read_only = 0;
  std::size_t unchanged = 0;  // writable, but a call was seen to leave it as it was
  std::size_t changed = 0;

  std::size_t writable() const { return unchanged + changed; }
  std::size_t all() const { return read_only + writable(); }
};

struct copy_layout {
  int slots = 1;                 // one for each call of a batch
  bool rotates_all = true;       // false: slots share all but the changed buffers
  bool copies_read_only = true;  // false: calls read the user's own buffers
  std::size_t flush_bytes = 0;   // read before each batch, to evict the copies from L2
  bool is_cold = false;

  std::size_t bytes(const copy_sizes& sizes) const {
    const std::size_t copied = copies_read_only ? sizes.all() : sizes.writable();
    return flush_bytes + copied + (slots - 1) * (rotates_all ? copied : sizes.changed);
  }
};

inline constexpr std::size_t max_copied_bytes = std::size_t{4} << 30;

inline int slots_within(std::size_t budget, std::size_t each, int wanted) {
  return static_cast<int>(std::clamp<std::size_t>(each == 0 ? wanted : budget / each, 1, wanted));
}

// There is always one copy of the writable buffers, even if that is more than `free`.
inline copy_layout lay_out(const copy_sizes& sizes, bool wants_cold, int wanted_slots, std::size_t cache,
                           std::size_t free) {
  // A quarter is left for the calls' own needs, such as local memory and graphs.
  const std::size_t budget = std::max(free / 4 * 3, sizes.writable());
  const std::size_t min_flush_bytes = 2 * cache;
  copy_layout made;
  if (wants_cold && budget - sizes.writable() >= min_flush_bytes)
    made.flush_bytes = std::clamp((budget - sizes.writable()) / 2, min_flush_bytes, 3 * cache);
  const std::size_t for_copies = std::min(budget - made.flush_bytes, max_copied_bytes);
  made.copies_read_only = sizes.all() <= for_copies;
  made.rotates_all = wants_cold;
  if (wants_cold) {
    made.slots = slots_within(for_copies, sizes.all(), wanted_slots);
    made.is_cold = made.flush_bytes != 0 || made.slots * sizes.all() >= min_flush_bytes || sizes.all() == 0;
  } else {
    // The copies of changed buffers must not evict the rest from L2.
    const std::size_t fixed = made.bytes(sizes) - sizes.changed;
    made.slots = slots_within(std::min(cache / 4, budget - fixed), sizes.changed, wanted_slots);
  }
  return made;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
