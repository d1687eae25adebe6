// The type-erased arguments of a measured call, and the memory that each points to.
#pragma once

#include <preflight/tune/measure/elements.hpp>

#include <preflight/preflight.cuh>

#include <cstddef>
#include <vector>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct erased_argument {
  const void* value = nullptr;  // for a pointer, this is its memory_range
  std::size_t value_bytes = 0;
  memory_range memory{nullptr, 0};  // of a buffer or a view
  bool is_writable = true;
  bool may_hold_pointers = false;  // it is a struct, or an integer of 64 bits
  bool is_integer = false;
  bool may_lead_to_pointers = true;  // its elements may be or hold pointers to writable memory
  element_type element;
  number_format format;
  const lossy_conversion* lost = nullptr;
};

using erased_arguments = std::vector<erased_argument>;

template <class T>
const T& value_at(const void* value) {
  return *static_cast<const T*>(value);
}

template <class Element>
void describe_memory(erased_argument& made, memory_range memory) {
  using innermost = std::remove_all_extents_t<Element>;
  static_assert(!std::is_pointer_v<innermost> || std::is_const_v<std::remove_pointer_t<innermost>>,
                "preflight: a buffer of pointers leads to memory that cannot be copied, and the timed calls "
                "would change it. Measure a callable that takes each array as a pf::buffer.");
  if (memory.bytes != unknown_length) made.memory = memory;
  made.is_writable = !std::is_const_v<innermost>;
  made.element = element_of<Element>();
  made.format = format_of<Element>();
  const bool is_number = made.format.kind != number_kind::raw &&
                         (made.format.is_floating() || made.format.bytes < sizeof(void*));
  made.may_lead_to_pointers = !is_number && !std::is_pointer_v<innermost>;
}

template <class T>
inline constexpr bool points_to_memory = parameter_of<T>().pointee != pointee_kind::none;

template <class T, class = void>
inline constexpr bool is_view = false;
template <class T>
inline constexpr bool is_view<T, std::void_t<decltype(detail::view_of(std::declval<const T&>()))>> = true;

// Describes any argument that is not a pointer to memory.
template <class T>
erased_argument describe_value(const void* value) {
  erased_argument made;
  made.value = value;
  made.value_bytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): a handle's own size is meant
  if constexpr (is_view<T>) {
    describe_memory<typename T::element_type>(made, detail::view_of(value_at<T>(value)));
  } else {
    constexpr bool is_struct = std::is_class_v<T> || std::is_union_v<T>;
    made.is_integer = std::is_integral_v<T>;
    made.may_hold_pointers =
        ((is_struct && copies_to_device<T>) || made.is_integer) && made.value_bytes >= sizeof(void*);
  }
  return made;
}

template <int Position, class Parameter>
erased_argument describe(const argument<Position, Parameter>& given) {
  erased_argument made;
  if constexpr (points_to_memory<Parameter>) {
    made.value = given.address();
    made.value_bytes = sizeof(memory_range);
    describe_memory<std::remove_pointer_t<Parameter>>(made, range_in(made.value));
  } else {
    made = describe_value<Parameter>(given.address());
  }
  if (given.lost().position != 0) made.lost = &given.lost();
  return made;
}

// Rebuilds a typed argument, with a pf::buffer for a pointer so that the contract still sees its length.
template <int Position, class Parameter>
decltype(auto) argument_at(type_list<argument<Position, Parameter>> /*type*/, const void* const* values) {
  if constexpr (points_to_memory<Parameter>) {
    buffer<std::remove_pointer_t<Parameter>> made;
    buffer_access::set(made, range_in(values[Position - 1]), 0);
    return made;
  } else {
    return value_at<Parameter>(values[Position - 1]);
  }
}

template <class Given>
inline constexpr bool is_bare_pointer = wraps_raw_pointer<std::decay_t<Given>> ||
                                        parameter_of<std::decay_t<Given>>().pointee == pointee_kind::memory;

// A class that converts to a kernel's pointer has no length either.
template <class Given, int Position, class Parameter>
constexpr bool lacks_length(type_list<argument<Position, Parameter>> /*type*/) {
  return parameter_of<Parameter>().pointee == pointee_kind::memory && !is_buffer<std::decay_t<Given>> &&
         !std::is_null_pointer_v<std::decay_t<Given>> && is_allowed(classify<Parameter, Given>());
}

template <bool... LacksLength>
constexpr void require_lengths() {
  static_assert(!(LacksLength || ...),
                "preflight: measuring works on copies of the data, and a bare pointer has no length to copy. "
                "Pass pf::buffer(pointer, count).");
}

// Whether the argument count is right. A wrong count or a bare pointer is also a compile error.
template <class... Given, class... Arguments>
constexpr bool are_measurable(type_list<Arguments...> /*arguments*/) {
  if constexpr (sizeof...(Given) == sizeof...(Arguments)) {
    require_lengths<lacks_length<Given>(type_list<Arguments>{})...>();
  } else {
    refuse_argument_count<sizeof...(Arguments), sizeof...(Given), 0>();
  }
  return sizeof...(Given) == sizeof...(Arguments);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
