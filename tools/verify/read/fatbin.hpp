// The table of contents of the device code in an object. The images themselves may be compressed.
#pragma once

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

enum class image_kind : std::uint16_t { ptx = 1, cubin = 2, link_time_ir = 8 };

struct fatbin_entry {
  image_kind kind;
  int sm;
};

inline std::vector<fatbin_entry> parse_fatbin(std::string_view bytes) {
  struct file_header {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_bytes;
    std::uint64_t body_bytes;
  };
  struct entry_header {
    image_kind kind;
    std::uint16_t version;
    std::uint32_t header_bytes;
    std::uint64_t image_bytes;
    std::uint32_t unread[3];
    std::int32_t sm;
  };

  const auto file = read_at<file_header>(bytes, 0, "the fatbin header");
  if (file.magic != 0xBA55ED50 || file.version != 1) {
    throw unknown_format("holds device code in a format that is not known");
  }
  std::vector<fatbin_entry> entries;
  std::string_view rest = slice(bytes, file.header_bytes, file.body_bytes, "the device code");
  while (!rest.empty()) {
    const auto entry = read_at<entry_header>(rest, 0, "a fatbin entry");
    if (entry.header_bytes < sizeof(entry)) throw bad_input("damaged: a fatbin entry is too short");
    slice(rest, entry.header_bytes, entry.image_bytes, "a device image");
    rest.remove_prefix(entry.header_bytes + entry.image_bytes);
    entries.push_back({entry.kind, entry.sm});
  }
  return entries;
}

}  // namespace preflight::detail::verify
