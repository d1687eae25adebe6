// What must be in place before the program starts. Each check throws a failure that names the cause.
#pragma once

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "common/files.hpp"
#include "run/launcher/command_line.hpp"

#if !defined(PREFLIGHT_INSTALLED_LIBRARY_DIR)
#define PREFLIGHT_INSTALLED_LIBRARY_DIR "../lib/preflight"
#endif

namespace preflight::detail::run {

inline constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

// Gives errno.
inline int check_runnable(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return errno;
  return S_ISDIR(status.st_mode) ? EISDIR : access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

// The file that a shell would run.
inline std::string find_program(const std::string& name) {
  const bool is_path = contains(name, "/");
  int error = is_path ? check_runnable(name) : ENOENT;
  if (error == 0) return name;
  const char* const search = std::getenv("PATH");
  const std::string folders = is_path || name.empty() ? "" : joined(search ? search : "/usr/bin:/bin", ":");
  for (std::size_t at = 0, end = 0; (end = folders.find(':', at)) != std::string::npos; at = end + 1) {
    std::string path = joined(end == at ? "." : folders.substr(at, end - at), "/", name);
    const int here = check_runnable(path);
    if (here == 0) return path;
    if (here == EACCES && access(path.c_str(), F_OK) == 0) error = here;
  }
  if (error != ENOENT && error != ENOTDIR)
    throw failure(joined(name, " cannot be run: ", std::strerror(error), "."), not_runnable);
  throw failure(joined("the program ", name, " is not found",
                       is_path                            ? "."
                       : check_runnable("./" + name) == 0 ? joined(" in PATH. Write ./", name, ".")
                                                          : " in PATH."),
                not_found);
}

inline void check_driver() {
  constexpr int oldest = 12040;  // the first that tells a kernel's parameters
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!driver)
    throw failure(
        joined("there is no NVIDIA driver (", dlerror(), "). Install one, and check it with nvidia-smi."));
  auto* const ask = reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (!ask || ask(&version) != CUDA_SUCCESS || version == 0)
    throw failure(
        "there is no NVIDIA driver: libcuda.so.1 is only the toolkit's stub. Install one, and check it with "
        "nvidia-smi.");
  if (version < oldest) {
    throw failure(joined("the NVIDIA driver is for CUDA ", version / 1000, ".", version % 1000 / 10,
                         ", and 12.4 or later is needed. Update it."));
  }
}

inline void check_no_other_tool() {
  const char* const other = std::getenv(injection_variable);
  if (!other || *other == '\0') return;
  throw failure(joined("another profiler holds CUPTI, which serves one at a time: ", injection_variable,
                       " is set to ", other, ". Run the program under one tool."));
}

// Beside this program in a build folder, and in the prefix's lib once installed. The driver says nothing if
// it cannot load the library, so that is tried here.
inline std::string find_library() {
  char own[PATH_MAX];
  if (!realpath("/proc/self/exe", own))
    throw failure(joined("/proc/self/exe cannot be read: ", std::strerror(errno), "."));
  const std::string folder(own, std::strrchr(own, '/') + 1);
  constexpr const char* name = "libpreflight_run.so";
  std::string path = folder + name;
  if (access(path.c_str(), F_OK) != 0) path = joined(folder, PREFLIGHT_INSTALLED_LIBRARY_DIR "/", name);
  if (!dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    throw failure(joined(
        "its library does not load (", dlerror(),
        "). Install preflight-run whole, and put the folder of the toolkit's libcupti in LD_LIBRARY_PATH."));
  }
  return path;
}

// Before the run, which may be long, and without touching the file.
inline void check_writable(const std::string& path, const std::string& program) {
  if (path.empty()) return;
  if (is_same_file(path, program))
    throw failure(joined(path, " is the program, and the report would overwrite it."));
  struct stat report = {};
  const bool exists = stat(path.c_str(), &report) == 0;
  const std::string folder = joined(path.substr(0, path.rfind('/') + 1), ".");
  const int error = exists && S_ISDIR(report.st_mode) ? EISDIR
                    : access(exists ? path.c_str() : folder.c_str(), W_OK) == 0 ? 0
                                                                                : errno;
  if (error != 0) throw failure(joined(path, " cannot be written: ", std::strerror(error), "."));
}

}  // namespace preflight::detail::run
