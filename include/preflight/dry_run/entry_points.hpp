// The dry run as checked mode calls it, and as pf::dry_run does on a GPU and on a profile.
#pragma once

#include <preflight/dry_run/cache/passed_launches.hpp>
#include <preflight/dry_run/call.hpp>
#include <preflight/dry_run/check/effects.hpp>
#include <preflight/dry_run/guards/checked_mode.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline void take_refusal(const checked_launch& checked, dry_outcome& outcome) {
  const refusal first = first_refusal(checked);
  outcome.code = first.code;
  outcome.pointers = checked.pointers;
  if (first.code != errc::ok) outcome.why.add("%s", first.why.c_str());
}

PREFLIGHT_LOCAL inline void mark_skipped(dry_result& found) {
  found.is_complete = false;
  found.remarks = {not_analysed_remark("its descriptor has pf::skip_dry_run.")};
}

// All that pf::dry_run learns from the analysis.
PREFLIGHT_LOCAL inline void analyse_for_report(cached_kernel& kernel, const launch_to_check& launch,
                                               dry_outcome& outcome, dry_result& found) {
  const checked_launch checked(kernel, launch, wanted::all_verdicts);
  take_refusal(checked, outcome);
  found = summary_of(checked);
  found.remarks = remarks_on(checked);
  add_sampled_verdicts(checked, found);
  found.accesses = list_accesses(checked);
}

inline void take_figures(const prepared_launch& plan, dry_result& found) {
  found.grid = plan.shape.grid;
  found.block = plan.shape.block;
  found.shared_bytes = plan.shape.shared_bytes;
  found.static_shared_bytes = plan.bound->kernel.static_shared;
  found.registers = plan.bound->kernel.registers;
}

PREFLIGHT_LOCAL inline status dry_run_in_context(const prepared_launch& plan, const driver& calls,
                                                 void** arguments, void* result) noexcept {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (plan.stream) calls.is_capturing(plan.stream, &capture);
  const watched_launch launch = as_watched(plan, calls, arguments, capture != CU_STREAM_CAPTURE_STATUS_NONE);
  dry_outcome outcome;
  dry_result& found = *static_cast<dry_result*>(result);
  if (launch.described.skips_dry_run) {
    mark_skipped(found);
  } else {
    analyse_for_report(*cached_kernel_for(launch.kernel, launch.bound), as_launch_to_check(launch), outcome,
                       found);
  }
  for (int i = 0; i < plan.described->parameter_count; ++i) {
    const parameter& p = plan.described->parameters[i];
    if (p.kind != value_kind::pointer && !p.view) continue;
    const memory_range given = p.view ? p.view(arguments[i]) : range_in(arguments[i]);
    if (is_pretended_address(reinterpret_cast<std::uint64_t>(given.start)))
      outcome.pointers.in_bounds |= bit_of(i);
  }
  return validate_arguments(plan, launch, true, outcome);
}

PREFLIGHT_LOCAL inline void take_outcome(const dry_call& call, const status& outcome, dry_result& found) {
  const bool lacks_analysis = outcome.ok() && !found.is_analysed && call.needs_analysis;
  found.outcome = lacks_analysis ? refuse(call.plan, errc::image, found.remarks[0].c_str()) : outcome;
}

PREFLIGHT_LOCAL inline void dry_run_on_gpu(const dry_call& call, dry_result& found) {
  prepare(call.plan, call.asked, call.slots, call.search);
  take_outcome(call, use_plan(call.plan, call.values, dry_run_in_context, &found), found);
  if (!call.plan.bound) return;
  take_figures(call.plan, found);
  found.resident = occupancy_of(*call.plan.bound, call.plan.shape);
}

// `bound` is filled with what a driver would report.
PREFLIGHT_LOCAL inline status check_on_profile(const dry_call& call, binding& bound, dry_result& found) {
  prepared_launch& plan = call.plan;
  if (!plan.kernel)
    return refuse(plan, errc::descriptor, "the kernel_ref is empty. Give it a kernel before dry_run.");
  const auto kernel = analysis_cache::instance().kernel(*plan.kernel, nullptr, {call.profile->sm, 0});
  const kernel_code& code = kernel->code;
  text name;
  if (plan.kernel->name_needs_driver) {
    add_kernel_name(name, code.symbol.empty() ? "a kernel" : code.symbol.c_str());
    plan.bound = &bound;
    std::snprintf(bound.name, sizeof(bound.name) - 1, "%s", name.c_str());
  }
  text why;
  if (!facts_of_profile(*call.profile, bound.device, why)) return refuse(plan, errc::argument, why.c_str());
  bound.kernel = code.facts;
  if (bound.kernel.compiled_for == 0) bound.kernel.compiled_for = bound.device.sm;
  bound.kernel.max_threads =
      std::min(bound.kernel.max_threads, threads_by_registers(bound.kernel.registers, bound.device));
  const resolve_inputs c{*plan.described, call.asked, bound.kernel, bound.device, call.search};
  if (const violation broken = resolve_on_profile(c, plan.shape, call.slots)) {
    format_violation(why, broken, c, plan.shape);
    return refuse(plan, code_of(broken.broken), why.c_str());
  }

  plan.bound = &bound;
  const launch_to_check launch{
      *plan.described, plan.shape, call.values.addresses, bound.device, bound.kernel.static_shared, nullptr};
  const bool runs = !call.values.lost && !plan.shape.empty();
  dry_outcome outcome;
  if (runs && launch.described.skips_dry_run) {
    mark_skipped(found);
  } else if (runs) {
    analyse_for_report(*kernel, launch, outcome, found);
  }
  take_figures(plan, found);
  found.resident = compute_occupancy(bound.kernel, bound.device, plan.shape.threads(),
                                     static_cast<int>(plan.shape.shared_bytes), plan.shape.carveout);
  // No kernel has too many registers for a small block, nor for the block of its launch bounds.
  const bool is_block_sure = plan.shape.threads() <= threads_by_registers(255, bound.device) ||
                             code.facts.max_threads < bound.device.threads_per_block;
  if (!code.has_machine_code && (!is_block_sure || needs_residency(call.asked, plan.shape))) {
    found.is_complete = false;
    found.remarks.push_back(
        "Not checked: the limits that depend on registers, as there is no machine code for sm_" +
        std::to_string(bound.device.sm) + ".");
  }
  if (call.values.lost) return refuse_lossy_conversion(plan, *call.values.lost);
  const description& d = *plan.described;
  const errc broken =
      runs && d.contract ? d.contract({d, plan.shape, call.values.addresses, nullptr}, &why) : errc::ok;
  if (broken != errc::ok) return refuse(plan, broken, why.c_str());
  return outcome.code == errc::ok ? status() : refuse(plan, outcome.code, outcome.why.c_str());
}

PREFLIGHT_LOCAL inline void dry_run_on_profile(const dry_call& call, dry_result& found) {
  binding bound;
  take_outcome(call, check_on_profile(call, bound, found), found);
  call.plan.bound = nullptr;
}

// Fills in `passed`, and returns whether it may stand for the same launch again.
PREFLIGHT_LOCAL inline bool check_anew(const watched_launch& launch, bool has_guards, passed_launch& passed,
                                       dry_outcome& outcome) {
  const bool traces = the_modes().trace;
  const auto kernel = cached_kernel_for(launch.kernel, launch.bound);
  launch_to_check given = as_launch_to_check(launch);
  given.seen = &passed.seen;
  passed.seen.ranges.clear();
  passed.seen.are_all_plain = true;
  passed.plan.copy = nullptr;
  const checked_launch checked(*kernel, given,
                               traces || has_guards ? wanted::all_verdicts : wanted::first_violation);
  take_refusal(checked, outcome);
  passed.pointers = checked.pointers;
  // A launch that is refused needs no copy, whose loading could put host memory where a freed pointer leads.
  text bad_pointer;
  if (outcome.code != errc::ok || find_bad_pointer(launch, checked.pointers, bad_pointer) != CUDA_SUCCESS ||
      !bad_pointer.empty())
    return false;
  outcome.pointers.unused = ~0ULL;  // so that they are not looked at twice
  const guard_outcome guards = has_guards ? guard_planner(checked).plan(passed.plan) : guard_outcome{};
  if (!guards.why_not.empty() || (!checked.touched && !guards.choice)) {
    outcome.why_not_analysed.add(
        "%s", not_analysed_remark(checked.touched ? guards.why_not : checked.inputs.why_not).c_str());
  }
  if (!traces)
    return passed.seen.are_all_plain && outcome.why_not_analysed.empty() &&
           !(passed.plan.copy && passed.plan.copy->is_recursive());
  if (passed.plan.copy)
    outcome.remarks.add("preflight:   It runs with %s.\n",
                        count_of(guards.choice->copy->code.checks.size(), "guard").c_str());
  if (!guards.why_not.empty())
    outcome.remarks.add("preflight:   %s\n", not_analysed_remark(guards.why_not).c_str());
  for (const std::string& remark : remarks_on(checked, guards.guarded_sites()))
    outcome.remarks.add("preflight:   %s\n", remark.c_str());
  return false;
}

PREFLIGHT_LOCAL inline void dry_run_when_checked(const watched_launch& launch, dry_outcome& outcome) {
  if (launch.described.skips_dry_run) return;
  const bool has_guards = the_modes().guards && !is_thread_measuring();
  passed_launches& latest = per_thread<passed_launches>();
  passed_launch& entry = latest.entry_for(launch, has_guards);
  if (entry.key == latest.key() && entry.still_holds(launch.calls)) {
    outcome.pointers = entry.pointers;
  } else {
    // A kernel has no identity before its first check.
    const bool has_identity = __atomic_load_n(&launch.kernel.identity, __ATOMIC_RELAXED) != 0;
    entry.key.clear();
    if (check_anew(launch, has_guards, entry, outcome) && has_identity) entry.key = latest.key();
  }
  if (entry.plan.copy) start_guarded(entry.plan, launch, outcome, {});
}

// For the tuner. Its context is current.
PREFLIGHT_LOCAL inline status launch_with_guards_in_context(const prepared_launch& plan, const driver& calls,
                                                            void** arguments, void* note) noexcept {
  dry_outcome dry;
  const watched_launch launch = as_watched(plan, calls, arguments, false);
  if (!launch.described.skips_dry_run && the_modes().guards) {
    guard::idle_waiter::current()->prepare_without_probe();  // as a tuning waits for the whole GPU anyway
    const auto kernel = cached_kernel_for(launch.kernel, launch.bound);
    guard::guard_plan guards;
    guard_planner(checked_launch(*kernel, as_launch_to_check(launch), wanted::all_verdicts)).plan(guards);
    if (guards.copy) start_guarded(guards, launch, dry, {std::shared_ptr<void>(), note});
  }
  const CUresult result =
      dry.guarded ? enqueue_guarded(plan, calls, arguments, dry) : enqueue(plan, calls, arguments);
  return result == CUDA_SUCCESS ? status() : launch_failure(result, plan, *plan.bound);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
