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

inline std::string exact_block_trait(const extent& block) {
  std::string trait = joined("pf::exact_block<", static_cast<long long>(block.x));
  if (block.y != 1 || block.z != 1) write(trait, ", ", static_cast<long long>(block.y));
  if (block.z != 1) write(trait, ", ", static_cast<long long>(block.z));
  return trait + ">";
}

inline std::string descriptor_line(const compiled_kernel_code& kernel, bool is_overloaded) {
  const std::string signature = signature_of(kernel.symbol);
  std::string parameters = signature.substr(parameters_start(signature));
  erase_all(parameters, "(anonymous namespace)::");
  std::string line = "inline constexpr pf::kernel<";
  line += is_overloaded ? joined("static_cast<void (*)", parameters, ">(", kernel.name, ")") : kernel.name;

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
    line += ", pf::extern_shared<std::byte>";
  }
  if (const int bytes = with_most_local(kernel).facts.local_bytes; bytes > 0)
    write(line, ", pf::max_local<", bytes, ">");

  // "scan_8_kernel", of "ns::scan<8>".
  std::string variable = bare_name(kernel.name) + "_";
  for (const char c : kernel.name.substr(std::min(kernel.name.find('<'), kernel.name.size()))) {
    if (is_name_character(c) || variable.back() != '_') variable += is_name_character(c) ? c : '_';
  }
  return joined(line, "> ", variable, "kernel{};");
}

}  // namespace preflight::detail::verify
