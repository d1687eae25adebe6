// Normalises symbols so that the host's and the device's compare equal, and demangles them for messages.
#pragma once

#include <preflight/binary/mangled_printer.hpp>
#include <preflight/support/demangle.hpp>

#include <algorithm>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Erases each occurrence of `start`, through the next `end`.
inline void erase_all(std::string& text, std::string_view start, std::string_view end = "") {
  std::string kept;
  std::size_t from = 0;
  for (std::size_t at = 0; (at = text.find(start, from)) != std::string::npos;) {
    const std::size_t stop = text.find(end, at + start.size());
    if (stop == std::string::npos) break;
    kept.append(text, from, at - from);
    from = stop + end.size();
  }
  text.replace(0, from, kept);
}

// Separable compilation names a static function "__nv_static_<length>_<file's id>_<symbol>".
inline std::string_view without_file_prefix(std::string_view symbol) {
  constexpr std::string_view prefix = "__nv_static_";
  if (!starts_with(symbol, prefix)) return symbol;
  std::string_view rest = symbol.substr(prefix.size());
  const long long length = take_number(rest);
  return length >= 0 && static_cast<std::size_t>(length) + 2 < rest.size() ? rest.substr(length + 2) : symbol;
}

// The host compiler marks a static function with an L before its name, and the device compiler does not.
inline std::string without_linkage_marks(std::string_view symbol) {
  symbol = without_file_prefix(symbol);
  if (!starts_with(symbol, "_Z")) return std::string(symbol);
  std::string key;
  for (std::size_t i = 0; i < symbol.size(); ++i) {
    if (symbol[i] != 'L' || i + 1 == symbol.size() || !is_digit(symbol[i + 1])) key += symbol[i];
  }
  return key;
}

// Demangles a symbol or a type. Returns "" on failure.
inline std::string demangled(std::string mangled) {
  // GCC mangles alignof in a way that its own library cannot read. sizeof... has the same shape.
  constexpr std::string_view alignment = "u11__alignof__";
  for (std::size_t at = 0; (at = mangled.find(alignment, at)) != std::string::npos;)
    mangled.replace(at, alignment.size(), "sP");
  // Each substitution ends in '_' and may double the name. Our printer has a limit, unlike __cxa_demangle.
  constexpr std::size_t max_length = 1 << 16;
  if (std::count(mangled.begin(), mangled.end(), '_') > 16) {
    if (std::string bounded = print_mangled(mangled); bounded.size() > max_length) return bounded;
  }
  char* const plain = cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr);
  // __cxa_demangle rejects symbols over 1,024 characters, which CUTLASS and Thrust produce.
  std::string result = plain ? plain : print_mangled(mangled);
  std::free(plain);
  return result;
}

// Removes internal namespaces and ABI tags, which the compiler adds.
inline std::string without_decorations(std::string name) {
  erase_all(name, "_INTERNAL_", "::");
  erase_all(name, "[abi:", "]");
  return name;
}

// Returns "void ns::scan<8>(float*, int)", or the symbol itself if it cannot be demangled. Template arguments
// or parameters that cannot be parsed appear as "...".
inline std::string demangled_signature(std::string_view symbol) {
  std::string mangled(without_file_prefix(symbol));
  if (!starts_with(mangled, "_Z")) return mangled;
  std::string signature = demangled(mangled);
  if (signature.empty()) return mangled;
  return without_decorations(std::move(signature));
}

// The index of "(float*, int)" in a signature, or its length if it has no parameter list.
inline std::size_t parameters_start(const std::string& signature) {
  return ends_with(signature, ")") ? parameters_of(signature.c_str()) - signature.c_str() : signature.size();
}

// The name as written in the source, without return type or parameters: "ns::scan<8>".
inline std::string kernel_source_name(std::string_view symbol) {
  std::string name = demangled_signature(symbol);
  name.resize(parameters_start(name));
  erase_all(name, "(anonymous namespace)::");
  // A template's symbol has its return type in front.
  const std::size_t space = ends_with(name, ">") ? name.rfind(' ', name.find('<')) : std::string::npos;
  return space == std::string::npos ? name : name.substr(space + 1);
}

// The index after the bracket that closes the '<' at `open`.
inline std::size_t end_of_arguments(std::string_view text, std::size_t open) {
  long long angles = 0;
  long long parentheses = 0;
  for (std::size_t i = open; i < text.size() && text[i] != ';'; ++i) {
    parentheses += int{text[i] == '('} - int{text[i] == ')'};
    if (parentheses == 0) angles += int{text[i] == '<'} - int{text[i] == '>'};
    if (angles == 0) return i + 1;
  }
  return std::string_view::npos;
}

// Strips namespaces and template arguments: "ns::scan<8>" becomes "scan".
inline std::string bare_name(std::string_view name) {
  name = name.substr(0, name.find('<'));
  const std::size_t scope = name.rfind("::");
  return std::string(scope == std::string_view::npos ? name : name.substr(scope + 2));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
