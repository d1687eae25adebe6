// preflight-run: watches every launch of an unchanged program.
#include "run/launcher/setup.hpp"
#include "run/launcher/supervisor.hpp"
#include "run/report/html.hpp"
#include "run/report/json.hpp"

namespace preflight::detail::run {
namespace {

void set_environment(const command_line& options, const std::string& library) {
  setenv(injection_variable, library.c_str(), 1);
  std::string patterns;
  for (const std::string& pattern : options.only) write(patterns, pattern, "\n");
  options.only.empty() ? unsetenv(patterns_variable) : setenv(patterns_variable, patterns.c_str(), 1);
}

// False if it cannot be written.
bool write_report(const std::string& path, const std::string& contents) {
  const int error = write_file(path, contents);
  if (error != 0) say(joined("error: ", path, " cannot be written: ", std::strerror(error), "."));
  return error == 0;
}

int run(const command_line& options) {
  if (options.help) return write_file("-", usage) == 0 ? 0 : own_error;
  const std::string program = find_program(options.program[0]);
  check_writable(options.json, program);
  check_writable(options.html, program);
  check_no_other_tool();
  check_driver();
  set_environment(options, find_library());

  collector ledgers;
  ledgers.run.command = options.program;
  ending end = supervisor(options, program, ledgers).wait();
  if (end.is_own_error) return own_error;
  ledgers.harvest(true);
  say(as_summary(ledgers.run));
  if (options.error_exit_code != 0 && !ledgers.run.findings.empty()) {
    end = {options.error_exit_code};
  } else if (options.error_exit_code != 0 && ledgers.run.launches().all() + ledgers.run.graph_launches == 0) {
    say(joined("error: no launch was watched",
               ledgers.run.unwatched_launches > 0 ? ", since --only picks none of the kernels" : "",
               ", so nothing was checked. --error-exitcode 0 allows that."));
    if (end.status == 0) end = {own_error};
  }
  const bool has_json = options.json.empty() || write_report(options.json, as_json(ledgers.run, end.status));
  const bool has_html = options.html.empty() || write_report(options.html, as_html(ledgers.run));
  if (!has_json || !has_html) return own_error;
  if (end.signal != 0) end_by_signal(end.signal);
  return end.status;
}

}  // namespace
}  // namespace preflight::detail::run

int main(int argc, char** argv) {
  namespace run = preflight::detail::run;
  try {
    return run::run(run::parse_command_line(argc, argv));
  } catch (const run::failure& error) {
    run::say(preflight::detail::joined("error: ", error.what()));
    return error.status;
  }
}
