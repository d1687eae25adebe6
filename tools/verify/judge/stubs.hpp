// Matches host stubs to kernels whose symbols differ from theirs. The two compilers mangle lambdas, names
// with internal linkage and expressions in parameter types differently.
#pragma once

#include <map>
#include <set>

#include "verify/read/lambda_names.hpp"

namespace preflight::detail::verify {

// From the strictest to the loosest.
enum class likeness_level { signature, outline, name };

// An outline drops what stands in brackets within the parameters, which is where expressions are.
inline std::string key_at(likeness_level level, const std::string& signature) {
  if (level == likeness_level::signature) return signature;
  const std::size_t start = parameters_start(signature);
  std::string key = signature.substr(0, start);
  long long depth = 0;
  for (std::size_t i = start; level == likeness_level::outline && i < signature.size(); ++i) {
    const char c = signature[i];
    if (c == '<' && depth == 1) i = std::min(end_of_arguments(signature, i), signature.size()) - 1;
    depth += int{c == '(' || c == '['} - int{c == ')' || c == ']'};
    if (depth <= 1) key += c;
  }
  return key;
}

// Takes each pair that it finds out of both sets. A match must be the only one from either side.
inline std::map<std::string, std::string> match_stubs(std::set<std::string>& functions,
                                                      std::set<std::string>& kernels,
                                                      const lambda_types& lambdas) {
  std::map<std::string, std::string> kernel_of;
  for (const likeness_level level :
       {likeness_level::signature, likeness_level::outline, likeness_level::name}) {
    if (kernels.empty()) break;
    struct namesakes {
      std::vector<std::string> kernels;
      std::set<std::string> functions;
    };
    std::map<std::string, namesakes> by_key;
    for (const std::string& kernel : kernels)
      by_key[key_at(level, without_spaces(demangled_signature(kernel)))].kernels.push_back(kernel);

    std::map<std::string, std::set<const namesakes*>> candidates;
    for (const std::string& function : functions) {
      for (const std::string& signature : device_signatures(demangled_signature(function), lambdas)) {
        const auto match = by_key.find(key_at(level, signature));
        if (match == by_key.end()) continue;
        candidates[function].insert(&match->second);
        match->second.functions.insert(function);
      }
    }
    for (const auto& [function, matches] : candidates) {
      const namesakes& match = **matches.begin();
      if (matches.size() != 1 || match.kernels.size() != 1 || match.functions.size() != 1) continue;
      const std::string& kernel = match.kernels.front();
      kernel_of[function] = kernel;
      functions.erase(function);
      kernels.erase(kernel);
    }
  }
  return kernel_of;
}

}  // namespace preflight::detail::verify
