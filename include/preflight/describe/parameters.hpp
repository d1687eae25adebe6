// Reflection on a kernel's parameter types: enough to check and print arguments at run time.
#pragma once

#include <preflight/support/compiler.hpp>
#include <preflight/support/type_list.hpp>

#include <preflight/shared_span.cuh>

#include <cstddef>
#include <type_traits>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming): what CUDA's handles point to
struct CUevent_st;
struct CUgraphDeviceUpdatableNode_st;
struct CUgraphExec_st;
struct CUstream_st;
// NOLINTEND(readability-identifier-naming)

namespace preflight {

/// Whether a parameter of this type may be copied to the GPU. A type with a destructor is assumed to own host
/// memory; specialise this as true for one that does not.
template <class T>
inline constexpr bool copies_to_device = std::is_trivially_destructible_v<T>;

inline namespace PREFLIGHT_RELEASE {

template <class T>
class buffer;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class T>
struct span_traits : std::false_type {};
template <class T, unsigned long Alignment>
struct span_traits<shared_span<T, Alignment>> : std::true_type {
  using element = T;
  static constexpr long long alignment = Alignment == 16 && alignof(T) > 16 ? alignof(T) : Alignment;
};

template <class T>
inline constexpr bool is_span = span_traits<T>::value;

template <class T>
inline constexpr bool is_buffer = false;
template <class T>
inline constexpr bool is_buffer<buffer<T>> = true;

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

// nvcc rewrites the usual void_t<decltype(sizeof(T))> to void, which every type passes.
template <class T, class = void>
inline constexpr bool is_complete = false;
template <class T>
// NOLINTNEXTLINE(bugprone-sizeof-expression)
inline constexpr bool is_complete<T, std::enable_if_t<(sizeof(T) > 0)>> = true;

// The structs behind the CUDA handles that device code can use. Such pointers do not address user memory.
template <class T>
inline constexpr bool is_cuda_handle_struct =
    occurrences<std::remove_cv_t<T>, CUevent_st, CUgraphDeviceUpdatableNode_st, CUgraphExec_st, CUstream_st> >
    0;

enum class value_kind : unsigned char { signed_integer, unsigned_integer, real, pointer, other };

enum class pointee_kind : unsigned char {
  none,
  memory,
  opaque,  // an incomplete class: the pointer may be to memory, or some library's handle
};

template <class Count>
constexpr wide widen(Count count) {
  constexpr bool is_integer = std::is_convertible_v<Count, wide> && !std::is_convertible_v<double, Count> &&
                              (std::is_enum_v<Count> || std::is_empty_v<Count>);
  if constexpr ((std::is_integral_v<Count> && !std::is_same_v<Count, bool> && sizeof(Count) <= 8) ||
                is_integer) {
    return static_cast<wide>(count);
  } else {
    static_assert(sizeof(Count) == 0,
                  "preflight: an extent or a count must be an integer of up to 64 bits. Convert it yourself, "
                  "or let pf::cover(n) do the rounding.");
    return 0;
  }
}

// The length of a raw pointer. It satisfies any length requirement.
inline constexpr long long unknown_length = 0x7FFFFFFFFFFFFFFF;

struct memory_range {
  const void* start;
  long long bytes;
};

// A pointer argument is stored with its length right after it, where type-erased code can read both.
PREFLIGHT_INLINE inline memory_range range_in(const void* pointer_argument) {
  memory_range range;
  __builtin_memcpy(&range, pointer_argument, sizeof(range));
  return range;
}

template <class T>
using sized_as = std::conditional_t<std::is_void_v<T>, char, T>;

template <class T, class = void>
inline constexpr long long element_bytes = 1;
template <class T>
inline constexpr long long element_bytes<T, std::enable_if_t<is_complete<sized_as<T>>>> = sizeof(sized_as<T>);

// The size of `count` elements, clamped so that it cannot overflow but still exceeds any real memory.
template <class T>
PREFLIGHT_INLINE constexpr long long bytes_in(wide count) {
  constexpr long long cap = (unknown_length - 1) / element_bytes<T>;
  return static_cast<long long>(count > cap ? cap : count < -cap ? -cap : count) * element_bytes<T>;
}

struct element_type {
  long long bytes = 1;
  spelling name = nullptr;  // null for void
};

template <class T>
PREFLIGHT_INLINE constexpr element_type element_of() {
  return {element_bytes<T>, std::is_void_v<T> ? nullptr : type_spelling<std::remove_cv_t<T>>};
}

// The memory that a buffer, a span or an mdspan views. The overloads detect each by its members.
template <class T>
PREFLIGHT_INLINE inline memory_range view_of(const buffer<T>& view) {
  return {const_cast<const std::remove_cv_t<T>*>(view.data()), bytes_in<T>(view.size())};
}
template <class View, class T = typename View::element_type, std::size_t = View::extent>
auto view_of(const View& view) -> decltype(view_of(buffer<T>(view.data(), view.size()))) {
  return view_of(buffer<T>(view.data(), view.size()));
}
template <class View, class T = typename View::element_type,
          std::enable_if_t<std::is_same_v<typename View::data_handle_type, T*> &&
                               std::is_same_v<typename View::reference, T&>,
                           int> = 0>
auto view_of(const View& view)
    -> decltype(view_of(buffer<T>(view.data_handle(), view.mapping().required_span_size()))) {
  return view_of(buffer<T>(view.data_handle(), view.mapping().required_span_size()));
}

// A parameter's type, erased to what is needed to check and print its value at run time.
struct parameter {
  value_kind kind = value_kind::other;
  unsigned bytes = 0;
  pointee_kind pointee = pointee_kind::none;
  unsigned pointee_alignment = 1;
  element_type element = {};                          // of a pointer or a view
  memory_range (*view)(const void* value) = nullptr;  // for a buffer, a span or an mdspan
};

template <class T, class = memory_range>
struct PREFLIGHT_LOCAL class_parameter {
  static constexpr parameter value = {value_kind::other, sizeof(T)};
};
template <class View>
struct PREFLIGHT_LOCAL class_parameter<View, decltype(detail::view_of(std::declval<const View&>()))> {
  using element = typename View::element_type;
  static memory_range view(const void* given) { return detail::view_of(*static_cast<const View*>(given)); }
  static constexpr parameter value = {value_kind::other,     sizeof(View), pointee_kind::none, 1,
                                      element_of<element>(), view};
};

template <class Pointee>
constexpr parameter pointer_to() {
  if constexpr (is_cuda_handle_struct<Pointee>) {
    return {value_kind::pointer, sizeof(void*)};
  } else if constexpr (std::is_void_v<Pointee>) {
    return {value_kind::pointer, sizeof(void*), pointee_kind::memory};
  } else if constexpr (is_complete<Pointee>) {
    return {value_kind::pointer, sizeof(void*), pointee_kind::memory, alignof(Pointee),
            element_of<Pointee>()};
  } else {
    return {value_kind::pointer, sizeof(void*), pointee_kind::opaque};
  }
}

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
    return pointer_to<std::remove_all_extents_t<std::remove_pointer_t<T>>>();
  } else {
    return class_parameter<T>::value;
  }
}

template <class... Parameters>
struct PREFLIGHT_LOCAL parameter_table {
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
