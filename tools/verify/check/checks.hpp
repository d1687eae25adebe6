// The checks of one compiled kernel, with and without a descriptor.
#pragma once

#include "verify/check/diagnostics.hpp"
#include "verify/kernels/kernel_index.hpp"

namespace preflight::detail::verify {

// Each rule gives at most one issue, for the architecture on which it is broken worst, so that the trait that
// it suggests is right for all of them.
issue_list check_descriptor(const host_descriptor& descriptor, const built_kernel& kernel);

// The line that a message points at: the descriptor's where the source leaves no doubt, else the kernel's.
std::string descriptor_location(object_file& from, object_file* kernel_object, const description& d,
                                const std::string& name);

// What is wrong with the code, however it is launched. A library's kernel that has no descriptor is only
// reported for what stops a launch or reserves much memory.
void check_code(const built_kernel& kernel, bool has_descriptor, issue_list& issues);

// "has a stack frame of 400 B on sm_90"
std::string frame_of(const kernel_build& build);

// Of a grid.sync() in a launch that is not cooperative.
severity severity_of_grid_sync(const built_kernel& kernel);

}  // namespace preflight::detail::verify
