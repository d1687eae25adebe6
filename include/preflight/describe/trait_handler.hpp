// Folds a descriptor's traits and parameters into a description.
#pragma once

#include <preflight/describe/description.hpp>
#include <preflight/describe/traits.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Each specialisation derives from trait_base and defines `static constexpr void apply(description&)`.
template <class NotATrait>
struct trait_handler {
  static constexpr bool is_trait = false;
};

// `Family` identifies the trait whatever its arguments: a descriptor may have only one trait per family.
template <class Family, bool HasValidNumbers = true>
struct trait_base {
  using family = Family;
  static constexpr bool is_trait = true;
  static constexpr bool has_valid_numbers = HasValidNumbers;
};

template <long long N>
struct trait_handler<max_threads<N>> : trait_base<max_threads<0>, (N > 0)> {
  static constexpr void apply(description& d) { d.bounds.max_threads = N; }
};

template <long long N>
struct trait_handler<min_threads<N>> : trait_base<min_threads<0>, (N > 0)> {
  static constexpr void apply(description& d) { d.bounds.min_threads = N; }
};

template <long long N>
struct trait_handler<threads_multiple_of<N>> : trait_base<threads_multiple_of<0>, (N > 0)> {
  static constexpr void apply(description& d) { d.bounds.multiple_of = N; }
};

template <>
struct trait_handler<threads_power_of_two> : trait_base<threads_power_of_two> {
  static constexpr void apply(description& d) { d.bounds.power_of_two = true; }
};

template <long long X, long long Y, long long Z>
struct trait_handler<exact_block<X, Y, Z>> : trait_base<exact_block<0>, (X > 0 && Y > 0 && Z > 0)> {
  static constexpr void apply(description& d) {
    d.bounds.has_exact = true;
    d.bounds.exact = {X, Y, Z};
  }
};

template <class... Variables>
struct trait_handler<static_shared<Variables...>> : trait_base<static_shared<>> {
  static constexpr void apply(description& d) {
    d.static_bytes = (0 + ... + sizeof(Variables));
    d.static_bytes_padded = (0 + ... + round_up<long long>(sizeof(Variables), max_shared_alignment));
    d.static_variables = sizeof...(Variables);
  }
};

template <class T, shared_sizing Sizing, long long Count>
struct extern_shared_handler : trait_base<extern_shared<void>, (Count > 0)> {
  static constexpr void apply(description& d) {
    d.sizing = Sizing;
    d.sizing_count = Count;
    d.add_array<T>(1);
  }
};

template <class T>
struct trait_handler<extern_shared<T>> : extern_shared_handler<T, shared_sizing::by_caller, 1> {};

template <class T, long long K>
struct trait_handler<extern_shared<T, per_thread<K>>>
    : extern_shared_handler<T, shared_sizing::per_thread, K> {};

template <class T, long long N>
struct trait_handler<extern_shared<T, elements<N>>> : extern_shared_handler<T, shared_sizing::fixed, N> {};

template <long long Bytes>
struct trait_handler<max_local<Bytes>> : trait_base<max_local<0>, (Bytes >= 0)> {
  static constexpr void apply(description& d) { d.max_local = Bytes; }
};

template <int... Architectures>
struct trait_handler<targets<Architectures...>>
    : trait_base<targets<>, (sizeof...(Architectures) > 0 && sizeof...(Architectures) <= max_targets)> {
  static constexpr void apply([[maybe_unused]] description& d) {
    ((d.targets[d.target_count++] = Architectures), ...);
  }
};

template <>
struct trait_handler<cooperative> : trait_base<cooperative> {
  static constexpr void apply(description& d) { d.cooperative = true; }
};

template <>
struct trait_handler<skip_dry_run> : trait_base<skip_dry_run> {
  static constexpr void apply(description& d) { d.skips_dry_run = true; }
};

template <>
struct trait_handler<allow_races> : trait_base<allow_races> {
  static constexpr void apply(description& d) { d.allows_races = true; }
};

template <class Parameter>
constexpr void apply_parameter([[maybe_unused]] description& d) {
  if constexpr (is_span<Parameter>) {
    d.sizing = shared_sizing::by_caller;
    d.add_array<typename span_traits<Parameter>::element>(span_traits<Parameter>::alignment);
    ++d.span_count;
  }
}

template <class... Parameters, class... Traits>
constexpr description describe(type_list<Parameters...> /*parameters*/, type_list<Traits...> /*traits*/) {
  description d;
  (trait_handler<Traits>::apply(d), ...);
  (apply_parameter<Parameters>(d), ...);
  d.parameter_count = sizeof...(Parameters);
  d.parameters = parameter_table<Parameters...>::entries;
  return d;
}

template <class ParameterList, class TraitList>
struct PREFLIGHT_LOCAL described {
  static constexpr description value = describe(ParameterList{}, TraitList{});
};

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

// The element types whose counts configure must be given, in order.
template <class... TraitsAndParameters>
using caller_sized_elements = joined_lists<typename sized_by_caller<TraitsAndParameters>::type...>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
