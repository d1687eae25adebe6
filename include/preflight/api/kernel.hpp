// pf::kernel: the descriptor of a kernel that is known at compile time.
#pragma once

#include <preflight/api/configurable.hpp>

// preflight_verify defines the macro. Clang's device pass is excluded, or it would emit a record too.
#if defined(PREFLIGHT_VERIFY) && !(defined(__clang__) && defined(__CUDA__) && defined(__CUDA_ARCH__))
#define PREFLIGHT_EMITS_RECORDS
#include <preflight/describe/record.hpp>
#endif

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

template <auto Function>
struct PREFLIGHT_LOCAL compiled_kernel {
  static void add_name(const kernel_state& /*self*/, text& out) { out.add_name(kernel_spelling<Function>); }

  static kernel_state* state() noexcept {
    static kernel_state instance{find_by_stub, add_name, reinterpret_cast<const void*>(Function)};
    return &instance;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

namespace preflight {
inline namespace PREFLIGHT_RELEASE {

template <class Signature, class... Traits>
class kernel_ref;

/// The descriptor of a __global__ function. Its traits state what the kernel assumes of a launch. It is an
/// empty object, whose construction never throws or waits. See api/configurable.hpp for configure.
///
///   inline constexpr pf::kernel<scale, pf::max_threads<256>> scale_kernel{};
///   scale_kernel.configure(pf::cover(n), pf::block<256>(), stream)(values, n);
template <auto Function, class... Traits>
class kernel : public detail::kernel_handle<kernel<Function, Traits...>,
                                            detail::configurable_for<decltype(Function), Traits...>> {
  template <class, class>
  friend class detail::kernel_handle;
  template <class, class...>
  friend class kernel_ref;
  friend struct detail::descriptor_access;

  static_assert(detail::check_built_architectures<detail::configurable_for<decltype(Function), Traits...>>());

#if defined(PREFLIGHT_EMITS_RECORDS)
  static_assert(
      sizeof(detail::record_emitter<Function, detail::configurable_for<decltype(Function), Traits...>>) > 0);
#endif

  // Inlined rather than hidden: nvcc rejects a visibility here when the kernel is in an unnamed namespace.
  PREFLIGHT_INLINE static detail::kernel_state* state() noexcept {
    return detail::compiled_kernel<Function>::state();
  }
  static constexpr const detail::counted_ref<detail::counted>* library() noexcept { return nullptr; }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight
