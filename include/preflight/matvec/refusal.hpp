// The argument checks that the products share. Each throws pf::error before anything is launched.
#pragma once

#include <cstdint>
#include <cstdio>
#include <preflight/preflight.cuh>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// More elements than any GPU holds, and few enough that no byte offset can overflow.
inline constexpr long long max_elements = 1LL << 48;

/// `format` is printf's.
template <class... Values>
[[noreturn]] void refuse(errc code, const char* format, Values... values) {
  char message[320];
  std::snprintf(message, sizeof(message), format, values...);
  throw error(status(code, message));
}

inline void require_success(cudaError_t result, const char* who, const char* action) {
  if (result == cudaSuccess) return;
  char message[320];
  std::snprintf(message, sizeof(message), "%s: cannot %s: %s.", who, action, cudaGetErrorString(result));
  const bool no_device = result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver;
  throw error(status(no_device ? errc::no_device : errc::cuda, message, result));
}

inline void require_size(const char* who, const char* name, long long size) {
  if (size < 0) refuse(errc::argument, "%s: %s is %lld, but cannot be negative.", who, name, size);
}

template <class T>
void require_pointer(const char* who, const char* name, const T* pointer) {
  if (pointer == nullptr) refuse(errc::pointer, "%s: %s is a null pointer.", who, name);
  if (reinterpret_cast<std::uintptr_t>(pointer) % sizeof(T) != 0) {
    refuse(errc::pointer, "%s: %s (%p) is not aligned to its %zu-byte elements.", who, name,
           static_cast<const void*>(pointer), sizeof(T));
  }
}

/// Elements from `from` to `to`, which need not be in one array.
template <class T>
std::int64_t elements_between(const T* from, const T* to) {
  const std::uintptr_t bytes = reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from);
  return static_cast<std::int64_t>(bytes) / static_cast<std::int64_t>(sizeof(T));
}

[[noreturn]] inline void refuse_moved_from(const char* who) {
  refuse(errc::argument, "%s: this object was moved from.", who);
}

[[noreturn]] inline void refuse_overlap(const char* who, const char* input) {
  refuse(errc::pointer, "%s: y overlaps %s, which is read while y is written. Give y memory of its own.", who,
         input);
}

template <class T>
void require_apart(const char* who, const T* y, std::int64_t y_size, const char* name, const T* input,
                   std::int64_t input_size) {
  const std::int64_t start = elements_between(input, y);
  if (start < input_size && start + y_size > 0) refuse_overlap(who, name);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
