// preflight-verify: the build gate and its report.
#include "verify/command_line.hpp"
#include "verify/report/html.hpp"
#include "verify/report/json.hpp"
#include "verify/report/table.hpp"

namespace preflight::detail::verify {
namespace {

void write_file(const std::string& path, const std::string& contents) {
  std::FILE* const file = path == "-" ? stdout : std::fopen(path.c_str(), "wb");
  const bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool closed = file && (file == stdout ? std::fflush(file) : std::fclose(file)) == 0;
  if (!written || !closed)
    throw bad_input(joined(path, ": error: cannot be written: ", std::strerror(errno)));
}

std::string summary_of(const gate_result& result) {
  if (result.verified + result.not_verified + result.refused == 0) {
    return "preflight-verify: note: no descriptor was found, so nothing is verified.\n";
  }
  return joined("preflight-verify: descriptors: ", result.verified, " verified, ", result.not_verified,
                " not verified, ", result.refused, " refused\n");
}

int run(const command_line& options) {
  if (options.help) {
    write_file("-", usage);
    return 0;
  }
  unit_list units;
  std::set<std::string> seen;
  for (const std::string& path : options.objects) {
    if (seen.insert(path).second) units.emplace_back(path, true, options.keep_folders);
  }
  for (const std::string& path : options.linked) {
    // In a cycle of static libraries one is built first. What it needs of the others is then not verified.
    if (modified_at(path) >= 0 && seen.insert(path).second)
      units.emplace_back(path, false, options.keep_folders);
  }

  program code(units);
  const gate_result result = gate(code).run(options.wants_report());
  if (options.wants_report()) {
    const std::vector<report_entry> entries = make_entries(code, options.assumed_extern);
    if (options.table) write_file("-", as_table(entries));
    if (!options.json.empty()) write_file(options.json, as_json(entries, result.findings));
    if (!options.html.empty()) write_file(options.html, as_html(entries, result.findings));
  }
  for (const finding& f : result.findings) std::fputs(compiler_form(f).c_str(), stderr);
  std::fputs(summary_of(result).c_str(), stderr);
  return result.refused > 0 ? 1 : 0;
}

}  // namespace
}  // namespace preflight::detail::verify

int main(int argc, char** argv) {
  namespace verify = preflight::detail::verify;
  try {
    return verify::run(verify::parse_command_line({argv + 1, argv + argc}));
  } catch (const verify::bad_input& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "preflight-verify: error: %s\n", error.what());
  }
  return 2;
}
