// pf::buffer: a pointer with a length.
#pragma once

#include <preflight/describe/parameters.hpp>
#include <preflight/support/counted.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Detects Thrust's pointers by their raw_pointer type. Smart pointers also have get(), but not that type.
template <class T, class = void>
inline constexpr bool wraps_raw_pointer = false;
template <class T>
inline constexpr bool
    wraps_raw_pointer<T, std::void_t<typename T::raw_pointer, decltype(std::declval<T&>().get())>> = true;

template <class T>
PREFLIGHT_INLINE constexpr T* raw_pointer_of(T* pointer) {
  return pointer;
}
template <class Wrapper>
PREFLIGHT_INLINE constexpr typename Wrapper::raw_pointer raw_pointer_of(const Wrapper& wrapper) {
  return wrapper.get();
}

template <class Pointer>
using pointee_of = std::remove_pointer_t<decltype(detail::raw_pointer_of(std::declval<Pointer>()))>;

template <class Range>
using element_of_range = pointee_of<decltype(std::declval<Range&>().data())>;

// Allows adding a qualifier or converting to void. Derived-to-base would change the stride.
template <class From, class To>
inline constexpr bool views_as =
    std::is_convertible_v<From*, To*> &&
    (std::is_void_v<To> || std::is_same_v<std::remove_cv_t<From>, std::remove_cv_t<To>>);

struct buffer_access {
  template <class T>
  PREFLIGHT_INLINE static constexpr long long bytes(const buffer<T>& given) {
    return given.bytes_;
  }
  template <class T>
  PREFLIGHT_INLINE static constexpr int position(const buffer<T>& given) {
    return given.position_;
  }
  template <class T>
  PREFLIGHT_INLINE static void set(buffer<T>& target, const memory_range& range, int position) {
    target.data_ = static_cast<T*>(const_cast<void*>(range.start));
    target.bytes_ = range.bytes;
    target.position_ = position;
  }
};

// The result of pf::library::global: a buffer that keeps its library loaded.
template <class T>
struct owning_buffer : buffer<T> {
  counted_ref<counted> library;
};

template <class T>
inline constexpr bool is_buffer<owning_buffer<T>> = true;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

/// A non-owning pointer with a length. Pass it for a pointer parameter, and contracts, checked mode and the
/// dry run check the launch against that length. A buffer of void counts bytes. Members never wait, and throw
/// only if a range's own data() or size() does.
///
///   plan(pf::buffer(pointer, count), pf::buffer(device_vector), count);
template <class T>
class buffer {
 public:
  /// The type of the elements.
  using element_type = T;

  /// Makes a null, empty buffer.
  buffer() = default;

  /// Views `count` elements at a raw pointer or a thrust::device_ptr. A launch refuses a negative count.
  template <class Pointer, class Count,
            std::enable_if_t<detail::views_as<detail::pointee_of<Pointer>, T>, int> = 0>
  PREFLIGHT_INLINE constexpr buffer(Pointer data, Count count) noexcept
      : data_(detail::raw_pointer_of(data)),
        bytes_(detail::bytes_in<detail::pointee_of<Pointer>>(detail::widen(count))) {}

  /// Views anything with data() and size(), such as a thrust::device_vector or a span.
  template <class Range, class = decltype(std::declval<Range&>().size()),
            std::enable_if_t<detail::views_as<detail::element_of_range<Range>, T> &&
                                 !detail::is_buffer<std::decay_t<Range>>,
                             int> = 0>
  PREFLIGHT_INLINE constexpr explicit buffer(Range&& range) : buffer(range.data(), range.size()) {}

  /// Converts to a buffer of const T or of void, over the same bytes.
  template <class Other, std::enable_if_t<detail::views_as<Other, T>, int> = 0>
  PREFLIGHT_INLINE constexpr buffer(const buffer<Other>& other) noexcept
      : data_(other.data_), bytes_(other.bytes_), position_(other.position_) {}

  /// Views a variable from pf::library::global. Its library then stays loaded until the process ends.
  template <class Other, std::enable_if_t<detail::views_as<Other, T>, int> = 0>
  buffer(const detail::owning_buffer<Other>& variable) noexcept
      : buffer(static_cast<const buffer<Other>&>(variable)) {
    detail::retain_forever(variable.library.get());
  }

  /// Assigns such a variable, with the same effect on its library.
  template <class Other, std::enable_if_t<detail::views_as<Other, T>, int> = 0>
  buffer& operator=(const detail::owning_buffer<Other>& variable) noexcept {
    *this = buffer(variable);
    return *this;
  }

  /// Returns the address of the first element.
  __host__ __device__ constexpr T* data() const noexcept { return data_; }

  /// Returns the number of elements. In a contract, a raw pointer of unknown length reports a huge size.
  __host__ __device__ constexpr std::size_t size() const noexcept {
    return bytes_ < 0 ? 0 : static_cast<std::size_t>(bytes_ / detail::element_bytes<T>);
  }

 private:
  template <class>
  friend class buffer;
  friend struct detail::buffer_access;

  T* data_ = nullptr;
  long long bytes_ = 0;  // negative for a negative count
  int position_ = 0;     // in a contract, the 1-based position of its argument
};

/// Deduces the element type of `pf::buffer(pointer, count)` from the pointer.
template <class Pointer, class Count>
buffer(Pointer, Count) -> buffer<detail::pointee_of<Pointer>>;

/// Deduces the element type of `pf::buffer(range)` from its data().
template <class Range>
buffer(Range&&) -> buffer<detail::element_of_range<Range>>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
