// Checked mode's journals, in the ledger, where the launcher can read them too. A thread follows their
// events, which tells the launch that a fault stopped at, however long the queue, and how long launches run.
#pragma once

#include <preflight/watch/journal_entry.hpp>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "run/inject/recorder.hpp"

namespace preflight::detail::run {

// Whether this thread is in our own code, whose calls of the driver are not the program's.
inline thread_local bool is_watching = false;

// Null if the journal is not one of the ledger's.
inline timed_journal* timed(const journal* book) {
  timed_journal* const first = the_recorder().book().journals;
  const std::size_t index =
      (reinterpret_cast<std::uintptr_t>(book) - reinterpret_cast<std::uintptr_t>(first)) / sizeof(*first);
  return index < most_journals ? first + index : nullptr;
}

class event_poller {
 public:
  static event_poller& of_process() {
    static auto* const only = new event_poller;
    return *only;
  }

  void start() {
    std::call_once(started_, [this] {
      // The program's signals must go to its own threads.
      sigset_t all;
      sigset_t programs;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &programs);
      std::thread([this] { run(); }).detach();
      pthread_sigmask(SIG_SETMASK, &programs, nullptr);
    });
  }

  // No event may be queried while its context is destroyed. This returns once none is.
  void pause() {
    ++pauses_;
    const std::lock_guard<std::mutex> lock(polling_);
  }
  void resume() { --pauses_; }

 private:
  [[noreturn]] void run() {
    constexpr long long longest_step = 1000000;
    is_watching = true;
    const capture_mode_scope relaxed;
    for (long long before = nanoseconds_now();;) {
      const long long now = nanoseconds_now();
      const bool is_busy = poll(std::min(now - std::exchange(before, now), longest_step));
      std::this_thread::sleep_for(std::chrono::nanoseconds(is_busy ? longest_step / 5 : longest_step));
    }
  }

  // Credits each running launch with the time since the last poll. False if there is none.
  bool poll(long long nanoseconds) {
    const std::lock_guard<std::mutex> one_poll(polling_);
    const driver& calls = the_driver();
    bool is_busy = false;
    for (journal* book = first_of(the_journals().first); book && pauses_ == 0; book = book->next) {
      const spin_lock lock(book->locked);
      CUcontext popped = nullptr;
      if (book->stream_count == 0 || book->seen_lost != 0 ||
          calls.push_context(book->context) != CUDA_SUCCESS)
        continue;
      drop_all_ended(calls, *book);
      calls.pop_context(&popped);
      is_busy = is_busy || book->stream_count != 0;
      for (unsigned i = 0; i < book->stream_count && timed(book); ++i) {
        const unsigned slot = book->streams[i].first;
        if (book->slots[slot].closed == 0 || marker_of(*book, slot) == marker_queued) continue;
        if (configuration_row* const row = timed(book)->configurations[slot]) row->nanoseconds += nanoseconds;
      }
    }
    return is_busy;
  }

  std::once_flag started_;
  std::mutex polling_;
  std::atomic<int> pauses_{0};
};

// start_journal takes over a listed journal that has the context's address, and allocates one only if there
// is none.
inline void offer_journal(const driver& calls) {
  CUcontext context = nullptr;
  if (calls.current_context(&context) != CUDA_SUCCESS) return;
  ledger& all = the_recorder().book();
  const spin_lock lock(the_journals().locked);
  for (const journal* known = first_of(the_journals().first); known; known = known->next) {
    if (known->context == context) return;
  }
  all.is_full |= all.journal_count == most_journals;
  if (all.journal_count == most_journals) return;
  journal& book = all.journals[all.journal_count].book;
  book.context = context;
  book.context_id = ~0ULL;
  book.is_polled = true;
  push_front(the_journals().first, &book);
  __atomic_fetch_add(&all.journal_count, 1, __ATOMIC_RELEASE);
}

// A context's events end with it.
inline void close_journal(CUcontext context) {
  for (journal* book = first_of(the_journals().first); book; book = book->next) {
    if (book->context != context) continue;
    const spin_lock lock(book->locked);
    book->stream_count = 0;
  }
}

// `configuration` may be null.
inline void open_entry(journal_entry& entry, const watched_launch& launch, configuration_row* configuration) {
  if (!find_journal(launch.bound.context_id)) {
    offer_journal(launch.calls);
    event_poller::of_process().start();
  }
  entry.open(launch);
  if (timed_journal* const book = timed(entry.book())) book->configurations[entry.slot()] = configuration;
}

}  // namespace preflight::detail::run
