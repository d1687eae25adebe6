// The kernels in a set of objects, and the way from a descriptor's function to its kernel.
#pragma once

#include "verify/judge/kernel_build.hpp"
#include "verify/judge/stubs.hpp"

namespace preflight::detail::verify {

// A descriptor, and the object whose record it was read from.
struct placed_descriptor {
  description described;
  unit* from = nullptr;
};

// One kernel of one object, with a build for each architecture.
struct compiled_kernel_code {
  unit* home = nullptr;
  std::string symbol;
  std::string name;  // as written
  std::vector<kernel_build> builds;
  std::vector<placed_descriptor> descriptors;

  // Null if the source does not show it.
  const kernel_site* site() const { return home->sites().kernel_named(name); }
  std::string location() const { return site() ? site()->location() : home->source(); }

  // False for a kernel that a library's header brings with it, which the user cannot change.
  bool is_users_own() const {
    for (const char* const library : {"preflight::", "cub::", "thrust::", "cuda::"}) {
      if (starts_with(name, library)) return false;
    }
    return !site() || !site()->is_in_system_header;
  }
};

// What a descriptor's function turned out to be. With neither a kernel nor a reason, it is a host function.
struct pairing {
  compiled_kernel_code* kernel = nullptr;
  unit* home = nullptr;  // the object that defines the function, if one does
  std::string why_not;   // why it could not be told whether the function is a kernel
};

class program {
 public:
  explicit program(unit_list& units) : units_(units) {}

  unit_list& units() { return units_; }

  // The object's kernels, keyed by linkage_free of their symbols. They are read on the first call.
  std::map<std::string, compiled_kernel_code>& kernels_of(unit& home) {
    if (const auto known = kernels_.find(&home); known != kernels_.end()) return known->second;
    std::map<std::string, compiled_kernel_code> kernels;
    for (const device_image& image : home.images()) {
      linked_code& code = by_architecture_.try_emplace(image.sm, units_, image.sm).first->second;
      for (const auto& [symbol, function] : image.ptx->functions) {
        if (!function.is_kernel) continue;
        compiled_kernel_code& kernel = kernels[linkage_free(symbol)];
        if (!kernel.home) kernel = {&home, symbol, written_name(symbol), {}, {}};
        kernel.builds.push_back(build_maker(code, {&home, &image}, symbol).make());
      }
    }
    return kernels_[&home] = std::move(kernels);
  }

  // Finds the kernel of a descriptor in `from`, looking in the other objects if it is only declared there.
  pairing pair(unit& from, const host_descriptor& descriptor) {
    if (descriptor.function.empty()) return {};
    if (descriptor.is_in_this_file) return pair_in(from, descriptor.function);
    pairing best{nullptr, nullptr, "is defined in none of the objects that were read"};
    for (unit* const other : exporters_of(descriptor.function)) {
      best = pair_in(*other, descriptor.function);
      if (best.kernel) break;
    }
    return best;
  }

 private:
  const std::vector<unit*>& exporters_of(std::string_view function) {
    if (!exporters_.empty()) return exporters_[function];
    for (unit& object : units_) {
      for (const auto& [symbol, defined] : object.host.functions) {
        if (!defined.is_local) exporters_[symbol].push_back(&object);
      }
    }
    return exporters_[function];
  }

  pairing pair_in(unit& home, const std::string& function) {
    if (!home.why_unread().empty())
      return {nullptr, &home, joined("is in ", home.path, ", which ", home.why_unread())};
    auto& kernels = kernels_of(home);
    if (const auto found = kernels.find(linkage_free(function)); found != kernels.end())
      return {&found->second, &home, {}};
    const loose_matches& loose = loose_matches_of(home);
    if (const auto found = loose.kernel_of.find(function); found != loose.kernel_of.end()) {
      return {&kernels[linkage_free(found->second)], &home, {}};
    }

    // No kernel matched. If one that is still without a host stub has the same name, or either name cannot be
    // demangled, the matching may have failed, and the function must not be called a host function.
    const std::string name = bare_name(written_name(function));
    const auto mangled = loose.unmatched_names.lower_bound("_Z");
    if (loose.unmatched_names.count(name) != 0 || (starts_with(name, "_Z") && !loose.unmatched.empty()) ||
        (mangled != loose.unmatched_names.end() && starts_with(*mangled, "_Z")))
      return {nullptr, &home, "has a name that could not be matched to its device code"};
    return {nullptr, &home, {}};
  }

  // For host stubs whose symbols differ from their kernels'.
  struct loose_matches {
    std::map<std::string, std::string> kernel_of;  // from a host function's symbol to its kernel's
    std::set<std::string> unmatched;               // the kernels for which no host stub was found
    std::set<std::string> unmatched_names;
  };

  const loose_matches& loose_matches_of(unit& home) {
    const auto [known, is_new] = loose_.try_emplace(&home);
    loose_matches& loose = known->second;
    if (!is_new) return loose;
    const auto& kernels = kernels_of(home);
    for (const auto& [key, kernel] : kernels) loose.unmatched.insert(kernel.symbol);
    // Host functions are grouped by address: where GCC's mangling changed between its versions, it gives one
    // function both symbols, and a descriptor may name either.
    std::map<section_offset, std::string> kernel_at;
    std::map<section_offset, std::string> name_at;
    for (const auto& [symbol, function] : home.host.functions) {
      if (const auto same = kernels.find(linkage_free(symbol)); same != kernels.end()) {
        loose.unmatched.erase(same->second.symbol);
        kernel_at[function.address] = same->second.symbol;
      } else if (!contains(symbol, ".")) {  // "f.cold" and the like are parts of another function
        name_at[function.address] = symbol;
      }
    }
    std::set<std::string> functions;
    for (const auto& [address, symbol] : name_at) {
      if (kernel_at.count(address) == 0) functions.insert(symbol);
    }
    for (const auto& [symbol, kernel] : match_stubs(functions, loose.unmatched, home.lambdas())) {
      kernel_at[home.host.functions[symbol].address] = kernel;
    }
    for (const auto& [symbol, function] : home.host.functions) {
      if (const auto found = kernel_at.find(function.address); found != kernel_at.end())
        loose.kernel_of[symbol] = found->second;
    }
    for (const std::string& kernel : loose.unmatched)
      loose.unmatched_names.insert(bare_name(written_name(kernel)));
    return loose;
  }

  unit_list& units_;
  std::map<int, linked_code> by_architecture_;
  std::map<std::string_view, std::vector<unit*>> exporters_;
  std::map<const unit*, std::map<std::string, compiled_kernel_code>> kernels_;
  std::map<const unit*, loose_matches> loose_;
};

}  // namespace preflight::detail::verify
