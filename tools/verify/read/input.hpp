// Files, the errors of reading them, and the joining of messages.
#pragma once

#include <preflight/binary/reading.hpp>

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

// The readers note a fault, and this program stops at one.
inline void require_sound(const read_fault& fault) {
  if (fault.kind == flaw::unknown) throw unknown_format(fault.why);
  if (fault) throw bad_input(joined("truncated or damaged: ", fault.why));
}

template <class Read>
Read sound(Read read) {
  require_sound(read.fault);
  return read;
}

inline std::string read_file(const std::string& path) {
  std::string bytes;
  if (const int failure = append_file(path, bytes))
    throw bad_input(joined("cannot be read: ", std::strerror(failure)));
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
