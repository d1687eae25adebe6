#include "run/launcher/supervisor.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include "run/launcher/collector.hpp"
#include "run/launcher/processes.hpp"

namespace preflight::detail::run {
namespace {

// The socket to which the program's processes send notifications.
class listener {
 public:
  listener() {
    const std::string name =
        joined("preflight-run-", getpid(), "-", std::chrono::steady_clock::now().time_since_epoch().count());
    const sockaddr_un address = socket_address(name.c_str());
    if (socket_ < 0 || bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
        listen(socket_, SOMAXCONN) != 0)
      throw_errno("no local socket can be opened", errno);
    setenv(socket_variable, name.c_str(), 1);
  }

  int descriptor() const { return socket_; }

  // A connection on which `sent` has come, or -1.
  int receive(notification& sent) const {
    const int connection = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (connection < 0) return -1;
    // Any user can reach an abstract socket.
    ucred peer = {};
    socklen_t size = sizeof(peer);
    const timeval timeout = {2, 0};
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == geteuid() || is_descendant(peer.pid)) &&
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0 &&
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) == 0 &&
        recv(connection, &sent, sizeof(sent), MSG_WAITALL) == sizeof(sent)) {
      sent.failure[sizeof(sent.failure) - 1] = '\0';
      return connection;
    }
    close(connection);
    return -1;
  }

 private:
  static bool is_descendant(pid_t process) {
    const std::vector<pid_t> all = descendants();
    return std::count(all.begin(), all.end(), process) != 0;
  }

  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
};

class supervisor {
 public:
  supervisor(const command_line& options, const std::string& path, const totals& run, collector& records)
      : options_(options), run_(run), collector_(records), child_(path, options.command) {}

  termination wait() {
    using clock = std::chrono::steady_clock;
    const clock::time_point start = clock::now();
    for (;;) {
      pollfd waits[] = {{child_.signal_fd(), POLLIN, 0}, {listener_.descriptor(), POLLIN, 0}};
      constexpr int tick_ms = 100;
      poll(waits, 2, tick_ms);
      // Signals come first: the records of a process that Ctrl-C has ended still show what was running.
      handle_signals();
      if (const std::optional<termination> forced = handle_notification()) return *forced;
      if (const std::optional<int> status = child_.status()) {
        handle_signals();
        return WIFSIGNALED(*status) ? termination{128 + WTERMSIG(*status), WTERMSIG(*status)}
                                    : termination{WEXITSTATUS(*status), 0};
      }
      if (options_.timeout > 0 &&
          std::chrono::duration<double>(clock::now() - start).count() >= options_.timeout) {
        text occasion;
        occasion.add("at the timeout of %g s", options_.timeout);
        collector_.list_running(occasion.c_str());
        child_.kill_with_descendants();
        return {timed_out, 0};
      }
      collector_.collect_ended();
    }
  }

 private:
  void handle_signals() {
    for (signalfd_siginfo info = {}; read(child_.signal_fd(), &info, sizeof(info)) == sizeof(info);) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGCHLD || signal == SIGPIPE) continue;
      if (signal == SIGINT || signal == SIGTERM)
        collector_.list_running(signal == SIGINT ? "at Ctrl-C" : "at SIGTERM");
      // The terminal signals the program itself.
      if (info.ssi_code != SI_KERNEL) child_.send(signal);
      if (signal != SIGINT) continue;
      // Python cannot answer Ctrl-C while it waits for a kernel.
      const std::vector<std::string>& running = run_.running;
      if (!running.empty() && running == running_at_last_interrupt_) child_.kill_with_descendants();
      running_at_last_interrupt_ = running;
    }
  }

  std::optional<termination> handle_notification() {
    notification sent;
    const int connection = listener_.receive(sent);
    if (connection < 0) return {};
    if (sent.version == records_version && sent.test != 0) {
      const std::string findings = collector_.take_findings_of(sent.test);
      ::send(connection, findings.data(), findings.size(), MSG_NOSIGNAL);
      close(connection);
      return {};
    }
    std::optional<termination> forced;
    try {
      if (sent.version != records_version)
        throw fatal_error("its library is from another version of preflight. Install both again.");
      if (sent.failure[0] != '\0') throw fatal_error(joined("the program cannot be watched: ", sent.failure));
      collector_.read_findings(sent.segment);
      if (options_.stop && !run_.findings.empty()) {
        print_message("--stop ends the program here.");
        forced = {stopped, 0};
      }
    } catch (const fatal_error& error) {
      // A process that was killed while it waited has taken its records with it.
      pollfd peer = {connection, 0, 0};
      if (poll(&peer, 1, 0) == 0) {
        print_message(joined("error: ", error.what()));
        forced = {own_error, 0, true};
      }
    }
    reply answer = forced ? reply::terminate : reply::proceed;
    ::send(connection, &answer, 1, MSG_NOSIGNAL);
    if (forced) {
      recv(connection, &answer, 1, 0);  // until the process has flushed its output
      child_.kill_with_descendants();
    }
    close(connection);
    return forced;
  }

  const command_line& options_;
  const totals& run_;
  collector& collector_;
  listener listener_;
  child_process child_;
  std::vector<std::string> running_at_last_interrupt_;
};

}  // namespace

termination supervise(const command_line& options, const std::string& executable, totals& run) {
  collector records(run, suppression_list(options.suppress));
  const termination end = supervisor(options, executable, run, records).wait();
  if (!end.is_own_error) records.finish();
  return end;
}

}  // namespace preflight::detail::run
