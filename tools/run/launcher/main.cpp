// preflight-run: checks that the program can be watched, runs it, and writes the reports.
#include <preflight/watch/modes.hpp>

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <functional>

#include "common/files.hpp"
#include "run/launcher/processes.hpp"
#include "run/launcher/supervisor.hpp"

#if !defined(PREFLIGHT_INSTALLED_LIBRARY_DIR)
#define PREFLIGHT_INSTALLED_LIBRARY_DIR "../lib/preflight"
#endif

namespace preflight::detail::run {
namespace {

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

// Returns errno.
int check_runnable(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return errno;
  return S_ISDIR(status.st_mode) ? EISDIR : access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

// The file that a shell would run.
std::string find_program(const std::string& name) {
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
  if (error != ENOENT && error != ENOTDIR) throw_errno(name + " cannot be run", error, not_runnable);
  throw fatal_error(joined("the program ", name, " is not found",
                           is_path                            ? "."
                           : check_runnable("./" + name) == 0 ? joined(" in PATH. Write ./", name, ".")
                                                              : " in PATH."),
                    not_found);
}

void check_driver() {
  constexpr int oldest = 12040;  // the first with cuFuncGetParamInfo
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (!driver)
    throw fatal_error(
        joined("there is no NVIDIA driver (", dlerror(), "). Install one, and check it with nvidia-smi."));
  auto* const ask = reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (!ask || ask(&version) != CUDA_SUCCESS || version == 0)
    throw fatal_error(
        "there is no NVIDIA driver: libcuda.so.1 is only the toolkit's stub. Install one, and check it with "
        "nvidia-smi.");
  if (version < oldest) {
    throw fatal_error(joined("the NVIDIA driver is for CUDA ", version / 1000, ".", version % 1000 / 10,
                             ", and 12.4 or later is needed. Update it."));
  }
}

void check_no_other_tool() {
  const char* const other = std::getenv(injection_variable);
  if (!other || *other == '\0') return;
  throw fatal_error(joined("another profiler holds CUPTI, which serves one at a time: ", injection_variable,
                           " is set to ", other, ". Run the program under one tool."));
}

// Beside this program in the Python package, and else in the prefix's lib. The driver says nothing if
// it cannot load the library, so that is tried here.
std::string find_library() {
  char own[PATH_MAX];
  if (!realpath("/proc/self/exe", own)) throw_errno("/proc/self/exe cannot be read", errno);
  const std::string folder(own, std::strrchr(own, '/') + 1);
  constexpr const char* name = "libpreflight_run.so";
  std::string path = folder + name;
  if (access(path.c_str(), F_OK) != 0) path = joined(folder, PREFLIGHT_INSTALLED_LIBRARY_DIR "/", name);
  if (!dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
    throw fatal_error(joined("its library does not load (", dlerror(), "). Install preflight-run whole."));
  }
  return realpath(path.c_str(), own) ? own : path;
}

// Before the run, which may be long, and without touching the file.
void check_writable(const std::string& path, const std::string& executable, const command_line& options) {
  if (path.empty()) return;
  for (const std::string& input : options.suppress) {
    if (tools::is_same_file(path, input))
      throw fatal_error(joined(path, " is a file of --suppress, and the report would overwrite it."));
  }
  if (tools::is_same_file(path, executable))
    throw fatal_error(joined(path, " is the program, and the report would overwrite it."));
  struct stat report = {};
  const bool exists = stat(path.c_str(), &report) == 0;
  const std::string folder = joined(path.substr(0, path.rfind('/') + 1), ".");
  const int error = exists && S_ISDIR(report.st_mode) ? EISDIR
                    : access(exists ? path.c_str() : folder.c_str(), W_OK) == 0 ? 0
                                                                                : errno;
  if (error != 0) throw_errno(path + " cannot be written", error);
}

void check_guards_setting() {
  if (parse_setting(std::getenv("PREFLIGHT_GUARDS")) != setting::misspelt) return;
  text why;
  explain_invalid_setting(why, "PREFLIGHT_GUARDS");
  throw fatal_error(why.c_str());
}

void set_environment(const command_line& options, const std::string& library) {
  setenv(injection_variable, library.c_str(), 1);
  // Each Python that the program starts runs the sitecustomize.py in that folder, which then runs the user's
  // own. If the folder's name cannot stand in the list, the library starts the package itself.
  const std::string startup = joined(library.substr(0, library.rfind('/')), "/startup");
  const char* const python_path = std::getenv("PYTHONPATH");
  if (!contains(startup, ":"))
    setenv("PYTHONPATH",
           (python_path && *python_path != '\0' ? joined(startup, ":", python_path) : startup).c_str(), 1);
  std::string patterns;
  for (const std::string& pattern : options.only) write(patterns, pattern, "\n");
  options.only.empty() ? unsetenv(patterns_variable) : setenv(patterns_variable, patterns.c_str(), 1);
}

// False if it cannot be written.
bool write_report(const std::string& path, const std::string& contents) {
  const int error = write_file(path, contents);
  if (error != 0) print_message(joined("error: ", path, " cannot be written: ", std::strerror(error), "."));
  return error == 0;
}

int run(const command_line& options) {
  if (options.help) return write_file("-", usage) == 0 ? 0 : own_error;
  const std::string executable = find_program(options.command[0]);
  for (const std::string& report : {options.json, options.html, options.sarif})
    check_writable(report, executable, options);
  check_guards_setting();
  check_no_other_tool();
  check_driver();
  set_environment(options, find_library());

  totals all;
  all.command = options.command;
  termination end = supervise(options, executable, all);
  if (end.is_own_error) return own_error;
  print_message(as_summary(all));
  const auto gaps =
      std::count_if(all.kernels.begin(), all.kernels.end(), std::mem_fn(&kernel_total::has_gap));
  // A launch that found no room in the records was not checked either.
  const bool breaks_requirement = options.require_checked && (gaps > 0 || all.is_truncated);
  if (breaks_requirement) {
    print_message(joined(
        "error: --require-checked is not met, since ",
        gaps > 0 ? joined(gaps, " of your own kernels ", gaps == 1 ? "was" : "were", " not wholly checked.")
                 : "the records were full."));
  }
  if (options.error_exit_code != 0 && (!all.findings.empty() || breaks_requirement)) {
    end = {options.error_exit_code};
  } else if (options.error_exit_code != 0 && all.launches().all() + all.graph_launches == 0) {
    print_message(joined("error: no launch was watched",
                         all.unwatched_launches > 0 ? ", since --only picks none of the kernels" : "",
                         ", so nothing was checked. --error-exitcode 0 allows that."));
    if (end.status == 0) end = {own_error};
  }
  const bool has_json = options.json.empty() || write_report(options.json, as_json(all, end.status));
  const bool has_html = options.html.empty() || write_report(options.html, as_html(all));
  const bool has_sarif =
      options.sarif.empty() || write_report(options.sarif, as_sarif(all, options.require_checked));
  if (!has_json || !has_html || !has_sarif) return own_error;
  if (end.signal != 0) end_by_signal(end.signal);
  return end.status;
}

}  // namespace
}  // namespace preflight::detail::run

int main(int argc, char** argv) {
  namespace run = preflight::detail::run;
  try {
    return run::run(run::parse_command_line(argc, argv));
  } catch (const run::fatal_error& error) {
    run::print_message(preflight::detail::joined("error: ", error.what()));
    return error.status;
  }
}
