// The parameter types of extern "C" kernels. Their symbols hold none, but that of a template given their type
// does.
#pragma once

#include <preflight/library/lookup.hpp>
#include <preflight/nvrtc/program.hpp>

#include <string>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// "a::b::name": extern "C" hides a kernel's namespaces from its symbol, and not from the source.
inline std::string qualified_in(const std::string& code, const std::string& name) {
  std::vector<std::string> scopes;  // one for each open brace; empty unless it is a namespace's
  std::string opening;
  bool in_namespace_head = false;
  bool in_kernel_head = false;
  for (std::size_t at = 0; at < code.size();) {
    std::size_t end = at;
    while (end < code.size() && is_name_character(code[end])) ++end;
    const std::string token = code.substr(at, end > at ? end - at : 1);
    at += token.size();
    if (token == name && in_kernel_head) {
      std::string qualified;
      for (const std::string& scope : scopes) qualified += scope;
      return qualified + name;
    }
    if (token == "{") scopes.push_back(opening);
    if (token == "}" && !scopes.empty()) scopes.pop_back();
    if (token == "{" || token == ";") {
      opening.clear();
      in_namespace_head = in_kernel_head = false;
    }
    if (in_namespace_head && is_name_character(token[0])) opening += token + "::";
    in_namespace_head = in_namespace_head || token == "namespace";
    in_kernel_head = in_kernel_head || token == "__global__";
  }
  return name;
}

// A list such as "(float*, int)" for each name; empty for one that cannot be named from the end of the
// source.
inline std::vector<std::string> probe_parameter_types(const std::string& source,
                                                      const std::vector<std::string>& flags,
                                                      const std::vector<std::string>& names) {
  const std::string code = blank_comments(source);
  std::vector<std::string> probes;
  probes.reserve(names.size());
  for (const std::string& name : names)
    probes.push_back("preflight_probe<decltype(::" + qualified_in(code, name) + ")>");
  const std::string probed = source + "\n\ntemplate <class> __global__ void preflight_probe() {}\n";

  compiled_program compiled;
  std::vector<std::string> types;
  if (run_nvrtc(probed, flags, probes, compiled).ok()) {
    for (const std::string& symbol : compiled.symbols) {
      // "preflight_probe<void (float*, int)>"
      const std::string name = describe_symbol(symbol.c_str()).name;
      const std::size_t open = name.find('(');
      types.push_back(open == std::string::npos ? "" : name.substr(open, name.rfind(')') + 1 - open));
    }
    return types;
  }
  if (names.size() == 1) return {""};
  for (const std::string& name : names) types.push_back(probe_parameter_types(source, flags, {name})[0]);
  return types;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
