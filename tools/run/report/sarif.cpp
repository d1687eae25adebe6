// The findings as SARIF 2.1.0, which code hosts show beside the source.
#include <unistd.h>

#include <climits>
#include <utility>

#include "common/files.hpp"
#include "common/json.hpp"
#include "run/report/report.hpp"

namespace preflight::detail::run {
namespace {

using namespace tools;

// Relative for a file in the working folder, since that is how a code host finds it in its repository.
std::string uri_of(std::string_view path) {
  char folder[PATH_MAX];
  if (getcwd(folder, sizeof(folder)) && starts_with(path, joined(folder, "/")))
    path.remove_prefix(std::strlen(folder) + 1);
  std::string uri = starts_with(path, "/") ? "file://" : "";
  for (const char c : path) {
    const bool is_plain = (is_name_character(c) && c > 0) || c == '/' || c == '.' || c == '-';
    uri += is_plain ? std::string{c}
                    : std::string{'%', "0123456789ABCDEF"[c >> 4 & 15], "0123456789ABCDEF"[c & 15]};
  }
  return uri;
}

// An array of one location, or of none.
std::string locations(const source_location& at) {
  if (at.file.empty()) return "[]";
  return joined(R"([{"physicalLocation": {"artifactLocation": {"uri": )", json_string(uri_of(at.file)), "}",
                at.line > 0 ? joined(R"(, "region": {"startLine": )", at.line, "}") : "", "}}]");
}

// Viewers read [text](target) as a link, and {0} as a placeholder.
std::string message_of(std::string_view words) {
  std::string escaped;
  for (const char c : words) {
    if (c == '[' || c == ']' || c == '\\') escaped += '\\';
    escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return joined("{\"text\": ", json_string(escaped), "}");
}

struct sarif_result {
  std::string rule;
  const char* level;
  std::string message;
  source_location place;
  source_location related;
  counter count;
  bool is_suppressed;
};

std::string json_result(const sarif_result& r) {
  return json_object("        ", {
                                     {"ruleId", json_string(r.rule)},
                                     {"level", json_string(r.level)},
                                     {"message", message_of(r.message)},
                                     {"locations", locations(r.place)},
                                     {"relatedLocations", locations(r.related)},
                                     {"occurrenceCount", std::max(r.count, counter{1})},
                                     {"suppressions", r.is_suppressed ? R"([{"kind": "external"}])" : "[]"},
                                 });
}

std::vector<sarif_result> results_of(const totals& run, bool requires_checked) {
  std::vector<sarif_result> all;
  for (const std::vector<finding>* list : {&run.findings, &run.suppressed, &run.remarks}) {
    for (const finding& f : *list) {
      all.push_back({list == &run.remarks ? "remark" : to_string(f.code),
                     list == &run.remarks ? "note" : "error", f.message(), f.call, f.source, f.count,
                     list == &run.suppressed});
    }
  }
  for (const kernel_total& kernel : run.kernels) {
    if (!kernel.has_gap()) continue;
    const outcome kind = kernel.launches.of[not_checked] > 0 ? not_checked : checked_in_part;
    const auto unknown =
        std::find_if(kernel.accesses.begin(), kernel.accesses.end(),
                     [](const watched_access& a) { return a.result == verdict::unknown && !a.is_guarded; });
    all.push_back({"not_checked",
                   requires_checked ? "error" : "note",
                   joined(kernel.name, kind == not_checked ? " was not checked: " : " was checked in part: ",
                          kernel.gap_text(kind)),
                   unknown != kernel.accesses.end() ? unknown->in_kernel : source_location{},
                   {},
                   kernel.launches.of[kind],
                   false});
  }
  // Code hosts refuse a result that has no location. The last resort is the script, or else the program.
  const auto script = std::find_if(run.command.begin() + 1, run.command.end(), is_regular_file);
  for (sarif_result& each : all) {
    if (each.place.file.empty()) each.place = std::exchange(each.related, {});
    if (each.place.file.empty()) each.place.file = script != run.command.end() ? *script : run.command[0];
  }
  return all;
}

}  // namespace

std::string as_sarif(const totals& run, bool requires_checked) {
  const std::vector<sarif_result> results = results_of(run, requires_checked);
  std::set<std::string> rules;
  for (const sarif_result& each : results) rules.insert(each.rule);
  const auto json_rule = [](const std::string& id) { return joined("{\"id\": ", json_string(id), "}"); };
  const std::string driver = json_object(
      "      ", {
                    {"name", json_string("preflight-run")},
                    {"version", json_string(joined(PREFLIGHT_VERSION_MAJOR, ".", PREFLIGHT_VERSION_MINOR, ".",
                                                   PREFLIGHT_VERSION_PATCH))},
                    {"rules", json_array(rules, "        ", json_rule)},
                });
  const std::string only_run =
      json_object("    ", {
                              {"tool", joined("{\"driver\": ", driver, "}")},
                              {"results", json_array(results, "      ", json_result)},
                          });
  return json_object("",
                     {
                         {"$schema", json_string("https://json.schemastore.org/sarif-2.1.0.json")},
                         {"version", json_string("2.1.0")},
                         {"runs", joined("[\n    ", only_run, "\n  ]")},
                     }) +
         "\n";
}

}  // namespace preflight::detail::run
