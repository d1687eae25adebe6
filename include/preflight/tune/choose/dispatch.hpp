// A tuner's call: the best candidate that takes these arguments.
#pragma once

#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct dispatched {
  const candidate* chosen = nullptr;
  status outcome;
  double occupancy = 0;  // only where nothing is launched
};

// Whether another candidate might succeed where one failed so.
inline bool is_own_failure(const status& failure) {
  return failure.code() != errc::kernel_fault && failure.code() != errc::no_device;
}

// The first candidate takes a call that no tuned one took. Only its refusal is put into words.
PREFLIGHT_LOCAL inline dispatched dispatch_default(const tuner_state& tuner, cudaStream_t stream,
                                                   argument_values values, bool launches) {
  const candidate* const first = tuner.first.load(std::memory_order_acquire);
  if (!first) return {nullptr, without_candidates(tuner)};
  if (values.lost)
    return {nullptr, prefixed(heading_of(tuner), refuse_lost(prepared_launch(), *values.lost))};
  launch_setup setup;
  const prepared_launch& plan = setup.plan;
  dispatched made{first, {}};
  if (!first->configure(setup, stream, values.addresses)) {
    made.outcome = plan.refusal;
  } else if (launches || (!plan.shape.empty() && !keeps_contract(plan, values.addresses))) {
    made.outcome = launch(plan, values);  // a broken contract launches nothing, and says why
  } else {
    made.occupancy = occupancy_of(*plan.bound, plan.shape).fraction;
  }
  if (!made.outcome.ok() && is_own_failure(made.outcome))
    made.outcome = prefixed(joined(heading_of(tuner), "its default, ", in_quotes(first->name),
                                   ", is refused, and no tuned candidate takes the call: "),
                            made.outcome);
  return made;
}

// `values` has room_behind_arguments.
PREFLIGHT_LOCAL inline dispatched dispatch(const tuner_state& tuner, const long long* key,
                                           cudaStream_t stream, argument_values values, bool launches) {
  // The GPU is known only once a candidate is configured. Nearly always there is one shelf, and it is that
  // GPU's.
  for (const shelf* each = values.lost ? nullptr : first_of(tuner.shelves); each; each = each->next) {
    const ranking* const ranked = each->nearest(key, tuner.kinds);
    if (!ranked) continue;
    for (const candidate* const next : ranked->order) {
      launch_setup setup;
      const prepared_launch& plan = setup.plan;
      setup.asked.wants_reason = false;
      if (PREFLIGHT_UNLIKELY(!next->configure(setup, stream, values.addresses))) continue;
      if (PREFLIGHT_UNLIKELY(!each->is_for(plan.bound->device))) break;
      if (PREFLIGHT_UNLIKELY(!plan.shape.empty() && !keeps_contract(plan, values.addresses))) continue;
      if (PREFLIGHT_UNLIKELY(!launches)) return {next, {}, occupancy_of(*plan.bound, plan.shape).fraction};
      const status outcome = launch(plan, values);
      if (PREFLIGHT_LIKELY(outcome.ok()) || !is_own_failure(outcome)) return {next, outcome};
    }
  }
  return dispatch_default(tuner, stream, values, launches);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
