// The few lines at the end of a run.
#include <functional>

#include "run/report/report.hpp"

namespace preflight::detail::run {
namespace {

std::string short_name_of(const kernel_total& kernel) {
  return kernel.name.size() > 60 ? shortened(kernel.name.substr(0, kernel.name.find('<'))) : kernel.name;
}

// A line for each reason why launches of the user's kernels were not wholly checked.
void write_gaps(std::string& out, const std::vector<kernel_total>& kernels) {
  constexpr std::size_t max_reasons = 8;
  struct group {
    outcome kind;
    std::string reason;
    const kernel_total* first;
    counter launches = 0;
    counter kernels = 0;
  };
  std::vector<group> groups;
  counter left_out = 0;
  for (const outcome kind : {not_checked, checked_in_part}) {
    for (const kernel_total& kernel : kernels) {
      if (!kernel.has_gap() || kernel.launches.of[kind] == 0) continue;
      const std::string reason = kernel.gap_text(kind);
      auto same =
          std::find_if(groups.begin(), groups.end(), [&](const group& g) { return g.reason == reason; });
      if (same == groups.end() && groups.size() == max_reasons) {
        left_out += kernel.launches.of[kind];
        continue;
      }
      if (same == groups.end()) same = groups.insert(same, {kind, reason, &kernel});
      same->launches += kernel.launches.of[kind];
      ++same->kernels;
    }
  }
  for (const group& g : groups) {
    write(out, g.kind == not_checked ? "not checked" : "checked in part", ", ",
          count_of(g.launches, "launch"), " of ", short_name_of(*g.first),
          g.kernels > 1 ? joined(" and ", count_of(g.kernels - 1, "other kernel")) : "", ": ", g.reason,
          "\n");
  }
  if (left_out > 0)
    write(out, "not wholly checked, ", count_of(left_out, "more launch"), ", which --html lists\n");
}

void write_thread_gaps(std::string& out, const std::vector<kernel_total>& kernels) {
  const auto has_gap = [](const kernel_total& each) {
    return each.first.is_user_kernel && !each.thread_gap.empty();
  };
  const auto first = std::find_if(kernels.begin(), kernels.end(), has_gap);
  if (first == kernels.end()) return;
  const auto others = std::count_if(first + 1, kernels.end(), has_gap);
  write(out, "\n  a check of threads did not finish in ", short_name_of(*first),
        others > 0 ? joined(" and ", count_of(others, "other kernel")) : "", ". ", first->thread_gap);
}

void write_libraries(std::string& out, const std::vector<kernel_total>& kernels) {
  launch_counts launches;
  counter count = 0;
  for (const kernel_total& kernel : kernels) {
    if (kernel.first.is_user_kernel) continue;
    launches.add(kernel.launches.of, kernel.launches.guarded);
    ++count;
  }
  if (count == 0) return;
  write(out, "\n  libraries and frameworks have ", launches.all(), " of those launches, of ",
        count_of(count, "kernel"), ": ", describe_counts(launches));
}

void write_idle(std::string& out, const std::vector<kernel_total>& kernels) {
  constexpr std::size_t max_named = 5;
  std::set<std::string> named;  // the instances of one template would crowd out the others
  int left_out = 0;
  for (const kernel_total& kernel : kernels) {
    const configuration_row* const idle = kernel.idle_configuration();
    if (!idle) continue;
    if (named.size() == max_named || !named.insert(short_name_of(kernel)).second) {
      ++left_out;
      continue;
    }
    write(out, "\n  most SMs idle: ", short_name_of(kernel), ", with ",
          count_of(blocks_in(idle->shape), "block"), " on ", kernel.first.device.sm_count, " SMs, for about ",
          idle->nanoseconds / 1000000, " ms in ", count_of(idle->launches, "launch"));
  }
  if (left_out > 0) write(out, "\n  most SMs idle: ", left_out, " more, which --html lists");
}

}  // namespace

std::string describe_counts(const launch_counts& counts) {
  return joined(
      counts.of[checked], " checked, ",
      counts.of[checked_in_part] > 0 ? joined(counts.of[checked_in_part], " checked in part, ") : "",
      counts.of[not_checked], " not checked",
      counts.of[refused] > 0 ? joined(", ", counts.of[refused], " refused by CUDA") : "");
}

std::string headline_of(const totals& run) {
  const launch_counts counts = run.launches();
  std::string out = joined(count_of(counts.all(), "launch"), " of ", count_of(run.kernels.size(), "kernel"),
                           run.processes > 1 ? joined(" in ", run.processes, " processes") : "", ": ",
                           describe_counts(counts));
  if (run.processes == 0)
    out = "0 launches: the program did not start CUDA, or changed CUDA_INJECTION64_PATH";
  if (run.graph_launches > 0) write(out, "; ", count_of(run.graph_launches, "run"), " of graphs");
  if (run.unwatched_launches > 0) write(out, "; ", run.unwatched_launches, " left out");
  write(out, "; ", count_of(run.findings.size(), "finding"));
  if (!run.suppressed.empty()) write(out, ", and ", run.suppressed.size(), " suppressed");
  if (!run.remarks.empty()) write(out, "; ", count_of(run.remarks.size(), "remark"));
  return out + ".";
}

std::string as_summary(const totals& run) {
  std::string out;
  write_gaps(out, run.kernels);
  out += headline_of(run);
  if (const counter guarded = run.launches().guarded)
    write(out, "\n  ", count_of(guarded, "launch"), " had guards");
  write_libraries(out, run.kernels);
  write_thread_gaps(out, run.kernels);
  for (const finding& each : run.findings)
    write(out, "\n  finding ", &each - run.findings.data() + 1, ", ",
          shortened(each.kernel.empty() ? each.subject() : each.kernel), each.site, ": ",
          count_of(each.count, "time"),
          each.kind == finding_kind::guard
              ? joined(", ", each.stopped_accesses, each.stopped_accesses == 1 ? " access" : " accesses",
                       " stopped")
              : "");
  if (const auto count = std::count_if(run.kernels.begin(), run.kernels.end(),
                                       std::mem_fn(&kernel_total::is_gap_suppressed)))
    write(out, "\n  suppressed: ", count_of(count, "kernel"), " not wholly checked");
  for (const std::string& each : run.unused_suppressions)
    write(out, "\n  this suppression matched nothing: ", each);
  write_idle(out, run.kernels);
  if (run.is_truncated)
    out +=
        "\n  A process had more kernels, accesses, sites, findings or contexts than are kept, and the rest "
        "are missing here.";
  return out;
}

}  // namespace preflight::detail::run
