// What preflight asks of the compiler.
#pragma once

#include <preflight/support/version.hpp>

#if defined(_MSC_VER)
#error "preflight: MSVC is not supported. Build on Linux, or under WSL, with GCC or Clang."
#elif __cplusplus < 201703L
#error "preflight: C++17 or later is needed. Compile with -std=c++17."
#endif

// The dynamic linker merges inline functions and their statics across shared libraries, but each library
// has its own kernel stubs and may have its own static cudart. Whatever leads to either stays in its library.
#define PREFLIGHT_LOCAL __attribute__((visibility("hidden")))
// nvcc rejects a visibility on a member of a template whose argument is in an unnamed namespace, so such
// members are PREFLIGHT_INLINE instead.

// Every file that launches compiles the runtime again, and optimising all of it would triple that file's
// time. So a plain launch runs a few lightly optimised PREFLIGHT_HOT functions, made of PREFLIGHT_INLINE
// parts, and all else is PREFLIGHT_COLD. Both are local, and GCC inlines nothing into them unless forced to.
// preflight-run's library is compiled once, and has all of it optimised.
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

// The next three differ between the files of one program. They may appear only as default template
// arguments: read inside an inline body, one file's setting would win for all at link time.
#if defined(CUDA_API_PER_THREAD_DEFAULT_STREAM)
#define PREFLIGHT_FILE_HAS_PER_THREAD_STREAM true
#else
#define PREFLIGHT_FILE_HAS_PER_THREAD_STREAM false
#endif

#if defined(PREFLIGHT_REQUIRE_STREAM)
#define PREFLIGHT_FILE_MISSING_STREAM ::preflight::detail::missing_stream::is_refused
#elif defined(TORCH_EXTENSION_NAME) || defined(C10_API)  // from PyTorch's build, or from any of its headers
#define PREFLIGHT_FILE_MISSING_STREAM ::preflight::detail::missing_stream::is_pytorchs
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

// What becomes of a launch that names no stream.
enum class missing_stream { is_default, is_refused, is_pytorchs };

// Holds any 64-bit extent, signed or not, and its product with a size, so that no check can wrap.
using wide = __int128_t;

// The compiler's own spelling of a type or a kernel stands inside these strings.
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
