// The program or shared library that a kernel's stub lies in, and the fatbins there that have the kernel.
#pragma once

#include <preflight/binary/mapped_file.hpp>
#include <preflight/binary/symbol.hpp>
#include <preflight/dry_run/find/selection.hpp>

#include <memory>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct code_mapping {
  unsigned long long begin = 0;
  unsigned long long end = 0;
  unsigned long long offset = 0;
  std::string file;  // its device, its inode and its path, which tell it from one that has taken its place

  std::string path() const { return file.substr(file.find('/')); }
};

inline std::vector<code_mapping> code_mappings() {
  std::string map;
  append_file("/proc/self/maps", map);
  std::vector<code_mapping> all;
  for (std::size_t at = 0, end = 0; (end = map.find('\n', at)) != std::string::npos; at = end + 1) {
    // "55d0c000-55d0e000 r-xp 00002000 08:01 1234   /usr/bin/solver"
    const std::string line = map.substr(at, end - at);
    if (!contains(line, "xp ") || !contains(line, " /")) continue;
    char* rest = nullptr;
    code_mapping& added = all.emplace_back();
    added.begin = std::strtoull(line.c_str(), &rest, 16);
    added.end = std::strtoull(rest + 1, &rest, 16);
    added.offset = std::strtoull(rest + std::strlen(" r-xp"), &rest, 16);
    added.file = rest;
  }
  return all;
}

// A key that is the same for a kernel's host stub and its device symbol.
inline std::string kernel_key(std::string_view symbol) {
  std::string key = demangled_signature(symbol);
  erase_all(key, "__device_stub__");
  return key;
}

// One source file's device code.
struct code_unit {
  std::uint64_t address;
  bool is_relocatable;
  std::vector<fatbin_entry> entries;
  bool is_listed = false;
  std::multimap<std::string, std::string> kernels;  // symbols by key, once they were asked for

  const std::multimap<std::string, std::string>& listed() {
    if (is_listed) return kernels;
    is_listed = true;
    // A kernel is declared for every architecture, so one entry that can be read lists them all.
    for (const code_kind kind : {code_kind::cubin, code_kind::ptx}) {
      for (auto entry = entries.begin(); entry != entries.end() && kernels.empty(); ++entry) {
        if (entry->kind == kind) list(unpack(*entry).bytes, kind);
      }
    }
    return kernels;
  }

 private:
  void list(std::string_view code, code_kind kind) {
    if (kind == code_kind::cubin) {
      for (const auto& [symbol, function] : read_cubin(elf_file(code)).functions) {
        if (function.is_kernel) kernels.emplace(kernel_key(symbol), symbol);
      }
      return;
    }
    constexpr std::string_view start = ".entry ";
    for (std::size_t at = 0; (at = code.find(start, at)) != std::string_view::npos;) {
      at += start.size();
      const std::string_view symbol = code.substr(at, code.find_first_of("( \n", at) - at);
      kernels.emplace(kernel_key(symbol), symbol);
    }
  }
};

struct stub_symbol {
  std::string_view name;           // empty in a stripped file
  bool is_elsewhere = false;       // the address is only a jump to another file
  std::uint64_t unit_address = 0;  // of the fatbin of the same source file, if that is known
};

class host_file {
 public:
  std::vector<code_unit> units;

  explicit host_file(const std::string& path) : file_(path), elf_(file_.bytes()) {
    for (const elf_section& section : elf_.sections) {
      const bool is_relocatable = section.name == "__nv_relfatbin";
      if (section.name != ".nv_fatbin" && !is_relocatable) continue;
      for (std::size_t at = 0; (at = section.bytes.find(fatbin_magic, at)) != std::string_view::npos;) {
        fatbin read = read_fatbin(section.bytes.substr(at));
        if (!read.fault)
          units.push_back({section.header.address + at, is_relocatable, std::move(read.entries), false, {}});
        at += std::max(read.bytes, fatbin_magic.size());
      }
    }
  }

  bool is_readable() const { return !elf_.fault; }

  bool may_export(std::string_view name) const {
    return std::any_of(elf_.sections.begin(), elf_.sections.end(),
                       [&](const elf_section& s) { return s.name == ".dynstr" && contains(s.bytes, name); });
  }

  stub_symbol stub_at(std::uint64_t offset) const {
    stub_symbol found;
    const auto code = std::find_if(elf_.sections.begin(), elf_.sections.end(), [&](const elf_section& s) {
      return offset - s.header.offset < s.bytes.size();
    });
    if (code == elf_.sections.end()) return found;
    found.is_elsewhere = starts_with(code->name, ".plt");
    const auto stub = std::find_if(elf_.symbols.begin(), elf_.symbols.end(), [&](const elf_symbol& s) {
      return s.type == elf::function_symbol && s.value == code->header.address + offset - code->header.offset;
    });
    if (stub == elf_.symbols.end()) return found;
    found.name = stub->name.substr(0, stub->name.find_first_of(".@"));
    // A linker keeps each file's local symbols together, and nvcc's name for the file's fatbin is among them.
    auto first = stub;
    while (first != elf_.symbols.begin() && first->is_local && first->type != elf::file_symbol) --first;
    int fatbins = 0;
    for (auto each = first + 1;
         stub->is_local && each != elf_.symbols.end() && each->is_local && each->type != elf::file_symbol;
         ++each) {
      if (each->name == "fatbinData") found.unit_address = ++fatbins == 1 ? each->value : 0;
    }
    return found;
  }

 private:
  mapped_file file_;
  elf_file elf_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
