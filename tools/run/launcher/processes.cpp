#include "run/launcher/processes.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

#include "common/files.hpp"
#include "run/launcher/command_line.hpp"

namespace preflight::detail::run {
namespace {

std::vector<char*> as_argv(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

child_process::child_process(const std::string& path, const std::vector<std::string>& command) {
  sigset_t watched;
  sigset_t original_mask;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE})
    sigaddset(&watched, signal);
  sigprocmask(SIG_BLOCK, &watched, &original_mask);
  const auto original_sigchld = std::signal(SIGCHLD, SIG_DFL);
  signal_fd_ = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that an orphan is still among the descendants

  int errors[2] = {-1, -1};
  const std::vector<char*> arguments = as_argv(command);
  if (signal_fd_ >= 0 && pipe2(errors, O_CLOEXEC) == 0) process_ = fork();
  if (process_ < 0) throw_errno("no process can be started", errno);
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    static_cast<void>(std::signal(SIGCHLD, original_sigchld));
    sigprocmask(SIG_SETMASK, &original_mask, nullptr);
    execvp(path.c_str(), arguments.data());
    const int error = errno;
    _exit(::write(errors[1], &error, sizeof(error)) > 0 ? not_runnable : own_error);
  }
  close(errors[1]);
  int error = 0;
  const bool has_failed = read(errors[0], &error, sizeof(error)) > 0;
  close(errors[0]);
  if (has_failed) {
    throw fatal_error(joined(command[0], " cannot be run: ",
                             error == ENOENT ? "its interpreter is not found" : std::strerror(error), "."),
                      not_runnable);
  }
}

void child_process::send(int signal) const {
  if (!status_) kill(process_, signal);
}

std::optional<int> child_process::status() {
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == process_) status_ = status;
  }
  return status_;
}

void child_process::kill_with_descendants() {
  send(SIGKILL);
  // One may fork before it is killed. One that we may not kill is left after some seconds.
  for (int round = 0; round < 500; ++round) {
    const std::vector<pid_t> left = descendants();
    for (const pid_t each : left) kill(each, SIGKILL);
    if (status() && left.empty()) return;
    usleep(20000);
  }
}

std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  for (const std::string& entry : tools::names_in("/proc")) {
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

std::string output_of(const std::vector<std::string>& command) {
  int ends[2] = {-1, -1};
  if (pipe2(ends, O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t process = 0;
  const bool has_started =
      posix_spawnp(&process, command[0].c_str(), &files, nullptr, as_argv(command).data(), environ) == 0;
  posix_spawn_file_actions_destroy(&files);
  close(ends[1]);
  std::string output;
  char block[4096];
  for (long count = 0; (count = read(ends[0], block, sizeof(block))) > 0;) output.append(block, count);
  close(ends[0]);
  if (has_started) waitpid(process, nullptr, 0);
  return output;
}

void end_by_signal(int signal) {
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
