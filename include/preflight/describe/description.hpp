// Folds a kernel's parameter types and traits into one constant, which every gate reads.
#pragma once

#include <preflight/describe/parameters.hpp>
#include <preflight/describe/traits.hpp>
#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr long long unstated = -1;
inline constexpr int max_shared_arrays = 12;
inline constexpr int max_targets = 16;

// The strictest alignment that shared memory is padded to.
inline constexpr long long max_shared_alignment = 1024;
// What the start of extern shared memory is sure to have.
inline constexpr long long extern_base_alignment = 16;

template <class Integer>
constexpr Integer round_up(Integer value, Integer step) {
  return (value + step - 1) / step * step;
}

struct extent {
  wide x = 1;
  wide y = 1;
  wide z = 1;

  constexpr wide operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  // Only for an extent whose axes have been checked.
  constexpr wide volume() const { return x * y * z; }
};

struct block_bounds {
  long long min_threads = 1;
  long long max_threads = unstated;
  long long multiple_of = 1;
  bool power_of_two = false;
  bool has_exact = false;
  extent exact;
};

// One array in extern shared memory: the trait's, or a span.
struct shared_array {
  long long element_bytes = 0;
  long long alignment = 1;
  spelling element = nullptr;
};

enum class shared_sizing { none, by_caller, per_thread, fixed };

struct description {
  block_bounds bounds;
  bool cooperative = false;
  long long max_local = unstated;

  long long static_bytes = unstated;
  long long static_bytes_padded = 0;  // if every variable were padded as far as any can be
  int static_variables = 0;

  shared_sizing sizing = shared_sizing::none;
  long long sizing_count = 0;  // the K of per_thread<K>, or the N of elements<N>
  int array_count = 0;
  shared_array arrays[max_shared_arrays] = {};
  int layout[max_shared_arrays] =
      {};  // their order in memory: those aligned past the base go last, by alignment

  int target_count = 0;
  int targets[max_targets] = {};

  int parameter_count = 0;  // spans included
  int span_count = 0;
  const parameter* parameters = nullptr;

  // For the compile gate: a bit for each kind of trait seen, and what was wrong with any.
  unsigned traits_seen = 0;
  bool repeats_trait = false;
  bool has_bad_number = false;
  bool has_trait_and_span = false;

  constexpr void see_trait(int kind, bool numbers_are_valid = true) {
    repeats_trait = repeats_trait || (traits_seen >> kind & 1U) != 0;
    has_bad_number = has_bad_number || !numbers_are_valid;
    traits_seen |= 1U << kind;
  }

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

template <long long N>
constexpr void apply_trait(description& d, max_threads<N>* /*trait*/) {
  d.see_trait(0, N > 0);
  d.bounds.max_threads = N;
}

template <long long N>
constexpr void apply_trait(description& d, min_threads<N>* /*trait*/) {
  d.see_trait(1, N > 0);
  d.bounds.min_threads = N;
}

template <long long N>
constexpr void apply_trait(description& d, threads_multiple_of<N>* /*trait*/) {
  d.see_trait(2, N > 0);
  d.bounds.multiple_of = N;
}

constexpr void apply_trait(description& d, threads_power_of_two* /*trait*/) {
  d.see_trait(3);
  d.bounds.power_of_two = true;
}

template <long long X, long long Y, long long Z>
constexpr void apply_trait(description& d, exact_block<X, Y, Z>* /*trait*/) {
  d.see_trait(4, X > 0 && Y > 0 && Z > 0);
  d.bounds.has_exact = true;
  d.bounds.exact = {X, Y, Z};
}

template <class... Variables>
constexpr void apply_trait(description& d, static_shared<Variables...>* /*trait*/) {
  d.see_trait(5);
  d.static_bytes = (0 + ... + sizeof(Variables));
  d.static_bytes_padded = (0 + ... + round_up<long long>(sizeof(Variables), max_shared_alignment));
  d.static_variables = sizeof...(Variables);
}

template <class T>
constexpr void apply_extern_shared(description& d, shared_sizing sizing, long long count) {
  d.see_trait(6, count > 0);
  d.sizing = sizing;
  d.sizing_count = count;
  d.add_array<T>(1);
}

template <class T>
constexpr void apply_trait(description& d, extern_shared<T>* /*trait*/) {
  apply_extern_shared<T>(d, shared_sizing::by_caller, 1);
}

template <class T, long long K>
constexpr void apply_trait(description& d, extern_shared<T, per_thread<K>>* /*trait*/) {
  apply_extern_shared<T>(d, shared_sizing::per_thread, K);
}

template <class T, long long N>
constexpr void apply_trait(description& d, extern_shared<T, elements<N>>* /*trait*/) {
  apply_extern_shared<T>(d, shared_sizing::fixed, N);
}

template <long long Bytes>
constexpr void apply_trait(description& d, max_local<Bytes>* /*trait*/) {
  d.see_trait(7, Bytes >= 0);
  d.max_local = Bytes;
}

template <int... Architectures>
constexpr void apply_trait(description& d, targets<Architectures...>* /*trait*/) {
  constexpr bool fits = sizeof...(Architectures) > 0 && sizeof...(Architectures) <= max_targets;
  d.see_trait(8, fits);
  if constexpr (fits) {
    if (d.target_count == 0) ((d.targets[d.target_count++] = Architectures), ...);
  }
}

constexpr void apply_trait(description& d, cooperative* /*trait*/) {
  d.see_trait(9);
  d.cooperative = true;
}

template <class T, class = void>
inline constexpr bool is_trait = false;
template <class T>
inline constexpr bool is_trait<T, decltype(apply_trait(std::declval<description&>(), std::declval<T*>()))> =
    true;

template <class Parameter>
constexpr void apply_parameter(description& d) {
  if constexpr (is_span<Parameter>) {
    d.has_trait_and_span = d.array_count > d.span_count;
    d.sizing = shared_sizing::by_caller;
    d.add_array<typename span_parts<Parameter>::element>(span_parts<Parameter>::alignment);
    ++d.span_count;
  }
}

template <class... Parameters, class... Traits>
constexpr description describe(type_list<Parameters...> /*parameters*/, type_list<Traits...> /*traits*/) {
  description d;
  (apply_trait(d, static_cast<Traits*>(nullptr)), ...);
  (apply_parameter<Parameters>(d), ...);
  d.parameter_count = sizeof...(Parameters);
  d.parameters = parameter_table<Parameters...>::entries;
  return d;
}

// The element types whose counts configure must be given, in order.
template <class... Lists>
struct join {
  using type = type_list<>;
};
template <class... A>
struct join<type_list<A...>> {
  using type = type_list<A...>;
};
template <class... A, class... B, class... Rest>
struct join<type_list<A...>, type_list<B...>, Rest...> : join<type_list<A..., B...>, Rest...> {};

template <class TraitOrParameter>
struct sized_by_caller {
  using type = type_list<>;
};
template <class T>
struct sized_by_caller<extern_shared<T>> {
  using type = type_list<std::remove_cv_t<T>>;
};
template <class T, unsigned long Alignment>
struct sized_by_caller<shared_span<T, Alignment>> {
  using type = type_list<std::remove_cv_t<T>>;
};

template <class... TraitsAndParameters>
using caller_sized_elements = typename join<typename sized_by_caller<TraitsAndParameters>::type...>::type;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
