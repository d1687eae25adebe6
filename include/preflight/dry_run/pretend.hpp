// pf::pretend: a buffer with no memory.
#pragma once

#include <preflight/describe/conversions.hpp>

#include <cstdint>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Each pretended buffer has a region of addresses from 2^56 on, where no process has memory. The latest
// lengths are kept too, for a pointer that reaches the dry run without its buffer, as in a struct.
struct pretended_memory {
  static constexpr int region_bits = 40;
  static constexpr std::uint64_t regions = 1 << 16;
  static constexpr std::uint64_t region_bytes = std::uint64_t{1} << region_bits;
  static constexpr std::uint64_t first_address = regions * region_bytes;
  // Of a buffer in its region: a biased pointer stays in there, and has only cudaMalloc's alignment.
  static constexpr std::uint64_t offset = region_bytes / 16 + 256;
  static constexpr std::uint64_t remembered = 1024;

  std::uint64_t taken = 0;
  std::uint64_t lengths[remembered] = {};  // each with its region's number in the high bits
};

inline pretended_memory& the_pretended_memory() noexcept {
  static pretended_memory only;
  return only;
}

inline bool is_pretended_address(std::uint64_t address) {
  return address / pretended_memory::first_address == 1;
}

inline const void* pretend_to_allocate(long long bytes) noexcept {
  using memory = pretended_memory;
  const std::uint64_t length = bytes < 0 ? 0 : static_cast<std::uint64_t>(bytes);
  const std::uint64_t regions = (memory::offset + length) / memory::region_bytes + 1;
  const std::uint64_t region =
      memory::regions +
      __atomic_fetch_add(&the_pretended_memory().taken, regions, __ATOMIC_RELAXED) % memory::regions;

  __atomic_store_n(&the_pretended_memory().lengths[region % memory::remembered],
                   regions == 1 ? region * memory::region_bytes + length : 0, __ATOMIC_RELAXED);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const void*>(region * memory::region_bytes + memory::offset);
}

// The length of the pretended memory around an address, and in `start` the offset of its first byte.
inline long long pretended_bytes_at(std::uint64_t address, wide& start) noexcept {
  using memory = pretended_memory;
  const std::uint64_t region = address / memory::region_bytes;
  if (!is_pretended_address(address)) return unknown_length;
  const std::uint64_t entry =
      __atomic_load_n(&the_pretended_memory().lengths[region % memory::remembered], __ATOMIC_RELAXED);
  if (entry / memory::region_bytes != region) return unknown_length;
  start = memory::offset - wide{address % memory::region_bytes};
  return static_cast<long long>(entry % memory::region_bytes);
}

template <class T>
struct pretended : buffer<T> {};

template <class T>
inline constexpr bool is_pretended<pretended<T>> = true;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// A buffer of `count` elements with no memory, aligned as cudaMalloc's are. Only dry_run takes it. Its
/// data() may be offset, or put in a struct. It never throws or waits.
template <class T, class Count>
detail::pretended<T> pretend(Count count) noexcept {
  const long long bytes = detail::bytes_in<T>(detail::widen(count));
  detail::pretended<T> made;
  detail::buffer_access::set<T>(made, {detail::pretend_to_allocate(bytes), bytes}, 0);
  return made;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
