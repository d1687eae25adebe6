// An object for each thread that the program's destructors may still use.
#pragma once

#include <preflight/support/compiler.hpp>
#include <preflight/support/version.hpp>

#include <utility>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A thread_local object would be destroyed before the program's statics, whose destructors may launch.
template <class T>
PREFLIGHT_LOCAL T& per_thread() {
  static thread_local T* own = nullptr;
  struct owner {
    ~owner() { delete std::exchange(own, nullptr); }
  };
  if (!own) {
    static thread_local const owner until_thread_ends;
    own = new T;
  }
  return *own;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
