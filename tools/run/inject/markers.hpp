// Checked mode's markers, in the ledger, where the launcher can read them too.
#pragma once

#include <preflight/watch/unmarked.hpp>

#include <atomic>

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
    const bool follows = last_.link && last_.call + 1 == call && last_.stream == launch.stream &&
                         last_.context_id == launch.bound.context_id;
    entry_ = {};
    has_markers_ = entry_.open(launch, !follows);
    chained_journal* const book = chained(entry_.book());
    chain_link* const link = book ? &book->links[entry_.slot()] : nullptr;
    if (link) *link = {call, follows ? last_.call : 0, last_.slot};
    last_ = {link, entry_.slot(), call, launch.stream, launch.bound.context_id};
  }

  void close(const watched_launch& launch, bool was_launched) {
    entry_.close(launch, was_launched);
    if (!has_markers_ && was_launched) remember_unmarked(launch);
  }

 private:
  struct marked_launch {
    const chain_link* link = nullptr;
    unsigned slot = 0;
    counter call = 0;
    cudaStream_t stream = nullptr;
    counter context_id = 0;
  };

  journal_entry entry_;
  bool has_markers_ = false;
  marked_launch last_;
};

}  // namespace preflight::detail::run
