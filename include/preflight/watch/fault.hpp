// Errors after which the context is lost, and the launches that may be behind one.
#pragma once

#include <preflight/watch/journal.hpp>
#include <preflight/watch/modes.hpp>
#include <preflight/watch/unmarked.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// What happened, for each error that driver_types.h says ends the context or that the hardware raises on its
// own. Every later call returns it too. Null for any other error.
PREFLIGHT_COLD inline const char* cause_of_fault(cudaError_t code) noexcept {
  constexpr int contained = 226;           // has a name from CUDA 12.8
  constexpr int tensor_memory_leak = 721;  // likewise
  const int number = code;
  if (code == cudaErrorIllegalAddress || code == cudaErrorLaunchTimeout || code == cudaErrorAssert ||
      (code >= cudaErrorHardwareStackError && code <= cudaErrorLaunchFailure) ||
      number == tensor_memory_leak) {
    return "A kernel that was launched earlier has faulted";
  }
  if (number == contained)
    return "A kernel that was launched earlier has faulted on another GPU's memory, or the hardware has "
           "failed";
  if (code == cudaErrorECCUncorrectable || code == cudaErrorNvlinkUncorrectable)
    return "The GPU's memory or its NVLink failed under earlier work, which nvidia-smi -q shows";
  if (code == cudaErrorMpsClientTerminated) return "The MPS server has ended this process's earlier work";
  if (code == cudaErrorExternalDevice)
    return "A device outside CUDA, for which earlier work waited, has failed";
  return nullptr;
}

PREFLIGHT_COLD inline void add_suspects(text& out) noexcept {
  if (!the_modes().check)
    return out.add("Run the program again with PREFLIGHT_CHECK=1 to have the running launch named. ");
  __atomic_store_n(&unmarked_v1().fault_was_explained, true, __ATOMIC_RELAXED);
  text list;
  int running = 0;
  bool overflowed = false;
  for (const journal* book = first_of(journals_v1().first); book; book = book->next) {
    overflowed = overflowed || __atomic_load_n(&book->overflowed, __ATOMIC_RELAXED);
    running += add_running(list, *book);
  }
  if (running > 0) {
    running == 1 ? out.add("This launch was running:\n")
                 : out.add("These %d launches were running:\n", running);
    out.add(
        "%s%s is the cause, unless a graph or work launched outside preflight was running on another "
        "stream. ",
        list.c_str(), running == 1 ? "It" : "One of them");
  } else {
    add_unmarked(list, false,
                 "This system cannot write checked mode's markers (cuMemHostRegister or cuStreamWriteValue32 "
                 "failed), so the running launch is not known. These were made");
    out.add("%s", !list.empty() ? list.c_str()
                                : "No checked launch was running, so the fault came from work launched "
                                  "outside preflight or inside a graph. ");
    add_unmarked(out, true, "These launches were captured in graphs or added to them");
  }
  if (overflowed)
    out.add("More than %u launches were queued at once, and those beyond were not followed. ", journal_slots);
}

// `code` must have a cause_of_fault. preflight-run sees more launches, and words the suspects itself.
PREFLIGHT_COLD inline void explain_fault(text& out, cudaError_t code,
                                         void (*name_suspects)(text&) = add_suspects) noexcept {
  out.add("%s; the call that reports it is not the cause. ", cause_of_fault(code));
  name_suspects(out);
  out.add(
      "The context is lost: every CUDA call fails until the process restarts. To find a faulting line, build "
      "with -lineinfo and run the program under compute-sanitizer.");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
