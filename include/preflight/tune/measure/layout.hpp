// How many copies of the data fit in the memory that is free, and whether they keep it out of the cache.
#pragma once

#include <preflight/support/compiler.hpp>

#include <algorithm>
#include <cstddef>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The bytes of one copy of the user's memory, in three parts.
struct copy_sizes {
  std::size_t read_only = 0;
  std::size_t unchanged = 0;  // writable, but a call was seen to leave it as it was
  std::size_t changed = 0;

  std::size_t writable() const { return unchanged + changed; }
  std::size_t all() const { return read_only + writable(); }
};

struct layout {
  int slots = 1;                 // the calls of a batch; each has its own copy of what rotates
  bool rotates_all = true;       // or only what is changed
  bool copies_read_only = true;  // or reads the user's own
  std::size_t evictor = 0;       // bytes that are read before each batch, to push the copies out of the cache
  bool is_cold = false;

  std::size_t bytes(const copy_sizes& sizes) const {
    const std::size_t copied = copies_read_only ? sizes.all() : sizes.writable();
    return evictor + copied + (slots - 1) * (rotates_all ? copied : sizes.changed);
  }
};

inline constexpr std::size_t most_copied_bytes = std::size_t{4} << 30;

inline int slots_within(std::size_t room, std::size_t each, int wanted) {
  return static_cast<int>(std::clamp<std::size_t>(each == 0 ? wanted : room / each, 1, wanted));
}

// One copy of what is writable is the least that is safe, and may be more than `free`.
inline layout lay_out(const copy_sizes& sizes, bool wants_cold, int wanted_slots, std::size_t cache,
                      std::size_t free) {
  // A quarter is left for the calls' own needs, such as local memory and graphs.
  const std::size_t room = std::max(free / 4 * 3, sizes.writable());
  const std::size_t least_to_evict = 2 * cache;
  layout made;
  if (wants_cold && room - sizes.writable() >= least_to_evict)
    made.evictor = std::clamp((room - sizes.writable()) / 2, least_to_evict, 3 * cache);
  const std::size_t for_copies = std::min(room - made.evictor, most_copied_bytes);
  made.copies_read_only = sizes.all() <= for_copies;
  made.rotates_all = wants_cold;
  if (wants_cold) {
    made.slots = slots_within(for_copies, sizes.all(), wanted_slots);
    made.is_cold = made.evictor != 0 || made.slots * sizes.all() >= least_to_evict || sizes.all() == 0;
  } else {
    // The fresh copies must not crowd the rest out of the cache.
    const std::size_t fixed = made.bytes(sizes) - sizes.changed;
    made.slots = slots_within(std::min(cache / 4, room - fixed), sizes.changed, wanted_slots);
  }
  return made;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
