// The journal: a per-context log of the launches that may still be running, used to attribute a fault.
#pragma once

#include <preflight/support/spin_lock.hpp>
#include <preflight/watch/fault_cause.hpp>
#include <preflight/watch/snapshot.hpp>

#include <ctime>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A stream's progress is tracked in two ways:
// - An event after each launch. Without timing, it takes no room in the stream's queue and delays no other
//   stream. But it cannot be queried after a fault.
// - A marker before a launch: a value that the stream writes to pinned memory. It survives a fault, but
//   takes a queue entry as a launch does, so only some launches get one. Placed after a launch, it would
//   delay the streams that share its hardware queue.

inline constexpr unsigned journal_slots = 16384;
inline constexpr unsigned journal_streams = 1024;
inline constexpr unsigned no_slot = journal_slots;

// Together, these markers take under 5% of a queue of 1,024 entries.
inline constexpr unsigned marker_spacing = 32;
inline constexpr unsigned extra_markers = 16;

enum marker : unsigned { no_marker, marker_queued, marker_written };

// Each marker has its own cache line, so that the host does not stall on a line that the GPU is writing.
struct alignas(64) marker_line {
  unsigned value;
};

// One launch. Threads may share a stream, so a launch is known to precede another only if its `closed` stamp
// is less than the other's `opened` stamp.
struct journal_slot {
  launch_snapshot launch;
  CUevent ended;
  unsigned long long opened;
  unsigned long long closed;  // 0 until the launch call returns
  unsigned next;              // in its stream's list, or in the free list
};

struct stream_queue {
  unsigned long long id;
  unsigned first;
  unsigned last;
  unsigned unmarked;       // launches since the last marker
  bool is_repeating;       // `last` is the launch before it again, with the same arguments
  long long busy_seen_at;  // when `first` was last seen unfinished; 0 if never
};

// The markers are our own memory, registered with CUDA, because a reset would free memory from CUDA.
struct journal {
  marker_line markers[journal_slots];
  journal_slot slots[journal_slots];
  stream_queue streams[journal_streams];  // only streams with a pending launch
  unsigned extra[extra_markers];          // the slots that last used each extra marker
  unsigned stream_count;
  unsigned slot_count;  // the high-water mark
  unsigned first_free;
  unsigned long long stamp;  // a logical clock for `opened` and `closed`
  long long fault_seen_at;   // when an event query first returned a fault; 0 if never
  journal* next;
  CUcontext context;
  unsigned long long context_id;  // written last
  CUdeviceptr device_markers;     // 0 where the GPU cannot write them
  int device;
  bool is_primary;  // a non-primary context's handle dangles once it is destroyed
  bool is_polled;   // a background thread polls its events, as in preflight-run
  bool overflowed;
  bool locked;
};

struct journal_list {
  journal* first;
  bool locked;              // held only while a journal is created
  bool fault_was_reported;  // a message has reported the fault, so report_at_exit stays silent
  int launch_holds;         // while guards load code, no launch enters a journal
};

// One list for the whole process, so that a shared library can report a launch that another one made.
__attribute__((visibility("default"))) PREFLIGHT_INLINE inline journal_list& the_journals() noexcept {
  static journal_list all;
  return all;
}

PREFLIGHT_COLD inline long long nanoseconds_now() noexcept {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000LL + now.tv_nsec;
}

PREFLIGHT_INLINE inline unsigned marker_of(const journal& log, unsigned slot) noexcept {
  return __atomic_load_n(&log.markers[slot].value, __ATOMIC_ACQUIRE);
}

PREFLIGHT_COLD inline journal* find_journal(unsigned long long context_id) noexcept {
  journal* found = load_head(the_journals().first);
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
  journal* log = find_journal(bound.context_id);
  CUcontext context = nullptr;
  if (log || calls.current_context(&context) != CUDA_SUCCESS) return log;

  // A context at an earlier one's address has replaced it, as after a reset, and reuses its journal.
  log = load_head(the_journals().first);
  while (log && log->context != context) log = log->next;
  if (!log) {
    constexpr std::size_t page = 65536;
    log = static_cast<journal*>(std::aligned_alloc(page, round_up(sizeof(journal), page)));
    if (!log) return nullptr;
    std::memset(log->extra, 0, sizeof(journal) - offsetof(journal, extra));
    log->context = context;
    log->context_id = ~0ULL;
    push_front(the_journals().first, log);
  }
  const spin_lock journal_lock(log->locked);
  std::memset(log->markers, 0, sizeof(log->markers));
  log->stream_count = log->slot_count = 0;
  log->first_free = no_slot;
  for (unsigned& slot : log->extra) slot = no_slot;
  log->fault_seen_at = 0;
  log->device = bound.device.ordinal;
  log->is_primary = is_primary_context(calls, context, log->device);
  // Confidential computing has no cuMemHostRegister.
  const CUresult result =
      calls.register_host(log->markers, sizeof(log->markers), CU_MEMHOSTREGISTER_DEVICEMAP);
  if ((result != CUDA_SUCCESS && result != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) ||
      calls.host_device_pointer(&log->device_markers, log->markers, 0) != CUDA_SUCCESS)
    log->device_markers = 0;
  __atomic_store_n(&log->context_id, bound.context_id, __ATOMIC_RELEASE);
  return log;
}

// How many of a stream's first launches a later one's event shows to be complete. It takes a few queries.
PREFLIGHT_COLD inline unsigned count_completed(const driver& calls, const journal& log,
                                               const stream_queue& stream) noexcept {
  constexpr unsigned max_count = 64;
  CUevent in_order[max_count];
  unsigned count = 0;
  unsigned long long closed = 0;
  for (unsigned at = stream.first; at != no_slot && count < max_count; at = log.slots[at].next) {
    const journal_slot& slot = log.slots[at];
    if (slot.closed == 0 || slot.opened < closed || slot.launch.line == never_launched) break;
    closed = slot.closed;
    in_order[count++] = slot.ended;
  }
  for (unsigned back = 2; back < count; back *= 2) {
    if (calls.query_event(in_order[count - back]) == CUDA_SUCCESS) return count - back + 1;
  }
  return 0;
}

// Frees the slots of a stream's completed launches. If none remain, moves the last stream into its entry and
// returns true. The caller holds the journal's lock and a capture_mode_scope, and the context is alive.
PREFLIGHT_COLD inline bool retire_completed(const driver& calls, journal& log,
                                            stream_queue& stream) noexcept {
  const long long now = nanoseconds_now();
  constexpr unsigned one_by_one = 2;
  for (unsigned retired = 0, known = 0; stream.first != no_slot; ++retired, stream.busy_seen_at = 0) {
    journal_slot& slot = log.slots[stream.first];
    if (slot.closed == 0 || log.fault_seen_at != 0) return false;
    if (retired == one_by_one) known = retired + count_completed(calls, log, stream);
    const CUresult result = retired < known ? CUDA_SUCCESS : calls.query_event(slot.ended);
    if (result == CUDA_ERROR_NOT_READY || (result != CUDA_SUCCESS && cause_of_fault(to_runtime(result)))) {
      (result == CUDA_ERROR_NOT_READY ? stream.busy_seen_at : log.fault_seen_at) = now;
      return false;
    }
    const unsigned next = slot.next;
    slot.next = log.first_free;
    log.first_free = stream.first;
    stream.first = next;
  }
  stream = log.streams[--log.stream_count];
  return true;
}

PREFLIGHT_COLD inline void retire_all_completed(const driver& calls, journal& log) noexcept {
  for (unsigned i = log.stream_count; i-- > 0;) retire_completed(calls, log, log.streams[i]);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
