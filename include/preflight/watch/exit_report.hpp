// Reports the launch behind a fault when the program exits, since most programs detect a fault in their own
// error macro and never call pf::diagnose.
#pragma once

#include <preflight/watch/fault.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Like std::atexit, and so dlclose unregisters it, but glibc also passes the exit status to the handler.
int at_exit_with_status(void (*run)(void*, int), void* data, void* library) noexcept __asm__("__cxa_atexit");
PREFLIGHT_LOCAL extern char own_library __asm__("__dso_handle");

PREFLIGHT_COLD inline void report_at_exit(void* /*data*/, int exit_status) noexcept {
  if (__atomic_load_n(&the_journals().fault_was_reported, __ATOMIC_RELAXED)) return;
  // cuCtxGetId returns the current context's sticky error without waiting. The exiting thread may not be the
  // one that launched, so each context with a running launch is queried too.
  const driver& calls = the_driver();
  unsigned long long id = 0;
  cudaError_t code = to_runtime(calls.context_id(nullptr, &id));
  text interrupted;
  for (journal* log = load_head(the_journals().first); log && !cause_of_fault(code); log = log->next) {
    code = to_runtime(query_context_error(*log));
    suspects found;
    if (code == cudaErrorContextIsDestroyed) add_running(interrupted, *log, nanoseconds_now(), found);
  }

  text out;
  if (cause_of_fault(code)) {
    out.add("%s (%s). ", cudaGetErrorString(code), cudaGetErrorName(code));
    explain_fault(out, code);
  } else if (!interrupted.empty() && exit_status != 0) {
    // Some error macros call cudaDeviceReset before they exit, which clears the error. Successful programs
    // reset too, hence the test of the exit status.
    out.add(
        "a context was reset while this may have been running:\n%sIf the program saw a fault, that is the "
        "likely cause.",
        interrupted.c_str());
  } else {
    return;
  }
  __atomic_store_n(&the_journals().fault_was_reported, true, __ATOMIC_RELAXED);
  static_cast<void>(std::fprintf(stderr, "preflight: at exit: %s\n", out.c_str()));
}

// Call this after CUDA has started. Exit handlers run in reverse, so the report precedes CUDA's shutdown.
PREFLIGHT_COLD inline void report_faults_at_exit() noexcept {
  static const bool registered = at_exit_with_status(report_at_exit, nullptr, &own_library) == 0 &&
                                 std::at_quick_exit([] { report_at_exit(nullptr, EXIT_FAILURE); }) == 0;
  static_cast<void>(registered);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
