// The sections and symbols of a 64-bit little-endian ELF file: a host object or a cubin.
#pragma once

#include <elf.h>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

struct elf_section {
  std::string_view name;
  std::string_view bytes;  // empty for a section that only reserves room
  Elf64_Shdr header;
};

struct elf_symbol {
  std::string_view name;
  std::uint64_t value;
  std::uint32_t section;  // 0 if it is in none
  int type;
  int other;
  bool is_local;
  bool is_defined;
};

// Views the bytes that it is given.
class elf_file {
 public:
  Elf64_Ehdr header{};
  std::vector<elf_section> sections;
  std::vector<elf_symbol> symbols;

  explicit elf_file(std::string_view bytes) {
    if (bytes.empty()) throw bad_input("the file is empty");
    if (!starts_with(bytes, ELFMAG)) throw bad_input("not an ELF file, or damaged");
    header = read_at<Elf64_Ehdr>(bytes, 0, "the ELF header");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB) {
      throw unknown_format("is not 64-bit little-endian ELF");
    }
    read_sections(bytes);
    for (const elf_section& section : sections) {
      if (section.header.sh_type == SHT_SYMTAB) read_symbols(section);
    }
  }

  const elf_section& section_at(std::uint64_t index) const {
    if (index >= sections.size()) throw bad_input("damaged: it refers to a section that it does not have");
    return sections[index];
  }

  const elf_symbol& symbol_at(std::uint64_t index) const {
    if (index >= symbols.size()) throw bad_input("damaged: it refers to a symbol that it does not have");
    return symbols[index];
  }

 private:
  static std::string_view string_at(std::string_view table, std::uint64_t offset) {
    const std::size_t end = table.find('\0', offset);
    if (end == std::string_view::npos) throw bad_input("damaged: a name lies outside its table");
    return table.substr(offset, end - offset);
  }

  static bool only_reserves_room(const Elf64_Shdr& section, const Elf64_Ehdr& file) {
    // A relocatable cubin gives its variables types of NVIDIA's own.
    constexpr std::uint32_t global = SHT_LOPROC + 7;
    constexpr std::uint32_t local = SHT_LOPROC + 9;
    constexpr std::uint32_t shared = SHT_LOPROC + 10;
    constexpr std::uint32_t reserved_shared = SHT_LOPROC + 21;
    const std::uint32_t type = section.sh_type;
    return type == SHT_NULL || type == SHT_NOBITS ||
           (file.e_machine == EM_CUDA &&
            (type == global || type == local || type == shared || type == reserved_shared));
  }

  void read_sections(std::string_view bytes) {
    if (header.e_shoff == 0 || header.e_shentsize != sizeof(Elf64_Shdr)) {
      throw bad_input("damaged: it has no section table");
    }
    // A file with more sections than its header can count keeps the real numbers in the first one.
    const auto first = read_at<Elf64_Shdr>(bytes, header.e_shoff, "the section table");
    const std::uint64_t count = header.e_shnum != 0 ? header.e_shnum : first.sh_size;
    for (std::uint64_t i = 0; i < count; ++i) {
      const auto section =
          read_at<Elf64_Shdr>(bytes, header.e_shoff + i * sizeof(first), "the section table");
      const bool is_empty = only_reserves_room(section, header);
      sections.push_back(
          {{}, is_empty ? "" : slice(bytes, section.sh_offset, section.sh_size, "a section"), section});
    }
    const std::string_view names =
        section_at(header.e_shstrndx != SHN_XINDEX ? header.e_shstrndx : first.sh_link).bytes;
    for (elf_section& section : sections) section.name = string_at(names, section.header.sh_name);
  }

  void read_symbols(const elf_section& table) {
    std::string_view long_indices;
    for (const elf_section& section : sections) {
      if (section.header.sh_type == SHT_SYMTAB_SHNDX) long_indices = section.bytes;
    }
    const std::string_view names = section_at(table.header.sh_link).bytes;
    for (std::size_t i = 0; i * sizeof(Elf64_Sym) < table.bytes.size(); ++i) {
      const auto symbol = read_at<Elf64_Sym>(table.bytes, i * sizeof(Elf64_Sym), "a symbol");
      std::uint32_t section = symbol.st_shndx < SHN_LORESERVE ? symbol.st_shndx : 0;
      if (symbol.st_shndx == SHN_XINDEX) {
        section = read_at<std::uint32_t>(long_indices, i * sizeof(section), "a symbol's section");
      }
      symbols.push_back({string_at(names, symbol.st_name), symbol.st_value, section,
                         ELF64_ST_TYPE(symbol.st_info), symbol.st_other,
                         ELF64_ST_BIND(symbol.st_info) == STB_LOCAL, symbol.st_shndx != SHN_UNDEF});
    }
  }
};

}  // namespace preflight::detail::verify
