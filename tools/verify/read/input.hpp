// Files, and the errors of reading them.
#pragma once

#include <preflight/binary/reading.hpp>

#include <sys/stat.h>

#include <stdexcept>

#include "common/files.hpp"

namespace preflight::detail::verify {

using namespace tools;

// Input that is missing, cut short or damaged. It stops the program.
struct bad_input : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Input that may be valid, in a form that this program cannot read. What depends on it is not verified.
struct unknown_format : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The library's readers record a fault and do not throw.
inline void throw_on_fault(const read_fault& fault) {
  if (fault.kind == read_fault_kind::unknown) throw unknown_format(fault.why);
  if (fault) throw bad_input(joined("truncated or damaged: ", fault.why));
}

template <class Read>
Read checked_read(Read read) {
  throw_on_fault(read.fault);
  return read;
}

inline constexpr std::size_t max_binary_mib = 4096;
inline constexpr std::size_t max_text_mib = 256;  // also of a pipe, whose length is not known

inline std::string read_file(const std::string& path, std::size_t mebibytes = max_binary_mib) {
  struct stat status = {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    mebibytes = std::min(mebibytes, max_text_mib);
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
auto parse_file(const std::string& path, Parse parse, std::size_t mebibytes = max_binary_mib) {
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

}  // namespace preflight::detail::verify
