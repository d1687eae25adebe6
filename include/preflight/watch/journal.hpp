// The launches of a context that are not known to have ended, kept so that a fault can be traced to one of
// them.
#pragma once

#include <preflight/support/spin_lock.hpp>
#include <preflight/watch/fault_cause.hpp>
#include <preflight/watch/snapshot.hpp>

#include <ctime>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Two things tell how far a stream has come:
// - An event after each launch. Without timing, it takes no room in the stream's queue and holds up no other
//   stream. But after a fault, CUDA no longer answers for it.
// - A marker before a launch, which the stream writes to pinned memory. It outlives a fault, but takes a
//   place in the queue as a launch does, so only some launches get one. After a launch it would hold up the
//   streams that share its hardware queue.

inline constexpr unsigned journal_slots = 16384;
inline constexpr unsigned journal_streams = 1024;
inline constexpr unsigned no_slot = journal_slots;

// Together, these take under 5% of a queue of 1,024.
inline constexpr unsigned marker_spacing = 32;
inline constexpr unsigned extra_markers = 16;

enum marker : unsigned { no_marker, marker_queued, marker_written };

// A cache line each, so that the host does not wait for one that the GPU is writing.
struct alignas(64) marker_line {
  unsigned value;
};

// Threads may share a stream, so one launch is known to precede another only if it was closed before that was
// opened.
struct journal_slot {
  launch_snapshot launch;
  CUevent ended;
  unsigned long long opened;
  unsigned long long closed;  // 0 while CUDA's call has not returned
  unsigned next;              // in its stream, or among the free
};

struct stream_queue {
  unsigned long long id;
  unsigned first;
  unsigned last;
  unsigned unmarked;    // launches since the last marker
  long long seen_busy;  // when `first` was last seen not to have ended; 0 if never
};

// The markers are our own memory, registered, because a reset would free CUDA's.
struct journal {
  marker_line markers[journal_slots];
  journal_slot slots[journal_slots];
  stream_queue streams[journal_streams];  // those that have a slot
  unsigned extra[extra_markers];          // the latest slots whose markers were beyond the spacing
  unsigned stream_count;
  unsigned slot_count;  // of those that were ever used
  unsigned first_free;
  unsigned long long stamp;  // counts openings and closings
  long long seen_lost;       // when an event first gave an error; 0 if never
  journal* next;
  CUcontext context;
  unsigned long long context_id;  // written last
  CUdeviceptr device_markers;     // 0 where the GPU cannot write them
  int device;
  bool is_primary;  // the handle of any other context dangles once that is destroyed
  bool is_polled;   // a thread follows its events, as under preflight-run
  bool overflowed;
  bool locked;
};

struct journal_list {
  journal* first;
  bool locked;               // only while a journal is started
  bool fault_was_explained;  // a message has named the fault, so report_at_exit stays silent
};

// One for the whole process, so that a shared library can name a launch that another made.
__attribute__((visibility("default"))) PREFLIGHT_INLINE inline journal_list& the_journals() noexcept {
  static journal_list all;
  return all;
}

PREFLIGHT_COLD inline long long nanoseconds_now() noexcept {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

PREFLIGHT_INLINE inline unsigned marker_of(const journal& book, unsigned slot) noexcept {
  return __atomic_load_n(&book.markers[slot].value, __ATOMIC_ACQUIRE);
}

PREFLIGHT_COLD inline journal* find_journal(unsigned long long context_id) noexcept {
  journal* found = first_of(the_journals().first);
  while (found && __atomic_load_n(&found->context_id, __ATOMIC_ACQUIRE) != context_id) found = found->next;
  return found;
}

PREFLIGHT_COLD inline bool is_primary_context(const driver& calls, CUcontext context,
                                              CUdevice device) noexcept {
  unsigned flags = 0;
  int is_active = 0;
  CUcontext primary = nullptr;
  if (calls.primary_state(device, &flags, &is_active) == CUDA_SUCCESS && is_active != 0 &&
      calls.retain_primary(&primary, device) == CUDA_SUCCESS)
    calls.release_primary(device);
  return context == primary;
}

PREFLIGHT_COLD inline journal* start_journal(const driver& calls, const binding& bound) noexcept {
  const spin_lock lock(the_journals().locked);
  journal* book = find_journal(bound.context_id);
  CUcontext context = nullptr;
  if (book || calls.current_context(&context) != CUDA_SUCCESS) return book;

  // A context at the address of an earlier one has replaced it, as after a reset, and takes over its journal.
  book = first_of(the_journals().first);
  while (book && book->context != context) book = book->next;
  if (!book) {
    constexpr std::size_t page = 65536;
    book = static_cast<journal*>(std::aligned_alloc(page, round_up(sizeof(journal), page)));
    if (!book) return nullptr;
    std::memset(book->extra, 0, sizeof(journal) - offsetof(journal, extra));
    book->context = context;
    book->context_id = ~0ULL;
    push_front(the_journals().first, book);
  }
  const spin_lock own_lock(book->locked);
  std::memset(book->markers, 0, sizeof(book->markers));
  book->stream_count = book->slot_count = 0;
  book->first_free = no_slot;
  for (unsigned& slot : book->extra) slot = no_slot;
  book->seen_lost = 0;
  book->device = bound.device.ordinal;
  book->is_primary = is_primary_context(calls, context, book->device);
  // Confidential computing has no cuMemHostRegister.
  const CUresult result =
      calls.register_host(book->markers, sizeof(book->markers), CU_MEMHOSTREGISTER_DEVICEMAP);
  if ((result != CUDA_SUCCESS && result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) ||
      calls.host_device_pointer(&book->device_markers, book->markers, 0) != CUDA_SUCCESS)
    book->device_markers = 0;
  __atomic_store_n(&book->context_id, bound.context_id, __ATOMIC_RELEASE);
  return book;
}

// Frees the slots of a stream's launches that have ended. True if none is left: the last stream then takes
// its place. The caller holds the journal's lock and a capture_mode_scope, and knows that the context lives.
PREFLIGHT_COLD inline bool drop_ended(const driver& calls, journal& book, stream_queue& stream) noexcept {
  const long long now = nanoseconds_now();
  for (; stream.first != no_slot; stream.seen_busy = 0) {
    journal_slot& slot = book.slots[stream.first];
    if (slot.closed == 0 || book.seen_lost != 0) return false;
    const CUresult result = calls.query_event(slot.ended);
    if (result == CUDA_ERROR_NOT_READY || (result != CUDA_SUCCESS && cause_of_fault(to_runtime(result)))) {
      (result == CUDA_ERROR_NOT_READY ? stream.seen_busy : book.seen_lost) = now;
      return false;
    }
    const unsigned next = slot.next;
    slot.next = book.first_free;
    book.first_free = stream.first;
    stream.first = next;
  }
  stream = book.streams[--book.stream_count];
  return true;
}

PREFLIGHT_COLD inline void drop_all_ended(const driver& calls, journal& book) noexcept {
  for (unsigned i = book.stream_count; i-- > 0;) drop_ended(calls, book, book.streams[i]);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
