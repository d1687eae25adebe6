// pf::error: a failed status, thrown.
#pragma once

#include <preflight/check/status.hpp>

// The whole of <exception> costs a twentieth of a second in every file.
#if __has_include(<bits/exception.h>) && defined(__GLIBCXX__)
#include <bits/exception.h>
#else
#include <exception>
#endif

namespace preflight {

inline namespace PREFLIGHT_RELEASE {

/// A failed status, thrown. It is one type in every shared library.
class __attribute__((visibility("default"))) error : public std::exception {
 public:
  /// Keeps the status.
  PREFLIGHT_INLINE explicit error(preflight::status failure) noexcept
      : status_(static_cast<preflight::status&&>(failure)) {}

  /// The failure, with its code.
  const preflight::status& status() const noexcept { return status_; }
  /// The failure's message.
  const char* what() const noexcept override { return status_.message(); }

 private:
  preflight::status status_;
};

}  // namespace PREFLIGHT_RELEASE

namespace detail {
inline namespace PREFLIGHT_RELEASE {

// A file without exceptions has no body for this, so the linker cannot pick one that does not throw.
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
