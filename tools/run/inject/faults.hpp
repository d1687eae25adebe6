// After a fault: the launches that were running.
#pragma once

#include <preflight/watch/fault.hpp>

#include "run/inject/journals.hpp"
#include "run/inject/kernels.hpp"

namespace preflight::detail::run {

inline constexpr const char* graph_name = "a graph";

inline void list_suspects(text& out) {
  text list;
  const suspects found = add_all_running(list);
  if (found.count == 0) return out.add("No launch was running, so it came from other work, such as a copy. ");
  add_suspects(out, found, list);
  out.add("%s. ", only_patterns().empty() ? "" : ", unless a kernel that --only leaves out ran beside it");
  if (contains(list.c_str(), joined("  ", graph_name, " at "))) add_captured(out);
}

// Every later call returns the error too, so a process has one fault.
inline void report_if_fault(CUresult result) {
  const cudaError_t code = to_runtime(result);
  if (!cause_of_fault(code)) return;
  // Another thread that sees the error may abort, so it waits here until the finding is printed.
  static auto* const one_report = new std::mutex;
  static bool is_reported = false;
  const std::lock_guard<std::mutex> lock(*one_report);
  if (std::exchange(is_reported, true)) return;

  text running;
  const bool is_left_out = !only_patterns().empty() && add_all_running(running).count == 0;
  text out;
  out.add("%s (%s). ", cudaGetErrorString(code), cudaGetErrorName(code));
  if (is_left_out) {
    out.add("No kernel that --only picks was running.");
  } else {
    explain_fault(out, code, list_suspects);
  }
  the_recorder().report(is_left_out ? finding_kind::note : finding_kind::fault, errc::kernel_fault, "", 0,
                        out.c_str(), "");
}

// cuCtxGetId returns the error that ended the current context, and waits for nothing.
inline void look_for_fault() {
  const driver& calls = the_driver();
  if (calls.loaded != CUDA_SUCCESS) return;
  counter id = 0;
  report_if_fault(calls.context_id(nullptr, &id));
  for (const journal* book = first_of(the_journals().first); book; book = book->next) {
    if (__atomic_load_n(&book->stream_count, __ATOMIC_RELAXED) == 0 ||
        calls.push_context(book->context) != CUDA_SUCCESS)
      continue;
    const CUresult result = calls.context_id(nullptr, &id);
    CUcontext popped = nullptr;
    calls.pop_context(&popped);
    report_if_fault(result);
  }
}

}  // namespace preflight::detail::run
