// Checks the buffers that a contract requires a launch to fill.
#pragma once

#include <preflight/check/contract.hpp>
#include <preflight/dry_run/cache/analysis_cache.hpp>
#include <preflight/dry_run/check/launch.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct unfilled_buffer {
  filled_buffer buffer;
  fill_verdict found;  // violated or unknown
};

PREFLIGHT_LOCAL inline fill_verdict check_buffer_is_filled(const program& code, const launch_inputs& inputs,
                                                           const footprint& touched,
                                                           const memory_range& buffer) {
  if (buffer.bytes == 0) return {};
  if (buffer.bytes == unknown_length) return {verdict::unknown, unknown_reason::length};
  // Any argument may point into it.
  std::vector<std::pair<array_id, wide>> writers;
  std::string key = "filled " + std::to_string(buffer.bytes);
  for (const argument_range& each : touched.argument_ranges) {
    const auto shift = static_cast<std::int64_t>(pointer_of(inputs, each.array) -
                                                 reinterpret_cast<std::uint64_t>(buffer.start));
    if (!each.is_written || !each.may_point_into({0, buffer.bytes}, shift)) continue;
    writers.emplace_back(each.array, shift);
    key += " " + std::to_string(each.reach) + " " + std::to_string(shift);
  }
  return *analysis_cache::instance().derived<fill_verdict>(
      touched, inputs, key, [&](const launch_inputs& launch) {
        analyser executed(code, launch);
        const bool is_whole =
            !executed.execute(touched.widened_loops).hides_accesses && touched.sees_all_writes(code);
        if (touched.first_incomplete_block != no_block)
          return fill_verdict{verdict::unknown, touched.why_incomplete};
        written_bytes all;
        for (const auto& [array, shift] : writers) all.add(executed.writes_to(array), shift);
        const fill_verdict found = check_filled(all, buffer.bytes);
        if (is_whole || found.result == verdict::proved) return found;
        return fill_verdict{verdict::unknown,
                            touched.reaches_opaque_call ? unknown_reason::call : unknown_reason::data};
      });
}

PREFLIGHT_LOCAL inline std::vector<unfilled_buffer> find_unfilled_buffers(const program& code,
                                                                          const launch_to_check& launch,
                                                                          const launch_inputs& inputs,
                                                                          const footprint& touched) {
  std::vector<unfilled_buffer> all;
  const auto check = [&](const filled_buffer& each) {
    const fill_verdict found = check_buffer_is_filled(code, inputs, touched, each.range);
    if (found.result != verdict::proved) all.push_back({each, found});
  };
  const fill_listener listener{
      [](const void* own, const filled_buffer& each) { (*static_cast<decltype(&check)>(own))(each); },
      &check};
  const description& d = launch.described;
  if (d.contract) d.contract({d, launch.shape, launch.arguments, nullptr, &listener}, nullptr);
  return all;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
