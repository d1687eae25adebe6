// The traits that are true of a compiled kernel on every architecture built, as text to paste.
#pragma once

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

inline const kernel_build& with_extern_shared(const compiled_kernel_code& kernel) {
  return worst_build(kernel, [](const kernel_build& build) { return !build.extern_array.empty(); });
}

// The compiler keeps the sizes of the variables and not their types.
inline std::string static_shared_trait(const kernel_build& build) {
  std::string list;
  for (const long long bytes : build.static_variables)
    write(list, list.empty() ? "" : ", ", "char[", bytes, "]");
  return joined("pf::static_shared<", list, ">");
}

// `fallback` stands for an element type that the source does not spell out.
inline std::string extern_shared_trait(const compiled_kernel_code& kernel, const char* fallback) {
  const kernel_build& build = with_extern_shared(kernel);
  const auto& types = build.extern_home->sites().extern_types;
  const auto found = types.find(bare_name(build.extern_array));
  return joined("pf::extern_shared<",
                found == types.end() || found->second.empty() ? fallback : found->second, ">");
}

inline std::string exact_block_trait(const extent& block) {
  std::string trait = joined("pf::exact_block<", static_cast<long long>(block.x));
  if (block.y != 1 || block.z != 1) write(trait, ", ", static_cast<long long>(block.y));
  if (block.z != 1) write(trait, ", ", static_cast<long long>(block.z));
  return trait + ">";
}

// "scan_8_", of "ns::scan<8>".
inline std::string variable_stem(const std::string& name) {
  std::string stem = bare_name(name) + "_";
  for (const char c : name.substr(std::min(name.find('<'), name.size()))) {
    if (is_name_character(c) || stem.back() != '_') stem += is_name_character(c) ? c : '_';
  }
  return stem;
}

inline std::string descriptor_line(const compiled_kernel_code& kernel, bool is_overloaded) {
  const std::string signature = demangled_signature(kernel.symbol);
  std::string parameters = signature.substr(parameters_start(signature));
  erase_all(parameters, "(anonymous namespace)::");
  const std::string stem = variable_stem(kernel.name);
  // nvcc drops a cast from a template argument, so a named pointer has to choose the overload.
  std::string line = is_overloaded ? joined("inline constexpr void (*", stem, "function)", parameters, " = ",
                                            kernel.name, "; ")
                                   : "";
  write(line, "inline constexpr pf::kernel<", is_overloaded ? stem + "function" : kernel.name);

  const kernel_build& tightest = with_fewest_threads(kernel);
  if (tightest.required_block.x != 0) {
    write(line, ", ", exact_block_trait(tightest.required_block));
  } else if (tightest.launch_bound > 0 || tightest.facts.max_threads < device_facts{}.threads_per_block) {
    write(line, ", pf::max_threads<", tightest.facts.max_threads, ">");
  }
  if (const kernel_build& build = with_most_static(kernel); build.static_bytes > 0) {
    write(line, ", ", static_shared_trait(build));
  }
  const std::string& array = with_extern_shared(kernel).extern_array;
  if (!array.empty() && !contains(parameters, "preflight::shared_span<") &&
      !starts_with(array, "preflight::")) {
    write(line, ", ", extern_shared_trait(kernel, "std::byte"));
  }
  if (const int bytes = with_most_local(kernel).facts.local_bytes; bytes > 0)
    write(line, ", pf::max_local<", bytes, ">");
  return joined(line, "> ", stem, "kernel{};");
}

}  // namespace preflight::detail::verify
