// The report as text.
#pragma once

#include "verify/report/ranking.hpp"

namespace preflight::detail::verify {

inline const char* short_name_of(limit limiter) {
  return limiter == limit::shared_memory ? "shared" : detail::name_of(limiter);
}

// The usual sizes, the largest and the best. The other forms have every size.
inline bool is_shown_in_table(const report_entry& entry, const block_occupancy& block) {
  const int threads = block.threads;
  const bool is_usual = (threads & (threads - 1)) == 0 || threads == 192 || threads == 384 || threads == 768;
  return is_usual || &block == &entry.blocks.back() || &block == best_block(entry);
}

inline void write_occupancy_rows(std::string& out, const report_entry& entry) {
  constexpr std::size_t width = 10;
  std::string rows[] = {"    threads   ", "    blocks/SM ", "    occupancy ", "    limited by"};
  bool has_disallowed = false;
  for (const block_occupancy& block : entry.blocks) {
    if (!is_shown_in_table(entry, block)) continue;
    has_disallowed = has_disallowed || !block.is_allowed;
    rows[0] +=
        right_aligned(block.is_allowed ? joined(block.threads) : joined("(", block.threads, ")"), width);
    rows[1] += right_aligned(joined(block.resident.blocks_per_sm), width);
    rows[2] += right_aligned(percent(block.resident), width);
    rows[3] += right_aligned(short_name_of(block.resident.limited_by), width);
  }
  for (const std::string& row : rows) write(out, row, "\n");
  if (has_disallowed) out += "    The descriptor does not allow the sizes in brackets.\n";
}

// A line for each of the first `most` kernels.
inline std::string as_summary(const ranking& kernels, std::size_t most) {
  if (kernels.empty()) return "No kernels were found.\n";
  std::string out =
      joined(headline_of(kernels), "\n",
             "  findings  occupancy  limited by  registers  shared B   local B  architecture  kernel\n");
  for (std::size_t i = 0; i < std::min(most, kernels.size()); ++i) {
    const report_entry& entry = *kernels[i].worst;
    const kernel_facts& facts = entry.build->facts;
    const auto if_compiled = [&](int value) { return entry.build->has_machine_code ? joined(value) : "?"; };
    const block_occupancy* const best = best_block(entry);
    write(out, right_aligned(findings_of(kernels[i]), 10),
          right_aligned(best ? percent(best->resident) : "?", 11),
          right_aligned(best ? short_name_of(best->resident.limited_by) : "?", 12),
          right_aligned(if_compiled(facts.registers), 11), right_aligned(joined(facts.static_shared), 10),
          right_aligned(if_compiled(facts.local_bytes), 10), right_aligned(entry.build->architecture, 14),
          "  ", shortened(entry.kernel->name), "\n");
  }
  if (kernels.size() > most)
    write(out, "  and ", kernels.size() - most,
          " more. --summary lists all, and --only PATTERN picks some.\n");
  return out;
}

inline std::string as_table(const ranking& kernels) {
  constexpr std::size_t lines_of_summary = 20;
  std::string out = as_summary(kernels, lines_of_summary);
  for (const ranked_kernel& kernel : kernels) {
    const report_entry& first = *kernel.entries.front();
    write(out, "\n", first.kernel->name, " at ", first.location,
          first.has_descriptor() ? "" : " (no descriptor)", "\n  ", first.descriptor_line, "\n");
    for (const report_entry* const entry : kernel.entries) {
      write(out, "  ", entry->build->architecture, ": ", figures_of(*entry->build), "\n");
      if (!entry->blocks.empty()) write_occupancy_rows(out, *entry);
      for (const std::string& remark : remarks_on(*entry)) write(out, "    ", remark, "\n");
    }
  }
  return out;
}

}  // namespace preflight::detail::verify
