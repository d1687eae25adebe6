// Enqueues a plan's launch on its stream.
#pragma once

#include <preflight/launch/use_plan.hpp>
#include <preflight/watch/journal_entry.hpp>
#include <preflight/watch/trace.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_COLD inline CUresult opt_in_and_launch(const prepared_launch& plan, const driver& calls,
                                                 const launch_config& config, void** arguments) noexcept {
  CUresult result = opt_in(calls, *plan.bound, plan.shape);
  if (result == CUDA_SUCCESS) result = calls.launch(config.get(), plan.bound->function, arguments, nullptr);
  if (result == CUDA_SUCCESS) __atomic_store_n(&plan.bound->opted_in, true, __ATOMIC_RELEASE);
  return result;
}

// The user may have lowered an opt-in since we raised it, so a failed launch is retried after opt_in. A
// failed launch would invalidate a capture, so during one opt_in always comes first.
PREFLIGHT_HOT inline CUresult enqueue(const prepared_launch& plan, const driver& calls,
                                      void** arguments) noexcept {
  const attribute_store* const extra = plan.attributes.get();
  const launch_config config(plan.shape, plan.stream, extra);
  const binding& bound = *plan.bound;
  bool opts_in_first = false;
  if (static_cast<int>(plan.shape.shared_bytes) + bound.kernel.static_shared >
      bound.device.shared_without_opt_in) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (plan.stream) calls.is_capturing(plan.stream, &capture);
    opts_in_first =
        capture != CU_STREAM_CAPTURE_STATUS_NONE || !__atomic_load_n(&bound.opted_in, __ATOMIC_ACQUIRE);
  }
  CUresult result =
      opts_in_first ? CUDA_SUCCESS : calls.launch(config.get(), bound.function, arguments, nullptr);
  if (PREFLIGHT_UNLIKELY(opts_in_first || result == CUDA_ERROR_INVALID_VALUE ||
                         result == CUDA_ERROR_INVALID_CLUSTER_SIZE))
    result = opt_in_and_launch(plan, calls, config, arguments);
  if (PREFLIGHT_UNLIKELY(extra) && result == CUDA_SUCCESS) config.return_node_handle(*extra);
  if (PREFLIGHT_UNLIKELY(plan.kernel->retain_for_graph) && plan.stream && result == CUDA_SUCCESS)
    plan.kernel->retain_for_graph(*plan.kernel, nullptr, plan.stream);
  return result;
}

// If CUDA refuses the copy, the kernel itself runs, or has its own error reported.
PREFLIGHT_COLD inline CUresult enqueue_guarded(const prepared_launch& plan, const driver& calls,
                                               void** arguments, dry_outcome& dry) noexcept {
  const attribute_store* const extra = plan.attributes.get();
  const launch_config config(plan.shape, plan.stream, extra);
  const CUresult refusal = calls.launch(config.get(), dry.guarded, dry.guarded_arguments, nullptr);
  if (refusal == CUDA_SUCCESS) {
    if (extra) config.return_node_handle(*extra);
    if (plan.kernel->retain_for_graph && plan.stream)
      plan.kernel->retain_for_graph(*plan.kernel, nullptr, plan.stream);
    return refusal;
  }
  const CUresult result = enqueue(plan, calls, arguments);
  dry.why_not_analysed.add("The launch is not checked: CUDA refuses its guarded copy (%s).",
                           cudaGetErrorName(to_runtime(refusal)));
  if (result == CUDA_SUCCESS) warn_sizes_unchecked(plan, dry);
  return result;
}

// The slow path of a launch: under PREFLIGHT_CHECK or PREFLIGHT_TRACE, in another context, or with a failed
// contract.
PREFLIGHT_COLD inline status enqueue_instrumented(const prepared_launch& plan, const driver& calls,
                                                  void** arguments, void* /*target*/) noexcept {
  const modes& on = the_modes();
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUresult result = on.check && plan.stream ? calls.is_capturing(plan.stream, &capture) : CUDA_SUCCESS;
  if (result != CUDA_SUCCESS) return launch_failure(result, plan, *plan.bound);
  const watched_launch launch = as_watched(plan, calls, arguments, capture != CU_STREAM_CAPTURE_STATUS_NONE);
  dry_outcome dry;
  if (status outcome = validate_launch(plan, launch, dry); !outcome.ok()) return outcome;

  journal_entry entry;
  if (on.check && !launch.is_for_graph) entry.open(launch);
  result = dry.guarded ? enqueue_guarded(plan, calls, arguments, dry) : enqueue(plan, calls, arguments);
  entry.close(launch, result);
  if (result != CUDA_SUCCESS) return launch_failure(result, plan, *plan.bound);
  if (on.check && launch.is_for_graph) record_captured(launch);
  if (on.trace) {
    text line;
    add_site(line, plan);
    trace(line, launch, plan.attributes.get(), dry.remarks);
  }
  return {};
}

PREFLIGHT_INLINE inline bool satisfies_contract(const prepared_launch& plan,
                                                void* const* arguments) noexcept {
  const description& d = *plan.described;
  return !d.contract || d.contract({d, plan.shape, arguments, nullptr}, nullptr) == errc::ok;
}

// The fast path, for a valid plan in its own context with checked mode and the trace off. Every line here
// adds to the launch latency. All other cases go through use_plan.
PREFLIGHT_HOT inline status launch(const prepared_launch& plan, argument_values values) noexcept {
  if (PREFLIGHT_UNLIKELY(plan.current_stream)) {
    prepared_launch on_current = plan;
    on_current.stream = plan.current_stream();
    on_current.current_stream = nullptr;
    return launch(on_current, values);
  }
  if (PREFLIGHT_LIKELY(plan.bound && !values.lost && !plan.shape.empty() && !the_modes().any &&
                       !is_exiting() && satisfies_contract(plan, values.addresses))) {
    stream_context context(plan.stream, plan.stream_owner);
    // A user-created stream never changes its context, so only other streams need the id compared.
    if (PREFLIGHT_LIKELY(context.enter() == CUDA_SUCCESS &&
                         (plan.stream_owner || context.id() == plan.bound->context_id))) {
      const CUresult result = enqueue(plan, context.calls, values.addresses);
      return PREFLIGHT_UNLIKELY(result != CUDA_SUCCESS) ? launch_failure(result, plan, *plan.bound)
                                                        : status();
    }
  }
  return use_plan(plan, values, enqueue_instrumented, nullptr);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
