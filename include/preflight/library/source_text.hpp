// Normalises the encoding and the line endings of PTX and CUDA source.
#pragma once

#include <preflight/support/strings.hpp>

#include <iconv.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Converts UTF-16 with a byte-order mark to UTF-8. Returns false if it is invalid.
inline bool from_utf16(std::string_view bytes, std::string& out) {
  const iconv_t decoder = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<long>(decoder) == -1) return false;
  out.resize(bytes.size() * 2);
  char* from = const_cast<char*>(bytes.data());
  char* to = out.data();
  std::size_t unread = bytes.size();
  std::size_t room = out.size();
  iconv(decoder, &from, &unread, &to, &room);
  iconv_close(decoder);
  out.resize(out.size() - room);
  // A C string's final NUL may follow the text.
  return unread == 0 || (unread == 1 && *from == '\0');
}

// Converts line endings to LF, and removes a byte-order mark and trailing NULs.
inline std::string normalise_text(std::string_view bytes) {
  if (starts_with(bytes, "\xEF\xBB\xBF")) bytes.remove_prefix(3);
  while (!bytes.empty() && bytes.back() == '\0') bytes.remove_suffix(1);
  std::string out;
  out.reserve(bytes.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (!starts_with(bytes.substr(i), "\r\n")) out += bytes[i] == '\r' ? '\n' : bytes[i];
  }
  return out;
}

inline constexpr const char* bad_utf16 =
    "is truncated or damaged UTF-16 text: iconv cannot decode it. Save it as UTF-8.";

// Converts a user's text to normalised UTF-8. Returns false for invalid UTF-16: report that as bad_utf16.
inline bool decode_text(std::string_view bytes, std::string& text) {
  std::string decoded;
  const bool is_utf16 = starts_with(bytes, "\xFF\xFE") || starts_with(bytes, "\xFE\xFF");
  if (is_utf16 && !from_utf16(bytes, decoded)) return false;
  text = normalise_text(is_utf16 ? decoded : bytes);
  return true;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
