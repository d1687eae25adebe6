// The totals of a run over all its processes, and the forms in which they are written.
#pragma once

#include <numeric>
#include <set>

#include "run/shared_records.hpp"

namespace preflight::detail::run {

struct finding {
  finding_kind kind = finding_kind::note;
  errc code = errc::ok;
  std::string kernel;  // empty for a fault, whose explanation lists the launches
  std::string site;    // " at solver.cu:41"
  std::string explanation;
  std::string launch;
  source_location call;    // the site's line, if it is known
  source_location source;  // the kernel's own
  counter count = 0;
  counter stopped_accesses = 0;

  const char* kind_name() const {
    return kind == finding_kind::remark      ? "remark"
           : kind == finding_kind::fault     ? "fault"
           : kind == finding_kind::unwritten ? "unwritten"
           : kind == finding_kind::guard     ? "guard"
           : is_refusal()                    ? "refused"
                                             : "before_launch";
  }
  bool is_refusal() const { return kind == finding_kind::refusal || kind == finding_kind::missing_opt_in; }
  std::string subject() const { return kernel.empty() ? "a fault" : kernel + site; }
  std::string message() const { return kernel.empty() ? explanation : joined(subject(), ": ", explanation); }
  std::string launch_line() const {
    return joined(is_refusal() ? "CUDA refused it: " : "The launch: ", launch);
  }
};

struct launch_counts {
  counter of[outcome_count] = {};
  counter guarded = 0;

  counter all() const { return std::accumulate(of, of + outcome_count, counter{0}); }
  void add(const counter* more, counter more_guarded) {
    std::transform(of, of + outcome_count, more, of, std::plus<>());
    guarded += more_guarded;
  }
};

inline counter blocks_in(const launch_shape& shape) {
  return counter{shape.grid.x} * shape.grid.y * shape.grid.z;
}

struct kernel_total {
  std::string symbol;
  std::string name;
  std::string descriptor_line;
  std::string why_not_checked;
  std::string first_gaps[outcome_count];
  std::set<std::string> remarks;
  kernel_row first;  // for its facts
  launch_counts launches;
  std::vector<configuration_row> configurations;  // only those that were launched
  std::vector<watched_access> accesses{};         // each with the worst result of any launch
  std::string thread_gap{};
  bool is_gap_suppressed = false;

  // Whether it is the user's, and had a launch with an access that was neither proved nor guarded.
  bool has_gap() const {
    return first.is_user_kernel && !is_gap_suppressed &&
           launches.of[not_checked] + launches.of[checked_in_part] > 0;
  }

  // Why its launches with that outcome have it.
  std::string gap_text(outcome kind) const {
    const std::string& reason = why_not_checked.empty() ? first_gaps[kind] : why_not_checked;
    return joined(kind == checked_in_part ? "all but " : "",
                  reason.empty() ? "its arguments or its sizes could not be read." : reason);
  }

  counter launches_in_other_configurations() const {
    counter rest = launches.all() - launches.of[refused];
    for (const configuration_row& each : configurations) rest -= std::min(rest, each.launches);
    return rest;
  }

  bool leaves_most_sms_idle(const configuration_row& each) const {
    return blocks_in(each.shape) < static_cast<counter>(first.device.sm_count + 1) / 2;
  }

  // Of the configurations that leave most SMs idle and ran long enough to matter, the one that ran longest.
  // Null if there is none, or if the grid is not the user's to choose.
  const configuration_row* idle_configuration() const {
    constexpr counter min_nanoseconds = 2000000;
    constexpr counter min_per_launch = 50000;  // a shorter launch is mostly its fixed cost
    const configuration_row* longest = nullptr;
    for (const configuration_row& each : configurations) {
      if (!first.is_user_kernel || !leaves_most_sms_idle(each) ||
          each.nanoseconds < std::max(min_nanoseconds, min_per_launch * each.launches))
        continue;
      if (!longest || each.nanoseconds > longest->nanoseconds) longest = &each;
    }
    return longest;
  }
};

struct totals {
  std::vector<std::string> command;
  int processes = 0;          // that started CUDA
  bool is_truncated = false;  // some process's records were full
  counter graph_launches = 0;
  counter unwatched_launches = 0;
  std::vector<finding> findings;
  std::vector<finding> suppressed;
  std::vector<finding> remarks;
  std::vector<std::string> unused_suppressions;  // each as "known.txt:3: pointer fill"
  std::vector<std::string> running;              // at a signal or the timeout
  std::vector<kernel_total> kernels;             // the most launched first

  launch_counts launches() const {
    launch_counts all;
    for (const kernel_total& kernel : kernels) all.add(kernel.launches.of, kernel.launches.guarded);
    return all;
  }
};

std::string as_summary(const totals& run);
std::string as_json(const totals& run, int exit_status);
std::string as_html(const totals& run);
std::string as_sarif(const totals& run, bool requires_checked);

// The page repeats these parts of the summary.
std::string headline_of(const totals& run);
std::string describe_counts(const launch_counts& counts);

}  // namespace preflight::detail::run
