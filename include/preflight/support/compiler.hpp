// Compiler requirements, function attributes and per-file settings.
#pragma once

#include <preflight/support/version.hpp>

#if defined(_MSC_VER)
#error "preflight: MSVC is not supported. Build on Linux, or under WSL, with GCC or Clang."
#elif __cplusplus < 201703L
#error "preflight: C++17 or later is needed. Compile with -std=c++17."
#endif

// The dynamic linker merges inline functions and their statics across shared libraries, but each library has
// its own kernel stubs and may have its own static cudart. Code that uses either must stay hidden.
#define PREFLIGHT_LOCAL __attribute__((visibility("hidden")))
// nvcc rejects a visibility attribute on a member of a template whose argument is in an unnamed namespace, so
// such members are PREFLIGHT_INLINE instead.

// Every file that launches a kernel compiles the runtime again, and optimising all of it would triple that
// file's compile time. So the fast path is a few lightly optimised PREFLIGHT_HOT functions, built from
// PREFLIGHT_INLINE parts, and the rest is PREFLIGHT_COLD. Both are hidden, and GCC inlines nothing into them
// unless forced to. preflight-run's library is compiled once, so it optimises everything.
#if defined(__OPTIMIZE__) && !defined(__clang__) && !defined(__CUDA_ARCH__) && \
    !defined(PREFLIGHT_DETAIL_OPTIMISE_ALL)
#define PREFLIGHT_COLD PREFLIGHT_LOCAL __attribute__((noinline, optimize("O0")))
#define PREFLIGHT_HOT PREFLIGHT_LOCAL __attribute__((noinline, hot, optimize("Og")))
#else
#define PREFLIGHT_COLD PREFLIGHT_LOCAL __attribute__((noinline))
#define PREFLIGHT_HOT PREFLIGHT_LOCAL __attribute__((noinline))
#endif
#define PREFLIGHT_INLINE __attribute__((always_inline))

#define PREFLIGHT_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
#define PREFLIGHT_UNLIKELY(condition) __builtin_expect(static_cast<bool>(condition), 0)

// The next three macros can differ between the files of one program. Use them only as default template
// arguments: inside an inline function, the linker would pick one file's setting for all.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define PREFLIGHT_FILE_HAS_PER_THREAD_STREAM true
#else
#define PREFLIGHT_FILE_HAS_PER_THREAD_STREAM false
#endif

#if defined(PREFLIGHT_REQUIRE_STREAM)
#define PREFLIGHT_FILE_MISSING_STREAM ::preflight::detail::missing_stream::is_refused
#elif defined(TORCH_EXTENSION_NAME) || defined(C10_API)  // from PyTorch's build, or from any of its headers
#define PREFLIGHT_FILE_MISSING_STREAM ::preflight::detail::missing_stream::is_pytorch_current
#else
#define PREFLIGHT_FILE_MISSING_STREAM ::preflight::detail::missing_stream::is_default
#endif

#if defined(__cpp_exceptions)
#define PREFLIGHT_FILE_HAS_EXCEPTIONS true
#else
#define PREFLIGHT_FILE_HAS_EXCEPTIONS false
#endif

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// How to treat a launch that specifies no stream.
enum class missing_stream { is_default, is_refused, is_pytorch_current };

// Holds any 64-bit extent, signed or not, and its product with a size, so that checks cannot overflow.
using wide = __int128_t;

// These return __PRETTY_FUNCTION__, from which text::add_name extracts the type's or the kernel's name.
template <class Named>
const char* type_spelling() {
  return __PRETTY_FUNCTION__;
}

template <auto Named>
const char* kernel_spelling() {
  return __PRETTY_FUNCTION__;
}

using spelling = const char* (*)();

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
