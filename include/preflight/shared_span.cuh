// pf::shared_span: a shared array that a kernel names as a trailing parameter.
#pragma once

#include <cuda_runtime_api.h>

#include <cassert>

// pf::compile hands the same definition to NVRTC, so it includes nothing and is also kept as a string.
#define PREFLIGHT_DEFINE_AND_QUOTE(name, ...)  \
  __VA_ARGS__                                  \
  namespace preflight::detail {                \
  inline constexpr char name[] = #__VA_ARGS__; \
  }

// clang-format off
PREFLIGHT_DEFINE_AND_QUOTE(shared_span_source,
namespace preflight {
namespace detail {

// One array for all spans. Asking the compiler for a stricter alignment would give that array an address of
// its own, and is ignored under -G.
extern __shared__ __align__(16) unsigned char shared_base[];

}

// The default alignment lets the compiler use vector loads and stores. It is a plain number because an
// expression would stand in the symbol of a template kernel, where demanglers cannot read it.

/// A shared array that a kernel names as a trailing parameter. configure gives its size, and the launch takes
/// no argument for it. Alignment is a power of two up to 1024; the default is 16, or alignof(T) if that is more.
template <class T, unsigned long Alignment = 16>
class shared_span {
  static constexpr unsigned long alignment = Alignment == 16 && alignof(T) > 16 ? alignof(T) : Alignment;

 public:
  /// The first element.
  __device__ __forceinline__ T* data() const {
    unsigned char* base = detail::shared_base;
    if constexpr (alignment > 16) base += -reinterpret_cast<unsigned long long>(base) & (alignment - 16);
    return reinterpret_cast<T*>(base + offset_ * static_cast<unsigned>(alignment));
  }

  /// The count that configure was given.
  __host__ __device__ __forceinline__ unsigned size() const { return size_; }

  /// An element. Without NDEBUG, the index is asserted to be in range.
  template <class Index>
  __device__ __forceinline__ T& operator[](Index index) const {
    assert(static_cast<unsigned long long>(index) < size_ && "preflight: shared_span index is out of range");
    return data()[index];
  }

  /// The same as data().
  __device__ __forceinline__ T* begin() const { return data(); }
  /// Just past the last element.
  __device__ __forceinline__ T* end() const { return data() + size_; }

 private:
  // In units of the alignment: with an offset in bytes the compiler gives up vector access.
  unsigned offset_ = 0;
  unsigned size_ = 0;
};

})
// clang-format on

#undef PREFLIGHT_DEFINE_AND_QUOTE

namespace preflight::detail {

// What the host passes for a shared_span: the same two fields.
struct span_slot {
  unsigned offset = 0;
  unsigned size = 0;
};

static_assert(sizeof(span_slot) == sizeof(shared_span<char>));

}  // namespace preflight::detail
