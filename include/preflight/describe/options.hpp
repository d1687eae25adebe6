// The options of configure. Each keeps its numbers wide, and its constants in its type for the compile gate.
#pragma once

#include <preflight/describe/description.hpp>

#include <cuda_runtime_api.h>

#include <type_traits>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class grid_kind { blocks, threads, resident };

template <grid_kind Kind>
struct grid_option {
  extent size;
};
template <long long X, long long Y, long long Z>
struct constant_grid {};

struct block_option {
  extent size;
};
template <long long X, long long Y, long long Z>
struct constant_block {};
struct automatic_block {};

template <class T>
struct shared_option {
  wide count;
};
template <class T, long long Count>
struct constant_shared {};

struct occupancy_option {
  double fraction;
};
struct cluster_option {
  extent size;
};
struct overlap_option {
  bool enable;
};
struct attribute_option {
  cudaLaunchAttribute value;
};

// Fills the slots of configure that the caller left empty.
struct no_option {};

template <class Count>
constexpr wide widen(Count count) {
  constexpr bool is_integer = std::is_convertible_v<Count, wide> && !std::is_convertible_v<double, Count> &&
                              (std::is_enum_v<Count> || std::is_empty_v<Count>);
  if constexpr ((std::is_integral_v<Count> && !std::is_same_v<Count, bool> && sizeof(Count) <= 8) ||
                is_integer) {
    return static_cast<wide>(count);
  } else {
    static_assert(sizeof(Count) == 0,
                  "preflight: an extent or a count must be an integer of up to 64 bits. Convert it yourself, "
                  "or let pf::cover(n) do the rounding.");
    return 0;
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// The grid, in blocks. Zero is refused.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::blocks> grid(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}
constexpr detail::grid_option<detail::grid_kind::blocks> grid(dim3 size) {
  return {{size.x, size.y, size.z}};
}
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_grid<X, Y, Z> grid() {
  return {};
}

// Enough blocks for this many threads. Zero launches nothing and succeeds.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::threads> cover(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

// As many blocks as are resident at once.
constexpr detail::grid_option<detail::grid_kind::resident> fill_device() { return {}; }

// The block, in threads.
template <class X, class Y = int, class Z = int>
constexpr detail::block_option block(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}
constexpr detail::block_option block(dim3 size) { return {{size.x, size.y, size.z}}; }
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_block<X, Y, Z> block() {
  return {};
}

// The block with the best occupancy within the descriptor's bounds; the largest, where several tie.
constexpr detail::automatic_block auto_block() { return {}; }

// Extern shared memory, as a count of T. Leaving T out is caught by configure, which knows what it should be.
template <class T = void, class Count>
constexpr detail::shared_option<std::remove_cv_t<T>> shared(Count count) {
  return {detail::widen(count)};
}
template <class T, long long Count>
constexpr detail::constant_shared<std::remove_cv_t<T>, Count> shared() {
  return {};
}

// Refuses the launch below this share of an SM's warps.
constexpr detail::occupancy_option min_occupancy(double fraction) { return {fraction}; }

// Blocks per cluster. The grid still counts blocks.
template <class X, class Y = int, class Z = int>
constexpr detail::cluster_option cluster(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}
constexpr detail::cluster_option cluster(dim3 size) { return {{size.x, size.y, size.z}}; }

// Programmatic dependent launch: the kernel may start before the one ahead of it in the stream has ended.
constexpr detail::overlap_option overlap_previous(bool enable = true) { return {enable}; }

// Anything else that CUDA offers.
inline detail::attribute_option attribute(const cudaLaunchAttribute& value) { return {value}; }

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
