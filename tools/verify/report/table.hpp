// The report as text.
#pragma once

#include "verify/report/entries.hpp"

namespace preflight::detail::verify {

inline std::string right_aligned(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width, text.size()), ' ') + text;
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
    const limit limiter = block.resident.limited_by;
    rows[0] +=
        right_aligned(block.is_allowed ? joined(block.threads) : joined("(", block.threads, ")"), width);
    rows[1] += right_aligned(joined(block.resident.blocks_per_sm), width);
    rows[2] += right_aligned(percent(block.resident), width);
    rows[3] += right_aligned(limiter == limit::shared_memory ? "shared" : detail::name_of(limiter), width);
  }
  for (const std::string& row : rows) write(out, row, "\n");
  if (has_disallowed) out += "    The descriptor does not allow the sizes in brackets.\n";
}

inline std::string as_table(const std::vector<report_entry>& entries) {
  std::string out;
  const compiled_kernel_code* last = nullptr;
  for (const report_entry& entry : entries) {
    if (entry.kernel != last) {
      write(out, last ? "\n" : "", entry.kernel->name, " at ", entry.location,
            entry.has_descriptor() ? "" : " (no descriptor)", "\n  ", entry.descriptor_line, "\n");
    }
    last = entry.kernel;
    write(out, "  ", entry.build->architecture, ": ", figures_of(*entry.build), "\n");
    if (!entry.blocks.empty()) write_occupancy_rows(out, entry);
    for (const std::string& remark : remarks_on(entry)) write(out, "    ", remark, "\n");
  }
  return entries.empty() ? "No kernels were found.\n" : out;
}

}  // namespace preflight::detail::verify
