// Records one launch in the journal, and polls the journal for pf::synchronize.
#pragma once

#include <preflight/driver/context.hpp>
#include <preflight/watch/journal.hpp>

#include <sched.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Yields during the first 10 ms, for low latency, and then sleeps, to free the core.
PREFLIGHT_COLD inline void pause_between_polls(long long start) noexcept {
  constexpr long long short_wait = 10000000;
  const timespec interval = {0, 100000};
  nanoseconds_now() - start < short_wait ? sched_yield() : nanosleep(&interval, nullptr);
}

class PREFLIGHT_LOCAL journal_entry {
 public:
  // Call just before the launch. It waits only while another thread loads a guarded copy.
  PREFLIGHT_COLD void open(const watched_launch& launch) noexcept {
    const capture_mode_scope relaxed;
    unsigned long long stream_id = 0;
    journal* log = find_journal(launch.bound.context_id);
    if (PREFLIGHT_UNLIKELY(!log)) log = start_journal(launch.calls, launch.bound);
    journal_ = nullptr;
    if (!log || launch.calls.stream_id(launch.stream, &stream_id) != CUDA_SUCCESS ||
        !enter(launch, *log, stream_id))
      return;
    // This may block on a full queue, so it runs outside the lock.
    if (launch.calls.write_value(launch.stream, log->device_markers + slot_ * sizeof(marker_line),
                                 marker_written, CU_STREAM_WRITE_VALUE_DEFAULT) != CUDA_SUCCESS)
      __atomic_store_n(&log->markers[slot_].value, no_marker, __ATOMIC_RELAXED);
  }

  // Call just after the launch.
  PREFLIGHT_COLD void close(const watched_launch& launch, CUresult result) noexcept {
    if (!journal_) return;
    journal_slot& slot = journal_->slots[slot_];
    launch.calls.record_event(slot.ended, launch.stream);
    const spin_lock lock(journal_->locked);
    if (result != CUDA_SUCCESS) slot.launch.line = never_launched;
    slot.closed = ++journal_->stamp;
  }

  // Null if the launch has no slot.
  const journal* owner() const noexcept { return journal_; }
  unsigned slot() const noexcept { return slot_; }

 private:
  // Returns true if the launch needs a marker.
  PREFLIGHT_COLD bool enter(const watched_launch& launch, journal& log,
                            unsigned long long stream_id) noexcept {
    for (long long start = 0;; pause_between_polls(start)) {
      const spin_lock lock(log.locked);
      if (PREFLIGHT_LIKELY(__atomic_load_n(&the_journals().launch_holds, __ATOMIC_SEQ_CST) == 0))
        return fill_slot(launch, log, stream_id);
      if (start == 0) start = nanoseconds_now();
    }
  }

  PREFLIGHT_COLD bool fill_slot(const watched_launch& launch, journal& log,
                                unsigned long long stream_id) noexcept {
    stream_queue* const stream = find_or_add_stream(launch, log, stream_id);
    const bool is_fresh = log.first_free == no_slot;
    slot_ = is_fresh ? log.slot_count : log.first_free;
    if (!stream || slot_ == no_slot ||
        (is_fresh &&
         launch.calls.create_event(&log.slots[slot_].ended, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)) {
      log.overflowed = log.overflowed || !stream || slot_ == no_slot;
      return false;
    }
    journal_ = &log;
    journal_slot& slot = log.slots[slot_];
    is_fresh ? ++log.slot_count : log.first_free = slot.next;
    take_snapshot(slot.launch, launch);
    slot.opened = ++log.stamp;
    slot.closed = 0;
    slot.next = no_slot;
    // A message could not tell such launches apart, so they need neither a marker nor a query.
    stream->is_repeating = !log.is_polled && repeats_last(launch, log, *stream) &&
                           have_same_values(log.slots[stream->last].launch, slot.launch);
    const bool is_marked = log.device_markers != 0 && needs_marker(launch, log, *stream);
    __atomic_store_n(&log.markers[slot_].value, is_marked ? marker_queued : no_marker, __ATOMIC_RELAXED);
    stream->unmarked = is_marked ? 0 : stream->unmarked + 1;
    (stream->first == no_slot ? stream->first : log.slots[stream->last].next) = slot_;
    stream->last = slot_;
    return is_marked;
  }

  PREFLIGHT_COLD static bool repeats_last(const watched_launch& launch, const journal& log,
                                          const stream_queue& stream) noexcept {
    const launch_snapshot* const last = stream.first != no_slot ? &log.slots[stream.last].launch : nullptr;
    return last && last->line == launch.site.line && std::strcmp(last->name, launch.bound.name) == 0;
  }

  // Returns null if the stream table is full.
  PREFLIGHT_COLD static stream_queue* find_or_add_stream(const watched_launch& launch, journal& log,
                                                         unsigned long long id) noexcept {
    for (unsigned i = 0; i < log.stream_count; ++i) {
      stream_queue& stream = log.streams[i];
      if (stream.id != id) continue;
      const bool can_wait = (log.is_polled || stream.is_repeating) && stream.unmarked + 1 < marker_spacing &&
                            repeats_last(launch, log, stream);
      if (can_wait || !retire_completed(launch.calls, log, stream)) return &stream;
      break;
    }
    // An idle stream suggests that the host has synchronised, so other streams may be idle too.
    retire_all_completed(launch.calls, log);
    if (log.stream_count == journal_streams) return nullptr;
    return &(log.streams[log.stream_count++] = {id, no_slot, no_slot, 0, false, 0});
  }

  // Half of the extra markers are reserved for launches where the kernel or the call site changes.
  PREFLIGHT_COLD bool needs_marker(const watched_launch& launch, journal& log,
                                   const stream_queue& stream) const noexcept {
    if (stream.unmarked + 1 >= marker_spacing) return true;
    const bool is_repeat = repeats_last(launch, log, stream);
    if (is_repeat && (log.is_polled || stream.is_repeating)) return false;
    for (unsigned i = 0; i < (is_repeat ? extra_markers / 2 : extra_markers); ++i) {
      if (log.extra[i] != no_slot && marker_of(log, log.extra[i]) == marker_queued) continue;
      log.extra[i] = slot_;
      return true;
    }
    return false;
  }

  journal* journal_ = nullptr;
  unsigned slot_ = 0;
};

// Polls the launches made so far until they complete or one faults. That identifies the faulting launch even
// if it has no marker.
PREFLIGHT_COLD inline void poll_until_complete(cudaStream_t stream, bool is_whole_context) noexcept {
  if (!load_head(the_journals().first)) return;
  stream_context context(stream);
  unsigned long long stream_id = 0;
  journal* const log = context.enter() == CUDA_SUCCESS ? find_journal(context.id()) : nullptr;
  if (!log || context.calls.stream_id(stream, &stream_id) != CUDA_SUCCESS) return;
  const capture_mode_scope relaxed;
  const long long start = nanoseconds_now();
  for (unsigned long long until = 0, waits = 1; waits != 0; pause_between_polls(start)) {
    const spin_lock lock(log->locked);
    if (until == 0) until = log->stamp;
    retire_all_completed(context.calls, *log);
    waits = 0;
    for (unsigned i = 0; i < log->stream_count && log->fault_seen_at == 0; ++i) {
      const unsigned long long closed = log->slots[log->streams[i].first].closed;
      waits +=
          (is_whole_context || log->streams[i].id == stream_id) && closed != 0 && closed <= until ? 1 : 0;
    }
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
