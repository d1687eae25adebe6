// Holds a launch's dry run against the lengths that it really needs, with no GPU.
#pragma once

#include <preflight/dry_run/call.hpp>
#include <support/expect.hpp>

#include <string>

inline std::string all_said(const pf::dry_report& report) {
  std::string said = report.status().message();
  for (const std::string& remark : report.remarks()) said += "\n" + remark;
  return said;
}

inline void expect_clean(const pf::dry_report& report) {
  INFO(all_said(report));
  CHECK(report.status().ok());
  CHECK(report.complete());
}

inline void expect_remark(const pf::dry_report& report, const std::string& part) {
  INFO(all_said(report));
  CHECK(report.status().ok());
  CHECK(!report.complete());
  CHECK(all_said(report).find(part) != std::string::npos);
}

inline void expect_not_followed(const pf::dry_report& report, const std::string& why) {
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
