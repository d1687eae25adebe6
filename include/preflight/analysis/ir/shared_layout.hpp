// What a file's declarations imply about where ptxas places a kernel's shared arrays.
#pragma once

#include <preflight/analysis/ir/program.hpp>
#include <preflight/binary/ptx_module.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline void infer_shared_layout(program& code, const ptx_module& module) {
  constexpr long long max_alignment = 128;
  // An array's offset is a sum of the other arrays' sizes and of padding, which only raises its alignment.
  long long smallest[2] = {max_alignment, max_alignment};
  const auto add_size = [&](long long bytes) {
    if (bytes != 0) smallest[1] = std::min(smallest[1], bytes & -bytes);
    if (smallest[1] < smallest[0]) std::swap(smallest[0], smallest[1]);
  };
  for (const variable& each : code.variables) add_size(each.space == state_space::shared ? each.bytes : 0);
  for (const auto& [name, shared] : module.shared) {
    if (shared.is_dynamic) code.extern_alignment = std::max(code.extern_alignment, shared.alignment);
    // A callee's arrays have the same offsets in every kernel that calls it.
    if (!code.inlined_calls.empty()) add_size(shared.bytes);
  }
  for (variable& each : code.variables) {
    if (each.is_extern_shared) {
      each.packed_alignment = 16;
    } else if (each.space == state_space::shared && !code.calls_unknown_code) {
      each.packed_alignment = smallest[(each.bytes & -each.bytes) == smallest[0] ? 1 : 0];
    }
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
