// Shared ownership without <memory> or <atomic>, either of which can double a file's compile time.
#pragma once

#include <preflight/support/compiler.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The base of a heap object that `counted_ref` owns.
struct counted {
  long references;
  void (*destroy)(void* self);  // is given the address of this base
  bool is_kept = false;
  counted* kept_before = nullptr;
};

PREFLIGHT_COLD inline void release(counted* object) noexcept {
  if (__atomic_sub_fetch(&object->references, 1, __ATOMIC_ACQ_REL) == 0) object->destroy(object);
}

// For a user whose end cannot be known. `object` may be null. The list lets a leak checker reach it.
PREFLIGHT_COLD inline void keep_for_good(counted* object) noexcept {
  static counted* last_kept = nullptr;
  if (!object || __atomic_exchange_n(&object->is_kept, true, __ATOMIC_RELAXED)) return;
  __atomic_add_fetch(&object->references, 1, __ATOMIC_RELAXED);
  object->kept_before = __atomic_exchange_n(&last_kept, object, __ATOMIC_RELAXED);
}

template <class T>
class counted_ref {
 public:
  PREFLIGHT_INLINE constexpr counted_ref() = default;
  // Takes over one reference.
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

  // Adds a reference to an object that another owns.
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
