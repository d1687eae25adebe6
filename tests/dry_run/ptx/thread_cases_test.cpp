// Runs the cases in thread_cases/, as cases.hpp reads them. After a launch's arrow comes one of:
//
//     clean          every check of threads finishes, and there is no remark on them
//     passes         it is not refused
//     unknown: text  it is not refused, and a check does not finish
//     remark: text   it is not refused, and every check finishes
//     race: text     it is refused with this errc, or with any other
//
// A message must match the text, in which * stands for anything.
#include <fnmatch.h>

#include "dry_run/ptx/cases.hpp"

namespace cases {

void check_threads(const test_case& tested, std::size_t launch, const std::string& ptx,
                   const std::string& /*file*/) {
  const std::vector<std::string> parts = split_at(tested.launches[launch], " -> ");
  const std::string kind = parts.at(1).substr(0, parts[1].find(':'));
  const std::string text = kind.size() < parts[1].size() ? parts[1].substr(kind.size() + 2) : "";
  const pf::dry_report report = run_case(ptx, tested.kernel, parts[0]);
  INFO(tested.kernel, " with ", parts[0], "\n", all_said(report));
  CHECK_MESSAGE(fnmatch(("*" + text + "*").c_str(), all_said(report).c_str(), 0) == 0, "lacks: ", text);
  const pf::sample_result worst =
      std::max({report.races().result, report.barriers().result, report.uninitialised().result});
  if (kind == "clean" || kind == "passes" || kind == "unknown" || kind == "remark") {
    CHECK(report.status().ok());
    if (kind != "passes")
      CHECK(worst == (kind == "unknown" ? pf::sample_result::unknown : pf::sample_result::none_found));
    if (kind == "unknown") CHECK(!report.complete());
    if (kind == "clean" && is_all_proved(report))
      CHECK(report.remarks().size() <= (report.registers() == 0 && !report.complete() ? 1 : 0));
    return;
  }
  CHECK(std::string(to_string(report.status().code())) == kind);
  if (report.status().ok()) return;
  const pf::sampled_verdict& own = kind == "race"      ? report.races()
                                   : kind == "barrier" ? report.barriers()
                                                       : report.uninitialised();
  CHECK(own.result == pf::sample_result::violated);
  CHECK(pf::detail::ends_with(report.status().message(), own.message));
  if (kind == "race")
    CHECK(run_case<pf::allow_races>(ptx, tested.kernel, parts[0]).status().code() != pf::errc::race);
}

TEST_CASE("each case of threads has the result that its comments give") {
  CHECK(for_each_launch_in("thread_cases", check_threads) > 200);
}

}  // namespace cases
