// An engine and its callers pass each other strings and vectors, so they must agree on the standard library's
// layout. Each caller refers to a symbol that is named after its own layout, and the engine defines only the
// one for its own. A mismatch is then a link error that names the fix, and not memory corruption.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cstddef>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

#if defined(_LIBCPP_VERSION)
inline namespace libcxx {
#elif defined(_GLIBCXX_DEBUG) && _GLIBCXX_USE_CXX11_ABI
inline namespace glibcxx_debug {
#elif defined(_GLIBCXX_DEBUG)
inline namespace glibcxx_debug_old_abi {
#elif _GLIBCXX_USE_CXX11_ABI
inline namespace glibcxx {
#else
inline namespace glibcxx_old_abi {
#endif

PREFLIGHT_LOCAL bool engine_with_this_abi_or_set_preflight_share_engines_off() noexcept;

// The call runs at start-up, because --gc-sections and LTO would drop a reference that nothing uses.
#if defined(PREFLIGHT_SEPARATE_ENGINE) && !defined(__CUDA_ARCH__)
PREFLIGHT_LOCAL inline const bool engine_is_linked =
    engine_with_this_abi_or_set_preflight_share_engines_off();
#endif

}  // namespace of the ABI
}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

// For a file that compiles an engine.
#define PREFLIGHT_DETAIL_DEFINE_ENGINE_ABI                                                \
  __attribute__((weak)) bool                                                              \
  preflight::detail::engine_with_this_abi_or_set_preflight_share_engines_off() noexcept { \
    return true;                                                                          \
  }
