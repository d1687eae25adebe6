// Formats the message for a kernel fault, with the launches that may have caused it.
#pragma once

#include <preflight/watch/captured.hpp>
#include <preflight/watch/modes.hpp>
#include <preflight/watch/suspects.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline void add_checked_suspects(text& out) noexcept {
  if (!the_modes().check)
    return out.add("Run the program again with PREFLIGHT_CHECK=1 to have the running launch named. ");
  __atomic_store_n(&the_journals().fault_was_reported, true, __ATOMIC_RELAXED);
  text list;
  const suspects found = add_all_running(list);
  if (found.count > 0) {
    add_suspects(out, found, list);
    out.add(", unless a graph or work launched outside preflight %s. ",
            found.are_confirmed ? "was running on another stream" : "ran beside it or after it");
    if (!found.are_confirmed && found.count > 1)
      out.add("To have one named, wait with pf::synchronize, or run the program under preflight-run. ");
  } else {
    out.add(
        "No checked launch was running, so the fault came from work launched outside preflight or inside a "
        "graph. ");
  }
  if (found.count == 0 || !found.are_confirmed) add_captured(out);
  bool overflowed = false;
  for (const journal* log = load_head(the_journals().first); log; log = log->next)
    overflowed = overflowed || __atomic_load_n(&log->overflowed, __ATOMIC_RELAXED);
  if (overflowed)
    out.add("More than %u launches or %u streams were busy at once, and those beyond were not followed. ",
            journal_slots, journal_streams);
}

// `code` must have a cause_of_fault. preflight-run sees more launches, so it passes its own `name_suspects`.
PREFLIGHT_COLD inline void explain_fault(text& out, cudaError_t code,
                                         void (*name_suspects)(text&) = add_checked_suspects) noexcept {
  out.add("%s; the call that reports it is not the cause. ", cause_of_fault(code));
  name_suspects(out);
  out.add(
      "The context is lost: every CUDA call fails until the process restarts. To find a faulting line, build "
      "with -lineinfo and run the program under compute-sanitizer.");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
