// Intrusive reference counting. <memory> or <atomic> can double a file's compile time.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The base of a heap object that `counted_ref` owns.
struct counted {
  long references;
  void (*destroy)(void* self);  // receives the address of this base
  bool is_immortal = false;
  counted* next_immortal = nullptr;
};

PREFLIGHT_COLD inline void release(counted* object) noexcept {
  if (__atomic_sub_fetch(&object->references, 1, __ATOMIC_ACQ_REL) == 0) object->destroy(object);
}

// Leaks one reference on purpose, for a user of `object` (which may be null) whose lifetime is unknown. The
// list keeps the object reachable, so that leak checkers stay quiet.
PREFLIGHT_COLD inline void retain_forever(counted* object) noexcept {
  static counted* immortals = nullptr;
  if (!object || __atomic_exchange_n(&object->is_immortal, true, __ATOMIC_RELAXED)) return;
  __atomic_add_fetch(&object->references, 1, __ATOMIC_RELAXED);
  object->next_immortal = __atomic_exchange_n(&immortals, object, __ATOMIC_RELAXED);
}

template <class T>
class counted_ref {
 public:
  PREFLIGHT_INLINE constexpr counted_ref() = default;
  // Adopts an existing reference.
  PREFLIGHT_INLINE explicit counted_ref(T* object) noexcept : object_(object) {}
  PREFLIGHT_INLINE counted_ref(const counted_ref& other) noexcept : object_(other.object_) {
    if (object_) __atomic_add_fetch(&object_->references, 1, __ATOMIC_RELAXED);
  }
  counted_ref(counted_ref&& other) noexcept : object_(other.object_) { other.object_ = nullptr; }
  counted_ref& operator=(counted_ref other) noexcept {
    T* const replaced = object_;
    object_ = other.object_;
    other.object_ = replaced;
    return *this;
  }
  PREFLIGHT_INLINE ~counted_ref() {
    if (object_) release(object_);
  }

  // Adds a reference to an object that already has an owner.
  static counted_ref share(T* object) noexcept {
    __atomic_add_fetch(&object->references, 1, __ATOMIC_RELAXED);
    return counted_ref(object);
  }

  PREFLIGHT_INLINE T* get() const noexcept { return object_; }

 private:
  T* object_ = nullptr;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
