// The slow-path validation that launches and graph nodes share.
#pragma once

#include <preflight/check/contract.hpp>
#include <preflight/launch/configure.hpp>
#include <preflight/launch/packed_arguments.hpp>
#include <preflight/watch/dry_run_hook.hpp>
#include <preflight/watch/exit_report.hpp>
#include <preflight/watch/pointers.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline status refuse_lossy_conversion(const prepared_launch& plan,
                                                     const lossy_conversion& lost) noexcept {
  text why;
  if (!lost.parameter) {
    why.add("argument %d is a buffer of %.21Lg elements. Give it a count of 0 or more.", lost.position,
            lost.given);
    return refuse(plan, errc::pointer, why.c_str());
  }
  why.add("argument %d is %.21Lg, which its parameter of type ", lost.position, lost.given);
  why.add_name(lost.parameter);
  why.add(" cannot hold. Pass a value that fits, or widen the parameter.");
  return refuse(plan, errc::argument, why.c_str());
}

// What to do with a validated plan, with its context current. `target` is passed through from use_plan.
using plan_action = status (*)(const prepared_launch& plan, const driver& calls, void** arguments,
                               void* target);

// Validates a plan, rebinds it if the context has changed, and calls `act`. An empty plan just succeeds.
PREFLIGHT_COLD inline status use_plan(const prepared_launch& plan, argument_values values, plan_action act,
                                      void* target) noexcept {
  if (!plan.bound) return refusal_of(plan);
  if (values.lost) return refuse_lossy_conversion(plan, *values.lost);
  if (plan.shape.empty()) return {};

  stream_context context(plan.stream);
  const CUresult entered = context.enter();
  if (entered != CUDA_SUCCESS) return cuda_failure(entered, &plan, nullptr);
  if (context.id() == plan.bound->context_id && !is_exiting())
    return act(plan, context.calls, values.addresses, target);
  const description& d = *plan.described;
  prepared_launch copy = plan;
  rebind(copy, values.addresses + d.parameter_count - d.span_count);
  return copy.bound ? act(copy, context.calls, values.addresses, target) : refusal_of(copy);
}

PREFLIGHT_INLINE inline watched_launch as_watched(const prepared_launch& plan, const driver& calls,
                                                  void* const* arguments, bool is_for_graph) noexcept {
  return {calls,       *plan.kernel, *plan.bound, *plan.described, plan.shape,
          plan.stream, plan.site,    arguments,   is_for_graph};
}

// Reports the first error, simplest cause first: pointers, then the contract, then the dry run's `dry`.
PREFLIGHT_COLD inline status validate_arguments(const prepared_launch& plan, const watched_launch& launch,
                                                bool is_checked, const dry_outcome& dry) noexcept {
  text why;
  const CUresult result = is_checked ? find_bad_pointer(launch, dry.pointers, why) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return cuda_failure(result, &plan, &plan.bound->device);
  errc code = why.empty() ? errc::ok : errc::pointer;
  const description& d = launch.described;
  if (code == errc::ok && d.contract)
    code = d.contract({d, launch.shape, launch.arguments, is_checked ? bytes_left_at : nullptr}, &why);
  if (code == errc::ok && dry.code == errc::ok) return {};
  return code != errc::ok ? refuse(plan, code, why.c_str()) : refuse(plan, dry.code, dry.why.c_str());
}

// Checked mode warns once per process if it cannot check sizes, so that nobody relies on a missing check.
__attribute__((visibility("default"))) PREFLIGHT_INLINE inline bool& has_warned_sizes_unchecked() noexcept {
  static bool process_wide = false;
  return process_wide;
}

PREFLIGHT_COLD inline void warn_sizes_unchecked(const prepared_launch& plan,
                                                const dry_outcome& dry) noexcept {
  if (__atomic_load_n(&has_warned_sizes_unchecked(), __ATOMIC_RELAXED) ||
      __atomic_exchange_n(&has_warned_sizes_unchecked(), true, __ATOMIC_RELAXED))
    return;
  text line;
  if (dry_run_launch) {
    add_site(line, plan);
    line.add("%s PREFLIGHT_TRACE=1 names any other such kernel.", dry.why_not_analysed.c_str());
  } else {
    line.add(
        "PREFLIGHT_CHECK checks pointers and names faults, but no sizes: the dry run is not linked. Link "
        "preflight::dry_run, or include <preflight/dry_run.hpp> in one file.");
  }
  static_cast<void>(std::fprintf(stderr, "preflight: %s\n", line.c_str()));
}

// The last checks before the slow path calls CUDA. The dry run's remarks are left in `dry`.
PREFLIGHT_COLD inline status validate_launch(const prepared_launch& plan, const watched_launch& launch,
                                             dry_outcome& dry) noexcept {
  const modes& on = the_modes();
  if (on.misspelt) {
    explain_invalid_setting(dry.why, on.misspelt);
    return refuse(plan, errc::argument, dry.why.c_str());
  }
  if (on.check) report_faults_at_exit();
  status earlier =
      on.check ? guard_failure(" That was an earlier launch, and this one was not made.") : status();
  was_refused_for_earlier_launch() = !earlier.ok();
  if (!earlier.ok()) return earlier;
  if (on.check && dry_run_launch) dry_run_launch(launch, dry);
  if (on.check && (!dry_run_launch || !dry.why_not_analysed.empty())) warn_sizes_unchecked(plan, dry);
  return validate_arguments(plan, launch, on.check, dry);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
