// What both programs ask of the file system.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <vector>

#include "common/words.hpp"

namespace preflight::detail::tools {

inline bool is_same_file(const std::string& a, const std::string& b) {
  struct stat first = {};
  struct stat second = {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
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

// To standard output for "-". Gives errno, which is 0 on success.
inline int write_file(const std::string& path, const std::string& contents) {
  std::FILE* const file = path == "-" ? stdout : std::fopen(path.c_str(), "wbe");
  const bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool closed = file && (file == stdout ? std::fflush(file) : std::fclose(file)) == 0;
  return written && closed ? 0 : errno;
}

}  // namespace preflight::detail::tools
