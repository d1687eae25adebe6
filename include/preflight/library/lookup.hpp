// Finds a kernel by name, and holds a stated signature against its own. No CUDA call.
#pragma once

#include <preflight/check/status.hpp>
#include <preflight/library/source_text.hpp>
#include <preflight/support/demangle.hpp>

#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct parameter_place {
  std::size_t offset;
  std::size_t bytes;
  bool operator==(const parameter_place& other) const {
    return offset == other.offset && bytes == other.bytes;
  }
};

struct signature {
  std::string types;  // "(float*, int)"; empty when the image does not tell them
  std::vector<parameter_place> places;
};

struct image_kernel {
  std::string symbol;
  std::string name;                  // "ns::scan<8>"
  std::vector<std::string> aliases;  // as compile_options::kernels spelt it
  signature parameters;
  bool uses_extern_shared = false;  // known only from PTX

  std::string spelling() const { return name + parameters.types; }
};

inline std::string parameter_types_of(const char* symbol) {
  text whole;
  return add_demangled(whole, symbol) ? parameters_of(whole.c_str()) : "";
}

inline image_kernel describe_symbol(const char* symbol) {
  text name;
  add_kernel_name(name, symbol);
  return {symbol, name.c_str(), {}, {parameter_types_of(symbol), {}}};
}

// `function_type` is a mangled type, such as "FvPfiE". One demangler then spells both sides of a comparison.
inline std::string parameter_types_in(const char* function_type) {
  // GCC marks the name of a type that is local to its file.
  char* const demangled =
      abi::__cxa_demangle(function_type + (*function_type == '*'), nullptr, nullptr, nullptr);
  const std::string types = demangled ? parameters_of(demangled) : "";
  std::free(demangled);
  return types;
}

template <class... Parameters>
signature stated_signature(type_list<Parameters...> /*parameters*/) {
  signature stated{parameter_types_in(typeid(void(Parameters...)).name()), {}};
  std::size_t end = 0;
  [[maybe_unused]] const auto place = [&](std::size_t bytes, std::size_t alignment) {
    stated.places.push_back({(end + alignment - 1) / alignment * alignment, bytes});
    end = stated.places.back().offset + bytes;
  };
  (place(sizeof(Parameters), alignof(Parameters)), ...);  // NOLINT(bugprone-sizeof-expression): pointers too
  return stated;
}

inline std::string without_blanks(std::string_view spelled) {
  std::string out;
  for (const char c : spelled) {
    if (c != ' ') out += c;
  }
  return out;
}

// The items of "(a, b<c, d>)" or "<a, b>".
inline std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  int depth = 0;
  for (const char c : list) {
    if (c == ')' || c == '>') --depth;
    if (depth == 1 && (c == ',' || items.empty())) items.emplace_back();
    if (depth > 1 || (depth == 1 && c != ',' && (c != ' ' || !items.back().empty()))) items.back() += c;
    if (c == '(' || c == '<') ++depth;
  }
  return items;
}

// A template's symbol keeps a type such as `typename T::value` or `array<N + 1>` as written, not as it
// resolves.
inline bool is_unresolved(const std::string& type, const std::string& kernel_name) {
  const std::size_t arguments = kernel_name.find('<');
  if (arguments == std::string::npos) return false;
  for (const std::string& argument : split_list(std::string_view(kernel_name).substr(arguments))) {
    if (contains(type, argument + "::")) return true;
  }
  return contains(type, ">::") || contains(type, "decltype") ||
         (contains(type, "(") && !contains(type, "(anonymous"));
}

inline bool has_signature(const image_kernel& kernel, const signature& stated) {
  if (kernel.parameters.places != stated.places) return false;
  const std::vector<std::string> own = split_list(kernel.parameters.types);
  const std::vector<std::string> given = split_list(stated.types);
  if (own.size() != given.size()) return true;  // not known, or a pack that is spelt as one
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i] != given[i] && own[i] != given[i] + " restrict" && !is_unresolved(own[i], kernel.name))
      return false;
  }
  return true;
}

// "(float*, int), 2 parameters of 8 B at 0, 4 B at 8"
inline std::string spell(const signature& s) {
  std::string out = s.types + (s.types.empty() ? "" : ", ") + std::to_string(s.places.size()) +
                    (s.places.size() == 1 ? " parameter" : " parameters");
  for (const parameter_place& place : s.places) {
    out += (&place == s.places.data() ? " of " : ", ") + std::to_string(place.bytes) + " B at " +
           std::to_string(place.offset);
  }
  return out;
}

// Lower is closer: as given in full, then without namespaces, then without template arguments.
inline constexpr int no_match = 3;
inline int name_distance(const image_kernel& kernel, std::string_view asked) {
  const bool from_root = starts_with(asked, "::");
  const std::string wanted = without_blanks(asked.substr(from_root ? 2 : 0));
  const std::string name = without_blanks(kernel.name);
  if (wanted == kernel.symbol || wanted == name || wanted == without_blanks(kernel.spelling())) return 0;
  for (const std::string& alias : kernel.aliases) {
    if (wanted == without_blanks(alias)) return 0;
  }
  const auto ends_in_wanted = [&](const std::string& whole) {
    const std::string end = "::" + wanted;
    return whole == wanted || (!from_root && whole.size() > end.size() &&
                               whole.compare(whole.size() - end.size(), end.size(), end) == 0);
  };
  if (ends_in_wanted(name)) return 1;
  return ends_in_wanted(name.substr(0, name.find('<'))) ? 2 : no_match;
}

inline std::string list_kernels(const std::vector<const image_kernel*>& kernels) {
  std::string out;
  for (const image_kernel* kernel : kernels) {
    out += "\n  " + kernel->spelling() + (kernel->symbol == kernel->name ? "" : "  [" + kernel->symbol + "]");
  }
  return out;
}

// Overloads are told apart by the signature.
inline status find_kernel(const std::vector<const image_kernel*>& kernels, const std::string& origin,
                          const std::string& name, const signature& stated, bool declares_extern_shared,
                          const image_kernel*& found) {
  std::vector<const image_kernel*> named;
  for (int distance = 0; distance < no_match && named.empty(); ++distance) {
    for (const image_kernel* kernel : kernels) {
      if (name_distance(*kernel, name) == distance) named.push_back(kernel);
    }
  }
  const auto refusal = [&](errc code, const std::string& why) {
    return status(code, ("\"" + name + "\" in " + origin + why).c_str());
  };
  if (named.empty()) {
    return refusal(errc::image,
                   ": there is no such kernel. A template must be instantiated, or be listed in "
                   "compile_options::kernels. " +
                       (kernels.empty() ? "It has no kernels." : "It has:" + list_kernels(kernels)));
  }

  std::vector<const image_kernel*> fitting;
  bool are_overloads = true;
  for (const image_kernel* kernel : named) {
    are_overloads = are_overloads && kernel->name == named[0]->name;
    if (has_signature(*kernel, stated)) fitting.push_back(kernel);
  }
  if (!are_overloads || fitting.size() > 1) {
    return refusal(errc::image,
                   " is ambiguous. Give the qualified or the mangled name of one of:" + list_kernels(named));
  }
  if (fitting.empty()) {
    std::string own;
    for (const image_kernel* kernel : named)
      own += "\n  kernel: " + kernel->name + (kernel->parameters.types.empty() ? ", " : "") +
             spell(kernel->parameters);
    return refusal(errc::signature, " does not have the stated signature. State the kernel's own." + own +
                                        "\n  stated: void" + spell(stated));
  }
  if (fitting[0]->uses_extern_shared && !declares_extern_shared) {
    return refusal(errc::descriptor,
                   " uses extern __shared__ memory, and its handle has no trait for it. Add "
                   "pf::extern_shared<T> to get.");
  }
  found = fitting[0];
  return {};
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
