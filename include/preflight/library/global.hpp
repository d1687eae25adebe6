// Looks up a global variable in a loaded image.
#pragma once

#include <preflight/library/loaded.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Mangles "ns::table" to "_ZN2ns5tableE". Outside a namespace, a variable's name is its symbol.
inline std::string variable_symbol(std::string_view name) {
  if (starts_with(name, "::")) name.remove_prefix(2);
  if (!contains(name, "::")) return std::string(name);
  std::string symbol = "_ZN";
  for (std::size_t from = 0, to = 0; to != std::string_view::npos; from = to + 2) {
    to = name.find("::", from);
    const std::string_view part = name.substr(from, to - from);
    symbol.append(std::to_string(part.size())).append(part);
  }
  return symbol + "E";
}

// Implements library::global. `library` is null for an empty pf::library.
PREFLIGHT_LOCAL inline status get_global(const loaded_library* library, const std::string& name,
                                         element_type element, memory_range& found) {
  if (!library) return refuse_empty_library();
  const stream_context context(nullptr);
  const std::string symbol = variable_symbol(name);
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  CUresult result = context.result();
  if (result == CUDA_SUCCESS)
    result = the_library_driver().global(&address, &bytes, library->handle, symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND)
    result = the_library_driver().managed(&address, &bytes, library->handle, symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND || result == CUDA_ERROR_INVALID_VALUE) {
    return refuse_name(
        errc::image, name, library->origin,
        ": there is no such __device__, __constant__ or __managed__ variable. Give its namespaces "
        "too, or the mangled name of a template's.");
  }
  if (result != CUDA_SUCCESS) return cuda_failure(result, nullptr, nullptr);
  if (bytes % element.bytes != 0) {
    return refuse_name(errc::signature, name, library->origin,
                       " has " + std::to_string(bytes) + " B, which is no whole number of elements of " +
                           std::to_string(element.bytes) + " B. State its own element type.");
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  found = {reinterpret_cast<const void*>(address), static_cast<long long>(bytes)};
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
