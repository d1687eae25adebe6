// Reads the entries of a fatbin, the container for an object's or a program's device code.
#pragma once

#include <preflight/binary/reading.hpp>

#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline constexpr std::string_view fatbin_magic = "\x50\xED\x55\xBA";

enum class code_kind : std::uint16_t { ptx = 1, cubin = 2, link_time_ir = 8 };

enum class compression { none, lz4, zstd, unknown };

struct fatbin_entry {
  code_kind kind;
  int sm;
  std::string_view variant;  // the "a" of sm_90a
  compression codec;
  std::string_view payload;  // a view of the input; padded unless it is compressed
  std::uint64_t uncompressed_bytes;
};

struct fatbin {
  read_fault fault;
  std::vector<fatbin_entry> entries;
  std::size_t bytes = 0;  // with its header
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
    std::uint32_t compressed_bytes;
    std::uint32_t unread[2];
    std::int32_t sm;
  };
  constexpr std::uint64_t flags_at = 40;
  constexpr std::uint64_t uncompressed_bytes_at = 56;
  constexpr std::uint64_t lz4_flag = 0x2000;
  constexpr std::uint64_t zstd_flag = 0x8000;
  constexpr std::uint64_t other_codec_flags = 0x1000 | 0x4000;
  constexpr std::uint64_t arch_specific_flag = 0x100000;
  constexpr std::uint64_t family_flag = 0x200000;

  fatbin result;
  read_fault& fault = result.fault;
  const auto file = read_at<file_header>(bytes, 0, "the fatbin header", fault);
  std::string_view rest = starts_with(bytes, fatbin_magic)
                              ? slice(bytes, file.header_bytes, file.body_bytes, "the device code", fault)
                              : "";
  if (!starts_with(bytes, fatbin_magic) || file.version != 1)
    fault.note(read_fault_kind::unknown, "holds device code in a format that is not known");
  result.bytes = file.header_bytes + rest.size();
  while (!rest.empty() && !fault) {
    read_fault overrun;
    const auto entry = read_at<entry_header>(rest, 0, "", overrun);
    const std::string_view payload = slice(rest, entry.header_bytes, entry.payload_bytes, "", overrun);
    if (overrun || entry.header_bytes < sizeof(entry)) {
      fault.note(read_fault_kind::damaged, "one of the fatbin's entries does not fit in it");
    } else {
      const std::string_view header = rest.substr(0, entry.header_bytes);
      const auto flags = read_at<std::uint64_t>(header, flags_at, "", overrun);
      const char* const variant = (flags & arch_specific_flag) != 0 ? "a"
                                  : (flags & family_flag) != 0      ? "f"
                                                                    : "";
      const compression codec = (flags & other_codec_flags) != 0 ? compression::unknown
                                : (flags & zstd_flag) != 0       ? compression::zstd
                                : (flags & lz4_flag) != 0        ? compression::lz4
                                                                 : compression::none;
      const bool is_compressed = codec != compression::none;
      result.entries.push_back({entry.kind, entry.sm, variant, codec,
                                is_compressed ? payload.substr(0, entry.compressed_bytes) : payload,
                                is_compressed
                                    ? read_at<std::uint64_t>(header, uncompressed_bytes_at, "", overrun)
                                    : payload.size()});
      rest.remove_prefix(entry.header_bytes + payload.size());
    }
  }
  return result;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
