// The dry run: what a launch will touch, worked out on the CPU. Include this in any one file of a program or
// a shared library, and PREFLIGHT_CHECK=1 dry-runs each of its launches. In CMake, link preflight::dry_run.
#pragma once

#include <preflight/dry_run/call.hpp>

#if !defined(__CUDA_ARCH__)

#include <preflight/dry_run/judge/entry_points.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Weak rather than inline, so that they are there for files that do not include this one.
// NOLINTBEGIN(misc-definitions-in-headers)
__attribute__((weak)) void dry_run_launch(const watched_launch& launch, dry_verdict& verdict) noexcept {
  dry::dry_run_when_checked(launch, verdict);
}

__attribute__((weak)) void run_dry(const dry_call& call, dry_findings& found) noexcept {
  found.outcome = call.plan.refusal;
  if (found.outcome.ok()) (call.profile ? dry::dry_run_on_profile : dry::dry_run_on_gpu)(call, found);
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail

#endif
