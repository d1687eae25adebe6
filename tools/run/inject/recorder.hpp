// Writes the process's shared records, and tells the launcher when there is something to print.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "run/shared_records.hpp"

namespace preflight::detail::run {

// Has the launcher print why this process cannot be watched, and end the program.
void notify_failure(const std::string& why);

// The findings that pytest's test of that number has had in any process, as text.
std::string take_findings_of(counter test);

// A launch's configuration and arguments.
std::string launch_text(const launch_snapshot& launch, int device);

struct finding_text {
  finding_kind kind;
  errc code;
  std::string symbol;
  int site;
  std::string explanation;
  std::string launch{};
  source_location source{};
};

class recorder {
 public:
  std::atomic<counter> test{0};  // as in finding_row

  // Creates the shared memory. Returns errno.
  int open();
  bool is_open() const { return records_ != nullptr; }
  shared_records& records() { return *records_; }

  // Waits until the launcher has printed what is new. After a finding under --stop, it does not return.
  void notify_launcher() const;

  // Stores each different text once.
  text_ref intern(const std::string& words);

  // The row that has this key, which `make` returns if it is new. Null if there is no room.
  template <class Row, unsigned Capacity, class Make>
  Row* row_for(table<Row, Capacity>& rows, const std::string& key, Make make) {
    const std::pair<const void*, std::string> place{&rows, key};
    std::unique_lock<std::mutex> lock(mutex_);
    if (const auto known = rows_.find(place); known != rows_.end()) return &rows.rows[known->second];
    records_->is_full |= rows.size() == Capacity;
    if (rows.size() == Capacity) return nullptr;
    lock.unlock();
    const Row made = make();
    lock.lock();
    if (const auto known = rows_.find(place); known != rows_.end()) return &rows.rows[known->second];
    Row* const added = rows.add(made);
    if (added) rows_[place] = static_cast<unsigned>(added - rows.rows);
    return added;
  }

  // Counts a finding, and has it printed if it is the first of its kind.
  finding_row* report(const finding_text& found);

 private:
  int segment_ = -1;
  shared_records* records_ = nullptr;
  std::mutex notifying_;
  std::mutex mutex_;
  std::map<std::string_view, text_ref, std::less<>> texts_;
  std::map<std::pair<const void*, std::string>, unsigned> rows_;
};

// This library's singletons are never destroyed, since one of the program's destructors may launch.
inline recorder& the_recorder() {
  static auto* const only = new recorder;
  return *only;
}

}  // namespace preflight::detail::run
