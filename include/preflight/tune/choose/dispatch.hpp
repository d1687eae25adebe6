// A tuner's call: picks the fastest ranked candidate that accepts the arguments, and launches it.
#pragma once

#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

struct dispatch_result {
  const candidate* chosen = nullptr;
  status outcome;
  double occupancy = 0;  // set only if nothing is launched
};

// Whether another candidate might succeed after this failure.
inline bool is_candidate_specific(const status& failure) {
  return failure.code() != errc::kernel_fault && failure.code() != errc::no_device &&
         !was_refused_for_earlier_launch();
}

// Falls back to the first candidate. Only its refusal gets a message.
PREFLIGHT_LOCAL inline dispatch_result dispatch_default(const tuner_state& tuner, cudaStream_t stream,
                                                        argument_values values, bool launches) {
  const candidate* const first = tuner.first.load(std::memory_order_acquire);
  if (!first) return {nullptr, no_candidates_error(tuner)};
  if (values.lost)
    return {nullptr,
            prefixed(message_prefix(tuner), refuse_lossy_conversion(prepared_launch(), *values.lost))};
  launch_setup setup;
  const prepared_launch& plan = setup.plan;
  dispatch_result made{first, {}};
  if (!first->configure(setup, stream, values.addresses)) {
    made.outcome = plan.refusal;
  } else if (launches || (!plan.shape.empty() && !satisfies_contract(plan, values.addresses))) {
    made.outcome = launch(plan, values);  // with a broken contract this only returns the refusal
  } else {
    made.occupancy = occupancy_of(*plan.bound, plan.shape).fraction;
  }
  if (!made.outcome.ok() && is_candidate_specific(made.outcome))
    made.outcome = prefixed(joined(message_prefix(tuner), "its default, ", in_quotes(first->name),
                                   ", is refused, and no tuned candidate takes the call: "),
                            made.outcome);
  return made;
}

// Hashes the grid, block and shared size that a candidate's options ask for.
PREFLIGHT_INLINE inline std::uint64_t hash_of(const request& asked) {
  auto hash = static_cast<std::uint64_t>(asked.shared_counts[0]);
  for (const extent* const each : {&asked.grid, &asked.block}) {
    const wide folded = each->x + (each->y << 32) + (each->z << 48);
    hash = mix_bits(hash ^ static_cast<std::uint64_t>(folded));
  }
  return hash;
}

// A struct argument may hold a size that only the reference's options read, so its shape is in the key too.
PREFLIGHT_LOCAL inline std::uint64_t hash_of_reference(const tuner_state& tuner, void** values) {
  launch_setup setup;
  tuner.first.load(std::memory_order_acquire)->apply_options(setup, nullptr, values);
  return hash_of(setup.asked);
}

PREFLIGHT_INLINE inline bool is_eligible_for(const tuner_state& tuner, const proposed_call& proposed) {
  const std::optional<bool> known =
      tuner.eligibility.find(tuner.eligibility.key_of(proposed.call.arguments, proposed.launch_hash));
  return PREFLIGHT_LIKELY(known) ? *known : check_eligibility(tuner, proposed);
}

// `values` needs room for max_appended_arguments more.
PREFLIGHT_LOCAL inline dispatch_result dispatch(const tuner_state& tuner, const long long* key,
                                                cudaStream_t stream, argument_values values, bool launches) {
  // The GPU is known only once a candidate is configured, so each model's table is tried in turn. Nearly
  // always there is just one.
  for (const ranking_table* each = values.lost ? nullptr : load_head(tuner.tables); each; each = each->next) {
    const ranking* const ranked = each->nearest(key, tuner.kinds);
    if (!ranked) continue;
    const std::uint64_t of_ranking =
        reinterpret_cast<std::uintptr_t>(ranked) +
        (tuner.eligibility.has_structs() ? hash_of_reference(tuner, values.addresses) : 0);
    for (const candidate* const next : ranked->order) {
      launch_setup setup;
      const prepared_launch& plan = setup.plan;
      setup.asked.wants_message = false;
      if (PREFLIGHT_UNLIKELY(!next->configure(setup, stream, values.addresses))) continue;
      if (PREFLIGHT_UNLIKELY(!each->is_for(plan.bound->device))) break;
      if (PREFLIGHT_UNLIKELY(!plan.shape.empty() && !satisfies_contract(plan, values.addresses))) continue;
      const std::uint64_t launch_hash =
          mix_bits(of_ranking + hash_of(setup.asked)) + reinterpret_cast<std::uintptr_t>(next);
      if (next != tuner.first.load(std::memory_order_relaxed) &&
          PREFLIGHT_UNLIKELY(
              !is_eligible_for(tuner, {*ranked, *next, {plan, values.addresses}, key, launch_hash})))
        return dispatch_default(tuner, stream, values, launches);
      if (PREFLIGHT_UNLIKELY(!launches)) return {next, {}, occupancy_of(*plan.bound, plan.shape).fraction};
      const status outcome = launch(plan, values);
      if (PREFLIGHT_LIKELY(outcome.ok()) || !is_candidate_specific(outcome)) return {next, outcome};
    }
  }
  return dispatch_default(tuner, stream, values, launches);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
