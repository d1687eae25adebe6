// The report as text, as one HTML page and as JSON.
#include "common/json.hpp"
#include "common/page.hpp"
#include "verify/report/report.hpp"

namespace preflight::detail::verify {
namespace {

// For a figure that is known only from machine code.
std::string if_compiled(const report_entry& entry, int figure, const char* otherwise = "?") {
  return entry.build->has_machine_code ? joined(figure) : otherwise;
}

std::string figures_of(const kernel_build& build) {
  const kernel_facts& facts = build.facts;
  if (!build.has_machine_code) return joined(facts.static_shared, " B static shared");
  return joined(facts.registers, " registers, ", facts.static_shared, " B static shared, ", facts.local_bytes,
                " B local, largest block ", facts.max_threads);
}

// The caveats of an entry's figures, as whole sentences.
std::vector<std::string> remarks_on(const report_entry& entry) {
  std::vector<std::string> remarks;
  if (!entry.descriptor_site.empty())
    remarks.push_back(joined("With the descriptor at ", entry.descriptor_site, "."));
  for (const std::string& reason : entry.build->unverified)
    remarks.push_back(joined("Not verified: it ", reason, "."));
  if (entry.build->spills) remarks.emplace_back("Registers spill to local memory.");
  if (entry.build->facts.local_bytes > max_local_bytes)
    remarks.emplace_back("The stack frame is too large to launch.");
  if (!is_known_architecture(entry.build->sm)) {
    remarks.push_back(
        joined("Occupancy is not shown: the limits of ", entry.build->architecture, " are not known."));
  }
  if (entry.assumes_extern && !entry.blocks.empty()) {
    remarks.push_back(joined("The caller sizes its extern shared memory; ", entry.blocks.front().extern_bytes,
                             " B is assumed (--shared)."));
  }
  return remarks;
}

std::string worst_severity_of(const ranked_kernel& kernel) {
  return kernel.errors > 0 ? "error" : kernel.warnings > 0 ? "warning" : "";
}

std::string headline(const ranking& kernels) {
  int with_issues = 0;
  int spilling = 0;
  int under_half = 0;
  for (const ranked_kernel& kernel : kernels) {
    with_issues += int{kernel.errors + kernel.warnings > 0};
    spilling +=
        int{worst_build(*kernel.worst->kernel, [](const kernel_build& b) { return b.spills; }).spills};
    under_half += int{best_fraction(*kernel.worst) < 0.5};
  }
  return joined("Summary of ", count_of(kernels.size(), "kernel"), ", the worst first: ", with_issues,
                " with findings, ", spilling, " with spills, ", under_half,
                " under 50% occupancy at its best block.");
}

const char* short_name_of(limit limiter) {
  return limiter == limit::shared_memory ? "shared" : detail::name_of(limiter);
}

// The usual sizes, the largest and the best. The other forms have every size.
bool is_shown_in_table(const report_entry& entry, const block_occupancy& block) {
  const int threads = block.threads;
  const bool is_usual = (threads & (threads - 1)) == 0 || threads == 192 || threads == 384 || threads == 768;
  return is_usual || &block == &entry.blocks.back() || &block == best_block(entry);
}

void write_occupancy_rows(std::string& out, const report_entry& entry) {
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

void write_chart(std::string& out, const report_entry& entry) {
  constexpr int left = 40;
  constexpr int bottom = 150;
  constexpr int height = 140;
  constexpr int bar_width = 13;
  const auto x_of = [](int threads) { return left + threads / 2; };
  out += "<svg viewBox=\"0 0 570 188\" role=\"img\" aria-label=\"Occupancy by block size\">";
  for (int share = 0; share <= 100; share += 25) {
    const int y = bottom - height * share / 100;
    write(out, "<line x1=\"", left, "\" x2=\"562\" y1=\"", y, "\" y2=\"", y, "\"/><text x=\"36\" y=\"", y + 4,
          "\" text-anchor=\"end\">", share, "%</text>");
  }
  for (const int threads : {32, 128, 256, 384, 512, 640, 768, 896, 1024}) {
    write(out, "<text x=\"", x_of(threads), "\" y=\"166\" text-anchor=\"middle\">", threads, "</text>");
  }
  out += "<text x=\"300\" y=\"184\" text-anchor=\"middle\">threads per block</text>";
  for (const block_occupancy& block : entry.blocks) {
    const occupancy& o = block.resident;
    const int bar = std::max(2, share_of(o, height));
    write(out, "<rect class=\"l", static_cast<int>(o.limited_by), block.is_allowed ? "" : " barred",
          "\" x=\"", x_of(block.threads) - bar_width / 2, "\" y=\"", bottom - bar, "\" width=\"", bar_width,
          "\" height=\"", bar, "\"><title>", block.threads, " threads: ", percent(o), ", ", o.blocks_per_sm,
          " blocks per SM, limited by ", detail::name_of(o.limited_by), "</title></rect>");
  }
  out += "</svg>";
}

void write_legend(std::string& out, const report_entry& entry) {
  out += "<div>Limited by";
  for (int i = 0; i <= static_cast<int>(limit::barriers); ++i) {
    const auto is_limited = [&](const block_occupancy& block) {
      return block.resident.limited_by == static_cast<limit>(i);
    };
    if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_limited))
      write(out, " &nbsp;", html_limiter(static_cast<limit>(i)));
  }
  out += "</div>";
  const auto is_disallowed = [](const block_occupancy& block) { return !block.is_allowed; };
  if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_disallowed))
    out += "<p>The descriptor does not allow the pale sizes.</p>";
}

void write_summary(std::string& out, const ranking& kernels) {
  write(out, "<p>", headline(kernels),
        "</p><div class=\"wide\"><table><tr><th>Kernel<th>Findings<th>Architecture<th>Registers"
        "<th>Static shared, B<th>Local, B<th>Largest block<th>Best block<th>Occupancy<th>Limited by\n");
  for (const ranked_kernel& kernel : kernels) {
    const report_entry& entry = *kernel.worst;
    const kernel_facts& facts = entry.build->facts;
    const block_occupancy* const best = best_block(entry);
    write(out, "<tr><td><a href=\"#k", &kernel - kernels.data(), "\">",
          html_text(shortened(entry.kernel->name)), "</a><td>", worst_severity_of(kernel), "<td>",
          html_text(entry.build->architecture), "<td>", if_compiled(entry, facts.registers), "<td>",
          facts.static_shared, "<td>", if_compiled(entry, facts.local_bytes), "<td>",
          if_compiled(entry, facts.max_threads), "<td>",
          best ? joined(best->threads, "<td>", percent(best->resident), "<td>",
                        html_limiter(best->resident.limited_by))
               : "<td><td>",
          "\n");
  }
  out += "</table></div>\n";
}

void write_figure(std::string& out, const report_entry& entry) {
  write(out, "<figure><figcaption><b>", html_text(entry.build->architecture), "</b> ",
        html_text(figures_of(*entry.build)), "</figcaption>");
  if (!entry.blocks.empty()) {
    write_chart(out, entry);
    write_legend(out, entry);
  }
  for (const std::string& remark : remarks_on(entry)) write(out, "<p>", html_text(remark), "</p>");
  out += "</figure>\n";
}

std::string json_block(const block_occupancy& block) {
  return joined("{\"threads\": ", block.threads, ", \"extern_shared_bytes\": ", block.extern_bytes,
                ", \"allowed\": ", json_bool(block.is_allowed), ", ", json_occupancy(block.resident), "}");
}

std::string json_entry(const report_entry& entry) {
  constexpr const char* indent = "      ";
  const kernel_build& build = *entry.build;
  return json_object("    ", {
                                 {"name", json_string(entry.kernel->name)},
                                 {"symbol", json_string(entry.kernel->symbol)},
                                 {"location", json_string(entry.location)},
                                 {"architecture", json_string(build.architecture)},
                                 {"has_descriptor", json_bool(entry.has_descriptor())},
                                 {"descriptor_line", json_string(entry.descriptor_line)},
                                 {"registers", if_compiled(entry, build.facts.registers, "null")},
                                 {"static_shared_bytes", build.facts.static_shared},
                                 {"local_bytes", if_compiled(entry, build.facts.local_bytes, "null")},
                                 {"barriers", if_compiled(entry, build.facts.barriers, "null")},
                                 {"largest_block", if_compiled(entry, build.facts.max_threads, "null")},
                                 {"uses_extern_shared", json_bool(!build.extern_array.empty())},
                                 {"spills", build.has_machine_code ? json_bool(build.spills) : "null"},
                                 {"remarks", json_array(remarks_on(entry), indent, json_string)},
                                 {"occupancy", json_array(entry.blocks, indent, json_block)},
                             });
}

std::string json_diagnostic(const diagnostic& d) {
  return joined("{\"severity\": ", json_string(name_of(d.level)), ", \"location\": ", json_string(d.location),
                ", \"kernel\": ", json_string_or_null(d.kernel), ", \"message\": ", json_string(d.message),
                "}");
}

}  // namespace

std::string as_summary(const ranking& kernels, std::size_t most) {
  if (kernels.empty()) return "No kernels were found.\n";
  std::string out =
      joined(headline(kernels), "\n",
             "  findings  occupancy  limited by  registers  shared B   local B  architecture  kernel\n");
  for (std::size_t i = 0; i < std::min(most, kernels.size()); ++i) {
    const report_entry& entry = *kernels[i].worst;
    const kernel_facts& facts = entry.build->facts;
    const block_occupancy* const best = best_block(entry);
    write(out, right_aligned(worst_severity_of(kernels[i]), 10),
          right_aligned(best ? percent(best->resident) : "?", 11),
          right_aligned(best ? short_name_of(best->resident.limited_by) : "?", 12),
          right_aligned(if_compiled(entry, facts.registers), 11),
          right_aligned(joined(facts.static_shared), 10),
          right_aligned(if_compiled(entry, facts.local_bytes), 10),
          right_aligned(entry.build->architecture, 14), "  ", shortened(entry.kernel->name), "\n");
  }
  if (kernels.size() > most)
    write(out, "  and ", kernels.size() - most,
          " more. --summary lists all, and --only PATTERN picks some.\n");
  return out;
}

std::string as_table(const ranking& kernels) {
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

std::string as_html(const ranking& kernels, const std::vector<diagnostic>& diagnostics) {
  std::string out = html_start("Kernel occupancy");
  if (kernels.empty()) out += "<p>No kernels were found.</p>";
  if (!kernels.empty()) write_summary(out, kernels);
  for (const diagnostic& d : diagnostics) {
    write(out, &d == &diagnostics.front() ? "<ul>" : "",
          d.level == severity::error ? "<li class=\"error\">" : "<li>", html_text(as_compiler_message(d)),
          &d == &diagnostics.back() ? "</ul>" : "");
  }
  for (const ranked_kernel& kernel : kernels) {
    const report_entry& first = *kernel.entries.front();
    write(out, "<h2 id=\"k", &kernel - kernels.data(), "\">", html_text(first.kernel->name),
          "</h2><p class=\"faint\">", html_text(first.location),
          first.has_descriptor() ? "" : " (no descriptor)", "</p><pre>", html_text(first.descriptor_line),
          "</pre><div class=\"charts\">\n");
    for (const report_entry* const entry : kernel.entries) write_figure(out, *entry);
    out += "</div>\n";
  }
  return out + "</body></html>\n";
}

std::string as_json(const std::vector<report_entry>& entries, const std::vector<diagnostic>& diagnostics) {
  return joined("{\n  \"version\": ", json_version,
                ",\n  \"findings\": ", json_array(diagnostics, "  ", json_diagnostic),
                ",\n  \"kernels\": ", json_array(entries, "  ", json_entry), "\n}\n");
}

}  // namespace preflight::detail::verify
