// Which of the process's files an address lies in.
#pragma once

#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdint>
#include <string>

namespace preflight::detail::run {

struct loaded_file {
  const char* path = nullptr;  // null if it is in none, and empty in the program itself
  std::uintptr_t base = 0;     // what the loader added to the file's addresses
  bool is_writable = false;
};

inline loaded_file file_containing(const void* pointer) {
  struct search {
    std::uintptr_t address;
    loaded_file found;
  } asked{reinterpret_cast<std::uintptr_t>(pointer), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* file, std::size_t /*size*/, void* data) {
        search& wanted = *static_cast<search*>(data);
        for (int i = 0; i < file->dlpi_phnum; ++i) {
          const auto& segment = file->dlpi_phdr[i];
          if (segment.p_type != PT_LOAD ||
              wanted.address - file->dlpi_addr - segment.p_vaddr >= segment.p_memsz)
            continue;
          wanted.found = {file->dlpi_name, file->dlpi_addr, (segment.p_flags & PF_W) != 0};
          return 1;
        }
        return 0;
      },
      &asked);
  return asked.found;
}

// Absolute, since the launcher may be in another folder.
inline std::string absolute_path_of(const loaded_file& file) {
  char path[PATH_MAX];
  return realpath(file.path[0] == '\0' ? "/proc/self/exe" : file.path, path) ? path : file.path;
}

}  // namespace preflight::detail::run
