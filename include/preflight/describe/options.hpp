// The options of configure. Sizes stay 128-bit until checked, and constant sizes are part of the type.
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
struct constant_grid : grid_option<grid_kind::blocks> {
  PREFLIGHT_INLINE constexpr constant_grid() : grid_option{{X, Y, Z}} {}
};

struct block_option {
  extent size;
};
template <long long X, long long Y, long long Z>
struct constant_block : block_option {
  PREFLIGHT_INLINE constexpr constant_block() : block_option{{X, Y, Z}} {}
};

struct automatic_block {};

template <class T>
struct shared_option {
  wide count;
};
template <class T, long long Count>
struct constant_shared : shared_option<T> {
  PREFLIGHT_INLINE constexpr constant_shared() : shared_option<T>{Count} {}
};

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
  cudaLaunchAttribute* original;  // null unless the caller's attribute is writable
};

// Maps a constant option to its run-time form after the compile-time checks, so that launches which differ
// only in constants share their code.
template <class Option>
struct run_time_form {
  using type = Option;
};
template <long long X, long long Y, long long Z>
struct run_time_form<constant_grid<X, Y, Z>> {
  using type = grid_option<grid_kind::blocks>;
};
template <long long X, long long Y, long long Z>
struct run_time_form<constant_block<X, Y, Z>> {
  using type = block_option;
};
template <class T, long long Count>
struct run_time_form<constant_shared<T, Count>> {
  using type = shared_option<T>;
};

template <class Option>
using at_run_time = typename run_time_form<Option>::type;

// The default value of configure's unused parameters.
struct no_option {};

template <class T, class = void>
inline constexpr bool wraps_stream = false;
template <class T>
inline constexpr bool wraps_stream<
    T,
    std::enable_if_t<!std::is_convertible_v<const T&, cudaStream_t> &&
                     std::is_same_v<std::decay_t<decltype(std::declval<const T&>().get())>, cudaStream_t>>> =
    true;

template <class T>
inline constexpr bool is_stream = std::is_convertible_v<const T&, cudaStream_t> || wraps_stream<T>;

template <class Stream>
PREFLIGHT_INLINE constexpr cudaStream_t handle_of(const Stream& stream) {
  if constexpr (wraps_stream<Stream>) {
    return stream.get();
  } else {
    return stream;
  }
}

// The result of pf::options.
template <class... Options>
struct option_set {};
template <class First, class... Rest>
struct option_set<First, Rest...> {
  First first;
  option_set<Rest...> rest;
};

// A set stores a stream's handle, since the stream's owner may not be copyable.
template <class Option>
using stored_option = std::conditional_t<is_stream<Option>, cudaStream_t, Option>;

constexpr option_set<> make_option_set() { return {}; }

template <class First, class... Rest>
constexpr option_set<stored_option<First>, stored_option<Rest>...> make_option_set(const First& first,
                                                                                   const Rest&... rest) {
  if constexpr (is_stream<First>) {
    return {handle_of(first), make_option_set(rest...)};
  } else {
    return {first, make_option_set(rest...)};
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Sets the grid, in blocks. configure refuses a size of zero. Never throws or waits.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::blocks> grid(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// Sets the grid, in blocks, from a dim3. Never throws or waits.
constexpr detail::grid_option<detail::grid_kind::blocks> grid(dim3 size) {
  return {{size.x, size.y, size.z}};
}

/// Sets a constant grid, which is checked at compile time. Never throws or waits.
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_grid<X, Y, Z> grid() {
  return {};
}

/// Sets a grid with enough blocks for this many threads; zero launches nothing. Never throws or waits.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::threads> cover(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// Sets a grid of as many blocks as can be resident at once. Never throws or waits.
constexpr detail::grid_option<detail::grid_kind::resident> fill_device() { return {}; }

/// Sets the block, in threads. Never throws or waits.
template <class X, class Y = int, class Z = int>
constexpr detail::block_option block(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// Sets the block, in threads, from a dim3. Never throws or waits.
constexpr detail::block_option block(dim3 size) { return {{size.x, size.y, size.z}}; }

/// Sets a constant block, which is checked at compile time. Never throws or waits.
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_block<X, Y, Z> block() {
  return {};
}

/// Has configure pick the largest block with the best occupancy within the descriptor's bounds. With
/// cover(n), the block shrinks until the work spreads evenly over all SMs. Never throws or waits.
constexpr detail::automatic_block auto_block() { return {}; }

/// Sets extern shared memory to `count` elements of T, the descriptor's type. Never throws or waits.
template <class T = void, class Count>  // the default lets configure name the type that was left out
constexpr detail::shared_option<std::remove_cv_t<T>> shared(Count count) {
  return {detail::widen(count)};
}

/// Sets a constant extern shared size, which is checked at compile time. Never throws or waits.
template <class T, long long Count>
constexpr detail::constant_shared<std::remove_cv_t<T>, Count> shared() {
  return {};
}

/// Has configure refuse the launch if its occupancy, from 0 to 1, is below this. Never throws or waits.
constexpr detail::occupancy_option min_occupancy(double fraction) { return {fraction}; }

/// Sets the cluster, in blocks. The grid still counts blocks. Never throws or waits.
template <class X, class Y = int, class Z = int>
constexpr detail::cluster_option cluster(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// Sets the cluster, in blocks, from a dim3. Never throws or waits.
constexpr detail::cluster_option cluster(dim3 size) { return {{size.x, size.y, size.z}}; }

/// Enables programmatic dependent launch: the kernel may start before the previous one in its stream has
/// finished. Never throws or waits.
constexpr detail::overlap_option overlap_previous(bool enable = true) { return {enable}; }

/// Adds a copy of any other CUDA launch attribute. Never throws or waits.
inline detail::attribute_option attribute(const cudaLaunchAttribute& value) { return {value, nullptr}; }

/// Adds a writable attribute. If it requests a device-updatable node, each launch writes the node's handle to
/// `value`, as cudaLaunchKernelEx does, so `value` must outlive those launches. Never throws or waits.
inline detail::attribute_option attribute(cudaLaunchAttribute& value) { return {value, &value}; }

/// Bundles options into one value, which configure accepts with the same checks. Never throws or waits.
template <class... Options>
constexpr detail::option_set<detail::stored_option<Options>...> options(const Options&... each) {
  return detail::make_option_set(each...);
}

/// The source location that messages report for a launch. A wrapper declares `pf::call_site at = {}` and
/// passes it to configure, so that messages point to the wrapper's caller.
struct call_site {
  /// Defaults to the caller's location. The path must outlive the plans that use it. Never throws or waits.
  PREFLIGHT_INLINE constexpr call_site(const char* path = __builtin_FILE(),
                                       int number = __builtin_LINE()) noexcept
      : file(path ? path : ""), line(number) {}

  const char* file;  ///< The path, as given to the compiler.
  int line;          ///< The line, from 1.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
