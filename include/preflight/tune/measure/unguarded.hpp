// Turns guards off for this thread's launches, so that the user's own kernels are timed.
#pragma once

#include <preflight/watch/dry_run_hook.hpp>

#include <dlfcn.h>

#include <cstdlib>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL unguarded_scope {
 public:
  unguarded_scope() : was_measuring_(is_thread_measuring()) { set(true); }
  unguarded_scope(const unguarded_scope&) = delete;
  unguarded_scope& operator=(const unguarded_scope&) = delete;
  ~unguarded_scope() { set(was_measuring_); }

 private:
  // preflight-run's library shares no symbol with the program.
  static void set(bool is_measuring) {
    is_thread_measuring() = is_measuring;
    const char* const path = std::getenv("CUDA_INJECTION64_PATH");
    void* const watcher = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (!watcher) return;
    if (auto* const tell = reinterpret_cast<void (*)(bool)>(dlsym(watcher, "preflight_run_set_measuring")))
      tell(is_measuring);
    dlclose(watcher);
  }

  bool was_measuring_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
