// Waits for the program, and meanwhile answers its processes, signals and the clock.
#pragma once

#include <poll.h>

#include <chrono>

#include "run/launcher/collector.hpp"

namespace preflight::detail::run {

// Where the program's processes reach us.
class notice_board {
 public:
  notice_board() {
    const std::string name =
        joined("preflight-run-", getpid(), "-", std::chrono::steady_clock::now().time_since_epoch().count());
    const sockaddr_un address = socket_address(name.c_str());
    if (socket_ < 0 || bind(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
        listen(socket_, SOMAXCONN) != 0)
      throw failure(joined("no local socket can be opened: ", std::strerror(errno), "."));
    setenv(socket_variable, name.c_str(), 1);
  }

  int descriptor() const { return socket_; }

  // A connection on which `sent` has come, or -1.
  int accept_notice(notice& sent) const {
    const int line = accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC);
    if (line < 0) return -1;
    // Any user can reach an abstract socket.
    ucred peer = {};
    socklen_t size = sizeof(peer);
    const timeval patience = {2, 0};
    if (getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
        (peer.uid == geteuid() || is_descendant(peer.pid)) &&
        setsockopt(line, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
        recv(line, &sent, sizeof(sent), MSG_WAITALL) == sizeof(sent)) {
      sent.failure[sizeof(sent.failure) - 1] = '\0';
      return line;
    }
    close(line);
    return -1;
  }

 private:
  static bool is_descendant(pid_t process) {
    const std::vector<pid_t> all = descendants();
    return std::count(all.begin(), all.end(), process) != 0;
  }

  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
};

struct ending {
  int status = 0;  // as a shell shows it
  int signal = 0;  // that ended the program, if we did not
  bool is_own_error = false;
};

class supervisor {
 public:
  supervisor(const command_line& options, const std::string& path, collector& ledgers)
      : options_(options), ledgers_(ledgers), program_(path, options.program) {}

  ending wait() {
    using clock = std::chrono::steady_clock;
    const clock::time_point start = clock::now();
    for (;;) {
      pollfd waits[] = {{program_.signals(), POLLIN, 0}, {board_.descriptor(), POLLIN, 0}};
      constexpr int tick_ms = 100;
      poll(waits, 2, tick_ms);
      // Signals come first: the ledger of a process that Ctrl-C has ended still shows what was running.
      take_signals();
      if (const std::optional<ending> forced = take_notice()) return *forced;
      if (const std::optional<int> status = program_.status()) {
        take_signals();
        return WIFSIGNALED(*status) ? ending{128 + WTERMSIG(*status), WTERMSIG(*status)}
                                    : ending{WEXITSTATUS(*status), 0};
      }
      if (options_.timeout > 0 &&
          std::chrono::duration<double>(clock::now() - start).count() >= options_.timeout) {
        text occasion;
        occasion.add("at the timeout of %g s", options_.timeout);
        ledgers_.list_running(occasion.c_str());
        program_.end_all();
        return {timed_out, 0};
      }
      ledgers_.harvest(false);
    }
  }

 private:
  void take_signals() {
    for (signalfd_siginfo info = {}; read(program_.signals(), &info, sizeof(info)) == sizeof(info);) {
      const auto signal = static_cast<int>(info.ssi_signo);
      if (signal == SIGCHLD || signal == SIGPIPE) continue;
      if (signal == SIGINT || signal == SIGTERM)
        ledgers_.list_running(signal == SIGINT ? "at Ctrl-C" : "at SIGTERM");
      // The terminal signals the program itself.
      if (info.ssi_code != SI_KERNEL) program_.send(signal);
      if (signal != SIGINT) continue;
      // Python cannot answer Ctrl-C while it waits for a kernel.
      const std::vector<std::string>& running = ledgers_.run.running;
      if (!running.empty() && running == running_at_last_interrupt_) program_.end_all();
      running_at_last_interrupt_ = running;
    }
  }

  std::optional<ending> take_notice() {
    notice sent;
    const int line = board_.accept_notice(sent);
    if (line < 0) return {};
    std::optional<ending> forced;
    try {
      if (sent.version != ledger_version)
        throw failure("its library is from another version of preflight. Install both again.");
      if (sent.failure[0] != '\0') throw failure(joined("the program cannot be watched: ", sent.failure));
      ledgers_.look_at(sent.segment);
      if (options_.stop && !ledgers_.run.findings.empty()) {
        say("--stop ends the program here.");
        forced = {stopped, 0};
      }
    } catch (const failure& error) {
      // A process that was killed while it waited has taken its ledger with it.
      pollfd peer = {line, 0, 0};
      if (poll(&peer, 1, 0) == 0) {
        say(joined("error: ", error.what()));
        forced = {own_error, 0, true};
      }
    }
    char answer = forced ? stop_here : go_on;
    ::send(line, &answer, 1, MSG_NOSIGNAL);
    if (forced) {
      recv(line, &answer, 1, 0);  // until the process has flushed its output
      program_.end_all();
    }
    close(line);
    return forced;
  }

  const command_line& options_;
  collector& ledgers_;
  notice_board board_;
  child_program program_;
  std::vector<std::string> running_at_last_interrupt_;
};

}  // namespace preflight::detail::run
