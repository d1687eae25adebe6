// The cache behind configure's fast path.
#pragma once

#include <preflight/describe/description.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A lock-free, direct-mapped cache of the (descriptor, block) pairs that have passed every rule for one
// kernel on one device. A new entry may evict an old one.
class validated_block_cache {
 public:
  // Returns 0 for a block too large to encode. The key keeps 34 bits of the description's address, which
  // distinguishes any two that are less than 256 GiB apart.
  PREFLIGHT_HOT static unsigned long long key_of(const description& d, unsigned long long x,
                                                 unsigned long long y, unsigned long long z,
                                                 bool overlaps) noexcept {
    if ((x | y | z << 4) >> 11 != 0) return 0;
    return x | y << 11 | z << 22 | (overlaps ? 1ULL << 29 : 0) |
           reinterpret_cast<unsigned long long>(&d) / alignof(description) << 30;
  }

  PREFLIGHT_INLINE bool has(unsigned long long key) const noexcept {
    return key != 0 && __atomic_load_n(&keys_[slot_of(key)], __ATOMIC_RELAXED) == key;
  }
  PREFLIGHT_INLINE void add(unsigned long long key) noexcept {
    __atomic_store_n(&keys_[slot_of(key)], key, __ATOMIC_RELAXED);
  }

 private:
  // One-dimensional blocks of whole warps never collide.
  PREFLIGHT_INLINE static unsigned slot_of(unsigned long long key) noexcept {
    return static_cast<unsigned>((key >> 5) + (key >> 11) + (key >> 29)) % 32;
  }

  unsigned long long keys_[32] = {};
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
