// preflight-verify: the build gate and its report.
#include "verify/command_line.hpp"
#include "verify/read/baseline.hpp"
#include "verify/report/html.hpp"
#include "verify/report/json.hpp"
#include "verify/report/regressions.hpp"
#include "verify/report/table.hpp"

namespace preflight::detail::verify {
namespace {

void put(const std::string& path, const std::string& contents) {
  if (const int failure = write_file(path, contents))
    throw bad_input(joined(path, ": error: cannot be written: ", std::strerror(failure)));
}

std::string summary_of(const gate_result& result) {
  const tally& described = result.descriptors;
  std::string out;
  if (described.all() > 0) {
    write(out, "preflight-verify: descriptors: ", described.verified, " verified, ", described.not_verified,
          " not verified, ", described.refused, " refused\n");
  }
  if (result.other_kernels > 0) {
    write(out, "preflight-verify: kernels without a descriptor: ", result.other_kernels, " judged, ",
          result.other_kernels_with_findings, " with findings\n");
  }
  return out.empty() ? "preflight-verify: note: no descriptor or kernel was found, so nothing is verified.\n"
                     : out;
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

// preflight_verify hides the command, and puts the objects in a file of their own.
std::string way_to_store_baseline(const std::vector<std::string>& command, const std::string& path) {
  // Make runs the program by a path from the target's folder.
  char program[PATH_MAX];
  const bool is_from_cmake = command.size() == 3 && ends_with(command[1], ".args") &&
                             ends_with(command[2], ".rules") && realpath(command[0].c_str(), program);
  return joined("preflight-verify: note: to store today's figures as the baseline, run ",
                is_from_cmake
                    ? joined(shell_word(program), " ", shell_word(command[1]), " --json ", shell_word(path))
                    : "this again with --json in place of --baseline");
}

void write_reports(const command_line& options, std::vector<report_entry> entries,
                   std::vector<finding> findings) {
  keep_only(options.only, entries, findings);
  if (entries.empty() && !options.only.empty())
    std::fputs("preflight-verify: note: --only matches no kernel.\n", stderr);
  const ranking kernels = worst_first(entries, findings);
  if (options.table || options.summary)
    put("-", options.summary ? as_summary(kernels, kernels.size()) : as_table(kernels));
  if (!options.json.empty()) put(options.json, as_json(entries, findings));
  if (!options.html.empty()) put(options.html, as_html(kernels, findings));
}

int run(const std::vector<std::string>& command) {
  const command_line options = parse_command_line({command.begin() + 1, command.end()});
  if (options.help) {
    put("-", usage);
    return 0;
  }
  const bool has_baseline = !options.baseline.empty();
  if (has_baseline && modified_at(options.baseline) < 0) {
    throw bad_input(joined(options.baseline, ": error: this baseline does not exist.\n",
                           way_to_store_baseline(command, options.baseline)));
  }
  std::vector<stored_entry> baseline;
  if (has_baseline) baseline = parse_file(options.baseline, parse_baseline, most_mebibytes_of_text);

  unit_list units = read_units(options.objects, options.linked, options.keep_folders);
  program code(units);
  finding_list found(options.strict);
  const bool needs_entries = has_baseline || options.wants_report();
  const gate_result result = gate(code, {options.require_descriptors, needs_entries}, found).run();
  std::vector<report_entry> entries;
  if (needs_entries) entries = make_entries(code, options.assumed_extern);
  const bool is_worse = has_baseline && hold_against_baseline(entries, baseline, options.baseline, found);
  const std::vector<finding> findings = found.in_order();
  if (options.wants_report()) write_reports(options, std::move(entries), findings);

  std::string out;
  for (const finding& f : findings) out += compiler_form(f);
  if (is_worse) write(out, way_to_store_baseline(command, options.baseline), "\n");
  std::fputs((out + summary_of(result)).c_str(), stderr);
  const auto is_error = [](const finding& f) { return f.level == severity::error; };
  return std::any_of(findings.begin(), findings.end(), is_error) ? 1 : 0;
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
