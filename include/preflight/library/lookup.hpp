// Finds a kernel in an image by name and signature, without calling CUDA.
#pragma once

#include <preflight/check/status.hpp>
#include <preflight/library/signature.hpp>

#include <map>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct image_kernel {
  std::string symbol;
  std::string name;  // "ns::scan<8>"
  signature parameters;
  bool needs_linking = false;

  std::string spelling() const { return name + parameters.types; }
};

inline image_kernel describe_symbol(const char* symbol) {
  return {symbol, kernel_source_name(symbol), {parameter_list_of(demangled_signature(symbol)), {}}};
}

// Indexes kernels by every name that they can be looked up by, so that a lookup need not scan them all.
class kernel_index {
 public:
  using kernel_list = std::vector<const image_kernel*>;

  // The index keeps the kernel's address, so the kernel must not move.
  void add(const image_kernel& kernel) {
    all_.push_back(&kernel);
    const std::string name = without_spaces(kernel.name);
    for (const std::string& whole : {kernel.symbol, name, without_spaces(kernel.spelling())})
      add_alias(kernel, whole);
    const std::string bare = name.substr(0, name.find('<'));
    add_to(without_arguments_, bare, kernel);
    for (std::size_t at = 0; (at = bare.find("::", at)) != std::string::npos;) {
      at += 2;
      add_to(without_namespaces_, name.substr(at), kernel);
      add_to(without_either_, bare.substr(at), kernel);
    }
  }

  // Adds another name, such as the spelling in compile_options::kernels.
  void add_alias(const image_kernel& kernel, std::string_view alias) {
    add_to(in_full_, without_spaces(alias.substr(starts_with(alias, "::") ? 2 : 0)), kernel);
  }

  // Returns the best matches: by full name, else without namespaces, else without template arguments.
  kernel_list named(std::string_view requested) const {
    const bool from_root = starts_with(requested, "::");
    const std::string wanted = without_spaces(requested.substr(from_root ? 2 : 0));
    kernel_list found = listed_in(in_full_, wanted);
    if (found.empty() && !from_root) found = listed_in(without_namespaces_, wanted);
    if (!found.empty()) return found;
    found = listed_in(without_arguments_, wanted);
    const kernel_list inner = from_root ? kernel_list() : listed_in(without_either_, wanted);
    found.insert(found.end(), inner.begin(), inner.end());
    return found;
  }

  const kernel_list& all() const { return all_; }

 private:
  using table = std::map<std::string, kernel_list>;

  static void add_to(table& names, const std::string& name, const image_kernel& kernel) {
    kernel_list& list = names[name];
    if (list.empty() || list.back() != &kernel) list.push_back(&kernel);
  }

  static kernel_list listed_in(const table& names, const std::string& name) {
    const auto found = names.find(name);
    return found != names.end() ? found->second : kernel_list();
  }

  kernel_list all_;
  table in_full_;
  table without_namespaces_;
  table without_arguments_;
  table without_either_;
};

inline std::string list_kernels(const kernel_index::kernel_list& kernels) {
  constexpr std::size_t max_listed = 100;
  std::string out;
  for (std::size_t i = 0; i < kernels.size() && i < max_listed; ++i) {
    const image_kernel& kernel = *kernels[i];
    out += "\n  " + kernel.spelling() + (kernel.symbol == kernel.name ? "" : "  [" + kernel.symbol + "]");
  }
  return kernels.size() > max_listed
             ? out + "\n  and " + std::to_string(kernels.size() - max_listed) + " more"
             : out;
}

// Builds the error for a failed lookup of `name`. `origin` is the image's name.
inline status refuse_name(errc code, const std::string& name, const std::string& origin,
                          const std::string& why) {
  return {code, ("\"" + name + "\" in " + origin + why).c_str()};
}

// The stated signature selects among overloads.
inline status find_kernel(const kernel_index& kernels, const std::string& origin, const std::string& name,
                          const signature& stated, const image_kernel*& found) {
  const kernel_index::kernel_list named = kernels.named(name);
  if (named.empty()) {
    return refuse_name(
        errc::image, name, origin,
        ": there is no such kernel. A template must be instantiated, or be listed in "
        "compile_options::kernels. " +
            (kernels.all().empty() ? "It has no kernels." : "It has:" + list_kernels(kernels.all())));
  }

  kernel_index::kernel_list fitting;
  bool are_overloads = true;
  bool needs_linking = false;
  for (const image_kernel* kernel : named) {
    are_overloads = are_overloads && kernel->name == named[0]->name;
    needs_linking = needs_linking || kernel->needs_linking;
    if (!kernel->needs_linking && is_same_signature(kernel->parameters, kernel->name, stated))
      fitting.push_back(kernel);
  }
  if (!are_overloads || fitting.size() > 1) {
    return refuse_name(
        errc::image, name, origin,
        " is ambiguous. Give the qualified or the mangled name of one of:" + list_kernels(named));
  }
  if (fitting.empty() && needs_linking) {
    return refuse_name(errc::image, name, origin,
                       " needs linking: the driver cannot load it alone. Build it without -rdc=true, or link "
                       "it with nvcc -dlink -cubin or nvJitLink.");
  }
  if (fitting.empty()) {
    std::string own;
    for (const image_kernel* kernel : named)
      own += "\n  kernel: " + kernel->name + (kernel->parameters.types.empty() ? ", " : "") +
             format_signature(kernel->parameters);
    return refuse_name(errc::signature, name, origin,
                       " does not have the stated signature. State the kernel's own." + own +
                           "\n  stated: void" + format_signature(stated));
  }
  found = fitting[0];
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
