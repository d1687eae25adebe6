// Which launches were running when a kernel faulted. The stream itself writes a marker to pinned memory
// before and after each launch; the markers outlive the fault, and nothing waits for them.
#pragma once

#include <preflight/support/spin_lock.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline journal* find_journal(unsigned long long context_id) noexcept {
  journal* found = first_of(journals_v1().first);
  while (found && __atomic_load_n(&found->context_id, __ATOMIC_ACQUIRE) != context_id) found = found->next;
  return found;
}

// Null where the GPU cannot be given host memory: confidential computing has no cuMemHostRegister.
PREFLIGHT_COLD inline journal* start_journal(const driver& calls, const binding& bound) noexcept {
  const spin_lock lock(journals_v1().locked);
  journal* book = find_journal(bound.context_id);
  CUcontext context = nullptr;
  if (book || calls.current_context(&context) != CUDA_SUCCESS) return book;

  // A context at the address of an earlier one has replaced it, as after a reset, and takes over its journal.
  book = first_of(journals_v1().first);
  while (book && book->context != context) book = book->next;
  if (!book) {
    constexpr std::size_t page = 65536;
    book = static_cast<journal*>(std::aligned_alloc(page, round_up(sizeof(journal), page)));
    if (!book) return nullptr;
    std::memset(book->markers, 0, sizeof(book->markers));  // before a fault on another thread can read them
    book->context = context;
    book->context_id = ~0ULL;
    book->overflowed = false;
    push_front(journals_v1().first, book);
  } else {
    std::memset(book->markers, 0, sizeof(book->markers));
  }
  book->next_slot = 0;
  book->slots_in_use = 64;
  book->device = bound.device.ordinal;

  // Registering would otherwise break a capture that is open on another stream.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  calls.swap_capture_mode(&mode);
  CUresult result = calls.register_host(book->markers, sizeof(book->markers), CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) {
    result = calls.host_device_pointer(&book->device_markers, book->markers, 0);
  }
  calls.swap_capture_mode(&mode);
  if (result != CUDA_SUCCESS) return nullptr;
  __atomic_store_n(&book->context_id, bound.context_id, __ATOMIC_RELEASE);
  return book;
}

// The markers around one launch. A slot is taken again only once its launch has ended, so a slow kernel keeps
// its snapshot however many launches pass it.
class PREFLIGHT_LOCAL journal_entry {
 public:
  // False if markers cannot be written. The launch then goes ahead without them. Without `marks_start` the
  // slot stays queued until the launch ends, for a caller that can tell by other means when it starts.
  PREFLIGHT_COLD bool open(const watched_launch& launch, bool marks_start = true) noexcept {
    if (__atomic_load_n(&launch.bound.lacks_markers, __ATOMIC_RELAXED)) return false;
    journal* book = find_journal(launch.bound.context_id);
    if (PREFLIGHT_UNLIKELY(!book)) book = start_journal(launch.calls, launch.bound);
    if (PREFLIGHT_UNLIKELY(!book)) {
      __atomic_store_n(&launch.bound.lacks_markers, true, __ATOMIC_RELAXED);
      return false;
    }
    for (unsigned tries = 0; tries < 2 * journal_slots; ++tries) {
      const unsigned in_use = __atomic_load_n(&book->slots_in_use, __ATOMIC_RELAXED);
      slot_ = __atomic_fetch_add(&book->next_slot, 1, __ATOMIC_RELAXED) & (in_use - 1);
      unsigned expected = slot_free;
      if (__atomic_compare_exchange_n(&book->markers[slot_].value, &expected, slot_queued, false,
                                      __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        book_ = book;
        __builtin_prefetch(&book->markers[(slot_ + 1) & (in_use - 1)], 1);
        take_snapshot(book->launches[slot_], launch);
        if (!marks_start || mark(launch, slot_running) == CUDA_SUCCESS) return true;
        __atomic_store_n(&book->markers[slot_].value, slot_free, __ATOMIC_RELEASE);
        book_ = nullptr;
        return false;
      }
      if (in_use < journal_slots) {
        __atomic_store_n(&book->slots_in_use, 2 * in_use, __ATOMIC_RELAXED);
        __atomic_store_n(&book->next_slot, in_use, __ATOMIC_RELAXED);
      }
    }
    __atomic_store_n(&book->overflowed, true, __ATOMIC_RELAXED);
    return true;
  }

  PREFLIGHT_INLINE void close(const watched_launch& launch, bool launched) noexcept {
    if (!book_) return;
    // A launch that was never made cannot be a suspect, even if its first marker has landed.
    if (!launched) book_->launches[slot_].line = never_launched;
    mark(launch, slot_free);
  }

  // Null if the launch has no slot.
  const journal* book() const noexcept { return book_; }
  unsigned slot() const noexcept { return slot_; }

 private:
  PREFLIGHT_COLD CUresult mark(const watched_launch& launch, marker value) const noexcept {
    return launch.calls.write_value(launch.stream, book_->device_markers + slot_ * sizeof(marker_line), value,
                                    CU_STREAM_WRITE_VALUE_DEFAULT);
  }

  journal* book_ = nullptr;
  unsigned slot_ = 0;
};

// Lists the launches of one journal that have started and not ended, and counts them.
PREFLIGHT_COLD inline int add_running(text& list, const journal& book) noexcept {
  int running = 0;
  for (unsigned slot = 0; slot < journal_slots; ++slot) {
    if (__atomic_load_n(&book.markers[slot].value, __ATOMIC_ACQUIRE) != slot_running ||
        book.launches[slot].line == never_launched) {
      continue;
    }
    ++running;
    add_snapshot(list, book.launches[slot], book.device, 0);
  }
  return running;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
