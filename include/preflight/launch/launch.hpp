// The one launch path.
#pragma once

#include <preflight/launch/call.hpp>
#include <preflight/launch/configure.hpp>
#include <preflight/watch/pointers.hpp>
#include <preflight/watch/trace.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline status refuse_lost(const prepared_launch& plan, const lost_value& lost) noexcept {
  text why;
  why.add("argument %d is %.21Lg, which its parameter of type ", lost.position, lost.given);
  why.add_name(lost.parameter);
  why.add(" cannot hold. Pass a value that fits, or widen the parameter.");
  return refuse(plan, errc::argument, why.c_str());
}

// What is done with a launch that has passed its checks, with its context current. `target` is the action's
// own.
using launch_action = status (*)(const prepared_launch& plan, const driver& calls, void** arguments,
                                 void* target);

// The checks of every use of a plan. An empty one has nothing to do, and never reaches `act`.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline status run_checked(const prepared_launch& plan, argument_values values,
                                                         launch_action act, void* target) noexcept {
  if (!plan.bound) return refusal_of(plan);
  if (values.lost) return refuse_lost(plan, *values.lost);
  if (plan.shape.empty()) return {};

  stream_context context(plan.stream);
  const CUresult entered = context.result() == CUDA_SUCCESS ? context.enter() : context.result();
  if (entered != CUDA_SUCCESS) return cuda_failure(entered, &plan, nullptr);
  if (context.id() == plan.bound->context_id && !is_exiting())
    return act(plan, context.calls, values.addresses, target);
  const description& d = *plan.described;
  const prepared_launch again = check_again(plan, values.addresses + d.parameter_count - d.span_count);
  return again.bound ? act(again, context.calls, values.addresses, target) : again.refusal;
}

PREFLIGHT_LOCAL PREFLIGHT_COLD inline CUresult opt_in_and_launch(const prepared_launch& plan,
                                                                 const driver& calls,
                                                                 const launch_config& config,
                                                                 void** arguments) noexcept {
  const CUresult result = opt_in(calls, *plan.bound, plan.shape);
  return result != CUDA_SUCCESS ? result
                                : calls.launch(config.get(), plan.bound->function, arguments, nullptr);
}

// No cache can know that the user has not lowered an opt-in, so a launch that fails is tried again with it.
// A failure would break a capture, so there the opt-in always comes first.
PREFLIGHT_LOCAL PREFLIGHT_INLINE inline CUresult enqueue(const prepared_launch& plan, const driver& calls,
                                                         void** arguments) noexcept {
  const launch_config config(plan.shape, plan.stream, plan.attributes.get());
  const binding& bound = *plan.bound;
  const auto bytes = static_cast<int>(plan.shape.shared_bytes);
  if (PREFLIGHT_UNLIKELY(bytes + bound.kernel.static_shared > bound.device.shared_without_opt_in)) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (plan.stream) calls.is_capturing(plan.stream, &capture);
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE || !__atomic_load_n(&bound.opted_in, __ATOMIC_ACQUIRE)) {
      const CUresult result = opt_in_and_launch(plan, calls, config, arguments);
      if (result == CUDA_SUCCESS) __atomic_store_n(&bound.opted_in, true, __ATOMIC_RELEASE);
      return result;
    }
  }
  const CUresult result = calls.launch(config.get(), bound.function, arguments, nullptr);
  const bool may_lack_opt_in =
      result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return PREFLIGHT_UNLIKELY(may_lack_opt_in) ? opt_in_and_launch(plan, calls, config, arguments) : result;
}

// A launch under PREFLIGHT_CHECK or PREFLIGHT_TRACE, or in another context than its plan's.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline status launch_watched(const prepared_launch& plan, const driver& calls,
                                                            void** arguments, void* /*target*/) noexcept {
  const modes& on = the_modes();
  if (on.misspelt) return refuse_misspelt(plan, on.misspelt);
  CUresult result = CUDA_SUCCESS;
  journal_entry entry;
  if (on.check) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (plan.stream) result = calls.is_capturing(plan.stream, &capture);
    const bool capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
    if (result == CUDA_SUCCESS) {
      if (status pointers = check_pointers(plan, calls, arguments, capturing); !pointers.ok())
        return pointers;
      // A captured marker would replay a stale value.
      if (!capturing) result = entry.open(plan, calls, arguments);
    }
  }
  if (result == CUDA_SUCCESS) {
    result = enqueue(plan, calls, arguments);
    entry.close(plan, calls, result == CUDA_SUCCESS);
  }
  if (result != CUDA_SUCCESS) return launch_failure(result, plan, *plan.bound);
  if (on.trace) trace(plan);
  return {};
}

PREFLIGHT_LOCAL PREFLIGHT_HOT inline status launch(const prepared_launch& plan,
                                                   argument_values values) noexcept {
  // Most launches need only this part of run_checked, and each line of code that they touch shows in their
  // time.
  if (PREFLIGHT_UNLIKELY(!plan.bound || values.lost || plan.shape.empty() || the_modes().any)) {
    return run_checked(plan, values, launch_watched, nullptr);
  }
  stream_context context(plan.stream);
  if (PREFLIGHT_UNLIKELY(context.result() != CUDA_SUCCESS || context.id() != plan.bound->context_id ||
                         is_exiting() || context.enter() != CUDA_SUCCESS)) {
    return run_checked(plan, values, launch_watched, nullptr);
  }
  const CUresult result = enqueue(plan, context.calls, values.addresses);
  return PREFLIGHT_UNLIKELY(result != CUDA_SUCCESS) ? launch_failure(result, plan, *plan.bound) : status();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
