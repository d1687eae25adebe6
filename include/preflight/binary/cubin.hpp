// Reads each function's resource usage from a cubin: registers, stack, shared memory and barriers.
#pragma once

#include <preflight/binary/elf.hpp>

#include <algorithm>
#include <climits>
#include <map>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct machine_function {
  bool is_kernel = false;
  int registers = -1;
  int register_cap = 255;
  int frame_bytes = 0;   // of this function alone
  int stack_bytes = 0;   // with its callees', unless the cubin is relocatable
  int shared_bytes = 0;  // with padding, and with its callees' unless the cubin is relocatable
  int barriers = 0;
  int required_block[3] = {};  // from .reqntid
  bool spills = false;
  std::vector<std::string> calls;
};

struct cubin {
  read_fault fault;
  int sm = 0;
  int virtual_sm = 0;  // of the PTX that it was compiled from; 0 if not recorded
  bool is_relocatable = false;
  bool marks_spills = false;
  std::map<std::string, machine_function, std::less<>> functions;
  std::vector<std::string> variables;  // in global and constant memory
};

class cubin_reader {
 public:
  explicit cubin_reader(elf_file& file) : elf_(file) {}

  cubin read() && {
    if (elf_.header.machine != elf::cuda_machine) fault_.note(read_fault_kind::damaged, "not a cubin");
    // Version 8 of the format moved the architecture up a byte.
    const int abi = elf_.header.abi_version;
    result_.sm = static_cast<int>((abi < 8 ? elf_.header.flags : elf_.header.flags >> 8) & 0xFF);
    if (abi < 8) result_.virtual_sm = static_cast<int>(elf_.header.flags >> 16 & 0xFF);
    result_.is_relocatable = elf_.header.type == elf::relocatable_file;
    result_.marks_spills = abi == 8;
    if (abi != 7 && abi != 8)
      fault_.note(read_fault_kind::unknown, "has a cubin of the unknown version " + std::to_string(abi));
    if (!fault_) read_functions();
    result_.fault = fault_;
    return std::move(result_);
  }

 private:
  void read_functions() {
    for (const elf_section& section : elf_.sections) {
      if (machine_function* const function = owner_of(section, ".text.", true)) read_code(section, *function);
    }
    for (const elf_section& section : elf_.sections) {
      if (section.name == ".nv.info") read_attributes(section.bytes, nullptr);
      if (section.name == ".note.nv.cuinfo") read_virtual_architecture(section.bytes);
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
      const std::string_view home =
          symbol.section < elf_.sections.size() ? elf_.sections[symbol.section].name : "";
      if ((starts_with(home, ".nv.global") || home == ".nv.constant3") && symbol.size != 0 &&
          !starts_with(symbol.name, "."))
        result_.variables.emplace_back(symbol.name);
    }
    for (const auto& [name, function] : result_.functions) {
      if (function.registers > 255) fault_.note(read_fault_kind::damaged, name + " has too many registers");
    }
  }

  enum attribute : std::uint8_t {
    required_threads = 0x10,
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

  // The note's header and owner name are followed by a 16-bit version and the 16-bit architecture.
  void read_virtual_architecture(std::string_view note) {
    constexpr int architecture_at = 26;
    read_fault ignored;
    result_.virtual_sm = read_at<std::uint16_t>(note, architecture_at, "", ignored);
  }

  // Older cubins keep barriers and registers in the code's section header. An attribute overrides either.
  static void read_code(const elf_section& code, machine_function& function) {
    function.barriers = static_cast<int>(code.header.flags >> 20 & 0x1F);
    if (code.header.info >> 24 != 0) function.registers = static_cast<int>(code.header.info >> 24);
  }

  // From sm_90 on, a linked cubin includes the driver's reserved 1 KiB, which the runtime does not report.
  void read_shared(const elf_section& shared, machine_function& function) const {
    constexpr int reserved = 1024;
    constexpr int saturation_limit = 1 << 30;
    const int bytes = std::min(clamped(shared.header.size), saturation_limit);
    const bool counts_reserved = result_.sm >= 90 && !result_.is_relocatable && bytes >= reserved;
    function.shared_bytes = counts_reserved ? bytes - reserved : bytes;
  }

  // An attribute has a format, a kind and 16 bits that hold either its value or the size of a value that
  // follows. `owner` is null for the file-wide section.
  void read_attributes(std::string_view bytes, machine_function* owner) {
    struct header {
      std::uint8_t format;
      attribute kind;
      std::uint16_t value;
    };
    constexpr int sized_format = 4;
    while (!bytes.empty() && !fault_) {
      const auto item = read_at<header>(bytes, 0, "an attribute", fault_);
      if (item.format < 1 || item.format > sized_format)
        return fault_.note(read_fault_kind::damaged, "an attribute has no format");
      const std::string_view body =
          slice(bytes, sizeof(item), item.format == sized_format ? item.value : 0, "an attribute", fault_);
      bytes.remove_prefix(sizeof(item) + body.size());
      if (!owner) {
        read_file_attribute(item.kind, body);
      } else if (item.kind == barrier_count) {
        owner->barriers = item.value & 0xFF;
      } else if (item.kind == required_threads) {
        for (int axis = 0; axis < 3; ++axis)
          owner->required_block[axis] = clamped(read_at<std::uint32_t>(body, 4ULL * axis, "a block", fault_));
      } else if (item.kind == max_register_count) {
        owner->register_cap = item.value;
      } else if (item.kind == annotations) {
        constexpr std::uint32_t spill_or_refill = 1;
        owner->spills =
            owner->spills || read_at<std::uint32_t>(body, 0, "an annotation", fault_) == spill_or_refill;
      }
    }
  }

  void read_file_attribute(attribute kind, std::string_view body) {
    if (kind != register_count && kind != frame_size && kind != min_stack_size) return;
    machine_function* const function =
        find(elf_.symbol_at(read_at<std::uint32_t>(body, 0, "a figure", fault_)).name);
    const auto value = read_at<std::uint32_t>(body, 4, "a figure", fault_);
    constexpr std::uint32_t unbounded = 0xFFFFFFFF;  // recursion, which the PTX shows too
    if (!function || value == unbounded) return;
    if (kind == register_count) function->registers = clamped(value);
    if (kind == frame_size) function->frame_bytes = clamped(value);
    if (kind != register_count) function->stack_bytes = std::max(function->stack_bytes, clamped(value));
  }

  // .nv.callgraph holds (caller, callee) pairs of symbol indices. A pair (0, -n) starts group n, and group 1
  // is the direct calls.
  void read_calls(std::string_view bytes) {
    struct edge {
      std::uint32_t caller;
      std::int32_t callee;
    };
    bool direct = false;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(edge)) {
      const auto call = read_at<edge>(bytes, at, "the call graph", fault_);
      if (call.caller == 0) {
        direct = call.callee == -1;
      } else if (machine_function* const caller = direct ? find(elf_.symbol_at(call.caller).name) : nullptr) {
        caller->calls.emplace_back(elf_.symbol_at(static_cast<std::uint32_t>(call.callee)).name);
      }
    }
  }

  elf_file& elf_;
  read_fault& fault_ = elf_.fault;
  cubin result_;
};

inline cubin read_cubin(elf_file file) { return cubin_reader(file).read(); }

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
