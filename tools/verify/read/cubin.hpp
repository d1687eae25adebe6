// What ptxas made of each function: registers, stack, shared memory and barriers.
#pragma once

#include <algorithm>
#include <climits>
#include <map>

#include "verify/read/elf.hpp"

namespace preflight::detail::verify {

struct machine_function {
  bool is_kernel = false;
  int registers = -1;
  int register_cap = 255;
  int frame_bytes = 0;   // its own
  int stack_bytes = 0;   // with its callees', unless the cubin is relocatable
  int shared_bytes = 0;  // with padding, and with its callees' unless the cubin is relocatable
  int barriers = 0;
  bool spills = false;
  std::vector<std::string> calls;
};

struct cubin {
  int sm = 0;
  bool is_relocatable = false;
  bool marks_spills = false;
  std::map<std::string, machine_function, std::less<>> functions;
};

class cubin_parser {
 public:
  explicit cubin_parser(std::string_view bytes) : elf_(bytes) {}

  cubin parse() && {
    if (elf_.header.e_machine != EM_CUDA) throw bad_input("not a cubin, or damaged");
    const int abi = elf_.header.e_ident[EI_ABIVERSION];
    if (abi != 7 && abi != 8) throw unknown_format(joined("has a cubin of the unknown version ", abi));
    result_.sm = static_cast<int>((abi == 7 ? elf_.header.e_flags : elf_.header.e_flags >> 8) & 0xFF);
    result_.is_relocatable = elf_.header.e_type == ET_REL;
    result_.marks_spills = abi == 8;

    for (const elf_section& section : elf_.sections) {
      if (machine_function* const function = owner_of(section, ".text.", true)) read_code(section, *function);
    }
    for (const elf_section& section : elf_.sections) {
      if (section.name == ".nv.info") read_attributes(section.bytes, nullptr);
      if (section.name == ".nv.callgraph") read_calls(section.bytes);
      if (machine_function* const function = owner_of(section, ".nv.info.")) {
        read_attributes(section.bytes, function);
      }
      if (machine_function* const function = owner_of(section, ".nv.shared."))
        read_shared(section, *function);
    }
    for (const elf_symbol& symbol : elf_.symbols) {
      constexpr int entry_point = 0x10;
      machine_function* const function = (symbol.other & entry_point) != 0 ? find(symbol.name) : nullptr;
      if (function) function->is_kernel = true;
    }
    for (const auto& [name, function] : result_.functions) {
      if (function.registers > 255) throw bad_input(joined("damaged: ", name, " has too many registers"));
    }
    return std::move(result_);
  }

 private:
  enum attribute : std::uint8_t {
    frame_size = 0x11,
    min_stack_size = 0x12,
    max_register_count = 0x1B,
    register_count = 0x2F,
    barrier_count = 0x4C,
    annotations = 0x55,
  };

  static int clamped(std::uint64_t bytes) {
    return static_cast<int>(std::min<std::uint64_t>(bytes, INT_MAX));
  }

  machine_function* find(std::string_view name) {
    const auto found = result_.functions.find(name);
    return found == result_.functions.end() ? nullptr : &found->second;
  }

  machine_function* owner_of(const elf_section& section, std::string_view prefix, bool add = false) {
    if (!starts_with(section.name, prefix)) return nullptr;
    const std::string_view name = section.name.substr(prefix.size());
    return add ? &result_.functions[std::string(name)] : find(name);
  }

  // Older cubins keep these two in the header of the code; an attribute overrides either.
  static void read_code(const elf_section& code, machine_function& function) {
    function.barriers = static_cast<int>(code.header.sh_flags >> 20 & 0x1F);
    if (code.header.sh_info >> 24 != 0) function.registers = static_cast<int>(code.header.sh_info >> 24);
  }

  // From sm_90 on, a finished cubin counts the driver's own 1 KiB, which the runtime does not report.
  void read_shared(const elf_section& shared, machine_function& function) const {
    constexpr int reserved = 1024;
    constexpr int far_over_any_limit = 1 << 30;
    const int bytes = std::min(clamped(shared.header.sh_size), far_over_any_limit);
    const bool counts_reserved = result_.sm >= 90 && !result_.is_relocatable && bytes >= reserved;
    function.shared_bytes = counts_reserved ? bytes - reserved : bytes;
  }

  // Each is a format, an attribute and 16 bits: the value itself, or the size of one that follows.
  void read_attributes(std::string_view bytes, machine_function* owner) {
    struct header {
      std::uint8_t format;
      attribute kind;
      std::uint16_t value;
    };
    constexpr int sized_format = 4;
    while (!bytes.empty()) {
      const auto item = read_at<header>(bytes, 0, "an attribute");
      if (item.format < 1 || item.format > sized_format)
        throw bad_input("damaged: an attribute has no format");
      const std::string_view body =
          slice(bytes, sizeof(item), item.format == sized_format ? item.value : 0, "an attribute");
      bytes.remove_prefix(sizeof(item) + body.size());
      if (!owner) {
        read_file_attribute(item.kind, body);
      } else if (item.kind == barrier_count) {
        owner->barriers = item.value & 0xFF;
      } else if (item.kind == max_register_count) {
        owner->register_cap = item.value;
      } else if (item.kind == annotations) {
        constexpr std::uint32_t spill_or_refill = 1;
        owner->spills = owner->spills || read_at<std::uint32_t>(body, 0, "an annotation") == spill_or_refill;
      }
    }
  }

  void read_file_attribute(attribute kind, std::string_view body) {
    if (kind != register_count && kind != frame_size && kind != min_stack_size) return;
    machine_function* const function = find(elf_.symbol_at(read_at<std::uint32_t>(body, 0, "a figure")).name);
    const auto value = read_at<std::uint32_t>(body, 4, "a figure");
    constexpr std::uint32_t unbounded = 0xFFFFFFFF;  // by recursion, which the PTX shows too
    if (!function || value == unbounded) return;
    if (kind == register_count) function->registers = clamped(value);
    if (kind == frame_size) function->frame_bytes = clamped(value);
    if (kind != register_count) function->stack_bytes = std::max(function->stack_bytes, clamped(value));
  }

  // Pairs of symbols in groups, each group under a pair that numbers it. The first holds the direct calls.
  void read_calls(std::string_view bytes) {
    struct edge {
      std::uint32_t caller;
      std::int32_t callee;
    };
    bool direct = false;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(edge)) {
      const auto call = read_at<edge>(bytes, at, "the call graph");
      if (call.caller == 0) {
        direct = call.callee == -1;
      } else if (machine_function* const caller = direct ? find(elf_.symbol_at(call.caller).name) : nullptr) {
        caller->calls.emplace_back(elf_.symbol_at(static_cast<std::uint32_t>(call.callee)).name);
      }
    }
  }

  elf_file elf_;
  cubin result_;
};

inline cubin parse_cubin(std::string_view bytes) { return cubin_parser(bytes).parse(); }

}  // namespace preflight::detail::verify
