// The report's kernels, the worst first.
#pragma once

#include <tuple>

#include "common/patterns.hpp"
#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

struct ranked_kernel {
  std::vector<const report_entry*> entries;
  const report_entry* worst = nullptr;
  int errors = 0;
  int warnings = 0;
};

using ranking = std::vector<ranked_kernel>;

// What an entry's best block reaches. One that is not known ranks after all others.
inline double best_fraction(const report_entry& entry) {
  const block_occupancy* const best = best_block(entry);
  return best ? best->resident.fraction : entry.blocks.empty() ? 2 : 0;
}

// By errors, then warnings, then occupancy, then local memory.
inline ranking worst_first(const std::vector<report_entry>& entries, const std::vector<finding>& findings) {
  std::map<std::string, ranked_kernel> counts;
  for (const finding& f : findings) {
    ranked_kernel& of_name = counts[without_spaces(f.kernel)];
    of_name.errors += int{f.level == severity::error};
    of_name.warnings += int{f.level != severity::error && f.level != severity::note};
  }
  const auto figures = [](const report_entry& e) {
    return std::pair(best_fraction(e), -e.build->facts.local_bytes);
  };
  ranking kernels;
  for (const report_entry& entry : entries) {
    if (kernels.empty() || kernels.back().worst->kernel != entry.kernel)
      kernels.push_back(counts[without_spaces(entry.kernel->name)]);
    ranked_kernel& kernel = kernels.back();
    kernel.entries.push_back(&entry);
    if (!kernel.worst || figures(entry) < figures(*kernel.worst)) kernel.worst = &entry;
  }
  const auto rank = [&](const ranked_kernel& k) {
    return std::tuple(k.errors == 0, k.warnings == 0, figures(*k.worst), k.worst);
  };
  std::sort(kernels.begin(), kernels.end(),
            [&](const ranked_kernel& a, const ranked_kernel& b) { return rank(a) < rank(b); });
  return kernels;
}

inline std::string findings_of(const ranked_kernel& kernel) {
  return kernel.errors > 0 ? "error" : kernel.warnings > 0 ? "warning" : "";
}

inline std::string headline_of(const ranking& kernels) {
  int with_findings = 0;
  int spilling = 0;
  int under_half = 0;
  for (const ranked_kernel& kernel : kernels) {
    with_findings += int{kernel.errors + kernel.warnings > 0};
    spilling += int{with_most_spills(*kernel.worst->kernel).spills};
    under_half += int{best_fraction(*kernel.worst) < 0.5};
  }
  return joined("Summary of ", count_of(kernels.size(), "kernel"), ", the worst first: ", with_findings,
                " with findings, ", spilling, " with spills, ", under_half,
                " under 50% occupancy at its best block.");
}

// Drops what --only leaves out. A finding about a whole file stays.
inline void keep_only(const std::vector<std::string>& patterns, std::vector<report_entry>& entries,
                      std::vector<finding>& findings) {
  const auto is_wanted = [&](const std::string& name, const std::string& location) {
    return matches_any(patterns, name) || matches_any(patterns, location);
  };
  entries.erase(std::remove_if(entries.begin(), entries.end(),
                               [&](const report_entry& e) { return !is_wanted(e.kernel->name, e.location); }),
                entries.end());
  findings.erase(
      std::remove_if(findings.begin(), findings.end(),
                     [&](const finding& f) { return !f.kernel.empty() && !is_wanted(f.kernel, f.location); }),
      findings.end());
}

}  // namespace preflight::detail::verify
