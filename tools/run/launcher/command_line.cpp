#include "run/launcher/command_line.hpp"

#include <preflight/support/format.hpp>

#include <getopt.h>

#include <cstring>

namespace preflight::detail::run {
namespace {

[[noreturn]] void refuse_usage(const std::string& why) { throw fatal_error(why + ". See --help."); }

void set_option(command_line& options, const std::string& name, const std::string& value) {
  if (value.empty() || starts_with(value, "--")) refuse_usage(joined("--", name, " needs a value"));
  char* end = nullptr;
  const double number = std::strtod(value.c_str(), &end);
  const bool is_number = *end == '\0' && value.find_first_not_of("0123456789.") == std::string::npos;
  if (name == "error-exitcode") {
    if (!is_number || number > 255 || number != static_cast<int>(number))
      refuse_usage(joined("--error-exitcode needs a whole number from 0 to 255, not ", value));
    options.error_exit_code = static_cast<int>(number);
  } else if (name == "timeout") {
    if (!is_number || number <= 0 || number > 1e9)
      refuse_usage(joined("--timeout needs a number of seconds above 0, not ", value));
    options.timeout = number;
  } else if (name == "only") {
    if (contains(value, "\n")) refuse_usage("a pattern of --only has one line");
    options.only.push_back(value);
  } else if (name == "suppress") {
    options.suppress.push_back(value);
  } else {
    if (value == "-")
      refuse_usage(joined("--", name, " needs a file, since standard output is the program's"));
    (name == "json" ? options.json : name == "html" ? options.html : options.sarif) = value;
  }
}

}  // namespace

const char* const usage = R"(Usage: preflight-run [OPTION]... -- PROGRAM [ARGUMENT]...

Runs an unchanged program, and watches every CUDA launch that it or its child processes make. It names a launch
that would overrun its memory, that CUDA refuses, that faults, or that is still running at Ctrl-C. Findings and a
summary go to standard error.

  --error-exitcode N  exit with N after a finding, and not with 1.  With 0, exit as the program did
  --stop              end the program at the first finding, before that launch is made
  --timeout SECONDS   name the running launches and end the program after this long
  --only PATTERN      watch only kernels whose name has this text, with * and ?; may repeat
  --suppress FILE     pass over the findings that it lists, as lines of KERNEL KIND; may repeat
  --require-checked   also fail if an access of one of your own kernels was not proved
  --json FILE         write each kernel's configurations, occupancy, reach and descriptor as JSON
  --html FILE         write the same as a page
  --sarif FILE        write the findings as SARIF 2.1.0
  --help              print this

The exit status is the program's, except: 1 or N after a finding or by --require-checked, 124
after --timeout, 125 for an error of preflight-run's own or if it watched no launch, 126 if the program cannot be
run, and 127 if it is not found.
)";

command_line parse_command_line(int count, char** arguments) {
  static constexpr option known[] = {{"help", no_argument, nullptr, 'h'},
                                     {"stop", no_argument, nullptr, 's'},
                                     {"only", required_argument, nullptr, 'v'},
                                     {"error-exitcode", required_argument, nullptr, 'v'},
                                     {"json", required_argument, nullptr, 'v'},
                                     {"timeout", required_argument, nullptr, 'v'},
                                     {"html", required_argument, nullptr, 'v'},
                                     {"suppress", required_argument, nullptr, 'v'},
                                     {"sarif", required_argument, nullptr, 'v'},
                                     {"require-checked", no_argument, nullptr, 'r'},
                                     {}};
  command_line options;
  int index = 0;
  // "+" stops at the program's name, and ":" leaves the messages to us.
  for (int at = optind, kind = 0; (kind = getopt_long(count, arguments, "+:h", known, &index)) != -1;
       at = optind) {
    if (kind == ':') refuse_usage(joined(arguments[at], " needs a value"));
    if (kind == '?') refuse_usage(joined("unknown option ", arguments[at]));
    if (kind == 'v') set_option(options, known[index].name, optarg);
    options.help |= kind == 'h';
    options.stop |= kind == 's';
    options.require_checked |= kind == 'r';
  }
  options.command.assign(arguments + optind, arguments + count);
  if (options.command.empty() && !options.help) refuse_usage("no program was given");
  if (!options.json.empty() && options.json == options.html)
    refuse_usage("--json and --html name the same file");
  if (!options.sarif.empty() && (options.sarif == options.json || options.sarif == options.html))
    refuse_usage("--sarif names the file of another report");
  return options;
}

void throw_errno(std::string_view what, int error, int status) {
  throw fatal_error(joined(what, ": ", std::strerror(error), "."), status);
}

void print_message(const std::string& lines) {
  std::string out;
  for (std::string_view rest = lines; !rest.empty();) write(out, "preflight-run: ", take_line(rest), "\n");
  static_cast<void>(std::fwrite(out.data(), 1, out.size(), stderr));
}

}  // namespace preflight::detail::run
