// Files, and bounds-checked access to their bytes. Every parser reads through this.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace preflight::detail::verify {

// Input that is missing, cut short or damaged. It stops the program.
struct bad_input : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Input that may be sound, in a form that this program cannot read. What depends on it is not verified.
struct unknown_format : std::runtime_error {
  using std::runtime_error::runtime_error;
};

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

// Removes the decimal number at the front of `text`; -1 if there is none or it is absurdly long.
inline long long take_number(std::string_view& text) {
  constexpr std::size_t most_digits = 15;
  long long value = 0;
  std::size_t digits = 0;
  for (; digits < text.size() && is_digit(text[digits]); ++digits) {
    if (digits == most_digits) return -1;
    value = value * 10 + (text[digits] - '0');
  }
  text.remove_prefix(digits);
  return digits == 0 ? -1 : value;
}

// One part of a message: text or a whole number.
struct message_part {
  message_part(std::string_view given) : text(given) {}
  message_part(const std::string& given) : text(given) {}
  message_part(const char* given) : text(given) {}
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  message_part(Integer given) : number(static_cast<long long>(given)), is_number(true) {}

  std::string_view text;
  long long number = 0;
  bool is_number = false;
};

// Not inlined, because every user of the gate waits for this program to compile.
__attribute__((noinline)) inline void append(std::string& out, std::initializer_list<message_part> parts) {
  for (const message_part& part : parts)
    out += part.is_number ? std::to_string(part.number) : std::string(part.text);
}

template <class... Parts>
void write(std::string& out, const Parts&... parts) {
  append(out, {parts...});
}

template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string out;
  append(out, {parts...});
  return out;
}

inline std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                              const char* what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw bad_input(joined("truncated or damaged: ", what, " lies past the end"));
  }
  return bytes.substr(offset, size);
}

template <class T>
T read_at(std::string_view bytes, std::uint64_t offset, const char* what) {
  T value;
  std::memcpy(&value, &slice(bytes, offset, sizeof(T), what).front(), sizeof(T));
  return value;
}

inline std::string read_file(const std::string& path) {
  std::FILE* const file = std::fopen(path.c_str(), "rb");
  if (!file) throw bad_input(joined("cannot be read: ", std::strerror(errno)));
  std::string bytes;
  char block[1 << 16];
  while (!std::feof(file) && !std::ferror(file))
    bytes.append(block, std::fread(block, 1, sizeof(block), file));
  const int failure = std::ferror(file) ? errno : 0;
  std::fclose(file);
  if (failure) throw bad_input(joined("cannot be read: ", std::strerror(failure)));
  return bytes;
}

// Runs `parse` on a file's bytes, and puts the file's name on any error.
template <class Parse>
auto parse_file(const std::string& path, Parse parse) {
  try {
    return parse(read_file(path));
  } catch (const bad_input& error) {
    throw bad_input(joined(path, ": error: ", error.what()));
  }
}

// In nanoseconds; -1 if there is no such file.
inline long long modified_at(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return -1;
  return status.st_mtim.tv_sec * 1000000000LL + status.st_mtim.tv_nsec;
}

// Empty if there is no such folder.
inline std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  if (DIR* const listing = opendir(folder.c_str())) {
    while (const dirent* const entry = readdir(listing)) names.emplace_back(entry->d_name);
    closedir(listing);
  }
  return names;
}

inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

}  // namespace preflight::detail::verify
