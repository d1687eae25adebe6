// pf::shared_span: a shared array that a kernel names as a trailing parameter.
#pragma once

#include <cuda_runtime_api.h>

#include <cassert>

// pf::compile passes the same definition to NVRTC, so it needs no headers and is also stored as a string.
#define PREFLIGHT_DEFINE_AND_QUOTE(name, ...)  \
  __VA_ARGS__                                  \
  namespace preflight::detail {                \
  inline constexpr char name[] = #__VA_ARGS__; \
  }

// clang-format off
PREFLIGHT_DEFINE_AND_QUOTE(shared_span_source,
namespace preflight {
namespace detail {

// All spans share one array. Declaring a stricter alignment would give that array a separate address, and is
// ignored under -G.
extern __shared__ __align__(16) unsigned char shared_base[];

}

// The default alignment lets the compiler use vector loads and stores. It is a literal because an expression
// would appear in a template kernel's symbol, where demanglers cannot parse it.

/// A shared array that a kernel takes as a trailing parameter. configure sets its size, and the launch takes
/// no argument for it. Alignment is a power of two up to 1024; the default is 16, or alignof(T) if that is
/// more. Members never throw or wait.
///
///   __global__ void sum(float* out, pf::shared_span<float> tile);
///   pf::kernel<sum>{}.configure(pf::grid(1), pf::block(256), pf::shared<float>(256))(out);
template <class T, unsigned long Alignment = 16>
class shared_span {
  static constexpr unsigned long alignment = Alignment == 16 && alignof(T) > 16 ? alignof(T) : Alignment;

 public:
  /// Returns the address of the first element.
  __device__ __forceinline__ T* data() const {
    unsigned char* base = detail::shared_base;
    if constexpr (alignment > 16) base += -reinterpret_cast<unsigned long long>(base) & (alignment - 16);
    return reinterpret_cast<T*>(base + offset_ * static_cast<unsigned>(alignment));
  }

  /// Returns the element count that configure was given.
  __host__ __device__ __forceinline__ unsigned size() const { return size_; }

  /// Returns an element. Without NDEBUG, asserts that the index is in range.
  template <class Index>
  __device__ __forceinline__ T& operator[](Index index) const {
    assert(static_cast<unsigned long long>(index) < size_ && "preflight: shared_span index is out of range");
    return data()[index];
  }

  /// Returns data().
  __device__ __forceinline__ T* begin() const { return data(); }
  /// Returns the address just past the last element.
  __device__ __forceinline__ T* end() const { return data() + size_; }

 private:
  // The offset is in units of the alignment: with a byte offset, the compiler would not vectorise accesses.
  unsigned offset_ = 0;
  unsigned size_ = 0;
};

})
// clang-format on

#undef PREFLIGHT_DEFINE_AND_QUOTE

namespace preflight::detail {

// The host's representation of a shared_span, with the same two fields.
struct span_slot {
  unsigned offset = 0;
  unsigned size = 0;
};

static_assert(sizeof(span_slot) == sizeof(shared_span<char>));

}  // namespace preflight::detail
