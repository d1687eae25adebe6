// The argument checks that the products share. Each throws pf::error before anything is launched.
#pragma once

#include <cstdint>
#include <cstdio>
#include <preflight/preflight.cuh>
#include <string>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

// More elements than any GPU holds, and few enough that no byte offset can overflow.
inline constexpr long long max_elements = 1LL << 48;

// Checks arguments, and names the product and the user's call site in its errors.
struct call_checker {
  const char* product;
  call_site site;

  // The message starts with "matvec at solver.cu:41: ", like that of a refused launch.
  [[noreturn]] void fail(errc code, const std::string& why, cudaError_t cuda_error = cudaSuccess) const {
    std::string message = product;
    if (site.line != 0)
      message += " at " + std::string(base_name(site.file)) + ":" + std::to_string(site.line);
    throw error(status(code, (message + ": " + why).c_str(), cuda_error));
  }

  // Like fail, with a printf format.
  template <class... Values>
  [[noreturn]] void refuse(errc code, const char* format, Values... values) const {
    char why[320];
    std::snprintf(why, sizeof(why), format, values...);
    fail(code, why);
  }

  void require_success(cudaError_t result, const char* action) const {
    const status outcome = diagnose(result);
    if (!outcome) fail(outcome.code(), std::string("cannot ") + action + ": " + outcome.message(), result);
  }

  void require_size(const char* name, long long size) const {
    if (size < 0) refuse(errc::argument, "%s is %lld, but cannot be negative.", name, size);
  }

  template <class T>
  void require_pointer(const char* name, const T* pointer) const {
    if (pointer == nullptr) refuse(errc::pointer, "%s is a null pointer.", name);
    if (reinterpret_cast<std::uintptr_t>(pointer) % sizeof(T) != 0) {
      refuse(errc::pointer, "%s (%p) is not aligned to its %zu-byte elements.", name,
             static_cast<const void*>(pointer), sizeof(T));
    }
  }

  [[noreturn]] void refuse_overlap(const char* input) const {
    refuse(errc::pointer, "y overlaps %s, which is read while y is written. Give y memory of its own.",
           input);
  }

  // needs::apart would compare whole buffers, and so refuse two that overlap only in unused elements.
  template <class T>
  void require_no_overlap(const T* y, std::int64_t y_size, const char* name, const T* input,
                          std::int64_t input_size) const {
    const std::int64_t start = elements_between(input, y);
    if (start < input_size && start + y_size > 0) refuse_overlap(name);
  }

  // Elements from `from` to `to`, which need not be in one array.
  template <class T>
  static std::int64_t elements_between(const T* from, const T* to) {
    const std::uintptr_t bytes =
        reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
    return static_cast<std::int64_t>(bytes) / static_cast<std::int64_t>(sizeof(T));
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
