// String and file helpers for the opt-in headers. The core avoids them, since <string> is slow to compile.
#pragma once

#include <preflight/support/compiler.hpp>

#include <cerrno>
#include <cstdio>
#include <string>
#include <string_view>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

inline bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

inline bool ends_with(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
inline bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$' ||
         (c & 0x80) != 0;
}

// Consumes a decimal number from the front of `text`. Returns -1 if there is none, or it is too long.
inline long long take_number(std::string_view& text) {
  constexpr std::size_t max_digits = 15;
  long long value = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    if (digits == max_digits) return -1;
    value = value * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return digits == 0 ? -1 : value;
}

inline std::string without_spaces(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (c != ' ') out += c;
  }
  return out;
}

// Appends a whole file to `bytes`, up to a total of `limit`. Returns errno, or 0 on success.
inline int append_file(const std::string& path, std::string& bytes, std::size_t limit = std::string::npos) {
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (!file) return errno;
  char block[16384];
  while (!std::feof(file) && !std::ferror(file) && bytes.size() <= limit)
    bytes.append(block, std::fread(block, 1, sizeof(block), file));
  const int failure = std::ferror(file) ? errno : bytes.size() > limit ? EFBIG : 0;
  static_cast<void>(std::fclose(file));
  return failure;
}

// The path "-" means standard output. Returns errno, or 0 on success.
inline int write_file(const std::string& path, const std::string& contents) {
  std::FILE* const file = path == "-" ? stdout : std::fopen(path.c_str(), "wbe");
  const bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool closed = file && (file == stdout ? std::fflush(file) : std::fclose(file)) == 0;
  return written && closed ? 0 : errno;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
