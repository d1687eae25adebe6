// Checked mode's markers, in the ledger, where the launcher can read them too.
#pragma once

#include <preflight/watch/unmarked.hpp>

#include <atomic>
#include <utility>

#include "run/inject/recorder.hpp"

namespace preflight::detail::run {

// Of the driver's calls that may put work on a stream, on all threads. If it has risen by one between two
// launches, nothing came between them.
inline std::atomic<counter> driver_calls{0};

// Null if the journal is not one of the ledger's.
inline chained_journal* chained(const journal* book) {
  chained_journal* const first = the_recorder().book().journals;
  const std::size_t index =
      (reinterpret_cast<std::uintptr_t>(book) - reinterpret_cast<std::uintptr_t>(first)) / sizeof(*first);
  return index < most_journals ? first + index : nullptr;
}

// start_journal takes over a listed journal that has the context's address, and allocates one only if there
// is none.
inline void offer_journal(const driver& calls) {
  CUcontext context = nullptr;
  if (calls.current_context(&context) != CUDA_SUCCESS) return;
  ledger& all = the_recorder().book();
  const spin_lock lock(journals_v1().locked);
  for (const journal* known = first_of(journals_v1().first); known; known = known->next) {
    if (known->context == context) return;
  }
  all.is_full |= all.journal_count == most_journals;
  if (all.journal_count == most_journals) return;
  journal& book = all.journals[all.journal_count].book;
  book.context = context;
  book.context_id = ~0ULL;
  push_front(journals_v1().first, &book);
  __atomic_fetch_add(&all.journal_count, 1, __ATOMIC_RELEASE);
}

// A launch that its context's end cuts off would seem to run for ever.
inline void close_journal(CUcontext context) {
  for (journal* book = first_of(journals_v1().first); book; book = book->next) {
    for (unsigned slot = 0; book->context == context && slot < book->slots_in_use; ++slot)
      book->launches[slot].line = never_launched;
  }
}

// One for each thread.
class launch_markers {
 public:
  // `call` is this launch's number among the driver's calls.
  void open(const watched_launch& launch, counter call) {
    if (!find_journal(launch.bound.context_id)) offer_journal(launch.calls);
    const marked_launch before = take_forerunner(launch, call);
    entry_ = {};
    has_markers_ = entry_.open(launch, before.call == 0);
    chained_journal* const book = chained(entry_.book());
    if (!book) return;
    book->links[entry_.slot()] = {call, before.call, before.slot};
    if (latest_.size() == most_streams) latest_.erase(latest_.begin());
    latest_.push_back({launch.stream, launch.bound.context_id, call, entry_.slot()});
  }

  void close(const watched_launch& launch, bool was_launched) {
    entry_.close(launch, was_launched);
    if (!has_markers_ && was_launched) remember_unmarked(launch);
  }

 private:
  static constexpr std::size_t most_streams = 32;

  struct marked_launch {
    cudaStream_t stream = nullptr;
    counter context_id = 0;
    counter call = 0;
    unsigned slot = 0;
  };

  static bool is_legacy(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy; }

  // The launch whose end is this one's start, if that is sure. Any other call may have put work between the
  // two, and the legacy stream and the others wait for each other.
  marked_launch take_forerunner(const watched_launch& launch, counter call) {
    const bool is_unbroken = std::exchange(last_call_, call) + 1 == call;
    if (!is_unbroken || (!latest_.empty() && is_legacy(latest_.back().stream) != is_legacy(launch.stream)))
      latest_.clear();
    const auto same = std::find_if(latest_.begin(), latest_.end(), [&](const marked_launch& each) {
      return each.stream == launch.stream && each.context_id == launch.bound.context_id;
    });
    if (same == latest_.end()) return {};
    const marked_launch found = *same;
    latest_.erase(same);
    return found;
  }

  journal_entry entry_;
  bool has_markers_ = false;
  counter last_call_ = 0;
  std::vector<marked_launch>
      latest_;  // on each stream, since the last call that was no launch of this thread
};

}  // namespace preflight::detail::run
