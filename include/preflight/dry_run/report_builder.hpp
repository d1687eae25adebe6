// Turns a launch's verdicts and footprint into what a dry_report shows.
#pragma once

#include <preflight/dry_run/report.hpp>
#include <preflight/dry_run/thread_messages.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// All that does not depend on the launch.
inline access_verdict describe_access(const program& code, const site& place) {
  const auto located = [&](const source_line& at) {
    const std::string* const file = file_of(code, at);
    return file ? source_location{*file, static_cast<int>(at.line)} : source_location{};
  };
  access_verdict made;
  made.kind = static_cast<access_kind>(place.kind);
  made.statement = place.statement;
  made.ptx_line = place.location.ptx_line;
  for (int call = place.location.caller; call >= 0; call = code.inlined_calls[call].caller)
    made.call_lines.push_back(code.inlined_calls[call].ptx_line);
  made.source = located(place.location.source);
  made.in_kernel = located(place.location.in_kernel);
  return made;
}

PREFLIGHT_LOCAL inline void set_verdict(access_verdict& access, const site_verdict& v,
                                        const launch_messages& messages) {
  access.result = v.result;
  access.reason = v.reason;
  access.message = messages.text_of(v);
  if (v.result != verdict::violated) return;
  const witness& w = v.at;
  access.witness.thread = {w.thread[0], w.thread[1], w.thread[2]};
  access.witness.block = {w.block[0], w.block[1], w.block[2]};
  const wide origin = messages.origin_of(w.array);
  if (v.check >= check_kind::alignment)
    access.witness.bytes = {static_cast<long long>(w.begin - origin), static_cast<long long>(w.end - origin)};
}

// In the order of the sites.
PREFLIGHT_LOCAL inline std::vector<access_verdict> list_accesses(const checked_launch& checked) {
  if (!checked.touched) return {};
  const program& code = checked.code;
  const launch_messages messages(checked);
  std::vector<access_verdict> all;
  all.reserve(code.sites.size());
  std::vector<std::size_t> index_of(code.sites.size());
  for (std::uint32_t i = 0; i < code.sites.size(); ++i) {
    if (!code.sites[i].is_access()) continue;
    index_of[i] = all.size();
    access_verdict& added = all.emplace_back(describe_access(code, code.sites[i]));
    if (const site_verdict* const v = checked.verdicts.find(i)) set_verdict(added, *v, messages);
    const int variable = std::max(code.sites[i].fixed_variable, checked.touched->private_variables[i]);
    if (variable < 0) continue;
    added.array = variable_text(code.variables[variable]);
    added.argument = code.variables[variable].argument + 1;
  }
  for (const reach& each : checked.touched->reaches) {
    const std::string name = messages.name_of(each.array);
    const int argument =
        1 + (each.array.kind == base_kind::variable ? code.variables[each.array.index].argument
                                                    : checked.arrays.extent_of(each.array).argument);
    for (const site_range& range : each.sites) {
      access_verdict& access = all[index_of[range.site]];
      const site_verdict* const v = checked.verdicts.find(range.site);
      // An address may choose between arrays. A verdict that is about one of them names only that one.
      const bool is_about_array = v && v->check >= check_kind::alignment && v->check != check_kind::execution;
      if (is_about_array ? v->at.array.key() != each.array.key() : range.bytes.is_empty()) continue;
      if (is_about_array || access.array == name) access.array.clear();
      if (access.array.empty()) access.argument = argument;
      access.array += access.array.empty() ? name : " or " + name;
    }
  }
  return all;
}

PREFLIGHT_LOCAL inline void add_sampled_verdicts(const checked_launch& checked, dry_result& result) {
  if (!checked.touched) return;
  const thread_messages messages(checked);
  result.races = messages.verdict_of(errc::race);
  result.barriers = messages.verdict_of(errc::barrier);
  result.uninitialised = messages.verdict_of(errc::uninitialised);
  result.blocks_sampled = checked.threads().blocks_run;
  result.is_complete &= !checked.has_unfinished_check();
}

// All that needs no words: whether each access is proved or violated, and its reaches.
PREFLIGHT_LOCAL inline dry_result summary_of(const checked_launch& checked) {
  dry_result result;
  result.is_analysed = checked.touched != nullptr;
  result.is_complete = result.is_analysed && !checked.first_unknown();
  if (!result.is_analysed) return result;
  result.reaches.resize(checked.code.parameter_count);
  for (const reach& each : checked.touched->reaches) {
    const std::optional<reach::ends> sure = each.sure_ends();
    if (!sure) continue;
    const auto extend = [&](byte_range& range, wide origin) {
      const auto begin = static_cast<long long>(sure->low.begin - origin);
      const auto end = static_cast<long long>(std::min<wide>(sure->high.end - origin, unknown_length));
      range = range.begin == range.end ? byte_range{begin, end}
                                       : byte_range{std::min(range.begin, begin), std::max(range.end, end)};
    };
    if (each.array.kind == base_kind::extern_shared || each.array.kind == base_kind::span)
      extend(result.shared_reach, 0);
    const array_extent extent = checked.arrays.extent_of(each.array);
    if (extent.argument < 0) continue;
    byte_range& own = result.reaches[extent.argument];
    if (own.begin == own.end || extent.is_shared) extend(own, extent.is_shared ? extent.start : 0);
  }
  return result;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
