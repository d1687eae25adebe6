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

// The sizes that a candidate's options ask for.
PREFLIGHT_INLINE inline std::uint64_t hash_of(const request& asked) {
  auto hash = static_cast<std::uint64_t>(asked.shared_counts[0]);
  for (const extent* const each : {&asked.grid, &asked.block}) {
    const wide folded = each->x + (each->y << 32) + (each->z << 48);
    hash = mixed(hash ^ static_cast<std::uint64_t>(folded));
  }
  return hash;
}

// A struct may have a size that only the reference's options read.
PREFLIGHT_LOCAL inline std::uint64_t hash_of_reference(const tuner_state& tuner, void** values) {
  launch_setup setup;
  tuner.first.load(std::memory_order_acquire)->set_up(setup, nullptr, values);
  return hash_of(setup.asked);
}

PREFLIGHT_INLINE inline bool admits(const tuner_state& tuner, const proposed_call& proposed) {
  const std::optional<bool> known =
      tuner.admitted.find(tuner.admitted.key_of(proposed.call.arguments, proposed.shapes));
  return PREFLIGHT_LIKELY(known) ? *known : admits_anew(tuner, proposed);
}

// `values` has room_behind_arguments.
PREFLIGHT_LOCAL inline dispatched dispatch(const tuner_state& tuner, const long long* key,
                                           cudaStream_t stream, argument_values values, bool launches) {
  // The GPU is known only once a candidate is configured. Nearly always there is one shelf, and it is that
  // GPU's.
  for (const shelf* each = values.lost ? nullptr : first_of(tuner.shelves); each; each = each->next) {
    const ranking* const ranked = each->nearest(key, tuner.kinds);
    if (!ranked) continue;
    const std::uint64_t of_ranking =
        reinterpret_cast<std::uintptr_t>(ranked) +
        (tuner.admitted.has_structs() ? hash_of_reference(tuner, values.addresses) : 0);
    for (const candidate* const next : ranked->order) {
      launch_setup setup;
      const prepared_launch& plan = setup.plan;
      setup.asked.wants_reason = false;
      if (PREFLIGHT_UNLIKELY(!next->configure(setup, stream, values.addresses))) continue;
      if (PREFLIGHT_UNLIKELY(!each->is_for(plan.bound->device))) break;
      if (PREFLIGHT_UNLIKELY(!plan.shape.empty() && !keeps_contract(plan, values.addresses))) continue;
      const std::uint64_t shapes =
          mixed(of_ranking + hash_of(setup.asked)) + reinterpret_cast<std::uintptr_t>(next);
      if (next != tuner.first.load(std::memory_order_relaxed) &&
          PREFLIGHT_UNLIKELY(!admits(tuner, {*ranked, *next, {plan, values.addresses}, key, shapes})))
        return dispatch_default(tuner, stream, values, launches);
      if (PREFLIGHT_UNLIKELY(!launches)) return {next, {}, occupancy_of(*plan.bound, plan.shape).fraction};
      const status outcome = launch(plan, values);
      if (PREFLIGHT_LIKELY(outcome.ok()) || !is_own_failure(outcome)) return {next, outcome};
    }
  }
  return dispatch_default(tuner, stream, values, launches);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
