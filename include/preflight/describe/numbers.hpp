// Numeric types, including user-defined ones, and conversions between them that detect loss.
#pragma once

#include <preflight/support/floating_point.hpp>

#include <type_traits>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's, without their headers
struct __half;
struct __nv_bfloat16;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// NOLINTBEGIN(readability-identifier-naming): PyTorch's, without its headers
namespace c10 {
struct Half;
struct BFloat16;
}  // namespace c10
// NOLINTEND(readability-identifier-naming)

namespace preflight {

/// Specialise this to give a number type of your own the argument rules of a built-in one, and narrow:
/// `template <> struct pf::number_like<my_half> { using type = __half; };`. PyTorch's half types need none.
template <class T>
struct number_like {
  /// An arithmetic type, __half or __nv_bfloat16. With any other type, T is not treated as a number.
  using type = std::conditional_t<std::is_same_v<T, c10::Half>, __half,
                                  std::conditional_t<std::is_same_v<T, c10::BFloat16>, __nv_bfloat16, T>>;
};

}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class T>
using built_in = typename number_like<T>::type;

template <class T>
inline constexpr bool is_half = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

template <class T>
inline constexpr bool is_number = std::is_arithmetic_v<built_in<T>> || is_half<built_in<T>>;

template <class T>
inline constexpr bool is_user_number = !std::is_same_v<T, built_in<T>>;

// Represents every 64-bit integer and every double exactly.
using any_number = long double;

// The type that a user-defined number converts through. float holds every half value exactly.
template <class T>
using intermediate_type = std::conditional_t<is_half<built_in<T>>, float, built_in<T>>;

// Reinterprets a user-defined number that has no conversion, such as a struct around a __half.
template <class To, class From>
To bit_copy(const From& from) {
  static_assert(
      sizeof(To) == sizeof(From),
      "preflight: a pf::number_like type must convert to and from its built-in type (float, for a "
      "half type), or have that type's size and bits. Add a constructor and a conversion operator.");
  To to{};
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

// PyTorch's -D__CUDA_NO_HALF_CONVERSIONS__ leaves only functions such as __double2half, whose header may be
// included after ours. An argument of this type defers their lookup to instantiation, by ADL on `Half`.
template <class Half>
struct double_for {
  double value;
  operator double() const { return value; }
};

template <class T>
any_number to_number(const T& value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __half2float(value);
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __bfloat162float(value);
  } else if constexpr (!is_user_number<T>) {
    return static_cast<any_number>(value);
  } else if constexpr (std::is_constructible_v<intermediate_type<T>, const T&>) {
    return static_cast<intermediate_type<T>>(value);
  } else {
    return to_number(bit_copy<built_in<T>>(value));
  }
}

// Converts with rounding. For an integer type, `value` must be in range.
template <class T>
T from_number(any_number value) {
  if constexpr (std::is_same_v<T, __half>) {
    return __double2half(double_for<T>{static_cast<double>(value)});
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return __double2bfloat16(double_for<T>{static_cast<double>(value)});
  } else if constexpr (!is_user_number<T>) {
    return static_cast<T>(value);
  } else if constexpr (!std::is_aggregate_v<T> && std::is_constructible_v<T, intermediate_type<T>>) {
    return static_cast<T>(static_cast<intermediate_type<T>>(value));
  } else {
    return bit_copy<T>(from_number<built_in<T>>(value));
  }
}

// Whether `value`, which came from a T, is neither infinite nor NaN.
template <class T>
bool is_finite_as(any_number value) {
  // Scale down first, since a finite long double may overflow a double.
  if constexpr (std::is_same_v<built_in<T>, long double>)
    value = *static_cast<volatile any_number*>(&value) * __LDBL_MIN__;
  return is_finite(static_cast<double>(value));
}

// Returns false on loss. Integers must be exact; floating-point values may round, but not to infinity or 0.
template <class Parameter, class Given>
bool narrow_into(Parameter& result, const Given& given) {
  using target = built_in<Parameter>;
  constexpr bool is_given_integer = std::is_integral_v<built_in<Given>> || std::is_enum_v<Given>;
  if constexpr (std::is_integral_v<Parameter> && std::is_integral_v<Given>) {
    result = static_cast<Parameter>(given);
    return static_cast<wide>(result) == static_cast<wide>(given) && (result > 0) == (given > 0);
  } else {
    // Volatile, or -ffast-math would assume that no conversion overflows.
    const volatile any_number value = to_number(given);
    const bool is_given_finite = is_given_integer || is_finite_as<Given>(value);
    if constexpr (std::is_integral_v<target>) {
      constexpr int value_bits =
          std::is_same_v<target, bool> ? 1 : 8 * sizeof(target) - std::is_signed_v<target>;
      const any_number end = 2 * static_cast<any_number>(__uint128_t{1} << (value_bits - 1));
      if (!is_given_finite || value < (std::is_signed_v<target> ? -end : 0) || value >= end) return false;
    }
    result = from_number<Parameter>(value);
    asm volatile("" : : "r"(&result) : "memory");  // likewise for the conversion back
    const any_number stored = to_number(result);
    if (is_finite_as<Parameter>(stored) != is_given_finite) return false;
    if (std::is_integral_v<target> || is_given_integer) return stored == value;
    return !is_given_finite || (stored == 0) == (value == 0);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
