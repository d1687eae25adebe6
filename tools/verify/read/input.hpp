// Files, and the errors of reading them.
#pragma once

#include <preflight/binary/reading.hpp>

#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"

namespace preflight::detail::verify {

using namespace tools;

// Input that is missing, cut short or damaged. It stops the program.
struct bad_input : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Input that may be sound, in a form that this program cannot read. What depends on it is not verified.
struct unknown_format : std::runtime_error {
  using std::runtime_error::runtime_error;
};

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

inline constexpr std::size_t most_mebibytes_of_compiler_output = 4096;
inline constexpr std::size_t most_mebibytes_of_text = 256;  // also of a pipe, whose length is not known

inline std::string read_file(const std::string& path,
                             std::size_t mebibytes = most_mebibytes_of_compiler_output) {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    mebibytes = std::min(mebibytes, most_mebibytes_of_text);
  const std::size_t most = mebibytes << 20;
  std::string bytes;
  const int failure =
      static_cast<std::size_t>(status.st_size) > most ? EFBIG : append_file(path, bytes, most);
  if (failure == EFBIG) throw bad_input(joined("is over the limit of ", mebibytes, " MiB"));
  if (failure != 0) throw bad_input(joined("cannot be read: ", std::strerror(failure)));
  return bytes;
}

// Runs `parse` on a file's bytes, and puts the file's name on any error.
template <class Parse>
auto parse_file(const std::string& path, Parse parse,
                std::size_t mebibytes = most_mebibytes_of_compiler_output) {
  try {
    return parse(read_file(path, mebibytes));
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

inline std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

}  // namespace preflight::detail::verify
