// pf::narrow, and the classification of conversions from an argument's type to its parameter's.
#pragma once

#include <preflight/describe/buffer.hpp>
#include <preflight/describe/numbers.hpp>

#include <type_traits>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class T>
struct narrowed {
  T value;
};

enum class conversion {
  implicit,
  range_checked,  // a change of sign
  narrow_checked,
  between_numbers,  // without loss, to or from a number_like type
  raw_pointer,      // thrust::device_ptr
  from_buffer,

  narrows,
  pretended,
  changes_kind,
  other_pointee,
  drops_const,
  container,
  pointer_to_bool,
  integer_to_pointer,
  slices,
  narrow_needs_numbers,
  unrelated,
};

// Any other conversion is a compile error, raised by refuse_argument.
constexpr bool is_allowed(conversion c) {
  return c == conversion::implicit || c == conversion::range_checked || c == conversion::narrow_checked ||
         c == conversion::between_numbers || c == conversion::raw_pointer || c == conversion::from_buffer;
}

template <class T>
inline constexpr bool is_narrowed = false;
template <class T>
inline constexpr bool is_narrowed<narrowed<T>> = true;

template <class T, class = void>
inline constexpr bool is_container = false;
template <class T>
inline constexpr bool is_container<T, std::void_t<decltype(std::declval<T&>().max_size())>> = true;

// True for the result of pf::pretend.
template <class T>
inline constexpr bool is_pretended = false;

// Brace initialisation rejects narrowing, also into a constructor or out of a conversion operator.
template <class T>
void take_braced(T);
template <class Parameter, class Given, class = void>
inline constexpr bool converts_in_braces = false;
template <class Parameter, class Given>
inline constexpr bool
    converts_in_braces<Parameter, Given, decltype(detail::take_braced<Parameter>({std::declval<Given>()}))> =
        true;

template <class Parameter, class Given>
constexpr conversion classify_pointers() {
  using to = std::remove_cv_t<std::remove_pointer_t<Parameter>>;
  using from = std::remove_cv_t<std::remove_pointer_t<Given>>;
  if (!std::is_convertible_v<Given, Parameter>) {
    return std::is_convertible_v<from*, Parameter> && (std::is_same_v<to, from> || std::is_void_v<to>)
               ? conversion::drops_const
               : conversion::other_pointee;
  }
  // Derived to base compiles in C++, but the kernel would index the array with the wrong stride.
  return std::is_class_v<to> && !std::is_same_v<to, from> ? conversion::other_pointee : conversion::implicit;
}

template <class Parameter, class Given>
constexpr conversion classify_numbers() {
  if (std::is_same_v<Parameter, Given>) return conversion::implicit;
  if (is_half<Parameter> || is_half<Given> || std::is_integral_v<Parameter> != std::is_integral_v<Given>) {
    return conversion::changes_kind;
  }
  // The size of a half type is not known without its header.
  using sized_given = std::conditional_t<is_half<Given>, short, Given>;
  using sized_parameter = std::conditional_t<is_half<Parameter>, short, Parameter>;
  if (sizeof(sized_given) > sizeof(sized_parameter) || std::is_same_v<Parameter, bool>)
    return conversion::narrows;
  const bool holds_every_value =
      std::is_signed_v<Parameter> == std::is_signed_v<Given> || std::is_same_v<Given, bool> ||
      (std::is_signed_v<Parameter> && sizeof(sized_parameter) > sizeof(sized_given));
  return holds_every_value ? conversion::implicit : conversion::range_checked;
}

// `Reference` is the argument's type as passed, which decides which conversion operators apply.
template <class Parameter, class Reference>
constexpr conversion classify() {
  using given = plain<std::decay_t<Reference>>;
  if constexpr (std::is_same_v<Parameter, given>) {  // NOLINT(bugprone-branch-clone): the order matters
    return conversion::implicit;
  } else if constexpr (is_narrowed<given>) {
    using value = decltype(given::value);
    return is_number<Parameter> && (is_number<value> || std::is_enum_v<value>)
               ? conversion::narrow_checked
               : conversion::narrow_needs_numbers;
  } else if constexpr (is_container<given>) {
    return conversion::container;
  } else if constexpr (std::is_pointer_v<Parameter> && std::is_pointer_v<given>) {
    return classify_pointers<Parameter, given>();
  } else if constexpr (is_pretended<given>) {
    return conversion::pretended;
  } else if constexpr (std::is_pointer_v<Parameter> && is_buffer<given>) {
    constexpr conversion raw = classify_pointers<Parameter, decltype(std::declval<given>().data())>();
    return raw == conversion::implicit ? conversion::from_buffer : raw;
  } else if constexpr (std::is_pointer_v<Parameter> && wraps_raw_pointer<given>) {
    constexpr conversion raw = classify_pointers<Parameter, typename given::raw_pointer>();
    return raw == conversion::implicit ? conversion::raw_pointer : raw;
  } else if constexpr (std::is_pointer_v<Parameter> && std::is_integral_v<given>) {
    return conversion::integer_to_pointer;
  } else if constexpr (std::is_same_v<Parameter, bool> &&
                       std::is_convertible_v<Reference, const volatile void*>) {
    return conversion::pointer_to_bool;
  } else if constexpr (is_number<Parameter> && is_number<given>) {
    constexpr conversion how = classify_numbers<built_in<Parameter>, built_in<given>>();
    return is_allowed(how) && (is_user_number<Parameter> || is_user_number<given>)
               ? conversion::between_numbers
               : how;
  } else if constexpr (!std::is_convertible_v<Reference, Parameter>) {
    return conversion::unrelated;
  } else if constexpr (is_number<Parameter> && std::is_enum_v<given>) {
    return classify<Parameter, std::underlying_type_t<given>>();
  } else if constexpr (std::is_base_of_v<Parameter, given> && !is_buffer<given>) {
    return conversion::slices;
  } else if constexpr (std::is_aggregate_v<Parameter> || converts_in_braces<Parameter, Reference>) {
    return conversion::implicit;
  } else {
    return conversion::narrows;
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// Lets a number be passed to a narrower parameter. Never throws or waits: the launch is what refuses a value
/// that does not fit, with errc::argument.
template <class T>
constexpr detail::narrowed<T> narrow(T value) {
  return {value};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
