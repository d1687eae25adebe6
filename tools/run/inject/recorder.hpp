// Writes the process's ledger, and tells the launcher when there is something to print.
#pragma once

#include <sys/shm.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "run/ledger.hpp"

namespace preflight::detail::run {

// Waits until the launcher has printed what is new. Under --stop it does not return.
inline void notify(const notice& sent) {
  const char* const name = std::getenv(socket_variable);
  // A program may clear its environment once it has started.
  static const sockaddr_un address = socket_address(name ? name : "");
  const int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (line < 0) return;
  const auto until_done = [](auto call) {
    long result = 0;
    while ((result = call()) < 0 && errno == EINTR) {
    }
    return result;
  };
  char answer = go_on;
  const auto listen = [&] { return recv(line, &answer, 1, 0); };
  if (until_done(
          [&] { return connect(line, reinterpret_cast<const sockaddr*>(&address), sizeof(address)); }) == 0 &&
      until_done([&] { return send(line, &sent, sizeof(sent), MSG_NOSIGNAL); }) > 0)
    until_done(listen);
  if (answer == stop_here) {
    static_cast<void>(std::fflush(stdout));
    shutdown(line, SHUT_WR);
    until_done(listen);  // the launcher now ends every process of the program
    _exit(1);
  }
  close(line);
}

inline void notify_failure(const std::string& why) {
  notice sent;
  std::snprintf(sent.failure, sizeof(sent.failure), "%s", why.c_str());
  notify(sent);
}

class recorder {
 public:
  // Gives errno.
  int open() {
    segment_ = shmget(IPC_PRIVATE, sizeof(ledger), IPC_CREAT | SHM_NORESERVE | 0600);
    if (segment_ < 0) return errno;
    void* const memory = shmat(segment_, nullptr, 0);
    const int failure = errno;
    // Linux lets the launcher attach all the same, and frees it when the last process has gone.
    shmctl(segment_, IPC_RMID, nullptr);
    if (reinterpret_cast<std::intptr_t>(memory) == -1) return failure;
    ledger_ = static_cast<ledger*>(memory);
    ledger_->sites.add({});
    return 0;
  }

  ledger& book() { return *ledger_; }
  void announce() const { notify({ledger_version, segment_}); }

  // Each different text is kept once.
  text_ref keep(const std::string& words) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (const auto known = texts_.find(words); known != texts_.end()) return known->second;
    const text_ref added{ledger_->text_bytes, static_cast<unsigned>(words.size())};
    if (words.size() > sizeof(ledger_->text) - added.at) {
      ledger_->is_full = true;
      return {};
    }
    words.copy(ledger_->text + added.at, added.bytes);
    ledger_->text_bytes += added.bytes;
    return texts_[{ledger_->text + added.at, added.bytes}] = added;
  }

  // The row that has this key, which `make` gives if it is new. Null if there is no room.
  template <class Row, unsigned Most, class Make>
  Row* row_for(table<Row, Most>& rows, const std::string& key, Make make) {
    const std::pair<const void*, std::string> place{&rows, key};
    std::unique_lock<std::mutex> lock(mutex_);
    if (const auto known = rows_.find(place); known != rows_.end()) return &rows.rows[known->second];
    ledger_->is_full |= rows.size() == Most;
    if (rows.size() == Most) return nullptr;
    lock.unlock();
    const Row made = make();
    lock.lock();
    if (const auto known = rows_.find(place); known != rows_.end()) return &rows.rows[known->second];
    Row* const added = rows.add(made);
    if (added) rows_[place] = static_cast<unsigned>(added - rows.rows);
    return added;
  }

  // Counts a finding, and has it printed if it is the first of its kind. `launch` is a line of
  // add_snapshot's.
  finding_row* report(finding_kind kind, errc code, const std::string& symbol, int site,
                      const std::string& sentence, const std::string& launch) {
    finding_row* const row =
        row_for(ledger_->findings, joined(symbol, "\n", site, "\n", gist_of(sentence)),
                [&] { return finding_row{kind, code, keep(symbol), keep(sentence), keep(launch), site, 0}; });
    // Under --stop, no other thread may go on to make the same launch meanwhile.
    const std::lock_guard<std::mutex> lock(announcing_);
    if (row && __atomic_fetch_add(&row->count, 1, __ATOMIC_RELAXED) == 0) announce();
    return row;
  }

 private:
  int segment_ = -1;
  ledger* ledger_ = nullptr;
  std::mutex announcing_;
  std::mutex mutex_;
  std::map<std::string_view, text_ref, std::less<>> texts_;
  std::map<std::pair<const void*, std::string>, unsigned> rows_;
};

// The singletons here are never destroyed, since a destructor may launch.
inline recorder& the_recorder() {
  static auto* const only = new recorder;
  return *only;
}

}  // namespace preflight::detail::run
