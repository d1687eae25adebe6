// The sections and symbols of a 64-bit little-endian ELF file: a host object or a cubin.
#pragma once

#include <preflight/binary/reading.hpp>

#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The format is written out here, since the macros of <elf.h> clash with LLVM's names in a user's file.
namespace elf {

inline constexpr std::string_view magic = "\177ELF";
inline constexpr int relocatable_file = 1;
inline constexpr int cuda_machine = 190;

enum section_type : std::uint32_t {
  no_section = 0,
  symbol_table = 2,
  relocations = 4,
  no_bytes = 8,
  exported_symbols = 11,
  long_indices = 18,
  first_processor_type = 0x70000000,
};
enum section_flag : std::uint64_t { allocated = 2, executable = 4 };
enum symbol_type { function_symbol = 2, section_symbol = 3, file_symbol = 4 };

struct file_header {
  char magic[4];
  std::uint8_t word_size;
  std::uint8_t byte_order;
  std::uint8_t identity_version;
  std::uint8_t abi;
  std::uint8_t abi_version;
  std::uint8_t padding[7];
  std::uint16_t type;
  std::uint16_t machine;
  std::uint32_t version;
  std::uint64_t entry;
  std::uint64_t segments_at;
  std::uint64_t sections_at;
  std::uint32_t flags;
  std::uint16_t header_bytes;
  std::uint16_t segment_bytes;
  std::uint16_t segment_count;
  std::uint16_t section_bytes;
  std::uint16_t section_count;
  std::uint16_t names_section;
};

struct segment_header {
  std::uint32_t type;
  std::uint32_t flags;
  std::uint64_t offset;
  std::uint64_t addresses[2];
  std::uint64_t size;
  std::uint64_t size_in_memory;
  std::uint64_t alignment;
};

struct section_header {
  std::uint32_t name;
  std::uint32_t type;
  std::uint64_t flags;
  std::uint64_t address;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint32_t link;
  std::uint32_t info;
  std::uint64_t alignment;
  std::uint64_t entry_bytes;
};

struct symbol_entry {
  std::uint32_t name;
  std::uint8_t info;  // the binding, then the type, in 4 bits each
  std::uint8_t other;
  std::uint16_t section;
  std::uint64_t value;
  std::uint64_t size;
};

struct relocation {
  std::uint64_t offset;
  std::uint32_t type;
  std::uint32_t symbol;
  std::int64_t addend;
};

}  // namespace elf

struct elf_section {
  std::string_view name;
  std::string_view bytes;  // empty for a section with no data in the file
  elf::section_header header;
};

struct elf_symbol {
  std::string_view name;
  std::uint64_t value;
  std::uint64_t size;
  std::uint32_t section;  // 0 if it is in none
  int type;
  int other;
  bool is_local;
  bool is_defined;
};

// A parsed view of an ELF file. The bytes must outlive it.
class elf_file {
 public:
  read_fault fault;
  elf::file_header header{};
  std::vector<elf_section> sections;
  std::vector<elf_symbol> symbols;

  explicit elf_file(std::string_view bytes) {
    if (bytes.empty()) fault.note(read_fault_kind::truncated, "the file is empty");
    if (!starts_with(elf::magic, bytes.substr(0, elf::magic.size())))
      fault.note(read_fault_kind::damaged, "not an ELF file");
    header = read_at<elf::file_header>(bytes, 0, "the ELF header", fault);
    if (header.word_size != 2 || header.byte_order != 1)
      fault.note(read_fault_kind::unknown, "is not 64-bit little-endian ELF");
    if (fault) return;
    read_sections(bytes);
    for (std::uint64_t i = 0; i < header.segment_count && !fault; ++i) {
      using segment_header = elf::segment_header;
      const auto segment = read_at<segment_header>(bytes, header.segments_at + i * sizeof(segment_header),
                                                   "the segment table", fault);
      slice(bytes, segment.offset, segment.size, "a segment", fault);
    }
    for (const elf_section& section : sections) {
      if (section.header.type == elf::symbol_table && symbols.empty()) read_symbols(section);
    }
  }

  // Adds the dynamic symbols of a program or a shared library, which survive `strip`.
  void add_exported_symbols() {
    for (const elf_section& section : sections) {
      if (section.header.type == elf::exported_symbols) read_symbols(section);
    }
  }

  // An index out of range records a fault and returns an empty section.
  elf_section section_at(std::uint64_t index) {
    if (index < sections.size()) return sections[index];
    fault.note(read_fault_kind::damaged, "it refers to a section that it does not have");
    return {};
  }

  elf_symbol symbol_at(std::uint64_t index) {
    if (index < symbols.size()) return symbols[index];
    fault.note(read_fault_kind::damaged, "it refers to a symbol that it does not have");
    return {};
  }

 private:
  static constexpr std::uint16_t first_special_index = 0xFF00;
  static constexpr std::uint16_t index_is_elsewhere = 0xFFFF;

  std::string_view string_at(std::string_view table, std::uint64_t offset) {
    const std::size_t end = table.find('\0', offset);
    if (end != std::string_view::npos) return table.substr(offset, end - offset);
    fault.note(read_fault_kind::damaged, "a name lies outside its table");
    return {};
  }

  std::string_view bytes_of(const elf::section_header& section, std::string_view file) {
    if (section.type == elf::no_section || section.type == elf::no_bytes) return {};
    // Some of NVIDIA's own types, such as a relocatable cubin's shared memory, have a size and no bytes.
    read_fault ignored;
    const bool may_lack_bytes =
        header.machine == elf::cuda_machine && section.type >= elf::first_processor_type;
    return slice(file, section.offset, section.size, "a section", may_lack_bytes ? ignored : fault);
  }

  void read_sections(std::string_view bytes) {
    using section_header = elf::section_header;
    if (header.sections_at == 0 || header.section_bytes != sizeof(section_header))
      return fault.note(read_fault_kind::damaged, "it has no section table");
    // A file with more sections than its header can count keeps the real numbers in the first one.
    const auto first = read_at<section_header>(bytes, header.sections_at, "the section table", fault);
    const std::uint64_t count = header.section_count != 0 ? header.section_count : first.size;
    for (std::uint64_t i = 0; i < count && !fault; ++i) {
      const auto section =
          read_at<section_header>(bytes, header.sections_at + i * sizeof(first), "the section table", fault);
      sections.push_back({{}, bytes_of(section, bytes), section});
    }
    const std::string_view names =
        section_at(header.names_section != index_is_elsewhere ? header.names_section : first.link).bytes;
    for (elf_section& section : sections) section.name = string_at(names, section.header.name);
  }

  void read_symbols(const elf_section& table) {
    std::string_view long_indices;
    for (const elf_section& section : sections) {
      if (section.header.type == elf::long_indices) long_indices = section.bytes;
    }
    const std::string_view names = section_at(table.header.link).bytes;
    for (std::size_t i = 0; i * sizeof(elf::symbol_entry) < table.bytes.size() && !fault; ++i) {
      const auto symbol =
          read_at<elf::symbol_entry>(table.bytes, i * sizeof(elf::symbol_entry), "a symbol", fault);
      std::uint32_t section = symbol.section < first_special_index ? symbol.section : 0;
      if (symbol.section == index_is_elsewhere)
        section = read_at<std::uint32_t>(long_indices, i * sizeof(section), "a symbol's section", fault);
      symbols.push_back({string_at(names, symbol.name), symbol.value, symbol.size, section, symbol.info & 0xF,
                         symbol.other, symbol.info >> 4 == 0, symbol.section != 0});
    }
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
