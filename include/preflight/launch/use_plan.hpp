// What every use of a plan checks, be it a launch or a graph's node.
#pragma once

#include <preflight/launch/configure.hpp>
#include <preflight/launch/packed_arguments.hpp>
#include <preflight/watch/exit_report.hpp>
#include <preflight/watch/pointers.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline status refuse_lost(const prepared_launch& plan, const lost_value& lost) noexcept {
  text why;
  why.add("argument %d is %.21Lg, which its parameter of type ", lost.position, lost.given);
  why.add_name(lost.parameter);
  why.add(" cannot hold. Pass a value that fits, or widen the parameter.");
  return refuse(plan, errc::argument, why.c_str());
}

// What is done with a plan that has passed, with its context current. `target` is the action's own.
using plan_action = status (*)(const prepared_launch& plan, const driver& calls, void** arguments,
                               void* target);

// An empty plan has nothing to do, and never reaches `act`.
PREFLIGHT_COLD inline status use_plan(const prepared_launch& plan, argument_values values, plan_action act,
                                      void* target) noexcept {
  if (!plan.bound) return refusal_of(plan);
  if (values.lost) return refuse_lost(plan, *values.lost);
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
  return {calls, *plan.bound, *plan.described, plan.shape, plan.stream, plan.site, arguments, is_for_graph};
}

// What PREFLIGHT_CHECK, or a misspelt setting, has against a launch.
PREFLIGHT_COLD inline status checked_mode_verdict(const prepared_launch& plan,
                                                  const watched_launch& launch) noexcept {
  const modes& on = the_modes();
  text why;
  if (on.misspelt) {
    explain_misspelt(why, on.misspelt);
    return refuse(plan, errc::argument, why.c_str());
  }
  if (!on.check) return {};
  report_faults_at_exit();
  const CUresult result = find_bad_pointer(launch, why);
  if (result != CUDA_SUCCESS) return cuda_failure(result, &plan, &plan.bound->device);
  return why.empty() ? status() : refuse(plan, errc::pointer, why.c_str());
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
