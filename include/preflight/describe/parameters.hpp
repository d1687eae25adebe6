// What a kernel's parameter types are, and which of them a kernel can take at all.
#pragma once

#include <preflight/shared_span.cuh>
#include <preflight/support/compiler.hpp>

#include <type_traits>
#include <utility>

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

// A parameter with a destructor is taken to own host memory. Specialise this as true for one that does not.
template <class T>
inline constexpr bool copies_to_device = std::is_trivially_destructible_v<T>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class T>
struct span_parts : std::false_type {};
template <class T, unsigned long Alignment>
struct span_parts<shared_span<T, Alignment>> : std::true_type {
  using element = T;
  static constexpr long long alignment = Alignment == 16 && alignof(T) > 16 ? alignof(T) : Alignment;
};

template <class T>
inline constexpr bool is_span = span_parts<T>::value;

// nvcc can leave __restrict__ in a function's type.
template <class T>
struct without_restrict {
  using type = T;
};
template <class T>
struct without_restrict<T* __restrict__> {
  using type = T*;
};

template <class T>
using plain = typename without_restrict<std::remove_cv_t<T>>::type;

template <class T, class = void>
inline constexpr unsigned alignment_if_known = 1;
template <class T>
inline constexpr unsigned
    alignment_if_known<T, std::enable_if_t<std::is_object_v<T>, std::void_t<decltype(sizeof(T))>>> =
        alignof(T);

enum class value_kind : unsigned char { signed_integer, unsigned_integer, real, pointer, other };

// Enough of a parameter's type to check and print its value at run time.
struct parameter {
  value_kind kind = value_kind::other;
  unsigned bytes = 0;
  unsigned pointee_alignment = 1;
};

template <class T>
constexpr parameter parameter_of() {
  constexpr unsigned bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): a pointer's own size is meant
  if constexpr (std::is_enum_v<T>) {
    return parameter_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T>) {
    return {std::is_signed_v<T> ? value_kind::signed_integer : value_kind::unsigned_integer, bytes};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {value_kind::real, bytes};
  } else if constexpr (std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>) {
    return {value_kind::pointer, bytes, alignment_if_known<std::remove_pointer_t<T>>};
  } else {
    return {value_kind::other, bytes};
  }
}

template <class... Parameters>
struct parameter_table {
  static constexpr parameter entries[sizeof...(Parameters) + 1] = {parameter_of<Parameters>()...};
};

template <class... Parameters>
constexpr long long parameter_block_bytes() {
  long long end = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is meant
  ((end = (end + alignof(Parameters) - 1) / alignof(Parameters) * alignof(Parameters) + sizeof(Parameters)),
   ...);
  return end;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
