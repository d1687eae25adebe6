// A hash of one kernel's code and its callees', which the other kernels of its file do not change.
// Tuning files store it, so it must stay the same in every release.
#pragma once

#include <preflight/binary/cubin.hpp>
#include <preflight/binary/ptx_module.hpp>
#include <preflight/support/fingerprint.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// `code_of(name, function)` gives one function's bytes. 0 if `functions` lacks the kernel.
template <class Functions, class CodeOf>
std::uint64_t fingerprint_among(const Functions& functions, std::string_view kernel, const CodeOf& code_of) {
  std::uint64_t hash = empty_fingerprint;
  std::set<std::string_view> seen;
  for (std::vector<std::string_view> pending{kernel}; !pending.empty();) {
    const auto found = functions.find(pending.back());
    pending.pop_back();
    if (found == functions.end() || !seen.insert(found->first).second) continue;
    hash = fingerprint_with(hash, code_of(found->first, found->second));
    pending.insert(pending.end(), found->second.calls.begin(), found->second.calls.end());
  }
  return seen.empty() ? 0 : hash;
}

inline std::uint64_t fingerprint_in(const elf_file& file, const cubin& read, std::string_view kernel) {
  return fingerprint_among(read.functions, kernel, [&](const std::string& name, const machine_function&) {
    // Bank 2 has the literals that do not fit in an instruction.
    const std::string parts[] = {".text." + name, ".nv.constant2." + name};
    std::string code;
    for (const elf_section& section : file.sections) {
      if (section.name == parts[0] || section.name == parts[1]) code += section.bytes;
    }
    return code;
  });
}

inline std::uint64_t fingerprint_in(std::string_view text, const ptx_module& read, std::string_view kernel) {
  return fingerprint_among(read.functions, kernel, [&](const std::string&, const ptx_function& function) {
    std::size_t end = function.body_offset;
    for (int depth = 1; depth > 0 && end < text.size(); ++end)
      depth += int{text[end] == '{'} - int{text[end] == '}'};
    return text.substr(function.head_offset, end - function.head_offset);
  });
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
