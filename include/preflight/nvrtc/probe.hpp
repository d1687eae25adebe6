// Recovers the parameter types of extern "C" kernels, whose symbols have none. A probe template is
// instantiated with each kernel's type, and the probe's symbol is demangled.
#pragma once

#include <preflight/library/signature.hpp>
#include <preflight/nvrtc/invoke.hpp>

#include <map>
#include <string>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Replaces comments and string literals with spaces, so that a search sees only code.
inline std::string blank_comments(std::string code) {
  for (std::size_t at = 0; at < code.size();) {
    const std::string_view rest = std::string_view(code).substr(at);
    std::size_t length = 0;
    if (starts_with(rest, "//")) {
      length = rest.find('\n');
    } else if (starts_with(rest, "/*")) {
      length = rest.find("*/", 2);
      if (length != std::string_view::npos) length += 2;
    } else if (rest[0] == '"') {
      for (length = 1; length < rest.size() && rest[length] != '"' && rest[length] != '\n'; ++length) {
        if (rest[length] == '\\') ++length;
      }
      ++length;
    }
    if (length == 0) ++at;
    for (; length > 0 && at < code.size(); --length) code[at++] = ' ';
  }
  return code;
}

// Maps each token in a __global__ declaration to its enclosing namespaces, such as "a::b::". An extern "C"
// symbol omits them, but the probe needs them to name the kernel.
inline std::map<std::string, std::string> scopes_of_kernels(const std::string& code) {
  std::map<std::string, std::string> found;
  std::vector<std::string> scopes(1);  // the namespace prefix at each open brace
  std::string opening;
  bool in_namespace_head = false;
  bool in_kernel_head = false;
  for (std::size_t at = 0; at < code.size();) {
    std::size_t end = at;
    while (end < code.size() && is_name_character(code[end])) ++end;
    const std::string token = code.substr(at, end > at ? end - at : 1);
    at += token.size();
    if (in_kernel_head) found.emplace(token, scopes.back());
    if (token == "{") scopes.push_back(scopes.back() + opening);
    if (token == "}" && scopes.size() > 1) scopes.pop_back();
    if (token == "{" || token == ";") {
      opening.clear();
      in_namespace_head = in_kernel_head = false;
    }
    if (in_namespace_head && is_name_character(token[0])) opening += token + "::";
    in_namespace_head = in_namespace_head || token == "namespace";
    in_kernel_head = in_kernel_head || token == "__global__";
  }
  return found;
}

// Compiles the probes together, and appends their types. Returns false if any fails to compile.
inline bool try_probes(const std::string& probed, const std::vector<std::string>& flags,
                       const std::vector<std::string>& probes, std::vector<std::string>& types) {
  nvrtc_output compiled;
  if (!run_nvrtc(probed, flags, probes, compiled).ok()) return false;
  for (const std::string& symbol : compiled.symbols) {
    // "preflight_probe<void (float*, int)>"
    const std::string name = kernel_source_name(symbol);
    types.push_back(parameter_list_of(name.substr(0, name.rfind(')') + 1)));
  }
  return true;
}

// Like try_probes, but isolates the probes that fail, and appends an empty string for each.
inline void probe_by_bisection(const std::string& probed, const std::vector<std::string>& flags,
                               const std::vector<std::string>& probes, std::vector<std::string>& types) {
  if (try_probes(probed, flags, probes, types)) return;
  if (probes.size() == 1) return types.push_back({});
  const auto middle = probes.begin() + static_cast<std::ptrdiff_t>(probes.size() / 2);
  probe_by_bisection(probed, flags, {probes.begin(), middle}, types);
  probe_by_bisection(probed, flags, {middle, probes.end()}, types);
}

// Returns a list such as "(float*, int)" for each name, or "" if the end of the source cannot name it.
inline std::vector<std::string> probe_parameter_types(const std::string& source,
                                                      const std::vector<std::string>& flags,
                                                      const std::vector<std::string>& names) {
  std::vector<std::string> types;
  if (names.empty()) return types;
  std::map<std::string, std::string> scopes = scopes_of_kernels(blank_comments(source));
  const std::string probed = source + "\n\ntemplate <class> __global__ void preflight_probe() {}\n";
  std::vector<std::string> probes;
  std::string placeholders;
  for (const std::string& name : names) {
    if (scopes.count(name) == 0) placeholders += "constexpr int " + name + " = 0;\n";
    probes.push_back("preflight_probe<decltype(::" + scopes[name] + name + ")>");
  }
  if (try_probes(probed, flags, probes, types)) return types;
  // A macro may have put any number of kernels in a namespace. Placeholders for them let the rest compile
  // together: a using-directive's names are found only if the global namespace has no such name itself.
  probe_by_bisection(
      probed + "namespace preflight_unknown {\n" + placeholders + "}\nusing namespace preflight_unknown;\n",
      flags, probes, types);
  return types;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
