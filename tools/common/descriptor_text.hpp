// The traits that are true of a compiled kernel, as text to paste.
#pragma once

#include <preflight/binary/symbol.hpp>
#include <preflight/describe/description.hpp>
#include <preflight/support/format.hpp>

#include <map>

namespace preflight::detail::tools {

struct kernel_outline {
  std::string symbol;
  bool is_overloaded = false;
  // For an extern "C" kernel, whose symbol has neither.
  std::string written_scope;  // "ns::"
  std::string written_parameters;
  extent required_block{0, 0, 0};
  int max_threads = 0;                      // 0 if any block runs
  std::vector<long long> static_variables;  // their bytes
  std::string extern_element;               // empty without extern shared memory
  int local_bytes = 0;
  bool is_cooperative = false;
};

// The compiler keeps the sizes of the variables and not their types.
inline std::string static_shared_trait(const std::vector<long long>& variables) {
  std::string list;
  for (const long long bytes : variables) write(list, list.empty() ? "" : ", ", "char[", bytes, "]");
  return joined("pf::static_shared<", list, ">");
}

inline std::string exact_block_trait(const extent& block) {
  std::string trait = joined("pf::exact_block<", static_cast<long long>(block.x));
  if (block.y != 1 || block.z != 1) write(trait, ", ", static_cast<long long>(block.y));
  if (block.z != 1) write(trait, ", ", static_cast<long long>(block.z));
  return trait + ">";
}

// Gives each line a variable of its own, so that all of one report can be pasted together.
class descriptor_writer {
 public:
  std::string line_for(const kernel_outline& kernel) {
    const std::string signature = demangled_signature(kernel.symbol);
    const bool is_mangled = ends_with(signature, ")");
    const std::string name = (is_mangled ? "" : kernel.written_scope) + kernel_source_name(kernel.symbol);
    std::string parameters =
        is_mangled ? signature.substr(parameters_start(signature)) : kernel.written_parameters;
    erase_all(parameters, "(anonymous namespace)::");
    const std::string stem = new_stem(name);
    std::string line;
    std::string function = name;
    // nvcc drops a cast from a template argument, so a named pointer has to choose the overload.
    if (kernel.is_overloaded && !parameters.empty()) {
      // "ns::f" does not look into an anonymous namespace if ns has an f of its own, and parameters that are
      // written in ns may name its types.
      const bool needs_scope =
          !is_mangled || contains(signature, "::(anonymous namespace)::" + bare_name(name));
      const std::size_t scope_end = needs_scope ? name.rfind("::", name.find('<')) : std::string::npos;
      const std::string scope = scope_end == std::string::npos ? "" : name.substr(0, scope_end + 2);
      line = joined("inline constexpr void (*", stem, "function)", parameters, " = ",
                    name.substr(scope.size()), "; ");
      if (!scope.empty() && is_mangled) line = joined("namespace { ", line, "} ");
      if (!scope.empty()) line = joined("namespace ", name.substr(0, scope_end), " { ", line, "} ");
      function = joined(scope, stem, "function");
    }
    write(line, "inline constexpr pf::kernel<", function);

    if (kernel.required_block.x != 0) {
      write(line, ", ", exact_block_trait(kernel.required_block));
    } else if (kernel.max_threads != 0) {
      write(line, ", pf::max_threads<", kernel.max_threads, ">");
    }
    if (!kernel.static_variables.empty()) write(line, ", ", static_shared_trait(kernel.static_variables));
    if (!kernel.extern_element.empty() && !contains(parameters, "shared_span<"))
      write(line, ", pf::extern_shared<", kernel.extern_element, ">");
    if (kernel.local_bytes > 0) write(line, ", pf::max_local<", kernel.local_bytes, ">");
    if (kernel.is_cooperative) line += ", pf::cooperative";
    return joined(line, "> ", stem, "kernel{};");
  }

 private:
  // "scan_8_", of "ns::scan<8>".
  std::string new_stem(const std::string& name) {
    std::string first = bare_name(name) + "_";
    for (const char c : name.substr(std::min(name.find('<'), name.size()))) {
      if (is_name_character(c) || first.back() != '_') first += is_name_character(c) ? c : '_';
    }
    int& uses = uses_[first];
    std::string stem = first;
    if (uses++ == 0) return stem;
    while (!uses_.emplace(stem = joined(first, uses, "_"), 1).second) ++uses;
    return stem;
  }

  std::map<std::string, int> uses_;
};

}  // namespace preflight::detail::tools
