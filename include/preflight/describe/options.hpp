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
  cudaLaunchAttribute* original;  // null unless the caller's can be written
};

// A constant option is its run-time form once the compile gate has seen it, so that launches which differ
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

// Fills the slots of configure that the caller left empty.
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

// What pf::options returns.
template <class... Options>
struct option_set {};
template <class First, class... Rest>
struct option_set<First, Rest...> {
  First first;
  option_set<Rest...> rest;
};

// A set keeps a stream's handle, since its owner may not be copyable.
template <class Option>
using kept_option = std::conditional_t<is_stream<Option>, cudaStream_t, Option>;

constexpr option_set<> make_option_set() { return {}; }

template <class First, class... Rest>
constexpr option_set<kept_option<First>, kept_option<Rest>...> make_option_set(const First& first,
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

/// The grid, in blocks. Zero is refused.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::blocks> grid(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// The grid, in blocks, from a dim3.
constexpr detail::grid_option<detail::grid_kind::blocks> grid(dim3 size) {
  return {{size.x, size.y, size.z}};
}

/// A constant grid, which is checked when it compiles.
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_grid<X, Y, Z> grid() {
  return {};
}

/// Enough blocks for this many threads. Zero launches nothing and succeeds.
template <class X, class Y = int, class Z = int>
constexpr detail::grid_option<detail::grid_kind::threads> cover(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// As many blocks as are resident at once.
constexpr detail::grid_option<detail::grid_kind::resident> fill_device() { return {}; }

/// The block, in threads.
template <class X, class Y = int, class Z = int>
constexpr detail::block_option block(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// The block, in threads, from a dim3.
constexpr detail::block_option block(dim3 size) { return {{size.x, size.y, size.z}}; }

/// A constant block, which is checked when it compiles.
template <long long X, long long Y = 1, long long Z = 1>
constexpr detail::constant_block<X, Y, Z> block() {
  return {};
}

/// The largest block with the best occupancy within the descriptor's bounds. With cover(n), it shrinks until
/// the blocks spread evenly over all SMs.
constexpr detail::automatic_block auto_block() { return {}; }

/// Extern shared memory, as a count of T. Leaving T out is caught by configure, which knows what it should
/// be.
template <class T = void, class Count>
constexpr detail::shared_option<std::remove_cv_t<T>> shared(Count count) {
  return {detail::widen(count)};
}

/// A constant count of T in extern shared memory, which is checked when it compiles.
template <class T, long long Count>
constexpr detail::constant_shared<std::remove_cv_t<T>, Count> shared() {
  return {};
}

/// Refuses the launch below this share of an SM's warps.
constexpr detail::occupancy_option min_occupancy(double fraction) { return {fraction}; }

/// Blocks per cluster. The grid still counts blocks.
template <class X, class Y = int, class Z = int>
constexpr detail::cluster_option cluster(X x, Y y = 1, Z z = 1) {
  return {{detail::widen(x), detail::widen(y), detail::widen(z)}};
}

/// Blocks per cluster, from a dim3.
constexpr detail::cluster_option cluster(dim3 size) { return {{size.x, size.y, size.z}}; }

/// Programmatic dependent launch: the kernel may start before the one ahead of it in the stream has ended.
constexpr detail::overlap_option overlap_previous(bool enable = true) { return {enable}; }

/// Any other launch attribute that CUDA offers. It is copied.
inline detail::attribute_option attribute(const cudaLaunchAttribute& value) { return {value, nullptr}; }

/// The same. If `value` asks for a device-updatable node, each launch writes the node's handle to it, as
/// cudaLaunchKernelEx does, so it must outlive the plan's launches.
inline detail::attribute_option attribute(cudaLaunchAttribute& value) { return {value, &value}; }

/// Several options as one value, which configure takes among others, with the same checks.
template <class... Options>
constexpr detail::option_set<detail::kept_option<Options>...> options(const Options&... each) {
  return detail::make_option_set(each...);
}

/// The place that messages name for a launch. A wrapper declares `pf::call_site at = {}` and hands it to
/// configure, so that they name its caller.
struct call_site {
  /// By default, the place of the call. `its_file` must outlive every plan that is given it.
  PREFLIGHT_INLINE constexpr call_site(const char* its_file = __builtin_FILE(),
                                       int its_line = __builtin_LINE()) noexcept
      : file(its_file ? its_file : ""), line(its_line) {}

  const char* file;  ///< Its path, as the compiler was given it.
  int line;          ///< Its line, from 1.
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
