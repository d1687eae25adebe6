// Which launches were running when a kernel faulted. The stream itself writes a marker to pinned memory
// before and after each launch; the markers outlive the fault, and nothing waits for them.
#pragma once

#include <preflight/watch/modes.hpp>
#include <preflight/watch/snapshot.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// A slot is taken again only once its launch has ended, so a slow kernel keeps its record however many pass
// it.
inline constexpr unsigned journal_slots = 16384;

enum marker : unsigned { slot_free, slot_queued, slot_running };

// A cache line each, so that the host does not wait for one that the GPU is writing.
struct alignas(64) marker_line {
  unsigned value;
};

// One for each context. The markers are our own memory, registered, because a reset would free CUDA's.
struct journal {
  marker_line markers[journal_slots];
  launch_record records[journal_slots];
  journal* next;
  CUcontext context;
  unsigned long long context_id;  // written last
  CUdeviceptr device_markers;
  unsigned next_slot;
  unsigned slots_in_use;  // grows only as the queue does, so that the records stay in the cache
  int device;
  bool overflowed;
};

struct journal_list {
  journal* first;
  bool locked;  // only while a journal is started
};

// Visible, so that one shared library can name a launch that another made. The suffix changes with the
// layout.
__attribute__((visibility("default"))) inline journal_list& journals_v1() noexcept {
  static journal_list all;
  return all;
}

PREFLIGHT_COLD inline journal* find_journal(unsigned long long context_id) noexcept {
  journal* found = first_of(journals_v1().first);
  while (found && __atomic_load_n(&found->context_id, __ATOMIC_ACQUIRE) != context_id) found = found->next;
  return found;
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult start_journal(const driver& calls,
                                                             const binding& bound) noexcept {
  CUcontext context = nullptr;
  CUresult result = calls.current_context(&context);
  if (result != CUDA_SUCCESS) return result;

  // A context at the address of an earlier one has replaced it, as after a reset, and takes over its journal.
  journal* book = first_of(journals_v1().first);
  while (book && book->context != context) book = book->next;
  if (!book) {
    constexpr std::size_t page = 65536;
    book = static_cast<journal*>(std::aligned_alloc(page, round_up(sizeof(journal), page)));
    if (!book) return CUDA_ERROR_OUT_OF_MEMORY;
    std::memset(book->markers, 0, sizeof(book->markers));  // before a fault on another thread can read them
    book->context = context;
    book->context_id = ~0ULL;
    book->overflowed = false;
    push_front(journals_v1().first, book);
  }
  std::memset(book->markers, 0, sizeof(book->markers));
  book->next_slot = 0;
  book->slots_in_use = 64;
  book->device = bound.device.ordinal;

  // Registering would otherwise break a capture that is open on another stream.
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  calls.swap_capture_mode(&mode);
  result = calls.register_host(book->markers, sizeof(book->markers), CU_MEMHOSTREGISTER_DEVICEMAP);
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED) {
    result = calls.host_device_pointer(&book->device_markers, book->markers, 0);
  }
  calls.swap_capture_mode(&mode);
  if (result == CUDA_SUCCESS) __atomic_store_n(&book->context_id, bound.context_id, __ATOMIC_RELEASE);
  return result;
}

// The markers around one launch.
class PREFLIGHT_LOCAL journal_entry {
 public:
  PREFLIGHT_COLD CUresult open(const prepared_launch& plan, const driver& calls,
                               void* const* arguments) noexcept {
    journal* book = find_journal(plan.bound->context_id);
    if (PREFLIGHT_UNLIKELY(!book)) {
      while (__atomic_test_and_set(&journals_v1().locked, __ATOMIC_ACQUIRE)) {
      }
      const CUresult started =
          find_journal(plan.bound->context_id) ? CUDA_SUCCESS : start_journal(calls, *plan.bound);
      __atomic_clear(&journals_v1().locked, __ATOMIC_RELEASE);
      if (started != CUDA_SUCCESS) return started;
      book = find_journal(plan.bound->context_id);
    }
    for (unsigned tries = 0; tries < 2 * journal_slots; ++tries) {
      const unsigned in_use = __atomic_load_n(&book->slots_in_use, __ATOMIC_RELAXED);
      slot_ = __atomic_fetch_add(&book->next_slot, 1, __ATOMIC_RELAXED) & (in_use - 1);
      unsigned expected = slot_free;
      if (__atomic_compare_exchange_n(&book->markers[slot_].value, &expected, slot_queued, false,
                                      __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
        book_ = book;
        __builtin_prefetch(&book->markers[(slot_ + 1) & (in_use - 1)], 1);
        fill_record(book->records[slot_], plan, arguments);
        return mark(plan, calls, slot_running);
      }
      if (in_use < journal_slots) {
        __atomic_store_n(&book->slots_in_use, 2 * in_use, __ATOMIC_RELAXED);
        __atomic_store_n(&book->next_slot, in_use, __ATOMIC_RELAXED);
      }
    }
    __atomic_store_n(&book->overflowed, true, __ATOMIC_RELAXED);
    return CUDA_SUCCESS;
  }

  PREFLIGHT_COLD void close(const prepared_launch& plan, const driver& calls, bool launched) noexcept {
    if (!book_) return;
    // A launch that was never made cannot be a suspect, even if its first marker has landed.
    if (!launched) book_->records[slot_].line = never_launched;
    mark(plan, calls, slot_free);
  }

  static constexpr int never_launched = -1;

 private:
  PREFLIGHT_COLD CUresult mark(const prepared_launch& plan, const driver& calls,
                               marker value) const noexcept {
    return calls.write_value(plan.stream, book_->device_markers + slot_ * sizeof(marker_line), value,
                             CU_STREAM_WRITE_VALUE_DEFAULT);
  }

  journal* book_ = nullptr;
  unsigned slot_ = 0;
};

// The part of a fault's message that says which launch it was.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline void add_suspects(text& out) noexcept {
  if (!the_modes().check)
    return out.add("Run the program again with PREFLIGHT_CHECK=1 to have that launch named. ");
  text list;
  int running = 0;
  bool overflowed = false;
  for (const journal* book = first_of(journals_v1().first); book; book = book->next) {
    overflowed = overflowed || __atomic_load_n(&book->overflowed, __ATOMIC_RELAXED);
    for (unsigned slot = 0; slot < journal_slots; ++slot) {
      if (__atomic_load_n(&book->markers[slot].value, __ATOMIC_ACQUIRE) != slot_running ||
          book->records[slot].line == journal_entry::never_launched) {
        continue;
      }
      ++running;
      list.add("  ");
      add_record(list, book->records[slot]);
      list.add(", on device %d\n", book->device);
    }
  }
  if (running == 0) {
    out.add(
        "No checked launch was running, so the fault came from work launched outside preflight or inside a "
        "graph. ");
  } else {
    running == 1 ? out.add("This launch was running:\n")
                 : out.add("These %d launches were running:\n", running);
    out.add(
        "%s%s is the cause, unless a graph or work launched outside preflight was running on another "
        "stream. ",
        list.c_str(), running == 1 ? "It" : "One of them");
  }
  if (overflowed)
    out.add("More than %u launches were queued at once, and those beyond were not followed. ", journal_slots);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
