// Checks every descriptor, kernel and launch in a set of objects, and names all that it could not check.
#pragma once

#include "verify/check/diagnostics.hpp"
#include "verify/kernels/kernel_index.hpp"

namespace preflight::detail::verify {

struct gate_options {
  bool requires_descriptors = false;
  // Without this, a damaged file that no descriptor leads to is only "not verified".
  bool needs_every_kernel = false;
};

struct descriptor_counts {
  int verified = 0;
  int not_verified = 0;
  int refused = 0;

  int all() const { return verified + not_verified + refused; }
  void count(severity worst) {
    ++(worst == severity::error ? refused : worst == severity::not_verified ? not_verified : verified);
  }
};

struct gate_result {
  descriptor_counts descriptors;
  int undescribed_kernels = 0;
  int undescribed_with_issues = 0;
};

gate_result run_gate(kernel_index& index, const gate_options& options, diagnostic_list& diagnostics);

}  // namespace preflight::detail::verify
