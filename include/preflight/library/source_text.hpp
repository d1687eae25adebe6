// PTX and CUDA source as editors save them.
#pragma once

#include <preflight/support/version.hpp>

#include <string>
#include <string_view>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline bool starts_with(std::string_view whole, std::string_view start) {
  return whole.substr(0, start.size()) == start;
}

inline bool contains(std::string_view whole, std::string_view part) {
  return whole.find(part) != std::string_view::npos;
}

inline bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
}

inline std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](std::size_t at) {
    return static_cast<unsigned char>(bytes[at + !big_endian]) * 256U +
           static_cast<unsigned char>(bytes[at + big_endian]);
  };
  std::string out;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    unsigned point = unit(at);
    if (point >> 10 == 0x36 && at + 3 < bytes.size()) {  // a surrogate pair
      at += 2;
      point = 0x10000 + ((point & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    const int tail = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    out += static_cast<char>(tail == 0 ? point : (0xFF80U >> tail) | (point >> 6 * tail));
    for (int i = tail - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((point >> 6 * i) & 0x3F));
  }
  return out;
}

// UTF-8 with plain line ends, no byte-order mark and no NULs at the end.
inline std::string clean_text(std::string_view bytes) {
  std::string decoded;
  if (starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF")) {
    decoded = from_utf16(bytes.substr(2), bytes[0] == '\xFE');
    bytes = decoded;
  }
  if (starts_with(bytes, "\xEF\xBB\xBF")) bytes.remove_prefix(3);
  while (!bytes.empty() && bytes.back() == '\0') bytes.remove_suffix(1);
  std::string out;
  out.reserve(bytes.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!starts_with(bytes.substr(i), "\r\n")) out += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return out;
}

// Comments and string literals become blanks, so that a search sees only code.
inline std::string blank_comments(std::string code) {
  for (std::size_t at = 0; at < code.size();) {
    const std::string_view rest = std::string_view(code).substr(at);
    std::size_t length = 0;
    if (starts_with(rest, "//")) {
      length = rest.find('\n');
    } else if (starts_with(rest, "/*")) {
      length = rest.find("*/", 2);
      if (length != std::string_view::npos) length += 2;
    } else if (rest[0] == '"') {
      for (length = 1; length < rest.size() && rest[length] != '"' && rest[length] != '\n'; ++length) {
        if (rest[length] == '\\') ++length;
      }
      ++length;
    }
    if (length == 0) ++at;
    for (; length > 0 && at < code.size(); --length) code[at++] = ' ';
  }
  return code;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
