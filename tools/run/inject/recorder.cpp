#include "run/inject/recorder.hpp"

#include <sys/shm.h>
#include <unistd.h>

namespace preflight::detail::run {
namespace {

void notify(const notification& sent) {
  const char* const name = std::getenv(socket_variable);
  // A program may clear its environment once it has started.
  static const sockaddr_un address = socket_address(name ? name : "");
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connection < 0) return;
  const auto retry_interrupted = [](auto call) {
    long result = 0;
    while ((result = call()) < 0 && errno == EINTR) {
    }
    return result;
  };
  reply answer = reply::proceed;
  const auto receive = [&] { return recv(connection, &answer, 1, 0); };
  if (retry_interrupted([&] {
        return connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address));
      }) == 0 &&
      retry_interrupted([&] { return send(connection, &sent, sizeof(sent), MSG_NOSIGNAL); }) > 0)
    retry_interrupted(receive);
  if (answer == reply::terminate) {
    static_cast<void>(std::fflush(stdout));
    shutdown(connection, SHUT_WR);
    retry_interrupted(receive);  // the launcher now ends every process of the program
    _exit(1);
  }
  close(connection);
}

}  // namespace

void notify_failure(const std::string& why) {
  notification sent;
  std::snprintf(sent.failure, sizeof(sent.failure), "%s", why.c_str());
  notify(sent);
}

int recorder::open() {
  segment_ = shmget(IPC_PRIVATE, sizeof(shared_records), IPC_CREAT | SHM_NORESERVE | 0600);
  if (segment_ < 0) return errno;
  void* const memory = shmat(segment_, nullptr, 0);
  const int failure = errno;
  // Linux lets the launcher attach all the same, and frees it when the last process has gone.
  shmctl(segment_, IPC_RMID, nullptr);
  if (reinterpret_cast<std::intptr_t>(memory) == -1) return failure;
  records_ = static_cast<shared_records*>(memory);
  records_->sites.add({});
  return 0;
}

void recorder::notify_launcher() const { notify({records_version, segment_}); }

text_ref recorder::intern(const std::string& words) {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (const auto known = texts_.find(words); known != texts_.end()) return known->second;
  const text_ref added{records_->text_bytes, static_cast<unsigned>(words.size())};
  if (words.size() > sizeof(records_->text) - added.at) {
    records_->is_full = true;
    return {};
  }
  words.copy(records_->text + added.at, added.bytes);
  records_->text_bytes += added.bytes;
  return texts_[{records_->text + added.at, added.bytes}] = added;
}

finding_row* recorder::report(finding_kind kind, errc code, const std::string& symbol, int site,
                              const std::string& explanation, const std::string& launch) {
  finding_row* const row = row_for(
      records_->findings, joined(symbol, "\n", site, "\n", without_numbers(explanation)),
      [&] { return finding_row{kind, code, intern(symbol), intern(explanation), intern(launch), site, 0}; });
  // Under --stop, no other thread may go on to make the same launch meanwhile.
  const std::lock_guard<std::mutex> lock(notifying_);
  if (row && __atomic_fetch_add(&row->count, 1, __ATOMIC_RELAXED) == 0) notify_launcher();
  return row;
}

}  // namespace preflight::detail::run
