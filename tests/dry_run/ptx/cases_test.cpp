// Runs the cases in cases/, as cases.hpp reads them. What follows an arrow must be in a message. A line with
// accesses may end in their worst verdict for each launch, and all other accesses must be proved:
//
//     out[i] = in[at];  // read of argument 1: proved, unknown data; write: proved, violated
#include "dry_run/ptx/cases.hpp"

#include <set>

namespace cases {

// Whether the access stands on a line of the case's file, itself or by a call.
bool is_on_line(const pf::access_verdict& access, int line, const std::string& source_name) {
  if (pf::detail::ends_with(source_name, ".ptx"))
    return access.ptx_line == line ||
           std::count(access.call_lines.begin(), access.call_lines.end(), line) != 0;
  const auto is_at = [&](const pf::source_location& at) {
    return at.line == line && pf::detail::ends_with(at.file, source_name);
  };
  return is_at(access.source) || is_at(access.in_kernel);
}

void check_launch(const test_case& tested, std::size_t launch, const std::string& ptx,
                  const std::string& source_name) {
  const std::vector<std::string> parts = split_at(tested.launches[launch], " -> ");
  const pf::dry_report report = run_case<pf::allow_races>(ptx, tested.kernel, parts[0]);
  INFO(tested.kernel, " with ", parts[0], "\n", all_said(report));
  if (parts.size() > 1) CHECK_MESSAGE(pf::detail::contains(all_said(report), parts[1]), "lacks: ", parts[1]);

  std::set<const pf::access_verdict*> listed;
  for (const expectation& wanted : tested.expected) {
    const pf::access_verdict* worst = nullptr;
    for (const pf::access_verdict& each : report.accesses()) {
      if (to_string(each.kind) != wanted.kind || !is_on_line(each, wanted.line, source_name)) continue;
      listed.insert(&each);
      const auto rank = [&](const pf::access_verdict& a) {
        return std::pair(a.result, a.array == wanted.array);
      };
      if (!worst || rank(each) > rank(*worst)) worst = &each;
    }
    INFO("line ", wanted.line);
    REQUIRE(worst != nullptr);
    const bool is_unknown = worst->result == pf::verdict::unknown;
    CHECK(to_string(worst->result) + (is_unknown ? " " + std::string(to_string(worst->reason)) : "") ==
          wanted.verdicts.at(launch));
    if (!wanted.array.empty()) CHECK(worst->array == wanted.array);
  }
  if (is_all_proved(report) && !pf::detail::contains(parts[0], "cluster=")) expect_clean(report);
  const std::vector<std::string> lines = split_at(ptx, "\n");
  for (const pf::access_verdict& each : report.accesses()) {
    INFO(each.statement, " at line ", each.in_kernel.line, ": ", each.message);
    CHECK(pf::detail::contains(lines.at(each.ptx_line - 1),
                               each.statement.substr(0, each.statement.find(' '))));
    CHECK(each.message.empty() == (each.result == pf::verdict::proved));
    CHECK((each.result == pf::verdict::proved || listed.count(&each) != 0));
    CHECK((each.result != pf::verdict::unknown || !report.complete()));
    CHECK((each.result != pf::verdict::violated || !report));
  }
}

TEST_CASE("each case has the verdicts that its comments give") {
  CHECK(for_each_launch_in("cases", check_launch) > 50);
}

}  // namespace cases
