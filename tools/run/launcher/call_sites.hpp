// From the host's call stack at a launch to the place in the user's code, by addr2line.
#pragma once

#include "run/shared_records.hpp"

namespace preflight::detail::run {

struct resolved_site {
  std::string suffix;    // for a kernel's name: " at solver.cu:41", " in solve (app)", or empty
  source_location line;  // with its whole path, if it is known
  bool is_retried_by_preflight = false;  // if CUDA refuses the launch, preflight opts in and launches again
};

// `symbol` is the kernel's, if it is known. Its host stub has the same name.
resolved_site resolve_call_site(const shared_records& records, int site, const std::string& symbol);

}  // namespace preflight::detail::run
