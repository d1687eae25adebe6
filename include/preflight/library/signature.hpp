// Compares a kernel's parameters with the signature that the user stated, without calling CUDA.
#pragma once

#include <preflight/binary/symbol.hpp>
#include <preflight/support/type_list.hpp>

#include <typeinfo>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct parameter_layout {
  std::size_t offset;
  std::size_t bytes;
  bool operator==(const parameter_layout& other) const {
    return offset == other.offset && bytes == other.bytes;
  }
};

struct signature {
  std::string types;  // "(float*, int)"; empty if the image does not record them
  std::vector<parameter_layout> places;
};

// Extracts "(float*, int)" from a demangled function or function type. Empty if absent or unreadable.
inline std::string parameter_list_of(const std::string& demangled_function) {
  const std::string list = demangled_function.substr(parameters_start(demangled_function));
  return list == "(...)" ? "" : list;
}

// `function_type` is a mangled type, such as "FvPfiE", so that both sides are demangled alike.
inline std::string parameter_types_in(const char* function_type) {
  // GCC prefixes the name of a file-local type with '*'.
  return parameter_list_of(without_decorations(demangled(function_type + (*function_type == '*'))));
}

template <class... Parameters>
signature stated_signature(type_list<Parameters...> /*parameters*/) {
  using function = void(Parameters...);  // nvcc 12.4 misreads the expansion inside a typeid
  signature stated{parameter_types_in(typeid(function).name()), {}};
  std::size_t end = 0;
  [[maybe_unused]] const auto place = [&](std::size_t bytes, std::size_t alignment) {
    stated.places.push_back({(end + alignment - 1) / alignment * alignment, bytes});
    end = stated.places.back().offset + bytes;
  };
  (place(sizeof(Parameters), alignof(Parameters)), ...);  // NOLINT(bugprone-sizeof-expression): pointers too
  return stated;
}

// Splits "(a, b<c, d>)" or "<a, b>" into its top-level items.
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

// Whether `type` is a dependent type, such as `typename T::value` or `array<N + 1>`, which a template's
// symbol keeps unresolved. `arguments` are the template's arguments.
inline bool is_unresolved(const std::string& type, const std::vector<std::string>& arguments) {
  if (arguments.empty()) return false;
  for (const std::string& argument : arguments) {
    if (contains(type, argument + "::")) return true;
  }
  return contains(type, ">::") || contains(type, "decltype") ||
         (contains(type, "(") && !contains(type, "(anonymous"));
}

// Compares layouts, and then types where they are known. `name` includes the template arguments.
inline bool is_same_signature(const signature& own_signature, const std::string& name,
                              const signature& stated) {
  if (own_signature.places != stated.places) return false;
  const std::vector<std::string> own = split_list(own_signature.types);
  const std::vector<std::string> given = split_list(stated.types);
  if (own.size() != given.size()) return true;  // unknown, or a pack that is printed as one item
  const std::vector<std::string> arguments =
      split_list(std::string_view(name).substr(std::min(name.find('<'), name.size())));
  for (std::size_t i = 0; i < own.size(); ++i) {
    const std::string type = without_spaces(own[i]);
    const std::string wanted = without_spaces(given[i]);
    if (type != wanted && type != wanted + "restrict" && !is_unresolved(own[i], arguments)) return false;
  }
  return true;
}

// Formats a signature for a message: "(float*, int), 2 parameters of 8 B at 0, 4 B at 8"
inline std::string format_signature(const signature& s) {
  std::string out = s.types + (s.types.empty() ? "" : ", ") + std::to_string(s.places.size()) +
                    (s.places.size() == 1 ? " parameter" : " parameters");
  for (const parameter_layout& place : s.places) {
    out += (&place == s.places.data() ? " of " : ", ") + std::to_string(place.bytes) + " B at " +
           std::to_string(place.offset);
  }
  return out;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
