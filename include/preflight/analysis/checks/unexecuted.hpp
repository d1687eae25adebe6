// The sites that symbolic execution may have missed. None of them counts as proved.
#pragma once

#include <preflight/analysis/footprint.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline void add_unexecuted_sites(const program& code, const footprint& found, site_verdicts& verdicts) {
  if (!verdicts.is_exhaustive()) return;
  const auto add = [&](std::uint32_t site) {
    verdicts.add_unknown(check_kind::execution, found.why_incomplete, site);
  };
  for (block_id id = found.first_incomplete_block; id < code.blocks.size(); ++id) {
    if (code.blocks[id].loop_end != 0) add(code.blocks[id].loop_site);
    for (const instruction& each : code.blocks[id].code) {
      if (each.is_event() && each.op != operation::synchronise) add(each.index);
    }
  }
  for (std::uint32_t i = 0; found.reaches_opaque_call && i < code.sites.size(); ++i) {
    const site& each = code.sites[i];
    if (each.is_access() && each.may_be_called && each.fixed_variable < 0)
      verdicts.add_unknown(check_kind::execution, unknown_reason::call, i);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
