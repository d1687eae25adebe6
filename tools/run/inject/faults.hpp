// After a fault: the launches that were running.
#pragma once

#include <preflight/watch/fault.hpp>

#include "run/inject/kernels.hpp"
#include "run/inject/markers.hpp"

namespace preflight::detail::run {

inline constexpr const char* graph_name = "a graph";

// Gives how many were running.
inline int list_suspects(text& out) {
  text list;
  int running = 0;
  for (const journal* book = first_of(journals_v1().first); book; book = book->next) {
    if (chained_journal* const links = chained(book)) follow_chains(*links);
    running += add_running(list, *book);
  }
  if (running > 0) {
    running == 1 ? out.add("This launch was running:\n")
                 : out.add("These %d launches were running:\n", running);
    out.add("%s%s is the cause%s. ", list.c_str(), running == 1 ? "It" : "One of them",
            only_patterns().empty() ? "" : ", unless a kernel that --only leaves out ran beside it");
  }
  if (contains(list.c_str(), joined("  ", graph_name, " at ")))
    add_unmarked(out, true, "These launches were captured in graphs or added to them");
  add_unmarked(out, false,
               "This system cannot write markers, so the running launch is not known. These were made");
  return running;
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

  text suspects;
  list_suspects(suspects);
  const bool is_left_out = suspects.empty() && !only_patterns().empty();
  text out;
  out.add("%s (%s). ", cudaGetErrorString(code), cudaGetErrorName(code));
  if (is_left_out) {
    out.add("No kernel that --only picks was running.");
  } else {
    explain_fault(out, code, [](text& to) {
      if (list_suspects(to) == 0 && !contains(to.c_str(), "These were made"))
        to.add("No launch was running, so it came from other work, such as a copy. ");
    });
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
  for (const journal* book = first_of(journals_v1().first); book; book = book->next) {
    if (chained_journal* const links = chained(book)) follow_chains(*links);
    text running;
    if (add_running(running, *book) == 0 || calls.push_context(book->context) != CUDA_SUCCESS) continue;
    const CUresult result = calls.context_id(nullptr, &id);
    CUcontext popped = nullptr;
    calls.pop_context(&popped);
    report_if_fault(result);
  }
}

}  // namespace preflight::detail::run
