// The traits that are true of a compiled kernel on every architecture built, as text to paste.
#pragma once

#include "common/descriptor_text.hpp"
#include "verify/judge/program.hpp"

namespace preflight::detail::verify {

// The first of the builds for which `measure` is greatest.
template <class Measure>
const kernel_build& worst_build(const compiled_kernel_code& kernel, Measure measure) {
  const kernel_build* worst = &kernel.builds.front();
  for (const kernel_build& build : kernel.builds) {
    if (measure(build) > measure(*worst)) worst = &build;
  }
  return *worst;
}

inline const kernel_build& with_fewest_threads(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return -build.facts.max_threads; });
}

inline const kernel_build& with_most_static(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return build.static_bytes; });
}

inline const kernel_build& with_most_local(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return build.facts.local_bytes; });
}

inline const kernel_build& with_most_spills(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return build.spills; });
}

inline const kernel_build& with_extern_shared(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return !build.extern_array.empty(); });
}

inline bool synchronises_grid(const compiled_kernel_code& kernel) {
  return std::any_of(kernel.builds.begin(), kernel.builds.end(),
                     [](const kernel_build& build) { return build.effects.synchronises_grid(); });
}

inline extern_declaration declaration_of_extern(const kernel_build& build) {
  const auto& arrays = build.extern_home->sites().extern_arrays;
  const auto found = arrays.find(bare_name(build.extern_array));
  return found == arrays.end() ? extern_declaration{} : found->second;
}

// The element type of the kernel's extern array. `fallback` stands for one that the source does not spell
// out.
inline std::string extern_element(const compiled_kernel_code& kernel, const char* fallback) {
  const std::string type = declaration_of_extern(with_extern_shared(kernel)).type;
  return type.empty() ? fallback : type;
}

inline kernel_outline outline_of(const compiled_kernel_code& kernel) {
  kernel_outline outline;
  outline.symbol = kernel.symbol;
  if (const kernel_site* const site = kernel.site()) {
    outline.is_overloaded = site->is_overloaded;
    outline.written_scope = site->scope;
    outline.written_parameters = site->parameters;
  }
  const kernel_build& tightest = with_fewest_threads(kernel);
  outline.required_block = tightest.required_block;
  if (tightest.launch_bound > 0 || tightest.facts.max_threads < device_facts{}.threads_per_block)
    outline.max_threads = tightest.facts.max_threads;
  if (const kernel_build& build = with_most_static(kernel); build.static_bytes > 0)
    outline.static_variables = build.static_variables;
  const std::string& array = with_extern_shared(kernel).extern_array;
  if (!array.empty() && !starts_with(array, "preflight::"))
    outline.extern_element = extern_element(kernel, "std::byte");
  outline.local_bytes = with_most_local(kernel).facts.local_bytes;
  outline.is_cooperative = synchronises_grid(kernel);
  return outline;
}

}  // namespace preflight::detail::verify
