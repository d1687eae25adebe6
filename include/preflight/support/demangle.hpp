// Demangles kernel names for messages, without <string>.
#pragma once

#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// abi::__cxa_demangle, without the rest of <cxxabi.h>. The caller frees the result, which is null on failure.
char* cxa_demangle(const char* mangled, char* buffer, std::size_t* size,
                   int* status) __asm__("__cxa_demangle");

// Returns the start of a demangled function's parameter list.
inline const char* parameters_of(const char* demangled) noexcept {
  int depth = 0;
  const char* at = demangled + std::strlen(demangled);
  while (at != demangled) {
    --at;
    depth += static_cast<int>(*at == ')') - static_cast<int>(*at == '(');
    if (depth == 0) break;
  }
  return at;
}

// Appends the name alone, as in "ns::scan<8>", or the symbol itself if it is not mangled.
PREFLIGHT_COLD inline void add_kernel_name(text& out, const char* symbol) noexcept {
  // Separable compilation prefixes the symbol of a static kernel.
  const bool has_prefix = std::strncmp(symbol, "__nv_static_", std::strlen("__nv_static_")) == 0;
  char* signature = nullptr;
  for (const char* at = symbol; !signature && (at = std::strstr(at, "_Z")) && (has_prefix || at == symbol);
       ++at)
    signature = cxa_demangle(at, nullptr, nullptr, nullptr);
  if (!signature) return out.add("%s", symbol);
  const char* name = signature;
  if (std::strncmp(name, "void ", std::strlen("void ")) == 0) name += std::strlen("void ");
  out.add_name(name, parameters_of(name));
  std::free(signature);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
