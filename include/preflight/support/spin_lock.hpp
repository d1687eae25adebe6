// A scoped spin lock for rare or short critical sections, which avoids including <mutex>.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class spin_lock {
 public:
  PREFLIGHT_COLD explicit spin_lock(bool& locked) noexcept : locked_(locked) {
    while (__atomic_test_and_set(&locked_, __ATOMIC_ACQUIRE)) {
    }
  }
  spin_lock(const spin_lock&) = delete;
  spin_lock& operator=(const spin_lock&) = delete;
  PREFLIGHT_INLINE ~spin_lock() { __atomic_clear(&locked_, __ATOMIC_RELEASE); }

 private:
  bool& locked_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
