// The parts that the dry run's messages are made of.
#pragma once

#include <preflight/binary/symbol.hpp>
#include <preflight/check/contract.hpp>
#include <preflight/dry_run/search/footprint.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

inline std::string digits_of(wide number) { return decimal(number).c_str(); }

// "4092 B (1023 float)"
inline std::string length_words(wide bytes, const element_type& element) {
  text out;
  add_length(out, bytes, element.bytes, element.name);
  return out.c_str();
}

// "1024 float", rounded up.
inline std::string count_words(wide bytes, const element_type& element) {
  if (!element.name) return digits_of(bytes) + " B";
  text out;
  out.add("%s ", decimal(ceiling_divide(bytes, element.bytes)).c_str());
  out.add_name(element.name);
  return out.c_str();
}

inline std::string address_words(wide address) {
  text out;
  out.add("0x%llx", static_cast<unsigned long long>(address));
  return out.c_str();
}

inline std::string thread_words(const witness& w) {
  text out;
  out.add("thread (%u, %u, %u) of block (%u, %u, %u)", w.thread[0], w.thread[1], w.thread[2], w.block[0],
          w.block[1], w.block[2]);
  return out.c_str();
}

// "tile", of "_ZZ4scanPfE4tile"
inline std::string variable_words(const variable& v) {
  if (v.argument >= 0) return "argument " + std::to_string(v.argument + 1);
  if (v.is_private()) return "a local array";
  const std::string name = demangled_signature(v.name);
  const std::size_t scope = name.rfind("::");
  return (v.lives_in == space::shared ? "the shared array " : "the variable ") +
         (scope == std::string::npos ? name : name.substr(scope + 2));
}

// "solver.cu:12", or "helpers.cuh:7, from solver.cu:12". Empty without -lineinfo.
inline std::string line_words(const program& code, const site& place) {
  const auto one = [&](const source_line& at) {
    const auto file = std::find_if(code.files.begin(), code.files.end(),
                                   [&](const auto& each) { return each.first == at.file; });
    return file == code.files.end() || at.line == 0
               ? std::string()
               : base_name(file->second.c_str()) + (":" + std::to_string(at.line));
  };
  const std::string own = one(place.at);
  const std::string outer = one(place.in_kernel);
  return own.empty() || outer.empty() || outer == own ? own : own + ", from " + outer;
}

// "the read at solver.cu:12", or "a read"
inline std::string site_words(const program& code, std::uint32_t index) {
  const site& place = code.sites[index];
  const std::string line = line_words(code, place);
  const std::string what = place.kind == site_kind::read             ? "read"
                           : place.kind == site_kind::write          ? "write"
                           : place.kind == site_kind::update         ? "atomic update"
                           : place.kind == site_kind::failed_assert  ? "assert"
                           : place.kind == site_kind::trap           ? "trap"
                           : place.kind == site_kind::loop           ? "loop"
                           : place.kind == site_kind::tangled_branch ? "branch"
                           : place.kind == site_kind::unknown_call   ? "call"
                                                                     : "instruction";
  return line.empty() ? (contains("ai", what.substr(0, 1)) ? "an " : "a ") + what
                      : "the " + what + " at " + line;
}

inline std::string unjudged_words(const program& code, std::uint32_t index) {
  const site& place = code.sites[index];
  const std::string start = "Not judged: " + site_words(code, index);
  if (place.kind == site_kind::unknown_instruction)
    return start + ", " + place.detail + ", whose addresses are not followed.";
  if (place.kind == site_kind::tangled_branch)
    return start + " into the middle of a loop, and the threads that take it.";
  if (place.kind == site_kind::loop) return start + ", since following it spent its budget.";
  if (place.kind != site_kind::unknown_call) return start + ", since the search spent its budget.";
  if (place.detail.empty()) return start + " through a pointer.";
  return start + " of " + written_name(place.detail) +
         ", which is recursive, in another file, or past the limit of size.";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
