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
template <class Signature, class... Traits>
class kernel_ref : public detail::kernel_handle<kernel_ref<Signature, Traits...>,
                                                detail::configurable_for<Signature, Traits...>> {
  using signature = detail::signature_of<std::remove_pointer_t<Signature>>;

 public:
  /// Empty: configure refuses it.
  kernel_ref() = default;

  /// From a pointer to a __global__ function. A null one makes it empty.
  PREFLIGHT_LOCAL kernel_ref(typename signature::pointer function) noexcept
      : state_(detail::state_of_stub(reinterpret_cast<const void*>(function))) {}

  /// From a descriptor with the same parameters. The reference must have each of its traits, in any order.
  template <class Descriptor,
            std::enable_if_t<detail::converts_to_ref<Descriptor, Signature, Traits...>::value, int> = 0>
  PREFLIGHT_INLINE kernel_ref(const Descriptor& /*descriptor*/) noexcept : state_(Descriptor::state()) {}

  /// A copy keeps the kernel's library loaded too. A move copies, so that its source stays usable.
  kernel_ref(const kernel_ref&) = default;
  /// As a copy.
  kernel_ref& operator=(const kernel_ref&) = default;

  /// Whether it has a kernel.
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

/// `pf::kernel_ref{fn}` has the function's parameters, and no traits.
template <class... Parameters>
kernel_ref(void (*)(Parameters...)) -> kernel_ref<void(detail::plain<Parameters>...)>;

/// `pf::kernel_ref{descriptor}` has the descriptor's parameters and traits.
template <auto Function, class... Traits>
kernel_ref(kernel<Function, Traits...>)
    -> kernel_ref<typename detail::signature_of<std::remove_pointer_t<decltype(Function)>>::plain_function,
                  Traits...>;

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
