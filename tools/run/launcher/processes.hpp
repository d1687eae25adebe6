// Starts and ends other processes.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace preflight::detail::run {

// The watched program. It stays in our process group, so the terminal's input and Ctrl-C reach it as they
// would without us.
class child_process {
 public:
  child_process(const std::string& path, const std::vector<std::string>& command);

  int signal_fd() const { return signal_fd_; }  // of the signals that are sent to us
  void send(int signal) const;
  std::optional<int> status();  // as waitpid gives it, once the process has ended
  void kill_with_descendants();

 private:
  pid_t process_ = -1;
  int signal_fd_ = -1;
  std::optional<int> status_;
};

// Parents before their children, and none that has ended.
std::vector<pid_t> descendants();

// Runs a command with no shell. Empty if it is not installed.
std::string output_of(const std::vector<std::string>& command);

// A shell tells a program that a signal ended from one that exited, and stops a loop only for the first.
void end_by_signal(int signal);

}  // namespace preflight::detail::run
