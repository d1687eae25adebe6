// The scalar type that a buffer's elements are made of, which decides how two results are compared.
#pragma once

#include <preflight/describe/numbers.hpp>
#include <preflight/describe/parameters.hpp>

#include <vector_types.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's, without their headers
struct __half2;
struct __nv_bfloat162;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The kernels in helper_ptx.hpp depend on these values.
enum class number_kind : unsigned {
  raw = 0,  // an unknown type, compared byte for byte
  unsigned_integer = 1,
  signed_integer = 2,
  half = 3,
  bfloat = 4,
  real = 5,
};

struct number_format {
  number_kind kind = number_kind::raw;
  unsigned bytes = 1;

  constexpr bool is_floating() const { return kind >= number_kind::half; }
};

// CUDA's four-element vectors are detected by their members, since their names vary with the toolkit.
template <class T, class Part, class = void>
inline constexpr bool is_four_of = false;
template <class T, class Part>
inline constexpr bool
    is_four_of<T, Part, std::void_t<decltype(T::x), decltype(T::y), decltype(T::z), decltype(T::w)>> =
        occurrences<Part, decltype(T::x), decltype(T::y), decltype(T::z), decltype(T::w)> == 4 &&
        sizeof(T) == 4 * sizeof(Part);

// Whether T is a complex number or a std::array.
template <class T, class = void>
inline constexpr bool is_made_of_values = false;
template <class T>
inline constexpr bool
    is_made_of_values<T, std::void_t<typename T::value_type, decltype(std::declval<T&>().imag())>> = true;
template <template <class, std::size_t> class Array, class Part, std::size_t Count>
inline constexpr bool
    is_made_of_values<Array<Part, Count>, std::void_t<typename Array<Part, Count>::value_type>> =
        sizeof(Array<Part, Count>) == Count * sizeof(Part);

template <class Element>
constexpr number_format format_of() {
  using type = built_in<std::remove_cv_t<std::remove_all_extents_t<Element>>>;
  if constexpr (occurrences<type, __half, __half2> > 0) {
    return {number_kind::half, 2};
  } else if constexpr (occurrences<type, __nv_bfloat16, __nv_bfloat162> > 0) {
    return {number_kind::bfloat, 2};
  } else if constexpr (occurrences<type, float, float1, float2, float3> > 0 || is_four_of<type, float>) {
    return {number_kind::real, 4};
  } else if constexpr (occurrences<type, double, double1, double2, double3> > 0 || is_four_of<type, double>) {
    return {number_kind::real, 8};
  } else if constexpr (std::is_enum_v<type>) {
    return format_of<std::underlying_type_t<type>>();
  } else if constexpr (std::is_integral_v<type> && element_bytes<type> <= 8) {
    return {std::is_signed_v<type> ? number_kind::signed_integer : number_kind::unsigned_integer,
            sizeof(type)};
  } else if constexpr (is_made_of_values<type>) {
    return format_of<typename type::value_type>();
  } else {
    return {};
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
