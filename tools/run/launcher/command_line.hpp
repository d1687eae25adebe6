// What the user sees of the launcher: its options, its messages and its exit status.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

namespace preflight::detail::run {

extern const char* const usage;

enum exit_status { stopped = 1, timed_out = 124, own_error = 125, not_runnable = 126, not_found = 127 };

// main prints it, and exits with its status.
struct fatal_error : std::runtime_error {
  explicit fatal_error(const std::string& why, int its_status = own_error)
      : std::runtime_error(why), status(its_status) {}
  int status;
};

struct command_line {
  bool help = false;
  bool stop = false;
  bool require_checked = false;
  int error_exit_code = 1;
  double timeout = 0;
  std::vector<std::string> only;
  std::vector<std::string> suppress;  // files
  std::string json;
  std::string html;
  std::string sarif;
  std::vector<std::string> command;  // the program and its arguments
};

command_line parse_command_line(int count, char** arguments);

// Throws a fatal_error: "<what>: <the text of errno `error`>."
[[noreturn]] void throw_errno(std::string_view what, int error, int status = own_error);

// To standard error, with the launcher's name before each line.
void print_message(const std::string& lines);

}  // namespace preflight::detail::run
