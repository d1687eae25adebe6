// Enters one launch in the journal. Nothing here waits for the GPU.
#pragma once

#include <preflight/driver/context.hpp>
#include <preflight/watch/journal.hpp>

#include <sched.h>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL journal_entry {
 public:
  // Just before the launch.
  PREFLIGHT_COLD void open(const watched_launch& launch) noexcept {
    const capture_mode_scope relaxed;
    unsigned long long stream_id = 0;
    journal* book = find_journal(launch.bound.context_id);
    if (PREFLIGHT_UNLIKELY(!book)) book = start_journal(launch.calls, launch.bound);
    book_ = nullptr;
    if (!book || launch.calls.stream_id(launch.stream, &stream_id) != CUDA_SUCCESS ||
        !enter(launch, *book, stream_id))
      return;
    // This may wait for room in the queue, so the lock is no longer held.
    if (launch.calls.write_value(launch.stream, book->device_markers + slot_ * sizeof(marker_line),
                                 marker_written, CU_STREAM_WRITE_VALUE_DEFAULT) != CUDA_SUCCESS)
      __atomic_store_n(&book->markers[slot_].value, no_marker, __ATOMIC_RELAXED);
  }

  // Just after it.
  PREFLIGHT_COLD void close(const watched_launch& launch, CUresult result) noexcept {
    if (!book_) return;
    journal_slot& slot = book_->slots[slot_];
    launch.calls.record_event(slot.ended, launch.stream);
    const spin_lock lock(book_->locked);
    if (result != CUDA_SUCCESS) slot.launch.line = never_launched;
    slot.closed = ++book_->stamp;
  }

  // Null if the launch has no slot.
  const journal* book() const noexcept { return book_; }
  unsigned slot() const noexcept { return slot_; }

 private:
  // True if the launch is to have a marker.
  PREFLIGHT_COLD bool enter(const watched_launch& launch, journal& book,
                            unsigned long long stream_id) noexcept {
    const spin_lock lock(book.locked);
    stream_queue* const stream = stream_with(launch, book, stream_id);
    const bool is_fresh = book.first_free == no_slot;
    slot_ = is_fresh ? book.slot_count : book.first_free;
    if (!stream || slot_ == no_slot ||
        (is_fresh &&
         launch.calls.create_event(&book.slots[slot_].ended, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)) {
      book.overflowed = book.overflowed || !stream || slot_ == no_slot;
      return false;
    }
    book_ = &book;
    journal_slot& slot = book.slots[slot_];
    is_fresh ? ++book.slot_count : book.first_free = slot.next;
    take_snapshot(slot.launch, launch);
    slot.opened = ++book.stamp;
    slot.closed = 0;
    slot.next = no_slot;
    const bool is_marked = book.device_markers != 0 && takes_marker(launch, book, *stream);
    __atomic_store_n(&book.markers[slot_].value, is_marked ? marker_queued : no_marker, __ATOMIC_RELAXED);
    stream->unmarked = is_marked ? 0 : stream->unmarked + 1;
    (stream->first == no_slot ? stream->first : book.slots[stream->last].next) = slot_;
    stream->last = slot_;
    return is_marked;
  }

  PREFLIGHT_COLD static bool repeats_last(const watched_launch& launch, const journal& book,
                                          const stream_queue& stream) noexcept {
    const launch_snapshot* const last = stream.first != no_slot ? &book.slots[stream.last].launch : nullptr;
    return last && last->line == launch.site.line && std::strcmp(last->name, launch.bound.name) == 0;
  }

  // Null if there is no room.
  PREFLIGHT_COLD static stream_queue* stream_with(const watched_launch& launch, journal& book,
                                                  unsigned long long id) noexcept {
    for (unsigned i = 0; i < book.stream_count; ++i) {
      stream_queue& stream = book.streams[i];
      if (stream.id != id) continue;
      const bool is_left_to_poller =
          book.is_polled && stream.unmarked + 1 < marker_spacing && repeats_last(launch, book, stream);
      if (is_left_to_poller || !drop_ended(launch.calls, book, stream)) return &stream;
      break;
    }
    // A stream that has run dry is the sign of a wait on the host, which others may have ended in too.
    drop_all_ended(launch.calls, book);
    if (book.stream_count == journal_streams) return nullptr;
    return &(book.streams[book.stream_count++] = {id, no_slot, no_slot, 0, 0});
  }

  // Half of the extra markers are kept for where the kernel or the call site changes.
  PREFLIGHT_COLD bool takes_marker(const watched_launch& launch, journal& book,
                                   const stream_queue& stream) const noexcept {
    if (stream.unmarked + 1 >= marker_spacing) return true;
    const bool is_repeat = repeats_last(launch, book, stream);
    if (is_repeat && book.is_polled) return false;
    for (unsigned i = 0; i < (is_repeat ? extra_markers / 2 : extra_markers); ++i) {
      if (book.extra[i] != no_slot && marker_of(book, book.extra[i]) == marker_queued) continue;
      book.extra[i] = slot_;
      return true;
    }
    return false;
  }

  journal* book_ = nullptr;
  unsigned slot_ = 0;
};

// A short wait stays prompt, and a long one leaves the core to others.
PREFLIGHT_COLD inline void pause_between_polls(long long start) noexcept {
  constexpr long long short_wait = 10000000;
  const timespec nap = {0, 100000};
  nanoseconds_now() - start < short_wait ? sched_yield() : nanosleep(&nap, nullptr);
}

// Watches the launches that were made so far until they have ended, or until one faults. That tells
// which one did, also where few have a marker.
PREFLIGHT_COLD inline void watch_until_ended(cudaStream_t stream, bool is_whole_context) noexcept {
  if (!first_of(the_journals().first)) return;
  stream_context context(stream);
  unsigned long long stream_id = 0;
  journal* const book = context.enter() == CUDA_SUCCESS ? find_journal(context.id()) : nullptr;
  if (!book || context.calls.stream_id(stream, &stream_id) != CUDA_SUCCESS) return;
  const capture_mode_scope relaxed;
  const long long start = nanoseconds_now();
  for (unsigned long long until = 0, waits = 1; waits != 0; pause_between_polls(start)) {
    const spin_lock lock(book->locked);
    if (until == 0) until = book->stamp;
    drop_all_ended(context.calls, *book);
    waits = 0;
    for (unsigned i = 0; i < book->stream_count && book->seen_lost == 0; ++i) {
      const unsigned long long closed = book->slots[book->streams[i].first].closed;
      waits +=
          (is_whole_context || book->streams[i].id == stream_id) && closed != 0 && closed <= until ? 1 : 0;
    }
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
