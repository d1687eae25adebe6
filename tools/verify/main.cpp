// preflight-verify: the build gate and its report.
#include <climits>
#include <cstdlib>

#include "verify/check/gate.hpp"
#include "verify/command_line.hpp"
#include "verify/report/report.hpp"

namespace preflight::detail::verify {
namespace {

void write_output(const std::string& path, const std::string& contents) {
  if (const int failure = write_file(path, contents))
    throw bad_input(joined(path, ": error: cannot be written: ", std::strerror(failure)));
}

// cmake/preflight_verify.cmake reads this.
std::string version() {
  return joined("preflight-verify ", PREFLIGHT_VERSION_MAJOR, ".", PREFLIGHT_VERSION_MINOR, ".",
                PREFLIGHT_VERSION_PATCH, reads_baselines ? "\n" : " (without --baseline)\n");
}

std::string summary_of(const gate_result& result) {
  const descriptor_counts& described = result.descriptors;
  std::string out;
  if (described.all() > 0) {
    write(out, "preflight-verify: descriptors: ", described.verified, " verified, ", described.not_verified,
          " not verified, ", described.refused, " refused\n");
  }
  if (result.undescribed_kernels > 0) {
    write(out, "preflight-verify: kernels without a descriptor: ", result.undescribed_kernels, " checked, ",
          result.undescribed_with_issues, " with findings\n");
  }
  return out.empty() ? "preflight-verify: note: no descriptor or kernel was found, so nothing is verified.\n"
                     : out;
}

std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// The command that stores a baseline. preflight_verify does not show its own, so that one is spelled out.
std::string baseline_hint(const std::vector<std::string>& command, const std::string& path) {
  // Make runs the program by a path from the target's folder.
  char program[PATH_MAX];
  const bool is_from_cmake = command.size() == 3 && ends_with(command[1], ".args") &&
                             ends_with(command[2], ".rules") && realpath(command[0].c_str(), program);
  return joined("preflight-verify: note: to store today's figures as the baseline, run ",
                is_from_cmake ? joined(shell_quoted(program), " ", shell_quoted(command[1]), " --json ",
                                       shell_quoted(path))
                              : "this again with --json in place of --baseline");
}

void write_reports(const command_line& options, std::vector<report_entry> entries,
                   std::vector<diagnostic> diagnostics) {
  keep_only(options.only, entries, diagnostics);
  if (entries.empty() && !options.only.empty())
    std::fputs("preflight-verify: note: --only matches no kernel.\n", stderr);
  const ranking kernels = worst_first(entries, diagnostics);
  if (options.table || options.summary)
    write_output("-", options.summary ? as_summary(kernels, kernels.size()) : as_table(kernels));
  if (!options.json.empty()) write_output(options.json, as_json(entries, diagnostics));
  if (!options.html.empty()) write_output(options.html, as_html(kernels, diagnostics));
}

int run(const std::vector<std::string>& command) {
  const command_line options = parse_command_line({command.begin() + 1, command.end()});
  if (options.help || options.version) {
    write_output("-", options.help ? usage : version());
    return 0;
  }
  const bool has_baseline = !options.baseline.empty();
  if (has_baseline && modified_at(options.baseline) < 0) {
    throw bad_input(joined(options.baseline, ": error: this baseline does not exist.\n",
                           baseline_hint(command, options.baseline)));
  }
  std::vector<baseline_entry> baseline;
  if (has_baseline) baseline = parse_file(options.baseline, parse_baseline, max_text_mib);

  object_files objects = read_objects(options.objects, options.linked, options.keep_folders);
  kernel_index index(objects);
  diagnostic_list found(options.strict);
  const bool needs_entries = has_baseline || options.wants_report();
  const gate_result result = run_gate(index, {options.require_descriptors, needs_entries}, found);
  std::vector<report_entry> entries;
  if (needs_entries) entries = make_entries(index, options.assumed_extern);
  const bool is_worse = has_baseline && compare_with_baseline(entries, baseline, options.baseline, found);
  const std::vector<diagnostic> diagnostics = found.sorted();
  if (options.wants_report()) write_reports(options, std::move(entries), diagnostics);

  std::string out;
  for (const diagnostic& d : diagnostics) out += as_compiler_message(d);
  if (is_worse) write(out, baseline_hint(command, options.baseline), "\n");
  std::fputs((out + summary_of(result)).c_str(), stderr);
  const auto is_error = [](const diagnostic& d) { return d.level == severity::error; };
  return std::any_of(diagnostics.begin(), diagnostics.end(), is_error) ? 1 : 0;
}

}  // namespace
}  // namespace preflight::detail::verify

int main(int argc, char** argv) {
  namespace verify = preflight::detail::verify;
  try {
    return verify::run({argv, argv + argc});
  } catch (const verify::bad_input& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "preflight-verify: error: %s\n", error.what());
  }
  return 2;
}
