// Symbols: the forms in which the host's and the device's agree, and the form that the author wrote.
#pragma once

#include <preflight/support/demangle.hpp>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

inline void erase_all(std::string& text, std::string_view start, std::string_view end = "") {
  for (std::size_t at = 0; (at = text.find(start, at)) != std::string::npos;) {
    const std::size_t stop = text.find(end, at + start.size());
    if (stop == std::string::npos) return;
    text.erase(at, stop + end.size() - at);
  }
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
inline std::string linkage_free(std::string_view symbol) {
  symbol = without_file_prefix(symbol);
  if (!starts_with(symbol, "_Z")) return std::string(symbol);
  std::string key;
  for (std::size_t i = 0; i < symbol.size(); ++i) {
    if (symbol[i] != 'L' || i + 1 == symbol.size() || !is_digit(symbol[i + 1])) key += symbol[i];
  }
  return key;
}

// Empty on failure.
inline std::string demangled(std::string symbol) {
  // GCC mangles alignof in a way that its own library cannot read. sizeof... has the same shape.
  constexpr std::string_view alignment = "u11__alignof__";
  for (std::size_t at = 0; (at = symbol.find(alignment, at)) != std::string::npos;)
    symbol.replace(at, alignment.size(), "sP");
  text plain;
  add_demangled(plain, symbol.c_str());
  return plain.c_str();
}

// "void ns::scan<8>(float*, int)", or the symbol itself if it cannot be demangled.
inline std::string signature_of(std::string_view symbol) {
  std::string mangled(without_file_prefix(symbol));
  if (!starts_with(mangled, "_Z")) return mangled;
  std::string signature = demangled(mangled);
  // Where only the parameters are beyond the demangler, the front of the symbol still gives the name.
  for (std::size_t end = 0; signature.empty() && (end = mangled.find('E', end + 1)) != std::string::npos;) {
    const std::string name = demangled(mangled.substr(0, end + 1));
    if (ends_with(name, ">")) signature = joined("void ", name, "(...)");
  }
  if (signature.empty()) return mangled;
  erase_all(signature, "_INTERNAL_", "::");
  erase_all(signature, "[abi:", "]");
  return signature;
}

// Where "(float*, int)" starts in a signature; its end if it has no parameter list.
inline std::size_t parameters_start(const std::string& signature) {
  return ends_with(signature, ")") ? parameters_of(signature.c_str()) - signature.c_str() : signature.size();
}

// "ns::scan<8>"
inline std::string written_name(std::string_view symbol) {
  std::string name = signature_of(symbol);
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

// "scan", of "ns::scan<8>".
inline std::string bare_name(std::string_view name) {
  name = name.substr(0, name.find('<'));
  const std::size_t scope = name.rfind("::");
  return std::string(scope == std::string_view::npos ? name : name.substr(scope + 2));
}

// "scan<8>", of the symbol of something inside `outer<&scan<8>, ...>`.
inline std::string first_template_argument(std::string_view symbol) {
  std::string name = signature_of(symbol);
  erase_all(name, "(anonymous namespace)::");
  const std::size_t ampersand = name.find("<&");
  if (ampersand == std::string::npos) return name;
  name.erase(0, ampersand + 2);
  if (starts_with(name, "(")) name.erase(0, starts_with(name, "(void ") ? 6 : 1);
  std::size_t end = name.find_first_of("<(,>");
  if (end != std::string::npos && name[end] == '<') end = end_of_arguments(name, end);
  return name.substr(0, end);
}

}  // namespace preflight::detail::verify
