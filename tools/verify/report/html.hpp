// The report as one HTML page.
#pragma once

#include "verify/report/ranking.hpp"

namespace preflight::detail::verify {

inline void write_chart(std::string& out, const report_entry& entry) {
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

inline void write_legend(std::string& out, const report_entry& entry) {
  out += "<div>Limited by";
  for (int i = 0; i <= static_cast<int>(limit::barriers); ++i) {
    const auto is_limited = [&](const block_occupancy& block) {
      return block.resident.limited_by == static_cast<limit>(i);
    };
    if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_limited))
      write(out, " &nbsp;", html_limiter(static_cast<limit>(i)));
  }
  out += "</div>";
  const auto is_barred = [](const block_occupancy& block) { return !block.is_allowed; };
  if (std::any_of(entry.blocks.begin(), entry.blocks.end(), is_barred))
    out += "<p>The descriptor does not allow the pale sizes.</p>";
}

inline void write_summary(std::string& out, const ranking& kernels) {
  write(out, "<p>", headline_of(kernels),
        "</p><div class=\"wide\"><table><tr><th>Kernel<th>Findings<th>Architecture<th>Registers"
        "<th>Static shared, B<th>Local, B<th>Largest block<th>Best block<th>Occupancy<th>Limited by\n");
  for (const ranked_kernel& kernel : kernels) {
    const report_entry& entry = *kernel.worst;
    const kernel_facts& facts = entry.build->facts;
    const auto if_compiled = [&](int value) { return entry.build->has_machine_code ? joined(value) : "?"; };
    const block_occupancy* const best = best_block(entry);
    write(out, "<tr><td><a href=\"#k", &kernel - kernels.data(), "\">",
          html_text(shortened(entry.kernel->name)), "</a><td>", findings_of(kernel), "<td>",
          html_text(entry.build->architecture), "<td>", if_compiled(facts.registers), "<td>",
          facts.static_shared, "<td>", if_compiled(facts.local_bytes), "<td>", if_compiled(facts.max_threads),
          "<td>",
          best ? joined(best->threads, "<td>", percent(best->resident), "<td>",
                        html_limiter(best->resident.limited_by))
               : "<td><td>",
          "\n");
  }
  out += "</table></div>\n";
}

inline void write_figure(std::string& out, const report_entry& entry) {
  write(out, "<figure><figcaption><b>", html_text(entry.build->architecture), "</b> ",
        html_text(figures_of(*entry.build)), "</figcaption>");
  if (!entry.blocks.empty()) {
    write_chart(out, entry);
    write_legend(out, entry);
  }
  for (const std::string& remark : remarks_on(entry)) write(out, "<p>", html_text(remark), "</p>");
  out += "</figure>\n";
}

inline std::string as_html(const ranking& kernels, const std::vector<finding>& findings) {
  std::string out = html_start("Kernel occupancy");
  if (kernels.empty()) out += "<p>No kernels were found.</p>";
  if (!kernels.empty()) write_summary(out, kernels);
  for (const finding& f : findings) {
    write(out, &f == &findings.front() ? "<ul>" : "",
          f.level == severity::error ? "<li class=\"error\">" : "<li>", html_text(compiler_form(f)),
          &f == &findings.back() ? "</ul>" : "");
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

}  // namespace preflight::detail::verify
