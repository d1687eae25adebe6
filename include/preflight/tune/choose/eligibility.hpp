// Decides whether a tuned candidate is eligible for a call that was not seen before.
#pragma once

#include <preflight/support/fingerprint.hpp>
#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// The first candidate, configured for the same arguments as another candidate's call.
struct PREFLIGHT_LOCAL reference_call {
  reference_call(const candidate& first, const planned_call& other)
      : values(other.arguments, other.arguments + first.tuner_argument_count) {
    values.resize(values.size() + max_appended_arguments);
    setup.asked.wants_message = false;
    first.configure(setup, other.plan.stream, values.data());
  }

  planned_call call() const { return {setup.plan, values.data()}; }

  std::vector<void*> values;
  launch_setup setup;
};

// Hashes both launch shapes, and the bytes of struct arguments that decide what either kernel accesses.
// Tuning files store this hash, so it must not change.
PREFLIGHT_LOCAL inline std::string struct_sizes_of(const planned_call& call, const planned_call& reference,
                                                   int arguments) {
  std::string sizes;
  for (const planned_call* const each : {&call, &reference}) {
    if (!each->plan.bound) return {};
    const launch_shape& shape = each->plan.shape;
    for (const dim3 lengths : {shape.grid, shape.block})
      write(sizes, lengths.x, " ", lengths.y, " ", lengths.z, " ");
    for (const argument_part& part : deciding_parts(*each)) {
      const parameter& p = each->plan.described->parameters[part.argument];
      if (part.argument >= arguments || p.kind != value_kind::other) continue;
      std::string bytes(static_cast<const char*>(each->arguments[part.argument]), p.bytes);
      for_each_word(each->arguments[part.argument], p.bytes, [&](std::size_t byte, CUdeviceptr word) {
        const bool is_pointer = word >> 32 != 0 && memory_type_at(word) != 0;
        if (is_pointer) bytes.replace(byte, sizeof(word), sizeof(word), 'p');
        return is_pointer;
      });
      sizes += bytes.substr(part.offset, part.bytes);
    }
  }
  text out;
  out.add("%016llx", static_cast<unsigned long long>(fingerprint_with(empty_fingerprint, sizes)));
  return out.c_str();
}

// Whether tuning compared the candidate with the reference at exactly these sizes.
PREFLIGHT_LOCAL inline bool was_compared(const tuner_state& tuner, const proposed_call& proposed,
                                         const planned_call& reference) {
  const ranking& ranked = proposed.ranked;
  if (!std::equal(ranked.key.begin(), ranked.key.end(), proposed.key)) return false;
  if (!tuner.eligibility.has_structs()) return true;
  const auto stored = ranked.struct_sizes.find(proposed.candidate.name);
  return stored != ranked.struct_sizes.end() &&
         stored->second == struct_sizes_of(proposed.call, reference, proposed.candidate.tuner_argument_count);
}

// The candidate's dry run must pass. At sizes where it was not compared, it must also access the same memory
// as the reference. A contract stands in for that only if the dry run cannot tell. The answer is cached.
PREFLIGHT_LOCAL inline bool decide_eligibility(const tuner_state& tuner, const proposed_call& proposed) {
  const int arguments = proposed.candidate.tuner_argument_count;
  std::unique_lock<std::mutex> settings_lock(tuner.lock);
  const std::vector<int> ignored = tuner.settings.ignored;
  settings_lock.unlock();

  const reference_call reference(*tuner.first.load(), proposed.call);
  const bool is_compared = was_compared(tuner, proposed, reference.call());
  const prepared_launch none;
  const coverage found = coverage_of(
      proposed.call, is_compared ? planned_call{none, nullptr} : reference.call(), arguments, ignored);
  const bool is_eligible =
      found == coverage::same ||
      (found == coverage::unknown && (is_compared || proposed.candidate.described.contract));

  std::vector<argument_part> parts = deciding_parts(proposed.call);
  if (reference.setup.plan.bound) {
    const std::vector<argument_part> more = deciding_parts(reference.call());
    parts.insert(parts.end(), more.begin(), more.end());
  }
  const std::lock_guard<std::mutex> lock(tuner.eligibility.lock);
  for (const argument_part& each : parts) tuner.eligibility.add_to_key(each);
  tuner.eligibility.insert(tuner.eligibility.key_of(proposed.call.arguments, proposed.launch_hash),
                           is_eligible);
  return is_eligible;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
