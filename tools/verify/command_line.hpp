// The gate's options.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace preflight::detail::verify {

struct command_line {
  std::vector<std::string> objects;
  std::vector<std::string> linked;
  std::vector<std::string> keep_folders;
  bool help = false;
  bool version = false;
  bool strict = false;
  bool require_descriptors = false;
  std::string baseline;
  bool table = false;
  bool summary = false;
  std::vector<std::string> only;
  std::string json;
  std::string html;
  long long assumed_extern = 0;

  bool wants_report() const { return table || summary || !json.empty() || !html.empty(); }
};

extern const char* const usage;

// The arguments in an @FILE.
std::vector<std::string> lines_of(std::string_view text);

// Throws bad_input.
command_line parse_command_line(const std::vector<std::string>& given);

}  // namespace preflight::detail::verify
