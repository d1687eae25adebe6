// The images in a fatbin, which is how an object or a program holds its device code.
#pragma once

#include <preflight/binary/reading.hpp>

#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";

enum class code_kind : std::uint16_t { ptx = 1, cubin = 2, link_time_ir = 8 };

struct fatbin_entry {
  code_kind kind;
  int sm;
  bool is_compressed;
  std::string_view payload;  // padded, and within the bytes that were read
};

struct fatbin {
  read_fault fault;
  std::vector<fatbin_entry> entries;
};

inline fatbin read_fatbin(std::string_view bytes) {
  struct file_header {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_bytes;
    std::uint64_t body_bytes;
  };
  struct entry_header {
    code_kind kind;
    std::uint16_t version;
    std::uint32_t header_bytes;
    std::uint64_t payload_bytes;
    std::uint32_t unread[3];
    std::int32_t sm;
  };
  constexpr std::uint64_t flags_at = 40;
  constexpr std::uint64_t compressed = 0x1000 | 0x2000 | 0x4000 | 0x8000;  // 0x2000 is LZ4, and 0x8000 zstd

  fatbin result;
  read_fault& fault = result.fault;
  const auto file = read_at<file_header>(bytes, 0, "the fatbin header", fault);
  std::string_view rest = starts_with(bytes, fatbin_magic)
                              ? slice(bytes, file.header_bytes, file.body_bytes, "the device code", fault)
                              : "";
  if (!starts_with(bytes, fatbin_magic) || file.version != 1)
    fault.note(flaw::unknown, "holds device code in a format that is not known");
  while (!rest.empty() && !fault) {
    read_fault overrun;
    const auto entry = read_at<entry_header>(rest, 0, "", overrun);
    const std::string_view payload = slice(rest, entry.header_bytes, entry.payload_bytes, "", overrun);
    if (overrun || entry.header_bytes < sizeof(entry)) {
      fault.note(flaw::damaged, "one of the fatbin's entries does not fit in it");
    } else {
      const auto flags = read_at<std::uint64_t>(rest.substr(0, entry.header_bytes), flags_at, "", overrun);
      result.entries.push_back({entry.kind, entry.sm, (flags & compressed) != 0, payload});
      rest.remove_prefix(entry.header_bytes + payload.size());
    }
  }
  return result;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
