// Waits for the program, and meanwhile handles its processes' notifications, signals and the timeout.
#pragma once

#include "run/launcher/command_line.hpp"
#include "run/report/report.hpp"

namespace preflight::detail::run {

struct termination {
  int status = 0;  // as a shell shows it
  int signal = 0;  // that ended the program, if we did not
  bool is_own_error = false;
};

// Runs the program to its end, and adds to `run` what its processes recorded.
termination supervise(const command_line& options, const std::string& executable, totals& run);

}  // namespace preflight::detail::run
