// The few lines at the end of a run.
#pragma once

#include "run/report/totals.hpp"

namespace preflight::detail::run {

inline std::string counts_in_words(const launch_counts& counts) {
  return joined(counts.of[judged], " judged, ",
                counts.of[judged_in_part] > 0 ? joined(counts.of[judged_in_part], " judged in part, ") : "",
                counts.of[not_judged], " not judged",
                counts.of[refused] > 0 ? joined(", ", counts.of[refused], " refused by CUDA") : "");
}

inline std::string headline_of(const totals& run) {
  const launch_counts counts = run.launches();
  std::string out = joined(count_of(counts.all(), "launch"), " of ", count_of(run.kernels.size(), "kernel"),
                           run.processes > 1 ? joined(" in ", run.processes, " processes") : "", ": ",
                           counts_in_words(counts));
  if (run.processes == 0)
    out = "0 launches: the program did not start CUDA, or changed CUDA_INJECTION64_PATH";
  if (run.graph_launches > 0) write(out, "; ", count_of(run.graph_launches, "run"), " of graphs");
  if (run.unwatched_launches > 0) write(out, "; ", run.unwatched_launches, " left out");
  return joined(out, "; ", count_of(run.findings.size(), "finding"), ".");
}

inline std::string short_name_of(const kernel_total& kernel) {
  return kernel.name.size() > 60 ? shortened(kernel.name.substr(0, kernel.name.find('<'))) : kernel.name;
}

// "a write of global memory, whose reach depends on data."
inline std::string first_gap_of(const kernel_total& kernel) {
  for (const std::string& remark : kernel.remarks) {
    const std::size_t at = remark.find("judged: ");
    if (at != std::string::npos)
      return joined(starts_with(remark, "Not") ? "all but " : "",
                    remark.substr(at + std::strlen("judged: ")));
  }
  return "its arguments or its sizes could not be read.";
}

// A line for each of the commonest reasons.
inline void write_unjudged(std::string& out, const std::vector<const kernel_total*>& kernels) {
  constexpr std::size_t most_reasons = 4;
  struct group {
    std::string start;
    std::string reason;
    const kernel_total* first;
    counter launches = 0;
    counter kernels = 0;
  };
  std::vector<group> groups;
  for (const kernel_total* const kernel : kernels) {
    for (const outcome kind : {not_judged, judged_in_part}) {
      if (kernel->launches.of[kind] == 0) continue;
      const std::string& reason = kernel->why_not_judged;
      const std::string start = kind == not_judged ? "not judged" : "judged in part";
      auto same = std::find_if(groups.begin(), groups.end(),
                               [&](const group& g) { return g.start == start && g.reason == reason; });
      if (same == groups.end() && groups.size() == most_reasons) continue;
      if (same == groups.end()) same = groups.insert(same, {start, reason, kernel});
      same->launches += kernel->launches.of[kind];
      ++same->kernels;
    }
  }
  for (const group& g : groups) {
    write(out, "\n  ", g.start, ", ", count_of(g.launches, "launch"), " of ", short_name_of(*g.first),
          g.kernels > 1 ? joined(" and ", count_of(g.kernels - 1, "other kernel")) : "", ": ",
          g.reason.empty() ? first_gap_of(*g.first) : g.reason);
  }
}

inline void write_idle(std::string& out, const std::vector<const kernel_total*>& kernels) {
  constexpr std::size_t most_named = 5;
  std::set<std::string> named;  // the instances of one template would crowd out the others
  int left_out = 0;
  for (const kernel_total* const kernel : kernels) {
    const configuration_row* const idle = kernel->idle_configuration();
    if (!idle) continue;
    if (named.size() == most_named || !named.insert(short_name_of(*kernel)).second) {
      ++left_out;
      continue;
    }
    write(out, "\n  most SMs idle: ", short_name_of(*kernel), ", with ",
          count_of(blocks_in(idle->shape), "block"), " on ", kernel->first.device.sm_count,
          " SMs, for about ", idle->nanoseconds / 1000000, " ms in ", count_of(idle->launches, "launch"));
  }
  if (left_out > 0) write(out, "\n  most SMs idle: ", left_out, " more, which --html lists");
}

inline std::string as_summary(const totals& run) {
  std::string out = headline_of(run);
  for (const finding& each : run.findings)
    write(out, "\n  finding ", &each - run.findings.data() + 1, ", ",
          shortened(each.kernel.empty() ? each.subject() : each.kernel), each.site, ": ",
          count_of(each.count, "time"));
  const std::vector<const kernel_total*> kernels = run.most_launched_first();
  write_unjudged(out, kernels);
  write_idle(out, kernels);
  if (run.is_cut)
    out +=
        "\n  A process had more kernels, sites, findings or contexts than are kept, and the rest are missing "
        "here.";
  return out;
}

}  // namespace preflight::detail::run
