// Reads from a journal which launches were running.
#pragma once

#include <preflight/watch/journal.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct suspects {
  int count = 0;
  bool have_started = true;
  bool are_sure = true;  // each was seen to be running. Else it may have ended, or not have started
};

// On an H100, events went on answering for 20 ms after a fault. So a launch that was seen to be running so
// shortly before they stopped is the one that the stream stopped at.
inline constexpr long long fresh_nanoseconds = 3000000;

// preflight-run reads the journal of another process, so no index is trusted.
PREFLIGHT_COLD inline void add_stream_suspects(text& list, const journal& book, const stream_queue& stream,
                                               bool is_fresh, suspects& found) noexcept {
  unsigned long long started = 0;      // those that were closed before this have ended
  unsigned long long waiting = ~0ULL;  // those that were opened after this have not started
  unsigned steps = 0;
  for (unsigned at = stream.first; at < no_slot && steps++ < journal_slots; at = book.slots[at].next) {
    const journal_slot& slot = book.slots[at];
    if (marker_of(book, at) == marker_written) started = slot.opened;
    if (marker_of(book, at) == marker_queued && slot.closed != 0 && slot.closed < waiting)
      waiting = slot.closed;
  }
  unsigned listed = 0;
  steps = 0;
  for (unsigned at = stream.first; at < no_slot && steps++ < journal_slots; at = book.slots[at].next) {
    const journal_slot& slot = book.slots[at];
    const bool has_ended = slot.closed != 0 && slot.closed < started;
    if (slot.launch.line == never_launched || has_ended || slot.opened > waiting ||
        marker_of(book, at) == marker_queued)
      continue;
    const bool was_seen = is_fresh && at == stream.first;
    found.are_sure = found.are_sure && was_seen;
    found.have_started = found.have_started && marker_of(book, at) == marker_written;
    ++found.count;
    if (++listed <= marker_spacing) add_snapshot(list, slot.launch, book.device, 0);
    if (was_seen) waiting = slot.closed;
  }
  if (listed > marker_spacing) list.add("  and %u later ones on that stream\n", listed - marker_spacing);
}

// Lists the launches that have started or may have, and are not known to have ended: at the fault if one was
// seen, and else at the time `as_of`.
PREFLIGHT_COLD inline void add_running(text& list, const journal& book, long long as_of,
                                       suspects& found) noexcept {
  const long long end = book.seen_lost != 0 ? book.seen_lost : as_of;
  for (unsigned i = 0; i < book.stream_count && i < journal_streams; ++i)
    add_stream_suspects(list, book, book.streams[i], end - book.streams[i].seen_busy <= fresh_nanoseconds,
                        found);
}

// Gives the error that has ended a journal's context, if that can be asked. One that lives tells which of its
// launches have ended.
PREFLIGHT_COLD inline CUresult ask_context(journal& book) noexcept {
  const driver& calls = the_driver();
  const spin_lock lock(book.locked);
  CUcontext current = nullptr;
  if (book.stream_count == 0 || calls.current_context(&current) != CUDA_SUCCESS) return CUDA_SUCCESS;
  const bool is_other = current != book.context;
  if (is_other && !book.is_primary) return CUDA_SUCCESS;
  CUresult result = is_other ? calls.push_context(book.context) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return result;
  const capture_mode_scope relaxed;
  unsigned long long id = 0;
  result = calls.context_id(nullptr, &id);
  if (result == CUDA_SUCCESS && id != book.context_id) result = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (result == CUDA_SUCCESS) drop_all_ended(calls, book);
  if (is_other) calls.pop_context(&current);
  return result;
}

// add_running for every journal of this process.
PREFLIGHT_COLD inline suspects add_all_running(text& list) noexcept {
  suspects found;
  for (journal* book = first_of(the_journals().first); book; book = book->next) {
    const long long asked = nanoseconds_now();
    ask_context(*book);
    const spin_lock lock(book->locked);
    add_running(list, *book, asked, found);
  }
  return found;
}

// What is known of them, in words that follow "this launch" or "these launches".
PREFLIGHT_COLD inline const char* state_of(const suspects& found) noexcept {
  if (found.are_sure) return found.count == 1 ? "was running" : "were running";
  return found.count == 1 && found.have_started ? "was running, or ran last" : "may have been running";
}

// "This launch was running:", and the list.
PREFLIGHT_COLD inline void add_suspects(text& out, const suspects& found, const text& list) noexcept {
  const bool is_one = found.count == 1;
  is_one ? out.add("This launch ") : out.add("These %d launches ", found.count);
  out.add("%s:\n%s%s is the cause", state_of(found), list.c_str(), is_one ? "It" : "One of them");
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
