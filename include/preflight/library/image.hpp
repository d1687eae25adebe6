// Validates an image before the driver loads it: the driver takes no size, and would read past the end of a
// truncated one. Anything that the readers do not understand is left to the driver.
#pragma once

#include <preflight/binary/cubin.hpp>
#include <preflight/binary/fatbin.hpp>
#include <preflight/binary/ptx.hpp>
#include <preflight/library/source_text.hpp>

#include <array>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

using block_size = std::array<int, 3>;

// The code for one architecture: the whole image, or one entry of a fatbin.
struct image_part {
  code_kind kind = code_kind::ptx;
  int sm = 0;
  bool was_read = false;
  std::map<std::string, block_size, std::less<>> required_blocks;  // by symbol
};

struct image {
  std::string bytes;         // ready for the driver
  std::string compiled_ptx;  // the PTX that NVRTC compiled the cubin from
  std::string built_for;     // "sm_80, compute_80"
  std::string fault;         // the error text that follows the image's name; empty if it is valid
  std::vector<image_part> parts;
  std::set<std::string, std::less<>> extern_shared_users;  // symbols; only PTX shows them
};

inline image_part part_of(const cubin& code) {
  image_part part{code_kind::cubin, code.sm, !code.fault, {}};
  for (const auto& [symbol, function] : code.functions) {
    const int* const block = function.required_block;
    if (part.was_read && block[0] != 0) part.required_blocks[symbol] = {block[0], block[1], block[2]};
  }
  return part;
}

inline image_part part_of(const ptx_module& code) {
  image_part part{code_kind::ptx, code.sm, !code.fault, {}};
  for (const auto& [symbol, function] : code.functions) {
    for (int axis = 0; part.was_read && function.required_block[0] != 0 && axis < 3; ++axis)
      part.required_blocks[symbol][axis] = static_cast<int>(function.required_block[axis]);
  }
  return part;
}

inline void record_extern_shared(image& read, const ptx_module& code) {
  if (code.fault) return;
  for (const std::string_view symbol : functions_with_extern_shared(code))
    read.extern_shared_users.emplace(symbol);
}

// The .reqntid of a kernel on architecture `sm`. It is zeros unless every part that the driver might pick
// could be read, and they all agree.
inline block_size required_block_of(const image& read, std::string_view symbol, int sm) {
  const bool has_own_cubin = std::any_of(read.parts.begin(), read.parts.end(), [&](const image_part& part) {
    return part.kind == code_kind::cubin && part.sm == sm;
  });
  std::set<block_size> blocks;
  for (const image_part& part : read.parts) {
    const bool is_cubin = part.kind == code_kind::cubin;
    const bool may_run =
        has_own_cubin ? is_cubin && part.sm == sm : part.sm <= sm && (!is_cubin || part.sm / 10 == sm / 10);
    const auto found = part.required_blocks.find(symbol);
    if (may_run) blocks.insert(found != part.required_blocks.end() ? found->second : block_size{});
  }
  return blocks.size() == 1 ? *blocks.begin() : block_size{};
}

inline std::string truncation_message(std::string_view bytes) {
  return "is truncated: its headers reach past its " + std::to_string(bytes.size()) + " bytes.";
}

// Each of the next three functions returns the error text, or "" for a valid image.
inline std::string inspect_cubin(image& read) {
  elf_file file(read.bytes);
  if (file.header.machine != elf::cuda_machine && read.bytes.size() >= sizeof(file.header))
    return "is a host object file, not a cubin. Build it with nvcc -cubin, -fatbin or -ptx.";
  if (file.fault.kind == read_fault_kind::truncated) return truncation_message(read.bytes);
  if (file.fault.kind == read_fault_kind::damaged) return "is a damaged cubin: " + file.fault.why + ".";
  read.parts.push_back(part_of(read_cubin(std::move(file))));
  read.built_for = "sm_" + std::to_string(read.parts[0].sm);
  return {};
}

inline std::string inspect_fatbin(image& read) {
  const fatbin table = read_fatbin(read.bytes);
  if (table.fault.kind == read_fault_kind::truncated) return truncation_message(read.bytes);
  if (table.fault.kind == read_fault_kind::damaged) return "is a damaged fatbin: " + table.fault.why + ".";
  if (table.entries.empty() && !table.fault) return "is an empty fatbin.";
  for (const fatbin_entry& entry : table.entries) {
    const bool is_ptx = entry.kind == code_kind::ptx;
    read.built_for += (read.built_for.empty() ? "" : ", ") + std::string(is_ptx ? "compute_" : "sm_") +
                      std::to_string(entry.sm);
    image_part& part = read.parts.emplace_back();
    if (entry.codec == compression::none && is_ptx) part = part_of(read_ptx(entry.payload));
    if (entry.codec == compression::none && entry.kind == code_kind::cubin)
      part = part_of(read_cubin(elf_file(entry.payload)));
    part.kind = entry.kind;
    part.sm = entry.sm;
  }
  return {};
}

inline std::string inspect_ptx(image& read) {
  const std::string& ptx = read.bytes;
  if (ptx.find_first_not_of(" \t\n") == std::string::npos) return "is empty.";
  const ptx_lexer start(ptx);
  if (start.at_end() && start.fault.kind != read_fault_kind::damaged)
    return "is empty or truncated: it holds only comments.";
  const ptx_module code = read_ptx(ptx);
  if (code.fault.kind == read_fault_kind::truncated && starts_with(".version", start.peek()))
    return "is truncated PTX: it ends in the middle of its header or of a function.";
  if (!contains(ptx, ".version") || ptx.find('\0') != std::string::npos) {
    return "is no cubin, fatbin or PTX. Build one with nvcc -cubin, -fatbin or -ptx, or give CUDA source to "
           "pf::compile.";
  }
  read.built_for = "sm_" + std::to_string(code.sm) + code.variant + " (PTX " + code.version + ")";
  read.parts.push_back(part_of(code));
  record_extern_shared(read, code);
  return {};
}

inline image inspect_image(std::string_view bytes) {
  image read;
  const std::string_view magic = bytes.substr(0, 4);
  if (bytes.empty()) {
    read.fault = "is empty.";
  } else if (starts_with(elf::magic, magic) || starts_with(fatbin_magic, magic)) {
    read.bytes = bytes;
    read.fault = starts_with(elf::magic, magic) ? inspect_cubin(read) : inspect_fatbin(read);
  } else {
    read.fault = decode_text(bytes, read.bytes) ? inspect_ptx(read) : bad_utf16;
  }
  return read;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
