// Looks an image over before the driver sees it: the driver is given no size, and reads past a truncated one.
#pragma once

#include <preflight/library/source_text.hpp>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class image_kind { cubin, fatbin, ptx };

struct image {
  image_kind kind = image_kind::ptx;
  std::string bytes;      // ready for the driver
  std::string built_for;  // "sm_80, compute_80"
  std::string fault;      // finishes a sentence that starts with the image's name; empty for a sound image
};

class image_reader {
 public:
  explicit image_reader(std::string_view bytes) : bytes_(bytes) {}

  bool has(std::uint64_t offset, std::uint64_t length) const {
    return offset <= bytes_.size() && length <= bytes_.size() - offset;
  }

  // 0 past the end.
  template <class Integer>
  std::uint64_t at(std::uint64_t offset) const {
    Integer value = 0;
    if (has(offset, sizeof(value))) std::memcpy(&value, bytes_.data() + offset, sizeof(value));
    return value;
  }

  std::string truncated() const {
    return "is truncated: its headers reach past its " + std::to_string(bytes_.size()) + " bytes.";
  }

 private:
  std::string_view bytes_;
};

inline std::string inspect_cubin(const image_reader& elf, std::string& built_for) {
  constexpr std::uint64_t header_bytes = 64;
  constexpr std::uint64_t segment_bytes = 56;
  constexpr unsigned machine_cuda = 190;
  if (!elf.has(0, header_bytes)) return elf.truncated();
  if (elf.at<std::uint16_t>(18) != machine_cuda)
    return "is a host object file, not a cubin. Build it with nvcc -cubin, -fatbin or -ptx.";
  // Version 8 of the format moved the architecture up a byte.
  built_for = "sm_" + std::to_string(elf.at<std::uint8_t>(elf.at<std::uint8_t>(8) >= 8 ? 49 : 48));

  const std::uint64_t segments = elf.at<std::uint64_t>(32);
  const std::uint64_t segment_count = elf.at<std::uint16_t>(56);
  const std::uint64_t sections = elf.at<std::uint64_t>(40);
  const std::uint64_t section_count = elf.at<std::uint16_t>(60);
  if (!elf.has(segments, segment_count * segment_bytes) ||
      !elf.has(sections, (section_count > 0 ? section_count : 1) * header_bytes)) {
    return elf.truncated();
  }
  for (std::uint64_t i = 0; i < segment_count; ++i) {
    const std::uint64_t segment = segments + i * segment_bytes;
    if (!elf.has(elf.at<std::uint64_t>(segment + 8), elf.at<std::uint64_t>(segment + 32)))
      return elf.truncated();
  }
  for (std::uint64_t i = 0; i < section_count; ++i) {
    const std::uint64_t section = sections + i * header_bytes;
    const std::uint64_t type = elf.at<std::uint32_t>(section + 4);
    // Code, symbols, strings and relocations. Other types may have a size and no bytes, as shared memory
    // does.
    const bool has_bytes = (type >= 1 && type <= 4) || type == 9;
    if (has_bytes && !elf.has(elf.at<std::uint64_t>(section + 24), elf.at<std::uint64_t>(section + 32)))
      return elf.truncated();
  }
  return {};
}

inline std::string inspect_fatbin(const image_reader& fatbin, std::string& built_for) {
  constexpr std::uint64_t least_entry_bytes = 32;
  constexpr unsigned kind_ptx = 1;
  const std::uint64_t first = fatbin.at<std::uint16_t>(6);
  if (!fatbin.has(0, 16) || !fatbin.has(first, fatbin.at<std::uint64_t>(8))) return fatbin.truncated();
  const std::uint64_t end = first + fatbin.at<std::uint64_t>(8);
  for (std::uint64_t entry = first; entry < end;) {
    const std::uint64_t header = fatbin.at<std::uint32_t>(entry + 4);
    const std::uint64_t payload = fatbin.at<std::uint64_t>(entry + 8);
    if (header < least_entry_bytes || header > end - entry || payload > end - entry - header) {
      return "is a damaged fatbin: one of its entries does not fit in it.";
    }
    built_for += std::string(built_for.empty() ? "" : ", ") +
                 (fatbin.at<std::uint16_t>(entry) == kind_ptx ? "compute_" : "sm_") +
                 std::to_string(fatbin.at<std::uint32_t>(entry + 28));
    entry += header + payload;
  }
  return built_for.empty() ? "is an empty fatbin." : "";
}

// The word after a directive such as ".target".
inline std::string ptx_directive(std::string_view code, std::string_view directive) {
  std::size_t start = code.find(directive);
  if (start != std::string_view::npos) start = code.find_first_not_of(" \t", start + directive.size());
  if (start == std::string_view::npos) return {};
  return std::string(code.substr(start, code.find_first_of(" \t\n,", start) - start));
}

inline std::string inspect_ptx(const std::string& ptx, std::string& built_for) {
  const std::string code = blank_comments(ptx);
  const std::size_t first = code.find_first_not_of(" \t\n");
  if (first == std::string::npos) {
    return ptx.find_first_not_of(" \t\n") == std::string::npos
               ? "is empty."
               : "is empty or truncated: it holds only comments.";
  }
  if (!contains(code, ".version") || ptx.find('\0') != std::string::npos) {
    if (starts_with(".version", std::string_view(code).substr(first))) return "is truncated PTX.";
    return "is no cubin, fatbin or PTX. Build one with nvcc -cubin, -fatbin or -ptx, or give CUDA source to "
           "pf::compile.";
  }
  built_for = ptx_directive(code, ".target") + " (PTX " + ptx_directive(code, ".version") + ")";

  long open = 0;
  for (const char c : code)
    open += static_cast<long>(c == '{' || c == '(') - static_cast<long>(c == '}' || c == ')');
  // Only the header and debug lines may follow the last statement.
  const std::size_t last = code.find_last_of(";}");
  const std::string_view tail = std::string_view(code).substr(last == std::string::npos ? 0 : last);
  if (open > 0 || contains(tail, ".entry") || contains(tail, ".visible") ||
      !contains(code, ".address_size")) {
    return "is truncated PTX: it ends in the middle of its header or of a function.";
  }
  return {};
}

inline image inspect_image(std::string_view bytes) {
  constexpr std::string_view elf_magic = "\177ELF";
  constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";
  image result;
  if (bytes.empty()) {
    result.fault = "is empty.";
  } else if (starts_with(elf_magic, bytes.substr(0, 4))) {
    result = {image_kind::cubin, std::string(bytes), {}, {}};
    result.fault = inspect_cubin(image_reader(bytes), result.built_for);
  } else if (starts_with(fatbin_magic, bytes.substr(0, 4))) {
    result = {image_kind::fatbin, std::string(bytes), {}, {}};
    result.fault = inspect_fatbin(image_reader(bytes), result.built_for);
  } else {
    result.bytes = clean_text(bytes);
    result.fault = inspect_ptx(result.bytes, result.built_for);
  }
  return result;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
