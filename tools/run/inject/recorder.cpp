#include "run/inject/recorder.hpp"

#include <sys/shm.h>
#include <unistd.h>

namespace preflight::detail::run {
namespace {

template <class Call>
long retry_interrupted(Call call) {
  long result = 0;
  while ((result = call()) < 0 && errno == EINTR) {
  }
  return result;
}

// A connection on which it has been sent, or -1.
int send_to_launcher(const notification& sent) {
  const char* const name = std::getenv(socket_variable);
  // A program may clear its environment once it has started.
  static const sockaddr_un address = socket_address(name ? name : "");
  const int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connection < 0) return -1;
  if (retry_interrupted([&] {
        return connect(connection, reinterpret_cast<const sockaddr*>(&address), sizeof(address));
      }) == 0 &&
      retry_interrupted([&] { return send(connection, &sent, sizeof(sent), MSG_NOSIGNAL); }) > 0)
    return connection;
  close(connection);
  return -1;
}

void notify(const notification& sent) {
  const int connection = send_to_launcher(sent);
  if (connection < 0) return;
  reply answer = reply::proceed;
  const auto receive = [&] { return recv(connection, &answer, 1, 0); };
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

std::string take_findings_of(counter test) {
  const int connection = send_to_launcher({records_version, -1, test});
  if (connection < 0) return {};
  std::string findings;
  char block[4096];
  for (long count = 0;
       (count = retry_interrupted([&] { return recv(connection, block, sizeof(block), 0); })) > 0;)
    findings.append(block, count);
  close(connection);
  return findings;
}

std::string launch_text(const launch_snapshot& launch, int device) {
  text line;
  add_snapshot(line, launch, device, 0);
  // The launcher puts the kernel's full name and the site in front.
  std::string_view words = line.c_str();
  words.remove_prefix(words.find(": ", words.find(site_placeholder)) + 2);
  return std::string(words.substr(0, words.size() - 1));
}

int recorder::open() {
  if (const char* const inherited = std::getenv(test_variable); inherited && test == 0)
    test = std::strtoull(inherited, nullptr, 10);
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

finding_row* recorder::report(const finding_text& found) {
  const counter its_test = found.kind < finding_kind::remark ? test.load() : 0;
  const std::string key =
      joined(found.symbol, "\n", found.site, "\n", its_test, "\n", without_numbers(found.explanation));
  finding_row* const row = row_for(records_->findings, key, [&] {
    return finding_row{found.kind,
                       found.code,
                       intern(found.symbol),
                       intern(found.explanation),
                       intern(found.launch),
                       found.site,
                       intern(found.source.file),
                       found.source.line,
                       its_test,
                       0};
  });
  // Under --stop, no other thread may go on to make the same launch meanwhile.
  const std::lock_guard<std::mutex> lock(notifying_);
  if (row && __atomic_fetch_add(&row->count, 1, __ATOMIC_RELAXED) == 0) notify_launcher();
  return row;
}

}  // namespace preflight::detail::run
