// Starts the program, and ends it with all that it has started.
#pragma once

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <optional>

#include "common/files.hpp"
#include "run/launcher/command_line.hpp"

namespace preflight::detail::run {

inline std::vector<char*> as_argv(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Parents before their children, and none that has ended.
inline std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& entry : names_in("/proc")) {
    std::string_view name = entry;
    const long long process = take_number(name);
    std::string status;
    if (process <= 0 || append_file(joined("/proc/", process, "/stat"), status) != 0) continue;
    // "12 (any name) S 7 ..."
    const std::size_t state = status.rfind(") ");
    if (state == std::string::npos || status.size() < state + 5 || status[state + 2] == 'Z') continue;
    std::string_view parent = std::string_view(status).substr(state + 4);
    children.emplace(static_cast<pid_t>(take_number(parent)), static_cast<pid_t>(process));
  }
  std::vector<pid_t> found{getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto [first, last] = children.equal_range(found[i]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  return {found.begin() + 1, found.end()};
}

// It stays in our process group, so the terminal's input and Ctrl-C reach it as they would without us.
class child_program {
 public:
  child_program(const std::string& path, const std::vector<std::string>& words) {
    sigset_t watched;
    sigset_t programs_mask;
    sigemptyset(&watched);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE})
      sigaddset(&watched, signal);
    sigprocmask(SIG_BLOCK, &watched, &programs_mask);
    const auto programs_sigchld = std::signal(SIGCHLD, SIG_DFL);
    signals_ = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that an orphan is still among the descendants

    int errors[2] = {-1, -1};
    const std::vector<char*> arguments = as_argv(words);
    if (signals_ >= 0 && pipe2(errors, O_CLOEXEC) == 0) process_ = fork();
    if (process_ < 0) throw failure(joined("no process can be started: ", std::strerror(errno), "."));
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      static_cast<void>(std::signal(SIGCHLD, programs_sigchld));
      sigprocmask(SIG_SETMASK, &programs_mask, nullptr);
      execvp(path.c_str(), arguments.data());
      const int error = errno;
      _exit(::write(errors[1], &error, sizeof(error)) > 0 ? not_runnable : own_error);
    }
    close(errors[1]);
    int error = 0;
    const bool has_failed = read(errors[0], &error, sizeof(error)) > 0;
    close(errors[0]);
    if (has_failed) {
      throw failure(joined(words[0], " cannot be run: ",
                           error == ENOENT ? "its interpreter is not found" : std::strerror(error), "."),
                    not_runnable);
    }
  }

  int signals() const { return signals_; }
  void send(int signal) const {
    if (!status_) kill(process_, signal);
  }

  // As waitpid gives it, once the program has ended.
  std::optional<int> status() {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == process_) status_ = status;
    }
    return status_;
  }

  void end_all() {
    send(SIGKILL);
    // One may fork before it is killed. One that we may not kill is left after some seconds.
    for (int round = 0; round < 500; ++round) {
      const std::vector<pid_t> left = descendants();
      for (const pid_t each : left) kill(each, SIGKILL);
      if (status() && left.empty()) return;
      usleep(20000);
    }
  }

 private:
  pid_t process_ = -1;
  int signals_ = -1;
  std::optional<int> status_;
};

// A shell tells a program that a signal ended from one that exited, and stops a loop only for the first.
inline void end_by_signal(int signal) {
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  static_cast<void>(std::signal(signal, SIG_DFL));
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  static_cast<void>(std::raise(signal));
}

}  // namespace preflight::detail::run
