// The one launch path.
#pragma once

#include <preflight/check/argument_gate.hpp>
#include <preflight/checked/pointers.hpp>
#include <preflight/checked/trace.hpp>
#include <preflight/runtime/configure.hpp>

namespace preflight::detail {

struct argument_values {
  void** addresses;        // one for each parameter, spans last
  const lost_value* lost;  // the first that did not fit, if any
};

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

PREFLIGHT_LOCAL PREFLIGHT_COLD inline status run_elsewhere(const prepared_launch& plan,
                                                           stream_context& context, void** arguments,
                                                           launch_action act, void* target) noexcept {
  const description& d = *plan.described;
  const prepared_launch again = check_again(plan, context, arguments + d.parameter_count - d.span_count);
  return again.bound ? act(again, context.calls, arguments, target) : again.refusal;
}

// Every use of a plan comes through here. An empty one has nothing to do, and never reaches `act`.
PREFLIGHT_LOCAL PREFLIGHT_HOT inline status run_checked(const prepared_launch& plan, argument_values values,
                                                        launch_action act, void* target) noexcept {
  if (PREFLIGHT_UNLIKELY(!plan.bound)) return refusal_of(plan);
  if (PREFLIGHT_UNLIKELY(values.lost)) return refuse_lost(plan, *values.lost);
  if (PREFLIGHT_UNLIKELY(plan.shape.empty())) return {};

  stream_context context(plan.stream);
  const CUresult entered = context.result() == CUDA_SUCCESS ? context.enter() : context.result();
  if (PREFLIGHT_UNLIKELY(entered != CUDA_SUCCESS)) return cuda_failure(entered, &plan, nullptr);
  if (PREFLIGHT_UNLIKELY(context.id() != plan.bound->context_id || is_exiting())) {
    return run_elsewhere(plan, context, values.addresses, act, target);
  }
  return act(plan, context.calls, values.addresses, target);
}

PREFLIGHT_LOCAL PREFLIGHT_HOT inline CUresult enqueue(const prepared_launch& plan, const driver& calls,
                                                      void** arguments) noexcept {
  const launch_config config(plan.shape, plan.stream, plan.attributes.get());
  CUresult result = calls.launch(config.get(), plan.bound->function, arguments, nullptr);
  if (PREFLIGHT_UNLIKELY(result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CLUSTER_SIZE)) {
    // The user may have lowered an opt-in since configure.
    if (opt_in(calls, *plan.bound, plan.shape) == CUDA_SUCCESS) {
      result = calls.launch(config.get(), plan.bound->function, arguments, nullptr);
    }
  }
  return result;
}

// A launch under PREFLIGHT_CHECK or PREFLIGHT_TRACE.
PREFLIGHT_LOCAL PREFLIGHT_COLD inline status enqueue_watched(const prepared_launch& plan, const driver& calls,
                                                             void** arguments) noexcept {
  const modes& on = the_modes();
  if (on.misspelt) return refuse_misspelt(plan, on.misspelt);
  CUresult result = CUDA_SUCCESS;
  journal_entry entry;
  if (on.check) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    result = calls.is_capturing(plan.stream, &capture);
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

PREFLIGHT_LOCAL PREFLIGHT_HOT inline status launch_on_stream(const prepared_launch& plan, const driver& calls,
                                                             void** arguments, void* /*target*/) noexcept {
  if (PREFLIGHT_UNLIKELY(the_modes().any)) return enqueue_watched(plan, calls, arguments);
  const CUresult result = enqueue(plan, calls, arguments);
  return PREFLIGHT_UNLIKELY(result != CUDA_SUCCESS) ? launch_failure(result, plan, *plan.bound) : status();
}

PREFLIGHT_LOCAL inline status launch(const prepared_launch& plan, argument_values values) noexcept {
  return run_checked(plan, values, launch_on_stream, nullptr);
}

}  // namespace preflight::detail
