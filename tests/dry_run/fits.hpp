// Assertions on a dry_report, and a check of a kernel against the lengths that it really needs.
#pragma once

#include <preflight/dry_run/call.hpp>
#include <support/expect.hpp>

#include <algorithm>
#include <string>

inline std::string all_said(const pf::dry_report& report) {
  std::string said = report.status().message();
  for (const std::string& remark : report.remarks()) said += "\n" + remark;
  return said;
}

inline bool is_all_proved(const pf::dry_report& report) {
  return std::all_of(report.accesses().begin(), report.accesses().end(),
                     [](const pf::access_verdict& each) { return each.result == pf::verdict::proved; });
}

inline void expect_clean(const pf::dry_report& report) {
  INFO(all_said(report));
  CHECK(report.status().ok());
  CHECK(report.complete());
  CHECK(is_all_proved(report));
}

inline void expect_remark(const pf::dry_report& report, const std::string& part) {
  INFO(all_said(report));
  CHECK(report.status().ok());
  CHECK(!report.complete());
  CHECK(all_said(report).find(part) != std::string::npos);
}

inline void expect_not_analysed(const pf::dry_report& report, const std::string& why) {
  CHECK(!report);
  expect_refusal(report.status(), pf::errc::image, {why});
}

// The kernel takes (const In*, Out*, scalars...), and touches the last of just this many elements of each.
template <auto Kernel, class In = float, class Out = float, class... Traits, class Options, class... Scalars>
void fits_exactly(const Options& options, long long in, long long out, Scalars... scalars) {
  const auto run = [&](long long given_in, long long given_out) {
    return pf::dry_run(pf::kernel<Kernel, Traits...>{}, pf::options(options, pf::profile(90)),
                       pf::pretend<In>(given_in), pf::pretend<Out>(given_out), scalars...);
  };
  INFO(std::string(preflight::detail::kernel_spelling<Kernel>()), " with ", in, " and ", out);
  const pf::dry_report exact = run(in, out);
  expect_clean(exact);
  CHECK(exact.reach(1).end == in * static_cast<long long>(sizeof(In)));
  CHECK(exact.reach(2).end == out * static_cast<long long>(sizeof(Out)));
  if (in > 0)
    expect_refusal(run(in - 1, out).status(), pf::errc::pointer,
                   {"of argument 1", "at least " + std::to_string(in) + " "});
  expect_refusal(run(in, out - 1).status(), pf::errc::pointer,
                 {"of argument 2", "at least " + std::to_string(out) + " "});
}
