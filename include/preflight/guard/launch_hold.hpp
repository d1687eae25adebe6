// Keeps other threads from enqueuing work between the wait for an idle GPU and the load that follows it.
#pragma once

#include <preflight/watch/journal_entry.hpp>

#include <atomic>
#include <utility>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// While one has begun, journal_entry::open and unjournaled_call::begin wait.
class PREFLIGHT_LOCAL launch_hold {
 public:
  launch_hold() = default;
  launch_hold(const launch_hold&) = delete;
  launch_hold& operator=(const launch_hold&) = delete;
  ~launch_hold() {
    if (has_begun_) __atomic_fetch_sub(&the_journals().launch_holds, 1, __ATOMIC_SEQ_CST);
  }

  void begin() {
    if (!std::exchange(has_begun_, true))
      __atomic_fetch_add(&the_journals().launch_holds, 1, __ATOMIC_SEQ_CST);
  }

 private:
  bool has_begun_ = false;
};

// Brackets a call that enqueues work with no slot in a journal, such as a host function. Only preflight-run
// sees those.
class PREFLIGHT_LOCAL unjournaled_call {
 public:
  // It counts itself before it looks for a hold, and a hold does the reverse, so one of them sees the other.
  static void begin() {
    for (long long start = 0; !is_thread_counted; pause_between_polls(start)) {
      ++calls_under_way;
      is_thread_counted = true;
      if (__atomic_load_n(&the_journals().launch_holds, __ATOMIC_SEQ_CST) == 0) return;
      end();
      if (start == 0) start = nanoseconds_now();
    }
  }

  // It does nothing on a thread that has not begun one.
  static void end() {
    if (std::exchange(is_thread_counted, false)) --calls_under_way;
  }

  static bool is_any_under_way() { return calls_under_way != 0; }

 private:
  static inline std::atomic<int> calls_under_way{0};
  static inline thread_local bool is_thread_counted = false;
};

// Whether a call that began before the hold may yet enqueue its work. Every journal counts, since a green
// context shares its loads with the primary one.
PREFLIGHT_LOCAL inline bool is_any_thread_enqueuing() {
  for (journal* log = load_head(the_journals().first); log; log = log->next) {
    const spin_lock lock(log->locked);
    for (unsigned i = 0; i < log->stream_count; ++i) {
      for (unsigned slot = log->streams[i].first; slot != no_slot; slot = log->slots[slot].next) {
        if (log->slots[slot].closed == 0) return true;
      }
    }
  }
  return unjournaled_call::is_any_under_way();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
