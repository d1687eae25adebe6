// Guards for checked mode's launches and for the tuner's, and the reports of what they stop.
#pragma once

#include <preflight/dry_run/guards/planner.hpp>
#include <preflight/guard/exit.hpp>
#include <preflight/watch/dry_run_hook.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

// "gather at solver.cu:41: thread (3, 0, 0) of ..."
inline std::string fault_text(const guard::guard_fault& fault) {
  const launch_snapshot& launch = fault.launch;
  return joined(launch.name, launch.line > 0 ? joined(" at ", launch.file, ":", launch.line) : "",
                launch.name[0] != '\0' ? ": " : "", fault.words.sentence, " A guard stopped that access",
                fault.bad_accesses > 1 ? joined(", and ", fault.bad_accesses - 1, " more so far") : "", ".");
}

// The faults that no call has reported yet. Those of a launch with a note are for whoever gave it that note.
class PREFLIGHT_LOCAL pending_faults {
 public:
  static pending_faults& instance() {
    static auto* const only = new pending_faults;
    return *only;
  }

  errc take(const void* note, text& why) {
    constexpr int max_listed = 4;
    if (!has_any_ && !guard::guarded_launches::has_news()) return errc::ok;
    const std::lock_guard<std::mutex> lock(mutex_);
    has_any_ = true;
    for (guard::guard_fault& each : guard::the_guarded_launches().collect()) {
      if (each.is_new) faults_.push_back(std::move(each));
    }
    errc code = errc::ok;
    int count = 0;
    for (auto each = faults_.begin(); each != faults_.end();) {
      const bool is_taken = each->note.get() == note;
      if (is_taken && count == 0) code = each->words.code;
      if (is_taken && ++count <= max_listed)
        why.add("%s%s", count > 1 ? "\n" : "", fault_text(*each).c_str());
      each = is_taken ? faults_.erase(each) : std::next(each);
    }
    if (count > max_listed)
      why.add("\nGuards also stopped accesses of %s.", count_of(count - max_listed, "other launch").c_str());
    has_any_ = !faults_.empty();
    return code;
  }

 private:
  std::mutex mutex_;
  std::list<guard::guard_fault> faults_;
  std::atomic<bool> has_any_{false};
};

PREFLIGHT_LOCAL inline void report_guards_at_exit() {
  guard::wait_for_last_launches();
  text why;
  if (pending_faults::instance().take(nullptr, why) != errc::ok)
    static_cast<void>(std::fprintf(stderr, "preflight: at exit: %s\n", why.c_str()));
}

// Sets the outcome's copy and its arguments.
PREFLIGHT_LOCAL inline void start_guarded(const guard::guard_plan& plan, const watched_launch& launch,
                                          dry_outcome& outcome, const std::shared_ptr<const void>& note) {
  guard::prepare_for<report_guards_at_exit>(*plan.copy, launch.is_for_graph);
  if (plan.copy->code.looks_up) guard::lookup_server::drop_stale_ranges(*plan.copy->memory);
  outcome.guarded = plan.copy->function;
  outcome.guarded_arguments = guard::the_guarded_launches().issue(plan, launch, note);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
