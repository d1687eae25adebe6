// The kernels in a set of objects, and the way from a descriptor's function to its kernel.
#pragma once

#include "verify/judge/call_graph.hpp"

namespace preflight::detail::verify {

struct placed_descriptor {
  description described;
  unit* from = nullptr;
};

struct compiled_kernel_code {
  unit* home = nullptr;
  std::string symbol;
  std::string name;  // as written
  std::vector<kernel_build> builds;
  std::vector<placed_descriptor> descriptors;
};

struct pairing {
  compiled_kernel_code* kernel = nullptr;
  unit* home = nullptr;  // that defines the function
  std::string why_not;   // empty with no kernel, too, if the function is surely none
};

class program {
 public:
  explicit program(unit_list& units) : units_(units) {}

  unit_list& units() { return units_; }

  // By linkage_free symbol.
  std::map<std::string, compiled_kernel_code>& kernels_of(unit& home) {
    const auto [kernels, is_new] = kernels_.try_emplace(&home);
    for (const device_image& image : home.images()) {
      for (const auto& [symbol, function] : image.ptx->functions) {
        if (!is_new) return kernels->second;
        if (!function.is_kernel) continue;
        compiled_kernel_code& kernel = kernels->second[linkage_free(symbol)];
        if (!kernel.home) kernel = {&home, symbol, written_name(symbol), {}, {}};
        kernel.builds.push_back(call_walker(units_, home, image).walk(symbol));
      }
    }
    return kernels->second;
  }

  pairing pair(unit& from, const host_descriptor& descriptor) {
    if (descriptor.function.empty()) return {};
    if (descriptor.is_in_this_file) return pair_in(from, descriptor.function);
    pairing best{nullptr, nullptr, "is defined in none of the objects that were read"};
    for (unit& other : units_) {
      const auto found = other.host.functions.find(descriptor.function);
      if (found == other.host.functions.end() || found->second) continue;
      best = pair_in(other, descriptor.function);
      if (best.kernel) break;
    }
    return best;
  }

 private:
  pairing pair_in(unit& home, const std::string& function) {
    if (!home.why_unread().empty())
      return {nullptr, &home, joined("is in ", home.path, ", which ", home.why_unread())};
    if (compiled_kernel_code* const kernel = find(home, function)) return {kernel, &home, {}};

    // The function is surely no kernel only if each kernel that might be it has another host function.
    const std::string name = bare_name(written_name(function));
    std::set<const compiled_kernel_code*> rivals;
    for (const auto& [key, kernel] : kernels_of(home)) {
      const bool is_illegible = starts_with(name, "_Z") || starts_with(kernel.name, "_Z");
      if (is_illegible || bare_name(kernel.name) == name) rivals.insert(&kernel);
    }
    for (const auto& [symbol, is_local] : home.host.functions) {
      if (!rivals.empty()) rivals.erase(find(home, symbol));
    }
    return {nullptr, &home, rivals.empty() ? "" : "has a name that could not be matched to its device code"};
  }

  compiled_kernel_code* find(unit& home, const std::string& function) {
    auto& kernels = kernels_of(home);
    if (const auto found = kernels.find(linkage_free(function)); found != kernels.end())
      return &found->second;

    // The two compilers mangle some template arguments differently.
    const auto [index, is_new] = by_signature_.try_emplace(&home);
    if (is_new) {
      index->second.lambdas = home.lambdas();
      for (auto& [key, kernel] : kernels) {
        const auto [entry, is_only] =
            index->second.kernels.emplace(without_spaces(signature_of(kernel.symbol)), &kernel);
        if (!is_only) entry->second = nullptr;
      }
    }
    std::set<compiled_kernel_code*> matches;
    for (const std::string& signature : device_signatures(signature_of(function), index->second.lambdas)) {
      const auto found = index->second.kernels.find(signature);
      if (found != index->second.kernels.end()) matches.insert(found->second);
    }
    return matches.size() == 1 ? *matches.begin() : nullptr;
  }

  struct signature_index {
    std::vector<lambda_type> lambdas;
    std::map<std::string, compiled_kernel_code*> kernels;  // null where two look alike
  };

  unit_list& units_;
  std::map<const unit*, std::map<std::string, compiled_kernel_code>> kernels_;
  std::map<const unit*, signature_index> by_signature_;
};

}  // namespace preflight::detail::verify
