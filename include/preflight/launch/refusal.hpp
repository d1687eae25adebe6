// Builds the status of a refused launch, whose message starts with the kernel and the call site.
#pragma once

#include <preflight/launch/prepared.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Appends the prefix of a message: "sum at solver.cu:41: ".
PREFLIGHT_COLD inline void add_site(text& out, const prepared_launch& plan) noexcept {
  if (plan.bound && plan.bound->name[0] != 0 &&
      std::strlen(plan.bound->name) + 1 < sizeof(plan.bound->name)) {
    out.add("%s", plan.bound->name);
  } else if (plan.kernel) {
    plan.kernel->add_name(*plan.kernel, out);
  } else {
    out.add("a launch");
  }
  if (plan.site.line == 0) return out.add(": ");
  out.add(" at %s:%d: ", base_name(plan.site.file), plan.site.line);
}

PREFLIGHT_COLD inline status refuse(const prepared_launch& plan, errc code, const char* why,
                                    cudaError_t cuda_error = cudaSuccess) noexcept {
  text out;
  add_site(out, plan);
  out.add("%s", why);
  return {code, out.c_str(), cuda_error};
}

// The error of a plan that has no binding.
PREFLIGHT_COLD inline status refusal_of(const prepared_launch& plan) noexcept {
  if (!plan.refusal.ok()) return plan.refusal;
  // The status is never destroyed, so that its message outlives every copy.
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new)
  static const status* const empty = new status(
      errc::descriptor, "this plan is default-constructed. Assign it the result of configure first.");
  return *empty;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
