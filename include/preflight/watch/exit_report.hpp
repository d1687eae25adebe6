// Names the launch behind a fault when the program exits, since most programs see a fault in an error macro
// of their own, and never ask preflight.
#pragma once

#include <preflight/watch/fault.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline void report_at_exit() noexcept {
  if (__atomic_load_n(&unmarked_v1().fault_was_explained, __ATOMIC_RELAXED)) return;
  // cuCtxGetId returns the error that ended the current context, and waits for nothing. The thread that exits
  // may not be the one that launched, so each context with a running launch is made current in turn.
  const driver& calls = the_driver();
  unsigned long long id = 0;
  cudaError_t code = to_runtime(calls.context_id(nullptr, &id));
  text cut_off;
  for (const journal* book = first_of(journals_v1().first); book && !cause_of_fault(code);
       book = book->next) {
    text running;
    if (add_running(running, *book) == 0) continue;
    code = to_runtime(calls.push_context(book->context));
    if (code == cudaSuccess) {
      CUcontext popped = nullptr;
      code = to_runtime(calls.context_id(nullptr, &id));
      calls.pop_context(&popped);
    }
    if (code == cudaErrorContextIsDestroyed || (code == cudaSuccess && id != book->context_id))
      cut_off.add("%s", running.c_str());
  }

  text out;
  if (cause_of_fault(code)) {
    out.add("%s (%s). ", cudaGetErrorString(code), cudaGetErrorName(code));
    explain_fault(out, code);
  } else if (!cut_off.empty()) {
    // Some error macros call cudaDeviceReset before they exit, which clears the error.
    out.add(
        "a context was reset or destroyed while this was running:\n%sIf the program saw a fault, that is the "
        "likely cause.",
        cut_off.c_str());
  } else {
    return;
  }
  __atomic_store_n(&unmarked_v1().fault_was_explained, true, __ATOMIC_RELAXED);
  static_cast<void>(std::fprintf(stderr, "preflight: at exit: %s\n", out.c_str()));
}

// Call this once CUDA has started. Exit handlers run in reverse, so the report then comes before CUDA's end.
PREFLIGHT_COLD inline void report_faults_at_exit() noexcept {
  static const bool registered = std::atexit(report_at_exit) == 0 && std::at_quick_exit(report_at_exit) == 0;
  static_cast<void>(registered);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
