// What the fast path of configure remembers.
#pragma once

#include <preflight/describe/description.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The blocks that have passed every rule for one kernel on one device, each with its descriptor. Any thread
// may read or add one; a newer one may push an older one out.
class passed_blocks {
 public:
  // 0 for a block that is too large for a key. The address has 34 bits, which tell any two descriptions
  // apart that are less than 256 GiB from each other.
  PREFLIGHT_HOT static unsigned long long key_of(const description& d, unsigned long long x,
                                                 unsigned long long y, unsigned long long z,
                                                 bool overlaps) noexcept {
    if ((x | y | z << 4) >> 11 != 0) return 0;
    return x | y << 11 | z << 22 | (overlaps ? 1ULL << 29 : 0) |
           reinterpret_cast<unsigned long long>(&d) / alignof(description) << 30;
  }

  PREFLIGHT_INLINE bool has(unsigned long long key) const noexcept {
    return key != 0 && __atomic_load_n(&keys_[place_of(key)], __ATOMIC_RELAXED) == key;
  }
  PREFLIGHT_INLINE void add(unsigned long long key) noexcept {
    __atomic_store_n(&keys_[place_of(key)], key, __ATOMIC_RELAXED);
  }

 private:
  // One-dimensional blocks of whole warps never share a place.
  PREFLIGHT_INLINE static unsigned place_of(unsigned long long key) noexcept {
    return static_cast<unsigned>((key >> 5) + (key >> 11) + (key >> 29)) % 32;
  }

  unsigned long long keys_[32] = {};
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
