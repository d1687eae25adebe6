// pf::error: the exception that carries a failed status.
#pragma once

#include <preflight/check/status.hpp>

// Including all of <exception> would cost 0.05 s in every file.
#if __has_include(<bits/exception.h>) && defined(__GLIBCXX__)
#include <bits/exception.h>
#else
#include <exception>
#endif

namespace preflight {

inline namespace PREFLIGHT_RELEASE {

/// The exception for a failed status. It can be caught across shared libraries. Members never throw or wait.
class __attribute__((visibility("default"))) error : public std::exception {
 public:
  /// Takes over the status.
  PREFLIGHT_INLINE explicit error(preflight::status failure) noexcept
      : status_(static_cast<preflight::status&&>(failure)) {}

  /// Returns the failure, with its code.
  const preflight::status& status() const noexcept { return status_; }
  /// Returns the failure's message.
  const char* what() const noexcept override { return status_.message(); }

 private:
  preflight::status status_;
};

}  // namespace PREFLIGHT_RELEASE

namespace detail {
inline namespace PREFLIGHT_RELEASE {

// Files without exceptions only declare this, so the linker cannot pick a version that does not throw.
#if PREFLIGHT_FILE_HAS_EXCEPTIONS
[[noreturn]] PREFLIGHT_COLD inline void throw_error(const status& failure) { throw error(failure); }
#else
[[noreturn]] PREFLIGHT_LOCAL void throw_error(const status& failure);
#endif

}  // namespace PREFLIGHT_RELEASE
}  // namespace detail

template <bool HasExceptions>
void status::throw_if_failed() const {
  static_assert(
      HasExceptions,
      "preflight: this call throws, and exceptions are off. Use the form that returns a pf::status: "
      "try_launch, try_add_node, try_update_node, or pf::diagnose(cudaStreamSynchronize(stream)).");
  if (PREFLIGHT_UNLIKELY(!ok())) detail::throw_error(*this);
}

}  // namespace preflight
