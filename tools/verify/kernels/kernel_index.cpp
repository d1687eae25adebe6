#include "verify/kernels/kernel_index.hpp"

#include "verify/kernels/stubs.hpp"

namespace preflight::detail::verify {

bool built_kernel::is_user_code() const {
  for (const char* const library : {"preflight::", "cub::", "thrust::", "cuda::"}) {
    if (starts_with(name, library)) return false;
  }
  return !site() || !site()->is_in_system_header;
}

extern_declaration declaration_of_extern(const kernel_build& build) {
  const auto& arrays = build.extern_object->sites().extern_arrays;
  const auto found = arrays.find(bare_name(build.extern_array));
  return found == arrays.end() ? extern_declaration{} : found->second;
}

std::string extern_element(const built_kernel& kernel, const char* fallback) {
  const std::string type = declaration_of_extern(with_extern_shared(kernel)).type;
  return type.empty() ? fallback : type;
}

kernel_outline outline_of(const built_kernel& kernel) {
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

std::map<std::string, built_kernel>& kernel_index::kernels_of(object_file& object) {
  if (const auto known = kernels_.find(&object); known != kernels_.end()) return known->second;
  std::map<std::string, built_kernel> kernels;
  for (const device_image& image : object.images()) {
    std::shared_ptr<linked_code>& linked = by_architecture_[image.sm];
    if (!linked) linked = link_architecture(objects_, image.sm);
    for (const auto& [symbol, function] : image.ptx->functions) {
      if (!function.is_kernel) continue;
      built_kernel& kernel = kernels[without_linkage_marks(symbol)];
      if (!kernel.object) kernel = {&object, symbol, kernel_source_name(symbol), {}, {}};
      kernel.builds.push_back(make_build(*linked, object, image, symbol));
    }
  }
  return kernels_[&object] = std::move(kernels);
}

kernel_lookup kernel_index::find(object_file& from, const host_descriptor& descriptor) {
  if (descriptor.function.empty()) return {};
  if (descriptor.is_in_this_file) return find_in(from, descriptor.function);
  kernel_lookup best{nullptr, nullptr, "is defined in none of the objects that were read"};
  for (object_file* const other : exporters_of(descriptor.function)) {
    best = find_in(*other, descriptor.function);
    if (best.kernel) break;
  }
  return best;
}

const std::vector<object_file*>& kernel_index::exporters_of(std::string_view function) {
  if (!exporters_.empty()) return exporters_[function];
  for (object_file& object : objects_) {
    for (const auto& [symbol, defined] : object.host.functions) {
      if (!defined.is_local) exporters_[symbol].push_back(&object);
    }
  }
  return exporters_[function];
}

kernel_lookup kernel_index::find_in(object_file& object, const std::string& function) {
  if (!object.why_unreadable().empty())
    return {nullptr, &object, joined("is in ", object.path, ", which ", object.why_unreadable())};
  auto& kernels = kernels_of(object);
  if (const auto found = kernels.find(without_linkage_marks(function)); found != kernels.end())
    return {&found->second, &object, {}};
  const stub_matches& stubs = stub_matches_of(object);
  if (const auto found = stubs.kernel_of.find(function); found != stubs.kernel_of.end()) {
    return {&kernels[without_linkage_marks(found->second)], &object, {}};
  }

  // No kernel matched. If one that is still without a host stub has the same name, or either name cannot be
  // demangled, the matching may have failed, and the function must not be called a host function.
  const std::string name = bare_name(kernel_source_name(function));
  const auto mangled = stubs.unmatched_names.lower_bound("_Z");
  if (stubs.unmatched_names.count(name) != 0 || (starts_with(name, "_Z") && !stubs.unmatched.empty()) ||
      (mangled != stubs.unmatched_names.end() && starts_with(*mangled, "_Z")))
    return {nullptr, &object, "has a name that could not be matched to its device code"};
  return {nullptr, &object, {}};
}

const kernel_index::stub_matches& kernel_index::stub_matches_of(object_file& object) {
  const auto [known, is_new] = stub_matches_.try_emplace(&object);
  stub_matches& stubs = known->second;
  if (!is_new) return stubs;
  const auto& kernels = kernels_of(object);
  for (const auto& [key, kernel] : kernels) stubs.unmatched.insert(kernel.symbol);
  // Host functions are grouped by address: where GCC's mangling changed between its versions, it gives one
  // function both symbols, and a descriptor may name either.
  std::map<section_offset, std::string> kernel_at;
  std::map<section_offset, std::string> name_at;
  for (const auto& [symbol, function] : object.host.functions) {
    if (const auto same = kernels.find(without_linkage_marks(symbol)); same != kernels.end()) {
      stubs.unmatched.erase(same->second.symbol);
      kernel_at[function.address] = same->second.symbol;
    } else if (!contains(symbol, ".")) {  // "f.cold" and the like are parts of another function
      name_at[function.address] = symbol;
    }
  }
  std::set<std::string> functions;
  for (const auto& [address, symbol] : name_at) {
    if (kernel_at.count(address) == 0) functions.insert(symbol);
  }
  for (const auto& [symbol, kernel] : match_stubs(functions, stubs.unmatched, object.stub_source())) {
    kernel_at[object.host.functions[symbol].address] = kernel;
  }
  for (const auto& [symbol, function] : object.host.functions) {
    if (const auto found = kernel_at.find(function.address); found != kernel_at.end())
      stubs.kernel_of[symbol] = found->second;
  }
  for (const std::string& kernel : stubs.unmatched)
    stubs.unmatched_names.insert(bare_name(kernel_source_name(kernel)));
  return stubs;
}

}  // namespace preflight::detail::verify
