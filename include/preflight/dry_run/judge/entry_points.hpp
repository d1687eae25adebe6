// The dry run as checked mode calls it, and as pf::dry_run does on a GPU and on a profile.
#pragma once

#include <preflight/dry_run/call.hpp>
#include <preflight/dry_run/judge/effects.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

PREFLIGHT_LOCAL inline judgement judge_on_gpu(const watched_launch& launch, bool wants_findings) {
  const binding& bound = launch.bound;
  const auto kernel = known_on_gpu(launch.kernel, bound);
  const judged_launch judged{launch.described,           launch.shape, launch.arguments, bound.device,
                             bound.kernel.static_shared, &launch};
  return judge(*kernel, judged, wants_findings).give_verdict();
}

inline judgement skipped() {
  judgement none;
  none.found.remarks = {"The launch is not judged: its descriptor has pf::skip_dry_run."};
  return none;
}

inline void take_verdict(const judgement& judged, dry_verdict& verdict) {
  verdict.code = judged.code;
  verdict.pointers = judged.pointers;
  if (judged.code != errc::ok) verdict.why.add("%s", judged.why.c_str());
}

inline void take_figures(const prepared_launch& plan, dry_findings& found) {
  found.grid = plan.shape.grid;
  found.block = plan.shape.block;
  found.shared_bytes = plan.shape.shared_bytes;
  found.static_shared_bytes = plan.bound->kernel.static_shared;
  found.registers = plan.bound->kernel.registers;
}

PREFLIGHT_LOCAL inline status dry_run_in_context(const prepared_launch& plan, const driver& calls,
                                                 void** arguments, void* findings) noexcept {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (plan.stream) calls.is_capturing(plan.stream, &capture);
  const watched_launch launch = as_watched(plan, calls, arguments, capture != CU_STREAM_CAPTURE_STATUS_NONE);
  judgement judged = plan.described->skips_dry_run ? skipped() : judge_on_gpu(launch, true);
  for (int i = 0; i < plan.described->parameter_count; ++i) {
    const parameter& p = plan.described->parameters[i];
    if (p.kind != value_kind::pointer && !p.view) continue;
    const memory_range given = p.view ? p.view(arguments[i]) : range_in(arguments[i]);
    if (is_pretended_address(reinterpret_cast<std::uint64_t>(given.start)))
      judged.pointers.in_bounds |= bit_of(i);
  }
  dry_verdict verdict;
  take_verdict(judged, verdict);
  *static_cast<dry_findings*>(findings) = std::move(judged.found);
  return judge_arguments(plan, launch, true, verdict);
}

PREFLIGHT_LOCAL inline void take_outcome(const dry_call& call, const status& outcome, dry_findings& found) {
  const bool is_unfollowed = outcome.ok() && !found.is_followed && call.needs_following;
  found.outcome = is_unfollowed ? refuse(call.plan, errc::image, found.remarks[0].c_str()) : outcome;
}

PREFLIGHT_LOCAL inline void dry_run_on_gpu(const dry_call& call, dry_findings& found) {
  prepare(call.plan, call.asked, call.slots, call.search);
  take_outcome(call, use_plan(call.plan, call.values, dry_run_in_context, &found), found);
  if (!call.plan.bound) return;
  take_figures(call.plan, found);
  found.resident = occupancy_of(*call.plan.bound, call.plan.shape);
}

// `bound` stands in for what a driver would tell.
PREFLIGHT_LOCAL inline status judge_on_profile(const dry_call& call, binding& bound, dry_findings& found) {
  prepared_launch& plan = call.plan;
  if (!plan.kernel)
    return refuse(plan, errc::descriptor, "the kernel_ref is empty. Give it a kernel before dry_run.");
  const auto kernel = knowledge::of_process().kernel(*plan.kernel, nullptr, {call.profile->sm, 0});
  const kernel_code& code = kernel->code;
  text name;
  if (plan.kernel->is_named_by_cuda) {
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
  const launch_case c{*plan.described, call.asked, bound.kernel, bound.device, call.search};
  if (const violation broken = settle_on_profile(c, plan.shape, call.slots)) {
    explain(why, broken, c, plan.shape);
    return refuse(plan, code_of(broken.broken), why.c_str());
  }

  plan.bound = &bound;
  const judged_launch launch{
      *plan.described, plan.shape, call.values.addresses, bound.device, bound.kernel.static_shared, nullptr};
  const bool runs = !call.values.lost && !plan.shape.empty();
  judgement judged = !runs                           ? judgement()
                     : plan.described->skips_dry_run ? skipped()
                                                     : judge(*kernel, launch, true).give_verdict();
  found = std::move(judged.found);
  take_figures(plan, found);
  found.resident = compute_occupancy(bound.kernel, bound.device, plan.shape.threads(),
                                     static_cast<int>(plan.shape.shared_bytes), plan.shape.carveout);
  // No kernel has too many registers for a small block, nor for the block of its launch bounds.
  const bool is_block_sure = plan.shape.threads() <= threads_by_registers(255, bound.device) ||
                             code.facts.max_threads < bound.device.threads_per_block;
  if (!code.has_machine_code && (!is_block_sure || needs_residency(call.asked, plan.shape)))
    found.remarks.push_back(
        "Not judged: the limits that depend on registers, as there is no machine code for sm_" +
        std::to_string(bound.device.sm) + ".");
  if (call.values.lost) return refuse_lost(plan, *call.values.lost);
  const description& d = *plan.described;
  const errc broken =
      runs && d.contract ? d.contract({d, plan.shape, call.values.addresses, nullptr}, &why) : errc::ok;
  if (broken != errc::ok) return refuse(plan, broken, why.c_str());
  return judged.code == errc::ok ? status() : refuse(plan, judged.code, judged.why.c_str());
}

PREFLIGHT_LOCAL inline void dry_run_on_profile(const dry_call& call, dry_findings& found) {
  binding bound;
  take_outcome(call, judge_on_profile(call, bound, found), found);
  call.plan.bound = nullptr;
}

PREFLIGHT_LOCAL inline void dry_run_when_checked(const watched_launch& launch, dry_verdict& verdict) {
  if (launch.described.skips_dry_run) return;
  const judgement judged = judge_on_gpu(launch, the_modes().trace);
  take_verdict(judged, verdict);
  if (!judged.found.is_followed) verdict.why_not_followed.add("%s", judged.found.remarks[0].c_str());
  if (!the_modes().trace) return;
  for (const std::string& remark : judged.found.remarks)
    verdict.remarks.add("preflight:   %s\n", remark.c_str());
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
