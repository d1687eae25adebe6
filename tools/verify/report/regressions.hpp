// Holds the report's entries against those of a baseline.
#pragma once

#include "verify/read/stored_report.hpp"
#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

// `is_same_descriptor` is false where it is in doubt which descriptor the stored entry had. Then only the
// code is compared, with the extern shared memory that was stored.
inline std::string fall_in_occupancy(const report_entry& entry, const stored_entry& stored,
                                     bool is_same_descriptor) {
  const kernel_build& build = *entry.build;
  if (!is_known_architecture(build.sm)) return {};
  std::string worst;
  int most_lost = 0;
  int best_before = 0;
  bool has_block_in_common = false;
  for (const stored_block& block : stored.blocks) {
    const int warps = block.blocks_per_sm * warps_in(block.threads);
    best_before = std::max(best_before, warps);
    if (!allows(*entry.described, block.threads) ||
        (build.launch_bound > 0 && block.threads > build.launch_bound))
      continue;
    has_block_in_common = true;
    const long long bytes = is_same_descriptor && !entry.assumes_extern
                                ? fixed_extern_bytes(*entry.described, block.threads)
                                : block.extern_bytes;
    const occupancy now = occupancy_of(build, block.threads, bytes);
    if (warps - now.warps_per_sm <= most_lost) continue;
    most_lost = warps - now.warps_per_sm;
    worst = joined("with ", block.threads, " threads, ", count_of(now.blocks_per_sm, "block"),
                   " fit on an SM where ", block.blocks_per_sm, " did, limited by ",
                   detail::name_of(now.limited_by));
  }
  const block_occupancy* const best = best_block(entry);
  if (has_block_in_common || !is_same_descriptor || !best || best->resident.warps_per_sm >= best_before)
    return worst;
  return joined("its best block keeps ", best->resident.warps_per_sm, " warps on an SM where ", best_before,
                " were");
}

inline std::vector<std::string> regressions_of(const report_entry& entry, const stored_entry& stored,
                                               bool is_same_descriptor) {
  const kernel_build& build = *entry.build;
  std::vector<std::string> found;
  if (build.spills && !stored.spills)
    found.push_back(joined("spills registers on ", build.architecture, ", and did not in the baseline."));
  if (build.facts.local_bytes > stored.local_bytes) {
    found.push_back(joined("has ", build.facts.local_bytes, " B of local memory on ", build.architecture,
                           ", up from ", stored.local_bytes, " B in the baseline."));
  }
  if (const std::string fall = fall_in_occupancy(entry, stored, is_same_descriptor); !fall.empty())
    found.push_back(
        joined("has a lower occupancy on ", build.architecture, " than in the baseline: ", fall, "."));
  return found;
}

// Whether any entry is worse. A kernel or an architecture that only one side has gets a note.
inline bool hold_against_baseline(const std::vector<report_entry>& entries,
                                  const std::vector<stored_entry>& baseline, const std::string& path,
                                  finding_list& findings) {
  struct namesakes {
    std::vector<const stored_entry*> stored;
    std::vector<const report_entry*> built;
  };
  // A symbol may hold a hash of its file, and a checkout may move. Only a file's name tells static kernels
  // apart.
  std::map<std::string, namesakes> by_signature;
  std::map<std::string, namesakes> by_file;
  const auto signature_key = [](const std::string& symbol, const std::string& architecture) {
    return joined(demangled_signature(symbol), "\n", architecture, "\n");
  };
  const auto file_of = [](const std::string& location) {
    const std::string file = as_utf8(location.substr(0, location.rfind(':')));
    return file.substr(file.rfind('/') + 1);
  };
  for (const stored_entry& stored : baseline) {
    const std::string key = signature_key(stored.symbol, stored.architecture);
    by_signature[key].stored.push_back(&stored);
    by_file[key + file_of(stored.location)].stored.push_back(&stored);
  }
  for (const report_entry& entry : entries) {
    if (!entry.build->has_machine_code) continue;
    const std::string key = signature_key(entry.kernel->symbol, entry.build->architecture);
    namesakes& in_file = by_file[key + file_of(entry.location)];
    (in_file.stored.empty() && by_signature[key].stored.size() == 1 ? by_signature[key] : in_file)
        .built.push_back(&entry);
  }

  bool is_worse = false;
  std::set<const stored_entry*> matched;
  for (const auto* const groups : {&by_file, &by_signature}) {
    for (const auto& [key, group] : *groups) {
      const bool is_one_to_one = group.stored.size() == group.built.size();
      if (!group.built.empty()) matched.insert(group.stored.begin(), group.stored.end());
      for (std::size_t i = 0; i < group.built.size(); ++i) {
        const report_entry& entry = *group.built[i];
        if (group.stored.empty()) {
          findings.add({severity::note, joined("is not in the baseline for ", entry.build->architecture,
                                               ", so it was not compared.")},
                       entry.location, entry.kernel->name);
          continue;
        }
        for (const std::string& text :
             regressions_of(entry, *group.stored[is_one_to_one ? i : 0], is_one_to_one)) {
          findings.add({severity::error, text}, entry.location, entry.kernel->name);
          is_worse = true;
        }
      }
    }
  }
  for (const stored_entry& stored : baseline) {
    if (matched.count(&stored) != 0) continue;
    findings.add({severity::note, joined("is in the baseline for ", stored.architecture,
                                         ", and no kernel of this build matches it.")},
                 path, written_name(stored.symbol));
  }
  if (matched.empty() && !entries.empty()) {
    findings.add({severity::not_verified,
                  "is a baseline with none of these kernels on these architectures, so nothing was compared"},
                 path, "");
  }
  return is_worse;
}

}  // namespace preflight::detail::verify
