// pf::pretend: a buffer with no memory.
#pragma once

#include <preflight/describe/conversions.hpp>

#include <cstdint>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Each has addresses of its own, from 2^56 on, where no process has memory. The latest lengths are remembered
// too, for a pointer that reaches the dry run without its buffer, as in a struct.
struct pretended_memory {
  static constexpr int room_bits = 40;
  static constexpr std::uint64_t rooms = 1 << 16;
  static constexpr std::uint64_t room_bytes = std::uint64_t{1} << room_bits;
  static constexpr std::uint64_t first_address = rooms * room_bytes;
  static constexpr std::uint64_t remembered = 1024;

  std::uint64_t taken = 0;
  std::uint64_t lengths[remembered] = {};  // each with its room above it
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
  const std::uint64_t rooms = length / memory::room_bytes + 1;
  const std::uint64_t room =
      memory::rooms +
      __atomic_fetch_add(&the_pretended_memory().taken, rooms, __ATOMIC_RELAXED) % memory::rooms;
  // The start lies 256 B into its room, so that it has no alignment that cudaMalloc does not promise.
  __atomic_store_n(&the_pretended_memory().lengths[room % memory::remembered],
                   rooms == 1 ? room * memory::room_bytes + length : 0, __ATOMIC_RELAXED);
  return reinterpret_cast<const void*>(room * memory::room_bytes + 256);  // NOLINT(performance-no-int-to-ptr)
}

// The length of the pretended memory around an address, and in `start` the offset of its first byte.
inline long long pretended_bytes_at(std::uint64_t address, wide& start) noexcept {
  using memory = pretended_memory;
  const std::uint64_t room = address / memory::room_bytes;
  if (!is_pretended_address(address)) return unknown_length;
  const std::uint64_t entry =
      __atomic_load_n(&the_pretended_memory().lengths[room % memory::remembered], __ATOMIC_RELAXED);
  if (entry / memory::room_bytes != room) return unknown_length;
  start = 256 - wide{address % memory::room_bytes};
  return static_cast<long long>(entry % memory::room_bytes);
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
/// data() may be offset, or put in a struct.
template <class T, class Count>
detail::pretended<T> pretend(Count count) noexcept {
  const long long bytes = detail::bytes_in<T>(detail::widen(count));
  detail::pretended<T> made;
  detail::buffer_access::set<T>(made, {detail::pretend_to_allocate(bytes), bytes}, 0);
  return made;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
