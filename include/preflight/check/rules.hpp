// The launch rules and their size checks, shared by the compile-time checks, the build gate and configure.
#pragma once

#include <preflight/check/facts.hpp>
#include <preflight/describe/description.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class rule {
  none,
  block_not_positive,
  block_axis,
  block_threads,
  exact_block,
  required_block,
  max_threads,
  min_threads,
  threads_multiple,
  threads_power_of_two,
  launch_bounds,
  registers,
  grid_not_positive,
  cover_negative,
  grid_axis,
  cover_axis,
  shared_negative,
  shared_total,
  static_shared_understated,
  local_size,
  local_understated,

  occupancy_range,
  occupancy_low,
  cooperative_unsupported,
  cooperative_grid,
  cluster_not_positive,
  cluster_unsupported,
  cluster_conflict,
  cluster_missing,
  cluster_size,
  cluster_fit,
  cluster_divides,
  overlap_unsupported,
};

// The result of a check. It converts to true if a rule is broken.
struct violation {
  // The constructors are out of line: at -O0, inline initialisation would be most of a rule's code.
  PREFLIGHT_COLD constexpr violation() {}
  PREFLIGHT_COLD constexpr violation(rule rule_value, wide given_value = 0, long long limit_value = 0,
                                     int index = 0)
      : broken(rule_value), which(index), limit(limit_value), given(given_value) {}

  rule broken = rule::none;
  int which = 0;  // the axis, or the shared array
  long long limit = 0;
  wide given = 0;

  PREFLIGHT_COLD constexpr explicit operator bool() const { return broken != rule::none; }
};

PREFLIGHT_COLD constexpr violation check_block(const extent& block, const block_bounds& bounds,
                                               const device_facts& device) {
  long long threads = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = block[axis];
    if (length < 1) return {rule::block_not_positive, length, 1, axis};
    if (bounds.has_exact) {
      const auto exact = static_cast<long long>(bounds.exact[axis]);
      if (length != exact) return {rule::exact_block, length, exact, axis};
    }
    if (length > device.max_block[axis]) return {rule::block_axis, length, device.max_block[axis], axis};
    threads *= static_cast<int>(length);
  }
  if (bounds.max_threads != unspecified && threads > bounds.max_threads) {
    return {rule::max_threads, threads, bounds.max_threads};
  }
  if (threads > device.threads_per_block) return {rule::block_threads, threads, device.threads_per_block};
  if (threads < bounds.min_threads) return {rule::min_threads, threads, bounds.min_threads};
  if (bounds.multiple_of > 1 && threads % bounds.multiple_of != 0) {
    return {rule::threads_multiple, threads, bounds.multiple_of};
  }
  if (bounds.power_of_two && (threads & (threads - 1)) != 0) return {rule::threads_power_of_two, threads, 0};
  return {};
}

// The largest thread count up to `ceiling` that the bounds allow, or 0 if there is none.
PREFLIGHT_COLD constexpr int largest_allowed_threads(const block_bounds& bounds, int ceiling) {
  long long threads =
      bounds.max_threads != unspecified && bounds.max_threads < ceiling ? bounds.max_threads : ceiling;
  if (bounds.has_exact) return bounds.exact.volume() <= threads ? static_cast<int>(bounds.exact.volume()) : 0;
  if (bounds.power_of_two) {
    while ((threads & (threads - 1)) != 0) threads &= threads - 1;
    if (threads % bounds.multiple_of != 0) return 0;
  }
  threads -= threads % bounds.multiple_of;
  return threads >= bounds.min_threads ? static_cast<int>(threads) : 0;
}

// The smallest thread count that the bounds allow on the device, or 0 if there is none.
PREFLIGHT_COLD constexpr int smallest_allowed_threads(const block_bounds& bounds,
                                                      const device_facts& device) {
  if (bounds.has_exact) return largest_allowed_threads(bounds, device.threads_per_block);
  for (long long threads = bounds.min_threads; threads <= device.threads_per_block; ++threads) {
    if (largest_allowed_threads(bounds, static_cast<int>(threads)) > 0) return static_cast<int>(threads);
  }
  return 0;
}

PREFLIGHT_COLD constexpr violation check_grid(const extent& grid, const device_facts& device) {
  for (int axis = 0; axis < 3; ++axis) {
    const wide length = grid[axis];
    if (length < 1) return {rule::grid_not_positive, length, 1, axis};
    if (length > device.max_grid[axis]) return {rule::grid_axis, length, device.max_grid[axis], axis};
  }
  return {};
}

// The number of elements in one extern array, from the descriptor or else from the caller.
PREFLIGHT_INLINE constexpr wide shared_count(const description& d, const wide* given, int array,
                                             int threads) {
  if (d.sizing == shared_sizing::by_caller) return given[array];
  return wide{d.sizing_count} * (d.sizing == shared_sizing::fixed ? 1 : threads);
}

// Lays out the extern arrays, each at its alignment, and returns their size. Counts must not be negative. On
// the device, a span rounds the base up to its own alignment and adds its offset. The base is at or before
// `static_bytes`, which includes padding, so the most aligned spans go last, with room for that rounding.
PREFLIGHT_HOT constexpr wide extern_shared_bytes(const description& d, const wide* given, int threads,
                                                 long long static_bytes, span_slot* slots = nullptr) {
  wide end = 0;
  long long alignment = 1;
  for (int place = 0; place < d.array_count; ++place) {
    const int i = d.layout[place];
    alignment = d.arrays[i].alignment;
    const wide count = shared_count(d, given, i, threads);
    const wide start = (end + alignment - 1) & -wide{alignment};
    if (slots)
      slots[i] = {static_cast<unsigned>(start) >> __builtin_ctzll(alignment), static_cast<unsigned>(count)};
    end = start + count * d.arrays[i].element_bytes;
  }
  return alignment > extern_base_alignment ? end + (-static_bytes & (alignment - 1)) : end;
}

// Checks the extern shared size and, if it fits, stores it in `extern_bytes`.
PREFLIGHT_COLD constexpr violation lay_out_shared(const description& d, const wide* given, int threads,
                                                  long long static_bytes, const device_facts& device,
                                                  span_slot* slots, unsigned& extern_bytes) {
  for (int i = 0; d.sizing == shared_sizing::by_caller && i < d.array_count; ++i) {
    if (given[i] < 0) return {rule::shared_negative, given[i], 0, i};
  }
  const wide bytes = extern_shared_bytes(d, given, threads, static_bytes, slots);
  if (static_bytes + bytes > device.shared_per_block)
    return {rule::shared_total, static_bytes + bytes, device.shared_per_block};
  extern_bytes = static_cast<unsigned>(bytes);
  return {};
}

PREFLIGHT_COLD constexpr violation check_shared(const description& d, const wide* given, int threads,
                                                long long static_bytes, const device_facts& device) {
  unsigned extern_bytes = 0;
  return lay_out_shared(d, given, threads, static_bytes, device, nullptr, extern_bytes);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
