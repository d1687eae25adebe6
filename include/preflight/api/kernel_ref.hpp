// pf::kernel_ref: the descriptor of a kernel that is chosen at run time.
#pragma once

#include <preflight/api/kernel.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <class Descriptor, class Signature, class... Traits>
struct converts_to_ref : std::false_type {};

template <auto Function, class... Own, class Signature, class... Traits>
struct converts_to_ref<kernel<Function, Own...>, Signature, Traits...> {
  static constexpr bool value =
      std::is_same_v<typename signature_of<std::remove_pointer_t<decltype(Function)>>::parameters,
                     typename signature_of<std::remove_pointer_t<Signature>>::parameters> &&
      ((occurrences<Own, Traits...> > 0) && ...);
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

class library;

/// The descriptor of a kernel that is chosen at run time: from a function pointer, a pf::kernel or a library.
/// Members never throw. They wait only where noted, or when the last owner of a pf::library unloads it.
///
///   pf::kernel_ref<void(float*, int)> scan = wide ? scan_wide : scan_narrow;
template <class Signature, class... Traits>
class kernel_ref : public detail::kernel_handle<kernel_ref<Signature, Traits...>,
                                                detail::configurable_for<Signature, Traits...>> {
  using signature = detail::signature_of<std::remove_pointer_t<Signature>>;

 public:
  /// Makes an empty reference, which configure refuses.
  kernel_ref() = default;

  /// Refers to a __global__ function, or is empty for null. For another shared library's function, this takes
  /// the dynamic loader's lock.
  PREFLIGHT_LOCAL kernel_ref(typename signature::pointer function) noexcept
      : state_(detail::state_of_stub(reinterpret_cast<const void*>(function))) {}

  /// Converts a descriptor with the same parameters. The reference must have all of its traits, in any order.
  template <class Descriptor,
            std::enable_if_t<detail::converts_to_ref<Descriptor, Signature, Traits...>::value, int> = 0>
  PREFLIGHT_INLINE kernel_ref(const Descriptor& /*descriptor*/) noexcept : state_(Descriptor::state()) {}

  /// Copies the reference, and keeps its library loaded too. A move also copies, so its source stays usable.
  kernel_ref(const kernel_ref&) = default;
  /// Assigns a copy, and releases the previous kernel's library.
  kernel_ref& operator=(const kernel_ref&) = default;

  /// Returns true if it refers to a kernel.
  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  template <class, class>
  friend class detail::kernel_handle;
  friend class preflight::library;
  friend struct detail::descriptor_access;

  detail::kernel_state* state() const noexcept { return state_; }
  const detail::counted_ref<detail::counted>* library() const noexcept { return &library_; }

  detail::kernel_state* state_ = nullptr;
  detail::counted_ref<detail::counted> library_;
};

/// Deduces the parameters of `pf::kernel_ref{fn}` from the function, with no traits.
template <class... Parameters>
kernel_ref(void (*)(Parameters...)) -> kernel_ref<void(detail::plain<Parameters>...)>;

/// Deduces the parameters and traits of `pf::kernel_ref{descriptor}` from the descriptor.
template <auto Function, class... Traits>
kernel_ref(kernel<Function, Traits...>)
    -> kernel_ref<typename detail::signature_of<std::remove_pointer_t<decltype(Function)>>::plain_function,
                  Traits...>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
