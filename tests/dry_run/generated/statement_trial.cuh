// Checks the verdict of each statement against the bytes that the GPU recorded for that statement.
#pragma once

#include <array>

#include "dry_run/generated/instrument.hpp"
#include "dry_run/generated/trial.cuh"

namespace generated {

// By PTX line, for the statements that ran.
using statement_ranges = std::map<int, std::array<recorded_range, array_count>>;
using array_bytes = std::array<pf::byte_range, array_count>;

inline void check_statements(const touching_kernel& kernel, const launch& l, int sm,
                             const statement_ranges& ran, const array_bytes& given, tally& counts) {
  const auto pointer = [&](array which) {
    return pf::pretend<float>((given[which].end - given[which].begin) / 4).data() - given[which].begin / 4;
  };
  const pf::dry_report report =
      pf::dry_run(kernel,
                  pf::options(pf::grid(l.grid), pf::block(l.block), pf::shared<float>(given[staged].end / 4),
                              pf::profile(sm)),
                  pointer(input), pointer(output), pf::pretend<int>(64), pf::pretend<float>(1), l.s);
  std::map<int, pf::verdict> worst;  // a function that is called twice has two verdicts for one statement
  for (const pf::access_verdict& each : report.accesses())
    worst[each.ptx_line] = std::max(worst[each.ptx_line], each.result);
  INFO("arrays of ", given[input].begin, " to ", given[input].end, ", ", given[output].begin, " to ",
       given[output].end, " and ", given[staged].end, " B\n", all_said(report));
  for (const auto& statement : ran)
    CHECK_MESSAGE(worst.count(statement.first) == 1, "line ", statement.first, " has no verdict");
  for (const auto& statement : worst) {
    const auto ranges = ran.find(statement.first);
    bool is_outside = false;
    for (int i = 0; i < array_count && ranges != ran.end(); ++i) {
      const recorded_range& range = ranges->second[i];
      is_outside |= !range.is_empty() && (range.begin() < given[i].begin || range.end() > given[i].end);
    }
    if (ranges != ran.end()) ++counts.statements[is_outside ? 1 : 0][static_cast<int>(statement.second)];
    if (statement.second == (is_outside ? pf::verdict::proved : pf::verdict::violated))
      FAIL_CHECK("line ", statement.first, " is wrongly ", std::string(to_string(statement.second)));
  }
}

// First with arrays that just fit. Then one array at a time is cut so that one statement just leaves it.
inline void run_statement_trial(const touching_kernel& kernel, const launch& l, int sm,
                                const statement_ranges& ran, std::mt19937& random, tally& counts) {
  constexpr std::size_t max_cuts = 12;
  array_bytes fitting{};
  std::set<std::tuple<int, bool, long long>> all_cuts;  // an array, whether at its end, and where
  for (const auto& [line, ranges] : ran) {
    for (int i = 0; i < array_count; ++i) {
      if (ranges[i].is_empty() || ranges[i].end() <= 0) continue;
      fitting[i].end = std::max(fitting[i].end, ranges[i].end());
      all_cuts.emplace(i, true, ranges[i].end() - 4);
      // A pointer keeps its alignment for float4.
      if (i != staged) all_cuts.emplace(i, false, ranges[i].begin() / 16 * 16 + 16);
    }
  }
  check_statements(kernel, l, sm, ran, fitting, counts);
  std::vector<std::tuple<int, bool, long long>> cuts;
  std::sample(all_cuts.begin(), all_cuts.end(), std::back_inserter(cuts), max_cuts, random);
  for (const auto& [which, is_end, at] : cuts) {
    array_bytes given = fitting;
    (is_end ? given[which].end : given[which].begin) = at;
    if (given[which].begin <= std::min(given[which].end, 1LL << 32))
      check_statements(kernel, l, sm, ran, given, counts);
  }
}

}  // namespace generated
