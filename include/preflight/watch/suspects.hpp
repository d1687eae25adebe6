// Works out from a journal which launches were running when a fault happened.
#pragma once

#include <preflight/watch/journal.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct suspects {
  int count = 0;
  bool have_started = true;
  bool are_confirmed = true;  // each was seen running; otherwise it may have finished, or not started
};

// On an H100, event queries kept succeeding for 20 ms after a fault. So a launch that was seen running this
// shortly before they began to fail is the one that the stream stopped at.
inline constexpr long long recent_nanoseconds = 3000000;

// preflight-run reads another process's journal, so every index is bounds-checked.
PREFLIGHT_COLD inline void add_stream_suspects(text& list, const journal& log, const stream_queue& stream,
                                               bool is_fresh, suspects& found) noexcept {
  unsigned long long started = 0;      // launches closed before this stamp have finished
  unsigned long long waiting = ~0ULL;  // launches opened after this stamp have not started
  unsigned steps = 0;
  for (unsigned at = stream.first; at < no_slot && steps++ < journal_slots; at = log.slots[at].next) {
    const journal_slot& slot = log.slots[at];
    if (marker_of(log, at) == marker_written) started = slot.opened;
    if (marker_of(log, at) == marker_queued && slot.closed != 0 && slot.closed < waiting)
      waiting = slot.closed;
  }
  unsigned listed = 0;
  steps = 0;
  for (unsigned at = stream.first; at < no_slot && steps++ < journal_slots; at = log.slots[at].next) {
    const journal_slot& slot = log.slots[at];
    const bool has_ended = slot.closed != 0 && slot.closed < started;
    if (slot.launch.line == never_launched || has_ended || slot.opened > waiting ||
        marker_of(log, at) == marker_queued)
      continue;
    const bool was_seen = is_fresh && at == stream.first;
    found.are_confirmed = found.are_confirmed && was_seen;
    found.have_started = found.have_started && marker_of(log, at) == marker_written;
    ++found.count;
    if (++listed <= marker_spacing) add_snapshot(list, slot.launch, log.device, 0);
    if (was_seen) waiting = slot.closed;
  }
  if (listed > marker_spacing) list.add("  and %u later ones on that stream\n", listed - marker_spacing);
}

// Lists the launches that may have started and are not known to have finished, at the time of the fault or,
// if none was seen, at `as_of`.
PREFLIGHT_COLD inline void add_running(text& list, const journal& log, long long as_of,
                                       suspects& found) noexcept {
  const long long end = log.fault_seen_at != 0 ? log.fault_seen_at : as_of;
  for (unsigned i = 0; i < log.stream_count && i < journal_streams; ++i)
    add_stream_suspects(list, log, log.streams[i], end - log.streams[i].busy_seen_at <= recent_nanoseconds,
                        found);
}

// Returns the sticky error of a journal's context, if the context can be queried safely. If the context is
// healthy, this also retires its completed launches.
PREFLIGHT_COLD inline CUresult query_context_error(journal& log) noexcept {
  const driver& calls = the_driver();
  const spin_lock lock(log.locked);
  CUcontext current = nullptr;
  if (log.stream_count == 0 || calls.current_context(&current) != CUDA_SUCCESS) return CUDA_SUCCESS;
  const bool is_other = current != log.context;
  if (is_other && !log.is_primary) return CUDA_SUCCESS;
  CUresult result = is_other ? calls.push_context(log.context) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return result;
  const capture_mode_scope relaxed;
  unsigned long long id = 0;
  result = calls.context_id(nullptr, &id);
  if (result == CUDA_SUCCESS && id != log.context_id) result = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (result == CUDA_SUCCESS) retire_all_completed(calls, log);
  if (is_other) calls.pop_context(&current);
  return result;
}

// Calls add_running for every journal of this process.
PREFLIGHT_COLD inline suspects add_all_running(text& list) noexcept {
  suspects found;
  for (journal* log = load_head(the_journals().first); log; log = log->next) {
    const long long queried_at = nanoseconds_now();
    query_context_error(*log);
    const spin_lock lock(log->locked);
    add_running(list, *log, queried_at, found);
  }
  return found;
}

// The verb phrase that follows "this launch" or "these launches" in a message.
PREFLIGHT_COLD inline const char* state_of(const suspects& found) noexcept {
  if (found.are_confirmed) return found.count == 1 ? "was running" : "were running";
  return found.count == 1 && found.have_started ? "was running, or ran last" : "may have been running";
}

// Appends "This launch was running:" and the list.
PREFLIGHT_COLD inline void add_suspects(text& out, const suspects& found, const text& list) noexcept {
  const bool is_one = found.count == 1;
  is_one ? out.add("This launch ") : out.add("These %d launches ", found.count);
  out.add("%s:\n%s%s is the cause", state_of(found), list.c_str(), is_one ? "It" : "One of them");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
