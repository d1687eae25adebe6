// Demangles kernel names for messages, without <string>.
#pragma once

#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// abi::__cxa_demangle, without the rest of <cxxabi.h>. The caller frees the result, which is null on failure.
char* cxa_demangle(const char* mangled, char* buffer, std::size_t* size,
                   int* status) __asm__("__cxa_demangle");

// Appends "void ns::scan<8>(float*, int)". Returns false, and appends nothing, if `symbol` is not mangled.
PREFLIGHT_COLD inline bool add_demangled(text& out, const char* symbol) noexcept {
  // Separable compilation prefixes the symbol of a static kernel.
  const bool has_prefix = std::strncmp(symbol, "__nv_static_", std::strlen("__nv_static_")) == 0;
  for (const char* start = symbol; (start = std::strstr(start, "_Z")) && (has_prefix || start == symbol);
       ++start) {
    if (char* const plain_name = cxa_demangle(start, nullptr, nullptr, nullptr)) {
      out.add("%s", plain_name);
      std::free(plain_name);
      return true;
    }
  }
  return false;
}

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

// Appends the name alone: "ns::scan<8>".
PREFLIGHT_COLD inline void add_kernel_name(text& out, const char* symbol) noexcept {
  text whole;
  if (!add_demangled(whole, symbol)) return out.add("%s", symbol);
  const char* name = whole.c_str();
  if (std::strncmp(name, "void ", std::strlen("void ")) == 0) name += std::strlen("void ");
  out.add_name(name, parameters_of(name));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
