// Defines what call.hpp declares.
#pragma once

#if !defined(__CUDA_ARCH__)

#include <preflight/dry_run/judge/entry_points.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Weak rather than inline, so that they are there for files that include only call.hpp.
// NOLINTBEGIN(misc-definitions-in-headers)
__attribute__((weak)) void dry_run_launch(const watched_launch& launch, dry_verdict& verdict) noexcept {
  dry::dry_run_when_checked(launch, verdict);
}

__attribute__((weak)) void run_dry(const dry_call& call, dry_findings& found) noexcept {
  found.outcome = call.plan.refusal;
  if (found.outcome.ok()) (call.profile ? dry::dry_run_on_profile : dry::dry_run_on_gpu)(call, found);
}

__attribute__((weak)) std::uint64_t fingerprint_of(kernel_state& kernel, const binding& bound) {
  return dry::known_on_gpu(kernel, bound)->code.fingerprint;
}

__attribute__((weak)) std::vector<argument_use> uses_of(const prepared_launch& plan, void* const* arguments) {
  return dry::uses_on_gpu(plan, arguments);
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

#endif
