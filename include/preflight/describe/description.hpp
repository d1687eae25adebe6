// A descriptor's traits and parameters as one constant, which compile-time and run-time checks share.
#pragma once

#include <preflight/describe/parameters.hpp>
#include <preflight/support/compiler.hpp>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

enum class errc;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr long long unspecified = -1;
inline constexpr int max_shared_arrays = 12;
inline constexpr int max_targets = 16;

// The strictest alignment that shared memory is padded to.
inline constexpr long long max_shared_alignment = 1024;
// The guaranteed alignment of the start of extern shared memory.
inline constexpr long long extern_base_alignment = 16;

template <class Integer>
PREFLIGHT_INLINE constexpr Integer round_up(Integer value, Integer step) {
  return (value + step - 1) / step * step;
}

// At -O0 each use of a `wide` takes many instructions, so rules read an axis once and narrow it early.
struct extent {
  wide x = 1;
  wide y = 1;
  wide z = 1;

  PREFLIGHT_COLD constexpr const wide& operator[](int axis) const {
    return *(axis == 0 ? &x : axis == 1 ? &y : &z);
  }
  // Valid only for a block or a cluster whose axes have been checked.
  PREFLIGHT_INLINE constexpr long long volume() const {
    return static_cast<long long>(x) * static_cast<long long>(y) * static_cast<long long>(z);
  }
};

struct block_bounds {
  long long min_threads = 1;
  long long max_threads = unspecified;
  long long multiple_of = 1;
  bool power_of_two = false;
  bool has_exact = false;
  extent exact;
};

// One array in extern shared memory, from the extern_shared trait or a shared_span.
struct shared_array {
  long long element_bytes = 0;
  long long alignment = 1;
  spelling element = nullptr;
};

enum class shared_sizing { none, by_caller, per_thread, fixed };

class text;
struct contract_inputs;

struct description {
  block_bounds bounds;
  bool cooperative = false;
  bool skips_dry_run = false;
  bool allows_races = false;
  long long max_local = unspecified;
  errc (*contract)(const contract_inputs& launch, text* why) noexcept = nullptr;  // `why` may be null

  long long static_bytes = unspecified;
  long long static_bytes_padded = 0;  // with the maximum padding on every variable
  int static_variables = 0;

  shared_sizing sizing = shared_sizing::none;
  long long sizing_count = 0;  // the K of per_thread<K>, or the N of elements<N>
  int array_count = 0;
  shared_array arrays[max_shared_arrays] = {};
  // The order of the arrays in memory: those aligned more strictly than the base go last, by alignment.
  int layout[max_shared_arrays] = {};

  int target_count = 0;
  int targets[max_targets] = {};

  int parameter_count = 0;  // spans included
  int span_count = 0;
  const parameter* parameters = nullptr;

  template <class T>
  constexpr void add_array(long long alignment) {
    if (array_count < max_shared_arrays) {
      arrays[array_count] = {sizeof(T), alignment, type_spelling<T>};
      const long long rank = alignment > extern_base_alignment ? alignment : extern_base_alignment;
      int place = array_count;
      for (; place > 0 && arrays[layout[place - 1]].alignment > rank; --place)
        layout[place] = layout[place - 1];
      layout[place] = array_count;
    }
    ++array_count;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
